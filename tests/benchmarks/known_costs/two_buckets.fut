-- ==
-- random input { [2000000]u32 }
entry main (keys: []u32) =
  hist (+) 0f32 2 (map (\k -> i64.u32 (k & 1)) keys) (map f32.u32 keys) -- finds: contention
