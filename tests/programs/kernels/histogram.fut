-- Histograms in each atomic form, from one contended bucket to several windows of shared memory, and beyond.

import "operands"

-- Some of the buckets are out of range.
def agrees 'a (equal: a -> a -> bool) (op: a -> a -> a) (ne: a) (operand: i64 -> a) (buckets: i64) (n: i64) =
  let bucket i = i64.u32 (noise i) % (buckets + 2) - 1
  let start = tabulate buckets operand
  let parallel = reduce_by_index (copy start) op ne (tabulate n bucket) (tabulate n operand)
  let sequential =
    loop totals = copy start
    for i < n do
      let b = bucket i
      in if 0 <= b && b < buckets then totals with [b] = copy (op totals[b] (operand i)) else totals
  in every buckets (\b -> equal parallel[b] sequential[b])

-- ==
-- entry: direct floats bytes halves products separate locked rows
-- input { 0i64 10i64 } output { true }
-- input { 3i64 0i64 } output { true }
-- input { 1i64 3000i64 } output { true }
-- input { 7i64 3000i64 } output { true }
-- input { 300i64 5000i64 } output { true }
-- input { 9000i64 3000i64 } output { true }
-- input { 40000i64 3000i64 } output { true }

entry direct = agrees (==) i64.min i64.highest (\i -> i64.u32 (noise i) - (1 << 31))

entry floats = agrees (==) (+) 0 (\i -> f32.u32 (noise i & 15))

entry bytes = agrees (==) (+) 0 (\i -> i8.u32 (noise i))

entry halves = agrees (==) f16.max f16.lowest (\i -> f16.u32 (noise i & 1023))

entry products = agrees (==) (\a b -> a * b + a + b) 0 (\i -> u64.u32 (noise i) * 2)

entry separate = agrees (==) (\(a, p) (b, q) -> (a ^ b, p || q)) (0, false) (\i -> (noise i, i & 127 == 96))

entry locked =
  let best (a, i) (b, j) = if a > b || (a == b && i > j) then (a, i) else (b, j)
  in agrees (==) best (0, -1) (\i -> (u16.u32 (noise i), i))

entry rows =
  let best (a: [2]u32) (b: [2]u32) = if a[0] > b[0] || (a[0] == b[0] && a[1] > b[1]) then copy a else copy b
  in agrees (==) best [0, 0] (\i -> [noise i & 255, u32.i64 i])

-- Each bucket is written from three places far apart.
-- ==
-- entry: windows
-- input { 2500i64 } output { true }
-- input { 4001i64 } output { true }
-- input { 7000i64 } output { true }

entry windows (buckets: i64) =
  let latest (a, i) (b, j) = if i > j then (a, i) else (b, j)
  let found = hist latest (0i32, -1) buckets (tabulate (3 * buckets) (% buckets)) (tabulate (3 * buckets) (\i -> (i32.i64 i, i)))
  in every buckets (\b -> found[b] == (i32.i64 (2 * buckets + b), 2 * buckets + b))

-- ==
-- entry: segmented
-- input { 1i64 1i64 } output { true }
-- input { 5i64 700i64 } output { true }
-- input { 200i64 9i64 } output { true }

entry segmented (rows: i64) (n: i64) =
  let bucket row i = i64.u32 (noise (row * n + i) & 3)
  let counts = tabulate rows (\row -> hist (+) 0 4 (tabulate n (bucket row)) (replicate n 1f64))
  in every (rows * 4) (\k -> counts[k / 4, k % 4] == fold (+) 0 n (\i -> f64.bool (bucket (k / 4) i == k % 4)))
