-- A Newton step for k-means. The Hessian is diagonal, so its product with a vector of ones is all of it.
-- ==
-- entry: cost gradient newton
-- random input { [64][4]f64 [3][4]f64 }
-- random input { [100000][32]f64 [32][32]f64 }

def distance [d] (xs: [d]f64) (ys: [d]f64) = f64.sum (map2 (\x y -> (x - y) * (x - y)) xs ys)

entry cost [n] [k] [d] (points: [n][d]f64) (centres: [k][d]f64) =
  f64.sum (map (\point -> f64.minimum (map (distance point) centres)) points)

entry gradient [n] [k] [d] (points: [n][d]f64) (centres: [k][d]f64) = vjp (cost points) centres 1

entry newton [n] [k] [d] (points: [n][d]f64) (centres: [k][d]f64) =
  let (slope, curvature) = jvp2 (gradient points) centres (replicate k (replicate d 1))
  in map3 (map3 (\x s c -> if c == 0 then x else x - s / c)) centres slope curvature
