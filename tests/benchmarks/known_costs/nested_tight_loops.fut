-- The inner of two tight loops has two lines, one of them a loop of its own.
-- ==
-- random input { 12i32 [20000]f32 }
-- random input { 0i32 [20000]f32 }
entry main (steps: i32) (xs: []f32) =
  map (\x ->
         loop a = x for _i < 10 do
           let b =
             loop b = a for _j < 10 do
               let c = loop c = b for _k < steps do f32.sqrt (c * c + 1) / (c + 2) -- hot
               in f32.sqrt (c + 3) / (c + 5) + f32.sqrt (c + 7) / (c + 1)
           in b * 0.5)
      xs
