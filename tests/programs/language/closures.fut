-- Functions as values: captured, partly applied, stored in records and returned.

def adder (step: i32) = {up = (+ step), down = \x -> x - step}

-- ==
-- entry: record_of_functions
-- input { 3 10 } output { 13 7 }
entry record_of_functions (step: i32) (x: i32) = let it = adder step in (it.up x, it.down x)

-- ==
-- entry: sections
-- input { [[1, 2, 3], [4, 5, 6]] 1i64 } output { [2, 5] [[2, 3], [5, 6]] [9, 6] }
entry sections (rows: [][3]i32) (i: i64) =
  (map (.[i]) rows, (.[:, 1:3]) rows, map (\row -> {first = (row[0], ())}) rows |> map (.first.0) |> map (10 -))

-- A local function is polymorphic, in types and in sizes.
-- ==
-- entry: local_polymorphism
-- input { [1, 2, 3] [true] } output { 3i64 3 1i64 true }
entry local_polymorphism (xs: []i32) (flags: []bool) =
  let final [n] 't (ys: [n]t) = (n, ys[n - 1])
  let ((a, b), (c, d)) = (final xs, final flags)
  in (a, b, c, d)

-- The table is computed once, and the closure that holds it is applied later.
def lookup = let table = scan (*) 1 (1...5) in \(i: i64) -> table[i] : i32

-- ==
-- entry: constant_closure
-- input { [4i64, 0i64, 2i64] } output { [120, 1, 6] }
-- input { [5i64] } error: Index \[5\] out of bounds
entry constant_closure = map lookup

-- ==
-- entry: asserted_function
-- input { 1 } output { 2 }
-- input { 0 } error: x > 0
entry asserted_function (x: i32) = (assert (x > 0) (+ 1)) x
