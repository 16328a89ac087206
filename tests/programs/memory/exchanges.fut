-- Loops in kernels whose arrays are swapped, viewed, or only sometimes made anew. No step copies an array that it keeps.

-- ==
-- entry: renewed
-- input { 2i64 5i64 } output { [[0i64, 1, 3, 3, 4], [1i64, 2, 0, 4, 5]] }
entry renewed (count: i64) (n: i64) =
  tabulate count (\k ->
    loop a = map (+ k) (iota n) for i < n do
      if a[i] % 5 == 3 && k == 1 then a with [i] = 0 else if i == 2 then map2 (+) a (map (\j -> i64.bool (j == 2)) (iota n)) else a)

-- The initial value is still needed, so it is not the loop's to overwrite.
-- ==
-- entry: observed
-- input { [[1, 2, 3], [4, 5, 6]] 3i64 } output { [18, 45] }
entry observed [n] (rows: [][n]i32) (steps: i64) =
  #[sequential_inner]
  map (\row -> i32.sum (map2 (+) row (loop a = row for i < steps do if i == 1 then map (* 2) a else a))) rows

-- ==
-- entry: swapped
-- input { 2i64 3i64 } output { [[1i64, 1, 3], [2i64, 1, 4]] }
entry swapped (count: i64) (n: i64) =
  #[sequential_inner]
  tabulate count (\k ->
    (loop (a: *[n]i64, b: *[n]i64) = (map (+ k) (iota n), iota n) for i < n do (b with [i] = a[i] + 1, a)).0)

-- ==
-- entry: viewed
-- input { [1i64, 2, 3] } output { [7i64, 6, 5] }
entry viewed [n] (xs: [n]i64) =
  tabulate n (\i -> (loop (r: [n]i64, s) = (xs, 0) for _j < 3 do (if s % 2 == 0 then reverse r else r, s + r[i])).1)
