-- A sparse matrix times a vector, with a loop for each row. A few rows hold most of the entries.
-- ==
-- entry: main improved
-- random input { [20000]f32 }
entry main [n] (xs: [n]f32) =
  let lengths = tabulate n (\i -> if i % 4000 == 0 then 300000 else 3i64)
  let ends = scan (+) 0 lengths
  let entry_at k = (k * 7919 % n, f32.i64 (k % 5))
  in map2 (\count end ->
             loop sum = 0 for k < count do
               let (column, value) = entry_at (end - count + k)
               in sum + value * xs[column])
          lengths
          ends

-- By the `imbalance` finding.
entry improved [n] (xs: [n]f32) =
  let lengths = tabulate n (\i -> if i % 4000 == 0 then 300000 else 3i64)
  let ends = scan (+) 0 lengths
  let total = ends[n - 1]
  let entry_at k = (k * 7919 % n, f32.i64 (k % 5))
  let starts = scatter (replicate total false) (map2 (-) ends lengths) (replicate n true)
  let products = tabulate total (\k -> let (column, value) = entry_at k in value * xs[column])
  let add (a_starts, a) (b_starts, b) = (a_starts || b_starts, if b_starts then b else a + b)
  let sums = scan add (false, 0) (zip starts products)
  in map (\end -> sums[end - 1].1) ends
