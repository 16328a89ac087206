-- Tiled maps and transpositions, at sizes that leave tiles partly empty.

import "operands"

def matrix (seed: i64) (rows: i64) (columns: i64) =
  opaque (tabulate_2d rows columns (\i j -> f32.u32 (noise (seed + i * columns + j) & 7)))

-- ==
-- entry: product
-- input { 0i64 3i64 3i64 } output { true }
-- input { 20i64 0i64 20i64 } output { true }
-- input { 1i64 1i64 1i64 } output { true }
-- input { 16i64 16i64 16i64 } output { true }
-- input { 37i64 19i64 70i64 } output { true }

entry product (n: i64) (m: i64) (p: i64) =
  let (a, b) = (matrix 1 n m, matrix 2 m p)
  let c = map (\row -> map (\column -> #[sequential] f32.sum (map2 (*) row column)) (transpose b)) a
  in every (n * p) (\k -> c[k / p, k % p] == fold (+) 0 m (\i -> a[k / p, i] * b[i, k % p]))

-- ==
-- entry: nearest
-- input { 1i64 1i64 } output { true }
-- input { 300i64 0i64 } output { true }
-- input { 300i64 20i64 } output { true }
-- input { 40i64 600i64 } output { true }

entry nearest (n: i64) (m: i64) =
  let (xs, ys) = (opaque (tabulate n noise), opaque (tabulate m (\i -> noise (-i))))
  let distances = map (\x -> let half = x >> 1 in half + #[sequential] u32.minimum (map (^ half) ys)) xs
  in every n (\i -> distances[i] == (xs[i] >> 1) + fold u32.min u32.highest m (\j -> ys[j] ^ (xs[i] >> 1)))

-- ==
-- entry: transposed
-- input { 2i64 0i64 3i64 } output { true }
-- input { 3i64 2i64 2i64 } output { true }
-- input { 1i64 33i64 65i64 } output { true }
-- input { 2i64 2i64 1500i64 } output { true }
-- input { 2i64 700i64 3i64 } output { true }

entry transposed (count: i64) (n: i64) (m: i64) =
  let element k i j = u16.i64 ((k * n + i) * m + j)
  let flipped = opaque (flatten_3d (map transpose (opaque (tabulate_3d count n m element))))
  in every (count * m * n) (\k -> flipped[k] == element (k / (m * n)) (k % n) (k / n % m))

-- ==
-- entry: crosswise
-- input { 0i64 3i64 } output { true }
-- input { 5i64 5i64 } output { true }
-- input { 33i64 65i64 } output { true }
-- input { 3i64 700i64 } output { true }

entry crosswise (n: i64) (m: i64) =
  let (a, b) = (matrix 1 n m, matrix 2 m n)
  let c = opaque (map2 (map2 (\x y -> 8 * x + y)) a (transpose b))
  in every (n * m) (\k -> c[k / m, k % m] == 8 * a[k / m, k % m] + b[k % m, k / m])
