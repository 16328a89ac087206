-- finds nothing
-- ==
-- random input { [2000000]u32 }
entry main (keys: []u32) = hist (+) 0i32 1000 (map (\k -> i64.u32 (k % 1000)) keys) (map (const 1) keys)
