-- The squared norm of a matrix product, whose gradient is two more products.
-- ==
-- entry: norm gradient
-- random input { [8][8]f32 [8][8]f32 }
-- random input { [512][512]f32 [512][512]f32 }

def matmul [n] [m] [p] (a: [n][m]f32) (b: [m][p]f32) = map (\r -> map (\c -> f32.sum (map2 (*) r c)) (transpose b)) a

def squares (a, b) = f32.sum (map (\x -> x * x) (flatten (opaque (matmul a b))))

entry norm a b = squares (a, b)
entry gradient a b = vjp squares (a, b) 1
