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
