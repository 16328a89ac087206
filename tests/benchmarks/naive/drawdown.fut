-- The largest fall of a price from an earlier high, by walking through the prices.
-- ==
-- entry: main improved
-- random input { [4000000]f32 }
entry main (prices: []f32) =
  let (_, worst) =
    loop (high, worst) = (0f32, 0f32) for price in prices do
      (f32.max high price, f32.max worst (high - price))
  in worst

-- By the `sequential` finding.
entry improved (prices: []f32) =
  let highs = scan f32.max 0 prices
  in f32.maximum (map2 (-) highs prices)
