-- One line of a tight loop misses the cache, and the others compute.
-- ==
-- random input { 16777215u32 [16777216]u32 [100000]u32 }
-- random input { 255u32 [16777216]u32 [100000]u32 }
entry main (mask: u32) (next: []u32) (starts: []u32) =
  map (\start ->
         loop (at, sum) = (start, 0f32) for _i < 30 do
           let found = next[i64.u32 (at & mask)] -- hot
           let x = f32.u32 (found >> 8)
           in (found * 31 + 7, sum + f32.sqrt x))
      starts
