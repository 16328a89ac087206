-- Tiny launches, beside one long kernel.
-- ==
-- random input { 3000i32 [64]f32 [100000]f32 }
-- random input { 0i32 [64]f32 [100000]f32 }
entry main (steps: i32) (small: []f32) (large: []f32) =
  let a = loop xs = small for _i < steps do map2 (+) xs (rotate 1 xs) |> map (* 0.5) -- hot
  let b = map (\x -> loop y = x for _i < 200 do y * 0.98 + 0.2) large
  in (a, b)
