-- Recursion under a map runs on the host, one level of all segments at a time.
-- ==
-- entry: fibonacci
-- input { [0i64, 1, 7, 10] } output { [0i64, 1, 13, 55] }

-- ==
-- entry: sorted
-- input { [5i64, 3, 9, 3, 1, 8] } output { [1i64, 3, 3, 5, 8, 9] }
-- input { empty([0]i64) } output { empty([0]i64) }

-- ==
-- entry: ramps
-- input { [2i64, 0, 3] } output { [2i64, 0, 3] [true, false, true, false, false] [0i64, 2, 2] [0i64, 1, 0, 1, 2] }

def fib (n: i64) : i64 = if n < 2 then n else i64.sum (map fib [n - 1, n - 2])

entry fibonacci (ns: []i64) = map fib ns

def sort [n] (xs: [n]i64) : []i64 =
  if n <= 1
  then xs
  else let (less, more) = partition (< xs[0]) (tail xs)
       let part i = if i == 0 then sort less else if i == 1 then [xs[0]] else sort more
       in (flatmap' part (iota 3)).3

entry sorted (xs: []i64) = sort xs

entry ramps (ns: []i64) = flatmap' (\n -> iota n) ns
