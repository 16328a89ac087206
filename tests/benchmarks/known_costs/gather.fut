-- One load in straight code misses the cache.
-- ==
-- random input { 16777215u32 [16777216]f32 [2000000]u32 }
-- random input { 1023u32 [16777216]f32 [2000000]u32 }
entry main (mask: u32) (table: []f32) (keys: []u32) =
  map (\key ->
         let at = i64.u32 ((key * 2654435761) & mask)
         let found = table[at] -- hot
         in found * found + 1)
      keys
