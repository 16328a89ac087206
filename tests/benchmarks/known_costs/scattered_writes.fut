-- A scatter misses the cache.
-- ==
-- random input { 16777215u32 [16777216]f32 [2000000]u32 }
-- random input { 1023u32 [16777216]f32 [2000000]u32 }
entry main (mask: u32) (table: *[]f32) (keys: []u32) =
  let places = map (\key -> i64.u32 (key & mask)) keys
  let values = map (\key -> f32.sqrt (f32.u32 key)) keys
  in (scatter table places values)[0] -- hot
