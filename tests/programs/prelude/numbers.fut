-- The numeric modules, where the types differ from each other or from the hardware.

-- ==
-- entry: division
-- input { -7 2 } output { -4 1 -3 -1 }
-- input { 7 -2 } output { -4 -1 -3 1 }
-- input { 7 0 } error: Division by zero
entry division (a: i32) (b: i32) = (a / b, a % b, a // b, a %% b)

-- ==
-- entry: widening
-- input { -1i8 } output { -1i64 255u64 255i64 true -1f32 }
entry widening (x: i8) = (i64.i8 x, u64.i8 x, i64.u8 (u8.i8 x), bool.i8 x, f32.i8 x)

-- ==
-- entry: bits
-- input { -16i16 } output { -4i16 16380i16 12 0 4 1 -15i16 -1i16 }
entry bits (x: i16) =
  (x >> 2, x i16.>>> 2, i16.popc x, i16.clz x, i16.ctz x, i16.get_bit 4 x, i16.set_bit 0 x 1, i16.mul_hi x 2)

-- ==
-- entry: extremes
-- input { empty([0]i8) empty([0]u32) empty([0]f32) } output { 127i8 -128i8 4294967295u32 0u32 -f32.inf 1f32 }
entry extremes (a: []i8) (b: []u32) (c: []f32) =
  (i8.minimum a, i8.maximum a, u32.minimum b, u32.maximum b, f32.maximum c, f32.product c)

-- ==
-- entry: floats
-- input { -2.5f32 } output { -2f32 -2f32 -3f32 -2 0.5f32 -1f32 1 2.5f32 3223322624u32 }
entry floats (x: f32) =
  (f32.round x, f32.trunc x, f32.floor x, i32.f32 x, x % 3, f32.sgn x, f32.get_bit 31 x, f32.set_bit 31 x 0, f32.to_bits x)

-- ==
-- entry: epsilons
-- input { 1f32 } output { true true true }
entry epsilons (x: f32) =
  let (half, double) = (f16.f32 x, f64.f32 x)
  in ( f16.nextafter half 2 - half == f16.epsilon
     , f32.nextafter x 2 - x == f32.epsilon
     , f64.nextafter double 2 - double == f64.epsilon
     )
