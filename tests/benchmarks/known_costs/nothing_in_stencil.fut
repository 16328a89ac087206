-- finds nothing
-- ==
-- random input { [1000000]f32 }
entry main (start: []f32) = loop xs = start for _i < 10 do map3 (\a b c -> (a + b + c) / 3) (rotate (-1) xs) xs (rotate 1 xs)
