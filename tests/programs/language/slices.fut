-- Ranges, slices and updates, at their edges.

-- ==
-- entry: slice
-- input { [0, 1, 2, 3, 4] 1i64 5i64 2i64 } output { [1, 3] }
-- input { [0, 1, 2, 3, 4] 4i64 -1i64 -3i64 } output { [4, 1] }
-- input { [0, 1, 2, 3, 4] 5i64 5i64 1i64 } output { empty([0]i32) }
-- input { [0, 1, 2, 3, 4] 3i64 1i64 1i64 } error: out of bounds
-- input { [0, 1, 2, 3, 4] 0i64 6i64 1i64 } error: Index \[0:6:1\] out of bounds for array of shape \[5\]
-- input { [0, 1, 2, 3, 4] 0i64 2i64 0i64 } error: out of bounds
entry slice (xs: []i32) (start: i64) (end: i64) (stride: i64) = xs[start:end:stride]

-- ==
-- entry: open_slice
-- input { [0, 1, 2, 3, 4] 2i64 } output { [0, 2, 4] }
-- input { [0, 1, 2, 3, 4] -3i64 } output { [4, 1] }
-- input { empty([0]i32) -1i64 } output { empty([0]i32) }
entry open_slice (xs: []i32) (stride: i64) = xs[::stride]

-- ==
-- entry: through
-- input { 1 3 7 } output { [1, 3, 5, 7] }
-- input { 5 3 0 } output { [5, 3, 1] }
-- input { 2 2 4 } error: Range 2..2...4 is invalid
-- input { 2 1 4 } error: Range 2..1...4 is invalid
entry through (a: i32) (b: i32) (c: i32) = a..b...c

-- The distance does not fit the type of the bounds.
-- ==
-- entry: wide_range
-- input { -100i8 100i8 } output { [-100i8, -30i8, 40i8] [100i8, 30i8, -40i8] }
entry wide_range (a: i8) (b: i8) = (a..(a + 70)..<b, b..(b - 70)..>a)

-- ==
-- entry: update_slice
-- input { [[1, 2], [3, 4]] [8, 9] } output { [[1, 8], [3, 9]] }
-- input { [[1, 2], [3, 4]] [8] } error: cannot be written
entry update_slice (rows: *[][]i32) (column: []i32) = rows with [0:length rows, 1] = column

-- ==
-- entry: update_path
-- input { [1, 2, 3] 1i64 } output { [1, 2, 3] [[1, 1], [2, 0], [3, 3]] }
-- input { [1, 2, 3] 3i64 } error: out of bounds
entry update_path (xs: []i32) (i: i64) =
  let cells = map (\x -> {key = x, history = [x, x]}) xs
  let cells[i].history[1] = 0
  in (map (.key) cells, map (.history) cells)
