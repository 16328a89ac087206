-- A loop on the host waits for a sum in each trip.
-- ==
-- random input { 1000i32 [500]f32 [100000]f32 }
-- random input { 0i32 [500]f32 [100000]f32 }
entry main (steps: i32) (small: []f32) (large: []f32) =
  let a = loop (s, i) = (0f32, 0) while i < steps && s >= 0 do (f32.sum (map (\x -> x / (s + 1)) small), i + 1) -- hot
  let b = map (\x -> loop y = x for _i < 200 do y * 0.98 + 0.2) large
  in (a.0, b)
