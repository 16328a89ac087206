-- ==
-- random input { [200000]f32 }
entry main (start: []f32) =
  loop xs = start for i < 300 do
    copy xs with [i] = f32.sum xs[i:i + 4] -- finds: copy
