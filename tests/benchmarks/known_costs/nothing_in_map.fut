-- finds nothing
-- ==
-- random input { [4000000]f32 }
entry main (xs: []f32) = map (\x -> x * 2 + 1) xs
