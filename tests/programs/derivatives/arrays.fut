-- Where the adjoints of reads go: to a point's own share, to a sum, to an accumulator, or to a product.

def grad 'a (f: a -> f64) (x: a) = vjp f x 1

-- ==
-- entry: stencil
-- input { [1.0, 2.0, 4.0, 8.0] } output { [2.0, 5.0, 10.0, 4.0] }
-- input { empty([0]f64) } output { empty([0]f64) }

entry stencil [n] (xs: [n]f64) = grad (\ys -> f64.sum (tabulate n (\i -> if i > 0 then ys[i - 1] * ys[i] else 0))) xs

-- ==
-- entry: window
-- input { 1i64 2i64 [1.0, 2.0, 4.0, 8.0] } output { [12.0, 1.0, 1.0, 0.0] }
-- input { 3i64 2i64 [1.0, 2.0, 4.0, 8.0] } error: out of bounds

entry window (start: i64) (count: i64) (xs: []f64) = grad (\ys -> f64.sum (tabulate count (\i -> ys[i + start] * ys[0] + 3 * ys[0]))) xs

-- Row `k` is only read if it is there.
-- ==
-- entry: guarded
-- input { 5i64 [[1.0, 2.0]] } output { [[0.0, 0.0]] }
-- input { 0i64 [[1.0, 2.0]] } output { [[3.0, 3.0]] }

entry guarded [n] (k: i64) (xss: [n][]f64) =
  grad (\yss -> f64.sum (tabulate 3 (\i -> if 0 <= k && k < n then f64.sum (iterate (i32.i64 i) reverse yss[k]) else 0))) xss

-- ==
-- entry: ragged
-- input { [2i64, 0i64, 3i64] [1.0, 2.0, 3.0] } output { [4.0, 8.0, 6.0] }

entry ragged (counts: []i64) (xs: []f64) = grad (\ys -> f64.sum (map (\k -> f64.sum (map (** 2) (take k ys))) counts)) xs

def matmul [n] [m] [p] (a: [n][m]f64) (b: [m][p]f64) = map (\r -> map (\c -> f64.sum (map2 (*) r c)) (transpose b)) a

-- ==
-- entry: product
-- input { [[1.0, 2.0], [3.0, 4.0]] [[1.0], [-1.0]] } output { [[-2.0, 2.0], [-2.0, 2.0]] [[-8.0], [-12.0]] }

entry product a b = grad (\(a, b) -> f64.sum (map (\r -> f64.sum (map (** 2) r)) (matmul a b))) (a, b)

-- ==
-- entry: folds
-- input { [2.0, 0.0, 3.0, 3.0] } output { [0.0, 18.0, 0.0, 0.0] [0.0, 0.0, 1.0, 0.0] [1.0, 26.0, 0.0, 0.0] }

entry folds (xs: []f64) = (grad f64.product xs, grad f64.maximum xs, grad (scan (*) 1 >-> f64.sum) xs)

-- ==
-- entry: buckets
-- input { [1i64, 0i64, 1i64, 7i64] [2.0, 5.0, 3.0, 4.0] } output { [3.0, 1.0, 2.0, 0.0] [0.0, 1.0, 1.0, 0.0] }

entry buckets is (xs: []f64) = (grad (hist (*) 1 2 is >-> f64.sum) xs, grad (hist f64.max 0 2 is >-> f64.sum) xs)

-- ==
-- entry: flat_rows
-- input { [[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]] }
-- output { [[[1.0, 2.0], [3.0, 4.0]], [[3.0, 4.0], [5.0, 6.0]]] [[1.0, 1.0], [2.0, 2.0], [1.0, 1.0]] [[0.0, 0.0], [3.0, 4.0], [0.0, 0.0]] }

def pairs (xss: [][2]f64) = intrinsics.flat_index_2d xss 0 2 1 2 1

entry flat_rows (xss: [3][2]f64) =
  (pairs xss, grad (pairs >-> flatten_3d >-> f64.sum) xss, intrinsics.flat_update_2d (copy xss) 0 1 2 [[[0, 0], [0, 0]]])
