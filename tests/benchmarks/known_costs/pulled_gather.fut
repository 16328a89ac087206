-- A cheap map is computed where a gather reads it.
-- ==
-- random input { 16777215u32 [16777216]f32 [2000000]u32 }
-- random input { 1023u32 [16777216]f32 [2000000]u32 }
entry main (mask: u32) (table: []f32) (keys: []u32) =
  let doubled = map (* 2) table
  let places = map (\key -> i64.u32 (key & mask)) keys
  in f32.sum (map (\at -> doubled[at]) places) -- hot
