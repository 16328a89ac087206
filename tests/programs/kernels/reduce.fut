-- Reductions at sizes around those of a subgroup, a block and a block's share of the operands.

import "operands"

-- ==
-- entry: commutative ordered mixed_widths with_map
-- input { 0i64 } output { true }
-- input { 1i64 } output { true }
-- input { 7i64 } output { true }
-- input { 9i64 } output { true }
-- input { 255i64 } output { true }
-- input { 257i64 } output { true }
-- input { 2048i64 } output { true }
-- input { 4097i64 } output { true }
-- input { 20011i64 } output { true }

entry commutative (n: i64) = u32.sum (tabulate n noise) == fold (+) 0 n noise

entry ordered (n: i64) = reduce compose identity (tabulate n affine) == fold compose identity n affine

entry mixed_widths (n: i64) =
  let op (a, b, c, d) (e, f, g, h) = (u8.max a e, b ^ f, c + g, d != h)
  let operand i = (u8.u32 (noise i), u64.u32 (noise i) << 20, f64.i64 i, noise i & 4 == 0)
  in reduce op (0, 0, 0, false) (tabulate n operand) == fold op (0, 0, 0, false) n operand

entry with_map (n: i64) =
  let xs = tabulate n noise
  in u32.maximum xs == fold u32.max 0 n (\i -> xs[i])

-- ==
-- entry: commutative_rows ordered_rows
-- input { 0i64 5i64 } output { true }
-- input { 5i64 0i64 } output { true }
-- input { 1000i64 1i64 } output { true }
-- input { 700i64 3i64 } output { true }
-- input { 300i64 17i64 } output { true }
-- input { 33i64 65i64 } output { true }
-- input { 5i64 1000i64 } output { true }
-- input { 2i64 9001i64 } output { true }

entry commutative_rows (rows: i64) (n: i64) =
  let sums = tabulate rows (\row -> u32.sum (tabulate n (\i -> noise (row * n + i))))
  in every rows (\row -> sums[row] == fold (+) 0 n (\i -> noise (row * n + i)))

entry ordered_rows (rows: i64) (n: i64) =
  let totals = tabulate rows (\row -> reduce compose identity (tabulate n (\i -> affine (row * n + i))))
  in every rows (\row -> totals[row] == fold compose identity n (\i -> affine (row * n + i)))

-- ==
-- entry: matrices
-- input { 0i64 } output { true }
-- input { 1i64 } output { true }
-- input { 5i64 } output { true }
-- input { 300i64 } output { true }

entry matrices (n: i64) =
  let product (a: [4]u32) (b: [4]u32) =
    [a[0] * b[0] + a[1] * b[2], a[0] * b[1] + a[1] * b[3], a[2] * b[0] + a[3] * b[2], a[2] * b[1] + a[3] * b[3]]
  let matrix i = [noise i | 1, noise (i + 1), 0, 1]
  in and (map2 (==) (reduce product [1, 0, 0, 1] (tabulate n matrix)) (fold product [1, 0, 0, 1] n matrix))
