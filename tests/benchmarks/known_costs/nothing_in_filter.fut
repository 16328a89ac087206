-- finds nothing
-- ==
-- random input { [2000000]f32 }
entry main (xs: []f32) = filter (> 0.5) xs
