-- How arrays pass from one iteration of a host loop to the next.

-- A stencil writes two buffers in turn, and must leave its input alone.
-- ==
-- entry: stencil
-- input { 0i64 [1, 2, 3, 4] } output { [1, 2, 3, 4] [1, 2, 3, 4] }
-- input { 3i64 [1, 2, 3, 4] } output { [1, 2, 3, 4] [20, 24, 20, 16] }
entry stencil [n] (steps: i64) (xs: [n]i32) =
  (xs, loop ys = xs for _i < steps do tabulate n (\j -> ys[j] + ys[(j + 1) % n]))

-- The second parameter keeps the first one's old block alive for another iteration.
-- ==
-- entry: lagging
-- input { 5i64 [1, 2, 3] } output { [25, 26, 27] [16, 16, 16] }
entry lagging [n] (steps: i64) (xs: [n]i32) =
  loop (new, old) = (xs, xs) for _i < steps do (tabulate n (\j -> new[j] + old[n - 1 - j]), new)

-- The offset and the strides change, and nothing is copied until the end.
-- ==
-- entry: views
-- input { 0i64 [[1, 2, 3], [4, 5, 6], [7, 8, 9]] } output { [[1, 2, 3], [4, 5, 6], [7, 8, 9]] }
-- input { 3i64 [[1, 2, 3], [4, 5, 6], [7, 8, 9]] } output { [[3, 6, 9], [2, 5, 8], [1, 4, 7]] }
entry views [n] (steps: i64) (m: [n][n]i32) = loop m for _i < steps do transpose (reverse m)

-- ==
-- entry: shrinking
-- input { [5, 4, 3, 2, 9] } output { [5, 4] }
entry shrinking (xs: []i32) = loop xs while length xs > 2 do xs[:length xs - 1]

-- The update goes through a reshape, although the initial value is not contiguous.
-- ==
-- entry: reshaped
-- input { [[1, 2, 3], [4, 5, 6]] } output { [[0, 10], [20, 5], [3, 6]] }
entry reshaped [n] [m] (a: *[n][m]i32) =
  loop b = transpose a for i < 3 do unflatten (flatten b with [i] = i32.i64 (10 * i))
