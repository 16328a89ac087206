-- An array is copied again and again.
-- ==
-- random input { 60i64 [500000]f32 }
-- random input { 0i64 [500000]f32 }
entry main (steps: i64) (xs: []f32) =
  let a = loop all = [] for _i < steps do all ++ xs[:50000] -- hot
  let b = map (\x -> loop y = x for _i < 100 do y * 0.98 + 0.2) xs
  in (a, b)
