-- Parallel functions that are not inlined are lifted.
-- ==
-- entry: regular
-- input { [2i64, 0, 3] } output { [[2i64, 3, 5], [0i64, 1, 1], [3i64, 4, 7]] }

-- ==
-- entry: irregular
-- input { [2i64, 0, 3] } output { [14i64, 0, 30] }

-- ==
-- entry: shared
-- input { [2i64, 0, 3] } output { [4i64, 0, 27] }

-- ==
-- entry: consuming
-- input { [2i64, 0, 3] } output { [-9i64, 0, -16] }

#[noinline]
def running (xs: []i64) = scan (+) 0 xs

#[noinline]
def odd_ones (xs: []i64) = filter (\x -> x % 2 == 1) xs

#[noinline]
def mark [n] (xs: *[n]i64) (i: i64) : *[n]i64 = scatter xs [i] [-9]

entry regular (ns: []i64) = map (\n -> running [n, 1, n]) ns

entry irregular (ns: []i64) = map (\n -> i64.sum (running (odd_ones (iota (3 * n))))) ns

entry shared (ns: []i64) =
  map (\n -> let xs = opaque (iota (2 * n)) in i64.sum (tabulate n (\i -> i * i64.sum (odd_ones xs)))) ns

entry consuming (ns: []i64) = map (\n -> i64.sum (running (mark (iota n) 1))) ns

#[noinline]
def row_sum (xss: [][]i64) (i: i64) = i64.sum xss[i]

-- ==
-- entry: shared_transposed
-- input { [2i64, 0, 3] } output { [24i64, 0, 146] }
entry shared_transposed (ns: []i64) =
  map (\n ->
         let xss = opaque (tabulate_2d (n + 1) n (\i j -> 7 * i + j))
         in i64.sum (tabulate n (\j -> j * row_sum (transpose xss) j)))
      ns
