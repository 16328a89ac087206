-- Arrays that are built where they would be copied to, and some that must not be.

-- ==
-- entry: operands
-- input { [1, 2, 3] [4, 5] } output { [1, 3, 6, 10, 11, 1, 3, 6] }
entry operands (xs: []i32) (ys: []i32) =
  let sums = scan (+) 0 xs
  in sums ++ map (+ last sums) ys ++ sums

-- Each row is made from the one before it, which it does not overlap.
-- ==
-- entry: previous_row
-- input { [[1, 2, 3], [0, 0, 0], [0, 0, 0]] } output { [[1, 2, 3], [4, 3, 2], [6, 7, 8]] }
entry previous_row [n] [m] (a: *[n][m]i32) =
  loop a for i in 1..<n do a with [i] = tabulate m (\j -> a[i - 1, m - 1 - j] + a[i - 1, 0])

-- The row is made from itself.
-- ==
-- entry: same_row
-- input { 1i64 [[1, 2, 3], [4, 5, 6]] } output { [[1, 2, 3], [6, 11, 15]] }
-- input { 2i64 [[1, 2, 3], [4, 5, 6]] } error: out of bounds
entry same_row [n] [m] (i: i64) (a: *[n][m]i32) = a with [i] = scan (+) 0 (reverse a[1])

-- The old contents are read through another name after the new ones are made.
-- ==
-- entry: through_alias
-- input { true [1, 2, 3, 4] } output { 1234 [0, 1, 3, 6] }
entry through_alias [n] (own: bool) (xs: *[n]i32) =
  let sums = scan (+) 0 (map i32.i64 (iota n))
  let seen = if own then xs else replicate n 7
  let total = loop total = 0 for x in seen do 10 * total + x
  in (total, xs with [:] = sums)

-- The value is too large for its place, and the check comes later in the source.
-- ==
-- entry: too_large
-- input { 2i64 [1i64, 2, 3] } output { [1i64, 0, 1] }
-- input { 100000000i64 [1i64, 2, 3] } error: out of bounds
entry too_large (k: i64) (xs: *[]i64) =
  let squares = map (\i -> i * i) (iota k)
  in xs with [1:k + 1] = squares

-- ==
-- entry: column
-- input { [[1, 2], [3, 4], [5, 6]] [7, 8, 9] } output { [[1, 7], [3, 15], [5, 24]] }
entry column [n] (a: *[n][]i32) (xs: [n]i32) = a with [:, 1] = scan (+) 0 xs
