-- Sizes that no array witnesses, and arrays whose sizes only the run decides.

-- ==
-- entry: rows_of_an_empty_map
-- input { empty([0]i32) 2i64 } output { empty([0][5]i32) }
-- input { [7] 1i64 } output { [[7, 7, 7]] }
entry rows_of_an_empty_map (xs: []i32) (n: i64) = map (\x -> replicate (2 * n + 1) x) xs

def triangle (n: i64) = loop sum = 0 for i < n do sum + i + 1

-- ==
-- entry: rows_sized_by_a_loop
-- input { empty([0]i32) 3i64 } output { empty([0][6]i32) }
-- input { [1, 2] 2i64 } output { [[1, 1, 1], [2, 2, 2]] }
entry rows_sized_by_a_loop (xs: []i32) (n: i64) = map (\x -> replicate (triangle n) x) xs

def countdown [n] : [n]i64 = tabulate n (\i -> n - i)

-- ==
-- entry: size_from_the_context
-- input { [10i64, 20i64, 30i64] } output { [13i64, 22i64, 31i64] [11i64, 21i64, 31i64] }
entry size_from_the_context (xs: []i64) = (map2 (+) xs countdown, map2 (+) xs (rep 1))

-- ==
-- entry: size_from_an_expression
-- input { 2i64 3i64 } output { [[0i64, 1i64, 2i64], [3i64, 4i64, 5i64]] [0i64, 1i64] [2i64, 3i64, 4i64] }
entry size_from_an_expression (n: i64) (m: i64) =
  let (front, back) = split (iota (n + m))
  in (unflatten (iota (n * m)), front, back)

-- ==
-- entry: arms_of_different_sizes
-- input { true [1, -2, 3] } output { 2i64 [1, 3] }
-- input { false [1, -2] } output { 4i64 [1, -2, 1, -2] }
entry arms_of_different_sizes (c: bool) (xs: []i32) =
  let [k] ys: [k]i32 = if c then filter (> 0) xs else xs ++ xs
  in (k, ys)

-- ==
-- entry: arrays_of_nothing
-- input { 4i64 } output { 8i64 }
entry arrays_of_nothing (n: i64) = length (flatten (replicate n [(), ()]))

def evens = filter (\x -> x % 2 == 0) (iota 7)

-- ==
-- entry: constant_of_unknown_size
-- input { 1i64 } output { [1i64, 3i64, 5i64, 7i64] }
entry constant_of_unknown_size (x: i64) = map2 (+) evens (rep x)

-- ==
-- entry: coercion
-- input { [1, 2] 2i64 } output { [1, 2] }
-- input { [1, 2] 3i64 } error: cannot match shape of type "\[3\]i32"
entry coercion (xs: []i32) (n: i64) = xs :> [n]i32
