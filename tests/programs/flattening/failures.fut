-- A failed check is reported even where it leaves a segment empty, and nothing fails if there are no segments.
-- ==
-- entry: backwards_slice
-- input { [1i64, 2, 3] [0i64, 2] } output { [3i64, 0] }
-- input { [1i64, 2, 3] [0i64, 3] } error: out of bounds

-- ==
-- entry: invariant_read
-- input { [1i64, 2, 3] 2i64 [1i64, 2] } output { [6i64, 9] }
-- input { [1i64, 2, 3] 9i64 empty([0]i64) } output { empty([0]i64) }
-- input { [1i64, 2, 3] 9i64 [1i64] } error: out of bounds

entry backwards_slice (xs: []i64) (starts: []i64) = map (\start -> i64.sum xs[start:2:1]) starts

entry invariant_read (xs: []i64) (i: i64) (ys: []i64) =
  #[flattening(only_inner)] map (\y -> i64.sum (map (+ y) (iota xs[i]))) ys

-- The same where all segments are empty, or where nothing that runs reads the checked value.
-- ==
-- entry: row_sums gathered_rows unused_in_loop
-- input { 0i64 [0i64, 2] } error: out of bounds
-- input { 1i64 [0i64, 2] } error: out of bounds

entry row_sums (m: i64) (is: []i64) = let rows = opaque (tabulate_2d 2 m (+)) in map (\i -> i64.sum rows[i]) is

entry gathered_rows (m: i64) (is: []i64) = let rows = opaque (tabulate_2d 2 m (+)) in map (\i -> rows[i]) is

entry unused_in_loop (m: i64) (is: []i64) = map (\i -> let x = is[i] in iterate (i32.i64 m) (map (+ x)) (iota 3)) is
