-- ==
-- random input { [2000000]u32 }
entry main (keys: []u32) =
  let buckets = map (\k -> if k % 16 == 0 then i64.u32 (k % 100000) else 0) keys
  in hist (+) 0i32 100000 buckets (map (const 1) keys) -- finds: contention
