-- Counts the orbits of the logistic map that stay in the upper half.
-- ==
-- entry: main improved
-- random input { [200000]u8 }
def ends_high (steps: u8) =
  (loop x = 0.5 for _i < 100 + i32.u8 steps do x * (1 - x) * 3.2) > 0.7

entry main (steps: []u8) = i32.sum (map (ends_high >-> i32.bool) steps)

-- By the `precision` finding.
def ends_high_f32 (steps: u8) =
  (loop x = 0.5f32 for _i < 100 + i32.u8 steps do x * (1 - x) * 3.2f32) > 0.7f32

entry improved (steps: []u8) = i32.sum (map (ends_high_f32 >-> i32.bool) steps)
