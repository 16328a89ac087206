-- The same helper runs for two lines.
-- ==
-- random input { 600i32 [100000]f32 }
-- random input { 0i32 [100000]f32 }
def settle (steps: i32) (x: f32) = loop y = x for _i < steps do y * 0.99 + 0.1 -- hot
def other (x: f32) = loop y = x for _i < 300 do y * 0.98 + 0.2
entry main (steps: i32) (xs: []f32) =
  let ys = map (settle steps) xs
  let zs = map other (scan (+) 0 ys)
  in map (settle steps) zs
