-- One thread in a hundred takes a branch, and its neighbours wait for it.
-- ==
-- random input { 20000i32 [100000]f32 }
-- random input { 0i32 [100000]f32 }
entry main (steps: i32) (xs: []f32) =
  map (\x ->
         let a = loop y = x for _i < 400 do y * 0.98 + 0.2
         in if x < 0.01
            then loop y = a for _i < steps do y * 0.99 + 0.1 -- hot
            else a)
      xs
