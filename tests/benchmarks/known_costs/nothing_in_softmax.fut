-- finds nothing
-- ==
-- random input { [2000000]f32 }
entry main (xs: []f32) = let es = map f32.exp xs let s = f32.sum es in map (/ s) es
