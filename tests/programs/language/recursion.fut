-- Recursive and `#[noinline]` functions, which stay calls.

def gcd (a: i32) (b: i32) : i32 = if b == 0 then a else gcd b (a % b)

-- ==
-- entry: under_a_map
-- input { [12, 7, 0] [18, 5, 4] } output { [6, 1, 4] }
entry under_a_map = map2 gcd

def power 't (op: t -> t -> t) (x: t) (n: i32) : t =
  if n == 1 then x else let half = power op x (n / 2) in if n % 2 == 0 then op half half else op x (op half half)

-- ==
-- entry: higher_order
-- input { 7 5 } output { 5 [5, 10] }
entry higher_order (modulus: i32) (n: i32) = (power (\a b -> a * b % modulus) 3 n, power (map2 (+)) [1i32, 2] n)

def sort [n] (xs: [n]i32) : [n]i32 =
  if n <= 1
  then xs
  else let (less, same, more) = partition2 (< xs[0]) (== xs[0]) xs
       in sized n (sort less ++ same ++ sort more)

-- ==
-- entry: changing_sizes
-- input { [3, 1, 4, 1, 5, 9, 2, 6] } output { [1, 1, 2, 3, 4, 5, 6, 9] }
entry changing_sizes = sort

#[noinline]
def bump (xs: *[]i32) (i: i64) = xs with [i] = xs[i] + 1

-- ==
-- entry: consuming
-- input { [0, 0, 0] } output { [1, 0, 2] }
entry consuming (xs: *[]i32) = bump (bump (bump xs 2) 0) 2

-- A recursive function that takes an accumulator.
-- ==
-- entry: halvings
-- input { [5i64, 0i64, 3i64, 9i64] } output { [0i64, 3i64, 2i64, 1i64, 1i64, 1i64] [[5i64, 1i64], [0i64, 0i64]] }

type~ counts [k] = intrinsics.acc ([k]i64)

def count_down [k] (counts: *counts [k]) (x: i64) : *counts [k] =
  if x == 0 then counts else count_down (intrinsics.acc_write counts x 1) (x / 2)

def last_row [k] (rows: *intrinsics.acc ([k][2]i64)) (x: i64) (depth: i64) : *intrinsics.acc ([k][2]i64) =
  if depth == 1 then loop rows for i < 1 do intrinsics.acc_write rows i [x, depth] else last_row rows x (depth + 1)

def from_top [k] (rows: *intrinsics.acc ([k][2]i64)) x = last_row rows x 0

entry halvings (xs: []i64) =
  ( intrinsics.hist_stream (replicate 6 0) (+) 0 count_down xs
  , intrinsics.scatter_stream (replicate 2 [0, 0]) from_top xs[:1]
  )
