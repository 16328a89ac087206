-- The squared length of each row: small enough to follow through every stage of the compiler.
--
-- ==
-- input { [[3f32, 4], [1f32, 0]] } output { [25f32, 1] }

entry main [n] [m] (rows: [n][m]f32) = map (\row -> f32.sum (map (\x -> x * x) row)) rows
