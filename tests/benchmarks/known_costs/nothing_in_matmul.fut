-- finds nothing
-- ==
-- random input { [256][256]f32 [256][256]f32 }
entry main [n] (a: [n][n]f32) (b: [n][n]f32) = map (\r -> map (\c -> f32.sum (map2 (*) r c)) (transpose b)) a
