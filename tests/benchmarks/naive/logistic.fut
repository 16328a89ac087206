-- Logistic regression by gradient descent, with the gradient summed in a loop over the samples.
-- ==
-- entry: main improved
-- random input { [20000][16]f32 [20000]f32 }
entry main [n] [d] (samples: [n][d]f32) (labels: [n]f32) =
  loop w = replicate d 0f32 for _step < 5 do
    let errors = map2 (\x y -> 1 / (1 + f32.exp (-f32.sum (map2 (*) x w))) - y) samples labels
    let gradient = tabulate d (\j -> loop sum = 0 for i < n do sum + errors[i] * samples[i, j])
    in map2 (\weight slope -> weight - slope / f32.i64 n) w gradient

-- By the `parallelism` finding.
entry improved [n] [d] (samples: [n][d]f32) (labels: [n]f32) =
  loop w = replicate d 0f32 for _step < 5 do
    let errors = map2 (\x y -> 1 / (1 + f32.exp (-f32.sum (map2 (*) x w))) - y) samples labels
    let gradient = tabulate d (\j -> f32.sum (tabulate n (\i -> errors[i] * samples[i, j])))
    in map2 (\weight slope -> weight - slope / f32.i64 n) w gradient
