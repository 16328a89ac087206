-- Reductions whose operator picks one of its operands. The CPU tests many operands at once for a new winner.

def nearer (d: f32, i: i64) (e: f32, j: i64) =
  if d < e then (d, i) else if e < d then (e, j) else if i < j then (d, i) else (e, j)

def lowest (xs: []f32) = reduce nearer (f32.inf, i64.highest) (zip xs (indices xs))

-- Every element wins, none after the first does, and many tie.
-- ==
-- entry: shapes
-- input { 100003i64 } output { 100002i64 0i64 0i64 77i64 }
-- input { 5i64 } output { 4i64 0i64 0i64 4i64 }
entry shapes (n: i64) =
  let place f = (lowest (tabulate n (\i -> f32.i64 (f i)))).1
  in (place (\i -> n - i), place id, place (\_ -> 3), place (\i -> i64.abs (i % 1000 - 77)))

-- ==
-- entry: beside_a_sum
-- random input { [70001]u8 } auto output
entry beside_a_sum (xs: []u8) = (lowest (map f32.u8 xs), i32.sum (map i32.u8 xs))

-- Neither operator commutes.
-- ==
-- entry: first_and_last
-- input { 90001i64 } output { 996i64 89729i64 }
entry first_and_last (n: i64) =
  let marked = tabulate n (\i -> (i % 997 == 996, i))
  let first = reduce (\a b -> if a.0 then a else b) (false, -1) marked
  let last = reduce (\a b -> if b.0 then b else a) (false, -1) marked
  in (first.1, last.1)

-- ==
-- entry: checked
-- input { [3f32, 1, 2] 3i64 } output { 1i64 }
-- input { [3f32, 1, 2] 50000i64 } error: Index \[\d+\]
entry checked (xs: []f32) (n: i64) = (lowest (tabulate n (\i -> xs[i]))).1
