-- Branches and loops around parallel work, on which the segments agree or differ.
-- ==
-- entry: invariant_branch
-- input { 2i64 [3i64, 0, 4, 1] } output { [11i64, 0, 35, 0] }
-- input { 0i64 [2i64] } output { [6i64] }
-- input { 1i64 empty([0]i64) } output { empty([0]i64) }

-- ==
-- entry: variant_branch
-- input { 2i64 [3i64, 0, 4, 1] } output { [11i64, 0, 35, 5] }
-- input { 0i64 [2i64] } output { [2i64] }
-- input { 1i64 empty([0]i64) } output { empty([0]i64) }

-- ==
-- entry: invariant_loop
-- input { 2i64 [3i64, 0, 4, 1] } output { [14i64, 0, 54, 0] }
-- input { 0i64 [2i64] } output { [2i64] }
-- input { 1i64 empty([0]i64) } output { empty([0]i64) }

-- ==
-- entry: variant_loop
-- input { 2i64 [3i64, 0, 4, 1] } output { [[3i64, 5, 10], [0i64, 1, 2], [6i64, 11, 21], [0i64, 1, 3]] }
-- input { 0i64 [2i64] } output { [[1i64]] }
-- input { 1i64 empty([0]i64) } output { empty([0][2]i64) }

-- ==
-- entry: growing
-- input { 2i64 [3i64, 0, 4, 1] } output { [140i64, 2, 604, 8] }
-- input { 0i64 [2i64] } output { [13i64] }
-- input { 1i64 empty([0]i64) } output { empty([0]i64) }

-- ==
-- entry: shrinking
-- input { 2i64 [3i64, 0, 4, 1] } output { [6i64, 2, 6, 4] }
-- input { 0i64 [2i64] } output { [3i64] }
-- input { 1i64 empty([0]i64) } output { empty([0]i64) }

-- ==
-- entry: read_before_update
-- input { 2i64 [3i64, 0, 4, 1] } output { [157i64, 100, 176, 119] }
-- input { 0i64 [2i64] } output { [102i64] }
-- input { 1i64 empty([0]i64) } output { empty([0]i64) }

def checksum [n] (xs: [n]i64) = i64.sum (map2 (\i x -> (i + 1) * x) (iota n) xs)

entry invariant_branch (k: i64) (ns: []i64) =
  map (\n -> checksum (if k > 0 then scan (+) 0 (iota n) else replicate (k + 2) n)) ns

entry variant_branch (k: i64) (ns: []i64) =
  map (\n -> checksum (if n % 2 == 0 then scan (+) 0 (iota n) else map (+ n) (iota k))) ns

entry invariant_loop (k: i64) (ns: []i64) = map (\n -> checksum (iterate (i32.i64 k) (scan (+) 0) (iota n))) ns

entry variant_loop (k: i64) (ns: []i64) = map (\n -> loop xs = iota (k + 1) for i < n do map (+ i) (scan (+) 0 xs)) ns

entry growing (k: i64) (ns: []i64) = map (\n -> checksum (loop xs = [k] for _i < n do xs ++ map (+ 1) xs)) ns

entry shrinking (k: i64) (ns: []i64) =
  let halve xs = filter (> 0) (map (/ 2) xs)
  in map (\n -> (loop (rounds, xs) = (k, iota (3 * n)) while length xs > 0 do (rounds + 1, halve xs)).0) ns

-- The first element is used again after the array has been overwritten.
entry read_before_update (k: i64) (ns: []i64) =
  map (\n ->
         let xs = scan (+) 0 (replicate (k + 1) n)
         let first = xs[0]
         in checksum (map (+ first) (xs with [0] = 100)))
      ns
