-- Each way to build, view or update an array whose size differs between segments.
-- ==
-- entry: joined
-- input { [2i64, 0, 4, 1, 3] } output { [31i64, 7, 107, 14, 51] }

-- ==
-- entry: joined_columns
-- input { [2i64, 0, 4, 1, 3] } output { [452i64, 20, 1604, 159, 925] }

-- ==
-- entry: rows
-- input { [2i64, 0, 4, 1, 3] } output { [28i64, 0, 156, 6, 75] }

-- ==
-- entry: transposed
-- input { [2i64, 0, 4, 1, 3] } output { [149i64, 0, 3980, 2, 1022] }

-- ==
-- entry: strided
-- input { [2i64, 0, 4, 1, 3] } output { [320i64, 0, 1672, 76, 822] }

-- ==
-- entry: patched
-- input { [2i64, 0, 4, 1, 3] } output { [2i64, 0, 28, 1, 23] }

-- ==
-- entry: bordered
-- input { [2i64, 0, 4, 1, 3] } output { [103i64, 0, 3760, 0, 872] }

-- ==
-- entry: scattered
-- input { [2i64, 0, 4, 1, 3] } output { [8i64, 0, 15, 6, 11] }

-- ==
-- entry: counted
-- input { [2i64, 0, 4, 1, 3] } output { [10i64, 0, 114, 1, 52] }

def checksum [n] (xs: [n]i64) = i64.sum (map2 (\i x -> (i + 1) * x) (iota n) (opaque xs))

def grid (n: i64) (m: i64) = opaque (tabulate_2d n m (\i j -> 10 * i + j))

entry joined (ns: []i64) = map (\n -> checksum (iota n ++ [7] ++ replicate (n / 2) n)) ns

entry joined_columns (ns: []i64) = map (\n -> checksum (flatten (map2 (++) (grid 2 n) (grid 2 (n + 1))))) ns

entry rows (ns: []i64) = map (\n -> checksum (flatten [iota n, replicate n 3, reverse (iota n)])) ns

entry transposed (ns: []i64) = map (\n -> checksum (flatten (transpose (grid n (n + 1))))) ns

entry strided (ns: []i64) = map (\n -> checksum (flatten (grid (n + 1) 5)[n:0:-1, ::2])) ns

entry patched (ns: []i64) = map (\n -> checksum (iota (2 * n) with [n / 2:n / 2 + n] = replicate n (-n))) ns

entry bordered (ns: []i64) = map (\n -> checksum (flatten (copy (grid n (n + 1)) with [:, n] = iota n))) ns

-- Writes just outside a segment must not reach its neighbours.
entry scattered (ns: []i64) = map (\n -> checksum (scatter (replicate n 1) [-1, 0, n, n + 1] [5, 6, 7, 8])) ns

entry counted (ns: []i64) = map (\n -> checksum (hist (+) 0 n (tabulate (3 * n) (\i -> i % 4 - 1)) (iota (3 * n)))) ns
