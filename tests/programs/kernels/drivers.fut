-- What one driver or another has got wrong. `tests/drivers/run` also reads the code that their compilers make of it.

-- Both loads must come before both stores.
-- ==
-- entry: swap
-- input { [[4, 5, 6, 7], [0, 1, 2, 3]] } output { [[5, 6, 7, 4], [1, 2, 3, 0]] }
entry swap [n] [m] (rows: [n][m]i32) =
  let carry_first (row: [m]i32) =
    loop row = copy row for i < m - 1 do
      let (here, next) = (row[i], row[i + 1])
      in row with [i] = next with [i + 1] = here
  in map carry_first rows

-- The components depend on each other, so a bucket has a lock. Many threads of one subgroup want the same one.
-- ==
-- entry: lock
-- input { 5000i64 3i64 } output { [4998, 4999, 4997] [4998i64, 4999, 4997] [134u8, 135, 133] }
entry lock (n: i64) (buckets: i64) =
  let later (a: (i32, i64, u8)) (b: (i32, i64, u8)) = if a.0 < b.0 then b else a
  in unzip3 (hist later (-1, 0, 0) buckets (tabulate n (% buckets)) (tabulate n (\i -> (i32.i64 i, i, u8.i64 i))))

-- ==
-- entry: multiply_add
-- input { [2f32, -3] [5f32, 0.5] [1f32, 1.5] } output { [11f32, 0] }
entry multiply_add = map3 (\x y z : f32 -> x * y + z)

-- What each addition loses is carried to the next, unless the driver simplifies that to zero.
-- ==
-- entry: compensated_sums
-- input { [[16777216f32, 1, 1, 1, 1], [1f32, 2, 3, 4, 5]] } output { [16777220, 15] }
entry compensated_sums (rows: [][]f32) =
  let add (sum, lost) x = let term = x - lost let next = sum + term in (next, (next - sum) - term)
  in map (\row -> i32.f32 (foldl add (0, 0) row).0) rows

-- ==
-- entry: whole_quotients
-- input { [49.0, 98, 1e15, 3] } output { [true, true, true, true] [true, true, true, true] }
entry whole_quotients (xs: []f64) = (map (\x -> 3 * x / x == 3) xs, map (\x -> f64.sqrt (x * x) == x) xs)

-- Ties go to the even neighbour, and numbers beyond the precision of an f32 are rounded too.
-- ==
-- entry: rounding
-- input { [0.49999999999999994, 0.5, 1.5, 2.5, -7.5, 33554432.75, -4000000000.5, 4503599627370495.5] }
-- output { [0i64, 0, 4, 4, -16, 67108866, -8000000000, 9007199254740992]
--          [0i64, 0, 2, 4, -14, 67108864, -8000000000, 9007199254740990] }
entry rounding (xs: []f64) = (map (\x -> i64.f64 (2 * f64.round x)) xs, map (\x -> i64.f64 (2 * f64.trunc x)) xs)

-- A block version at many widths, which must not each cost a pipeline.
-- ==
-- entry: many_widths
-- input { 3i64 80i64 } auto output
entry many_widths (height: i64) (widest: i64) =
  loop seed = 1 for width in 30..<widest do
    let rows = opaque (tabulate_2d height width (\i j -> (i32.i64 (i * j) + seed) % 7))
    let folded (row: [width]i32) = let sums = scan (+) 0 row in scan (+) 0 (map2 (-) sums (rotate 1 sums))
    in (opaque (#[flattening(only_intra)] map folded rows))[height - 1, width / 2] % 100

-- A constant zero on either side of a division.
-- ==
-- entry: divide_with_zero
-- input { [2f32, 0, -2, f32.inf, f32.nan] }
-- output { [f32.inf, f32.nan, -f32.inf, f32.inf, f32.nan] [-f64.inf, f64.nan, f64.inf, -f64.inf, f64.nan]
--          [0f32, f32.nan, 0, 0, f32.nan] }
entry divide_with_zero (xs: []f32) = (map (/ 0) xs, map (\x -> f64.f32 x / -0.0) xs, map (0 /) xs)
