-- A call into the maths library is on one line of a loop, under a flag.
-- ==
-- random input { true [60000]f64 }
-- random input { false [60000]f64 }
entry main (bends: bool) (xs: []f64) =
  map (\x ->
         loop y = x for _i < 60 do
           let a = (y * y + 0.3) / (y + 2)
           let b = if bends then f64.tanh a + f64.lgamma (a + 1) else a -- hot
           in b * 0.5 + 0.1)
      xs
