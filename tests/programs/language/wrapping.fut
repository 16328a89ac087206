-- Integer arithmetic wraps, and no check may be lost to that.

-- ==
-- entry: scaled
-- input { [1, 2, 3] [0i64, 1, -4] } output { [1, -1, -1] }
-- input { [1, 2, 3] [0i64, 9223372036854776] } error: out of bounds
entry scaled [n] (xs: [n]i32) (is: []i64) = map (\i -> if i >= 0 && i * 1000 < n then xs[i * 1000] else -1) is

-- ==
-- entry: next
-- input { [1, 2, 3] [1i64, 2] } output { [3, 0] }
-- input { [1, 2, 3] [9223372036854775807i64] } error: out of bounds
entry next [n] (xs: [n]i32) (is: []i64) = map (\i -> if i >= 0 && i + 1 < n then xs[i + 1] else 0) is

-- ==
-- entry: strided
-- input { [1, 2, 3] 3i64 9223372036854775807i64 } output { [1] }
-- input { [1, 2, 3] 9223372036854775807i64 3i64 } error: out of bounds
entry strided (xs: []i32) (end: i64) (stride: i64) = xs[0:end:stride]

-- ==
-- entry: thirds
-- input { [1, 2, 3, 4] 4i64 } output { [1, 4] }
-- input { [1, 2, 3, 4] 9223372036854775807i64 } error: out of bounds
entry thirds (xs: []i32) (end: i64) = xs[0:end:3]

-- ==
-- entry: span
-- input { -2i64 3i64 } output { -2i64 }
-- input { -9223372036854775807i64 9223372036854775807i64 } error: Range .* is invalid
entry span (from: i64) (to: i64) = i64.minimum (from..<to)

-- ==
-- entry: rows
-- input { [1, 2, 3, 4] 2i64 2i64 1i64 } output { 3 }
-- input { [1, 2, 3, 4] 4611686018427387905i64 4i64 100000000i64 } error: Cannot unflatten
entry rows (xs: []i32) (n: i64) (m: i64) (i: i64) = (unflatten (xs :> [n * m]i32))[i, 0]

-- ==
-- entry: flat
-- input { [1, 2, 3, 4, 5] 0i64 1i64 } output { 2 }
-- input { [1, 2, 3, 4, 5] 0i64 4611686018427387904i64 } error: out of bounds
-- input { [1, 2, 3, 4, 5] 9223372036854775807i64 1i64 } error: out of bounds
entry flat (xs: []i32) (offset: i64) (stride: i64) = (intrinsics.flat_index_2d xs offset 5 stride 1 1)[1, 0]

-- ==
-- entry: joined
-- input { 2i64 2i64 } output { 7 }
-- input { 4611686018427387909i64 4611686018427387909i64 } error: too long|out of memory
entry joined (n: i64) (m: i64) = (opaque (replicate n 7i32 ++ replicate m 8))[0]

-- `3 * k + 1` is 0 for the second `k`, so the array cannot be built in the place that it reads.
-- ==
-- entry: interleaved
-- input { [1, 2, 3, 4, 5, 6, 7, 8, 9] 0i64 } output { [1, 17, 3, 4, 14, 6, 7, 11, 9] }
-- input { [1, 2, 3, 4, 5, 6, 7, 8, 9] 6148914691236517205i64 } output { [17, 2, 3, 14, 5, 6, 11, 8, 9] }
entry interleaved (xs: *[9]i32) (k: i64) =
  let turned = tabulate 3 (\i -> xs[6 - 3 * i] + 10)
  in xs with [3 * k + 1::3] = turned

-- Futhark defines none of these. They fold as the reference compiler folds them.
-- ==
-- entry: shifts
-- warning: undefined
-- input { 7u32 } output { [4294967295u32, 0, 0] [-1, 0, 16, -16] }
entry shifts (x: u32) = ([(1u32 << 32) - 1, 255 >> 40, x << 33], [-8 >> 32, (-8) i32.>>> 40, 8 >> -1, (-8) i32.>>> (-1)])
