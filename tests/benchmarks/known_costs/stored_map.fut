-- ==
-- random input { [2000000]f32 }
entry main (xs: []f32) =
  let scaled = map (\x -> x * 3 + x * x - 1 / (x + 2)) xs -- finds: fusion
  in map2 (+) scaled (reverse scaled)
