-- Loops that the CPU device vectorises, at lengths that leave a remainder.

-- ==
-- entry: clamped guarded edges
-- random input { [67]f32 } auto output
-- random input { [3]f32 } auto output
entry clamped [n] (xs: [n]f32) =
  tabulate n (\i -> xs[i64.max 0 (i - 2)] - xs[i64.min (n - 1) (i + 1)])

entry guarded [n] (xs: [n]f32) =
  tabulate n (\i -> if xs[i] < 0.5 && i + 9 < n then f32.sqrt xs[i + 9] * 3 else f32.max xs[i] 0.7)

entry edges [n] (xs: [n]f32) =
  tabulate n (\i -> if i == 0 || i == 21 || i == n - 1 then 0 else xs[i - 1] + xs[i + 1])

-- The lanes leave the loop at different times.
-- ==
-- entry: escape_times
-- random input { [203]f64 } auto output
entry escape_times (cs: []f64) =
  map (\c -> (loop (z, steps) = (0, 0i32) while z < 2 && steps < 40 do (z * z + c, steps + 1)).1) cs

-- ==
-- entry: totals widths
-- random input { [100003]i32 } auto output
-- random input { [17]i32 } auto output
entry totals (xs: []i32) =
  (i32.sum xs, i32.minimum xs, i64.sum (map i64.i32 xs), all (!= 7) xs, reduce (^) 0 xs)

entry widths (xs: []i32) =
  map (\x -> i32.i64 (i64.i32 x * 5 >> 3) + i32.f32 (f32.f64 (f64.i32 (x & 1023) / 4)) + i32.bool (x < 0)) xs

-- ==
-- entry: product
-- random input { [19][21]i32 [21][37]i32 } auto output
entry product [n] [m] [p] (a: [n][m]i32) (b: [m][p]i32) =
  map (\row -> map (\column -> i32.sum (map2 (*) row column)) (transpose b)) a

-- A check fails in the middle of a strip.
-- ==
-- entry: shifted
-- input { 0i64 40i64 } output { 1560i64 }
-- input { 27i64 40i64 } error: out of bounds
entry shifted (by: i64) (n: i64) =
  let xs = opaque (map (* 2) (iota n))
  in i64.sum (tabulate n (\i -> xs[i + by]))

-- Indexes of 32 bits, and a sum of those that wraps around within a strip.
-- ==
-- entry: narrow_edges wraps
-- random input { [67]f32 } auto output
entry narrow_edges [n] (xs: [n]f32) =
  tabulate n (\i -> let j = i32.i64 i in if j >= 1 && j < i32.i64 n - 1 then xs[j - 1] * xs[j + 1] + xs[j] else 0)

entry wraps [n] (xs: [n]f32) =
  tabulate n (\i -> xs[i] * xs[i] * xs[i] + f32.bool (i64.i32 (i32.i64 i + 2147483630) < 0))

-- The strips that straddle a multiple of the divisor give up.
-- ==
-- entry: rotated
-- random input { [203]i32 } auto output
entry rotated [n] (xs: [n]i32) =
  tabulate n (\i -> xs[(i - 5) % n] * xs[(i + 70) %% n] + xs[i % 66] * i32.i64 ((i - 100) / 67 + (i - 100) // (n / 3)))

-- Narrow integers and truth values, each widened to a lane.
-- ==
-- entry: pixels
-- random input { [131]u8 [131]i16 [131]bool } auto output
entry pixels [n] (xs: [n]u8) (ys: [n]i16) (keep: [n]bool) =
  let mixed = map3 (\x y k -> if k then x * 3 + u8.i16 (y >> 2) else x - 200) xs ys keep
  in (mixed, map2 (\x y -> i16.u8 x * y < y) xs ys, u8.sum mixed, i16.maximum ys, or keep)

-- An operator that does not commute, on chunks side by side and on the operands that they leave over.
-- ==
-- entry: in_order
-- random input { [70019]u32 } auto output
entry in_order (xs: []u32) =
  let pairs = map (\x -> (x | 1, x)) xs
  in ((reduce (\(a, b) (c, d) -> (a * c, b * c + d)) (1, 0) pairs).1, map (.0) pairs)

-- ==
-- entry: prefixes
-- random input { [5][53]i32 } auto output
-- random input { [1][40001]i32 } auto output
entry prefixes [n] [m] (rows: [n][m]i32) =
  ( map (scan (+) 0) rows
  , map (scan i32.max i32.lowest) rows
  , scan (*) 1 (map (\x -> u8.i32 x | 1) rows[0])
  , scan (^) 0 (map (\x -> i64.i32 x * 77777777777) rows[0])
  , map (> 9) (scan (+) 0 (map (\x -> f32.i32 (x & 3)) rows[0]))
  , scan (&&) true (map (\x -> x & 15 != 3) rows[0])
  )

-- Equal numbers give equal results, in a strip or after the last.
-- ==
-- entry: same_everywhere
-- input { 1.2345f32 67i64 } output { true }
-- input { 123456f32 67i64 } output { true }
entry same_everywhere (x: f32) (n: i64) =
  let ys = opaque (map (\x -> f32.exp (f32.sin x) + f32.log x) (opaque (replicate n x)))
  in all (== ys[0]) ys
