-- Reductions and scans whose width differs between segments, with empty segments first, between and last.
-- ==
-- entry: sums
-- input { [0i64, 3, 0, 0, 5, 1, 0] } output { [0i64, 14, 0, 0, 55, 1, 0] }
-- input { empty([0]i64) } output { empty([0]i64) }

-- ==
-- entry: scans
-- input { [0i64, 3, 0, 0, 5, 1, 0] } output { [0i64, 5, 0, 0, 32, 0, 0] }
-- input { empty([0]i64) } output { empty([0]i64) }

-- ==
-- entry: variant_operator
-- input { [0i64, 3, 0, 0, 5, 1, 0] } output { [0i64, 3, 0, 0, 3, 0, 0] }
-- input { empty([0]i64) } output { empty([0]i64) }

-- ==
-- entry: variant_neutral
-- input { [0i64, 3, 0, 0, 5, 1, 0] } output { [-7i64, 0, -7, -7, 2, -2, -7] }
-- input { empty([0]i64) } output { empty([0]i64) }

-- ==
-- entry: vectors
-- input { [0i64, 3, 0, 0, 5, 1, 0] }
-- output { [[0i64, 0, 0], [3i64, 9, 3], [0i64, 0, 0], [0i64, 0, 0], [10i64, 25, 5], [0i64, 1, 1], [0i64, 0, 0]] }
-- input { empty([0]i64) } output { empty([0][3]i64) }

-- ==
-- entry: irregular_operands
-- input { [0i64, 3, 0, 0, 5, 1, 0] } output { [0i64, 24, 0, 0, 120, 0, 0] }
-- input { empty([0]i64) } output { empty([0]i64) }

def checksum [n] (xs: [n]i64) = i64.sum (map2 (\i x -> (i + 1) * x) (iota n) xs)

entry sums (ns: []i64) = map (\n -> i64.sum (map (\i -> i * i + n) (iota n))) ns

entry scans (ns: []i64) =
  map (\n -> checksum (scan (\a b -> if b == 0 then a else b) 0 (tabulate n (\i -> i % 2 * i)))) ns

entry variant_operator (ns: []i64) = map (\n -> reduce (\a b -> (a + b) % (n + 2)) 0 (iota n)) ns

entry variant_neutral (ns: []i64) = map (\n -> reduce i64.max (n - 7) (map (\i -> i - 2) (iota n))) ns

entry vectors (ns: []i64) = map (\n -> reduce (map2 (+)) [0, 0, 0] (tabulate n (\i -> [i, n, 1]))) ns

entry irregular_operands (ns: []i64) =
  map (\n -> checksum (reduce (map2 (+)) (replicate n 0) (tabulate_2d 3 n (*)))) ns
