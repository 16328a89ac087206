-- Histograms whose sizes lead the CPU device to each of its strategies.
-- ==
-- entry: few_buckets many_buckets by_rows
-- random input { [70000]u16 } auto output

def keys (buckets: i32) = map (\x -> i64.i32 (i32.u16 x * 7 % (buckets + 3) - 1))

entry few_buckets (xs: []u16) = hist (+) 0 11 (keys 11 xs) (map i32.u16 xs)

entry many_buckets (xs: []u16) = hist u16.max 0 90000 (keys 90000 xs) xs

entry by_rows [n] (xs: [n]u16) =
  let rows = unflatten (take (100 * (n / 100)) xs)
  in map (\row -> hist (^) 0 5 (keys 5 row) row) rows

-- Tuples that fit a word, in so many buckets that they are updated atomically.
-- ==
-- entry: small_tuples narrow_sums bytes
-- random input { [70000]u16 } auto output
entry small_tuples [n] (xs: [n]u16) =
  let larger (a: u16, i: i32, p: bool) (b, j, q) = if a > b || (a == b && i > j) then (a, i, p || q) else (b, j, p || q)
  let start = tabulate 50000 (\i -> (u16.i64 i % 9, -1, false))
  in unzip3 (reduce_by_index start larger (0, -1, false) (keys 50000 xs) (zip3 (map (% 16) xs) (map i32.i64 (iota n)) (map (> 9000) xs)))

entry narrow_sums (xs: []u16) = unzip (hist (\(a, b) (c, d) -> (a + c, i16.min b d)) (0u8, i16.highest) 60000 (keys 60000 xs) (map (\x -> (u8.u16 x, i16.u16 x)) xs))

-- The first needs no test of its bounds, and the second does.
entry bytes (xs: []u16) =
  let count buckets = hist (+) 0i32 buckets (map (u8.u16 >-> i64.u8) xs) (map (const 1) xs)
  in (count 256, count 255)
