-- Threads need different amounts of memory, which a kernel of their own finds out first.

-- The second size comes from an array of the first, so the size-slicing kernel is sliced in turn.
-- ==
-- entry: chained
-- input { [3i64, 0, 5] } output { [10, 1, 46] }
-- input { empty([0]i64) } output { empty([0]i32) }
entry chained (ns: []i64) =
  #[sequential_inner]
  map (\n ->
         let a = loop a = replicate (n + 1) 1 for i < n do a with [i + 1] = a[i] + a[i / 2]
         let b = loop b = replicate a[n] 1 for i in 1..<a[n] do b with [i] = b[i - 1] + b[i / 2]
         in last b)
      ns

-- No room is set aside for a size that its branch rules out.
-- ==
-- entry: guarded
-- input { [3i64, 1000000000000000, -4, 6] } output { [4, 0, 0, 14] }
entry guarded (ns: []i64) =
  #[sequential_inner]
  map (\n ->
         if n > 0 && n < 10
         then last (loop a = replicate n 1 for i in 1..<n do a with [i] = a[i - 1] + a[i / 2])
         else 0)
      ns

-- ==
-- entry: two_dimensions
-- input { [[1i64, 2], [3i64, 4]] } output { [[2i64, 5], [10i64, 13]] }
entry two_dimensions (nss: [][]i64) =
  map (\ns ->
         #[sequential_inner]
         map (\n ->
                let grid = replicate n (replicate (n + 1) 1)
                let grid = loop grid for i < n do grid with [i, i + 1] = grid[i / 2, i / 2 + 1] + n
                in grid[n - 1, n])
             ns)
      nss

-- ==
-- entry: negative
-- input { [2i64, -1] } error:
entry negative (ns: []i64) =
  #[sequential_inner]
  map (\n -> (loop a = replicate n 1 for i in 1..<n do a with [i] = a[i / 2] + 1)[n - 1]) ns
