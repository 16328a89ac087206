-- The work is inside a kernel with barriers.
-- ==
-- random input { 200i32 [400000]f32 }
-- random input { 0i32 [400000]f32 }
entry main (steps: i32) (xs: []f32) =
  let a = map (\x -> loop y = x for _i < steps do y * 0.99 + 0.1) xs -- hot
  let b = map (\x -> loop y = x for _i < 60 do y * 0.98 + 0.2) a
  in scan (+) 0 b
