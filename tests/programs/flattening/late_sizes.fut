-- A kernel cannot set memory aside for an array that an operator, or the work after a scan, sizes by its own inputs.
-- ==
-- entry: in_operator
-- input { [2i64, 5, 3] } output { 5i64 }

-- ==
-- entry: after_scan
-- input { [1i64, 0, 2] } output { [2i64, 2, 8] }

def doubled (n: i64) = last (loop xs = replicate (n + 1) 1i64 for i < n do xs with [i + 1] = 2 * xs[i])

entry in_operator (ns: []i64) = reduce (\a b -> if doubled a < doubled b then b else a) 0 ns

entry after_scan (ns: []i64) = map doubled (scan (+) 0 ns)
