-- How arrays pass from one iteration of a thread's loop to the next.

-- ==
-- entry: buffered
-- input { 0i64 [[1, 2, 3], [4, 5, 6]] } output { [[1, 2, 3], [4, 5, 6]] }
-- input { 3i64 [[1, 2, 3], [4, 5, 6]] } output { [[17, 16, 15], [41, 40, 39]] }
entry buffered [n] [m] (steps: i64) (rows: [n][m]i32) =
  #[sequential_inner]
  map (\row -> loop r: [m]i32 = row for _i < steps do tabulate m (\j -> r[j] + r[(j + 1) % m])) rows

-- ==
-- entry: lagging
-- input { 4i64 [[1, 2, 3], [4, 5, 6]] } output { [[7, 6, 5], [16, 15, 14]] }
entry lagging [n] [m] (steps: i64) (rows: [n][m]i32) =
  #[sequential_inner]
  map (\row ->
         let (new, old) =
           loop (new: [m]i32, old: [m]i32) = (row, reverse row) for _i < steps do
             (tabulate m (\j -> new[j] + old[m - 1 - j]), new)
         in map2 (-) new old)
      rows

-- Small arrays stay in registers, where a swap must not overwrite what it still needs.
-- ==
-- entry: small
-- input { 3i64 [1, 10] } output { [[13, 7, 8, 20, 14, 11], [22, 16, 17, 38, 23, 29]] }
entry small (steps: i64) (xs: []i32) =
  #[sequential_inner]
  map (\x ->
         let (a, b) =
           loop (a: [3]i32, b: [3]i32) = ([x, 2, 3], [4, x, 6]) for i < steps do
             (reverse b, tabulate 3 (\j -> a[(i + j) % 3] + b[2 - j]))
         in a ++ b)
      xs

-- A view that narrows needs no memory, although its size changes.
-- ==
-- entry: narrowing
-- input { [[1, 3, 5, 7, 9], [2, 4, 6, 8, 10]] } output { [9, 6] }
entry narrowing (rows: [][]i32) =
  #[sequential_inner]
  map (\row ->
         let rest =
           loop r = scan (+) 0 row while length r > 1 do
             let half = length r / 2 in if r[half] > 10 then r[:half] else r[half:]
         in rest[0])
      rows

-- The view may come to be one of a small array, which then cannot stay in registers.
-- ==
-- entry: spilled
-- input { [[1, 2, 3, 4], [1, 5, 6, 7]] } output { [3, 1] }
entry spilled (rows: [][]i32) =
  #[sequential_inner]
  map (\row ->
         let small = [row[0], 0]
         in head (loop r = row while length r > 2 do if r[0] > 3 then small else r[1:]))
      rows
