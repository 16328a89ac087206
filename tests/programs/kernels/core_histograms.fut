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
