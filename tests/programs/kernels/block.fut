-- A thread block for each row, at widths around those of a subgroup and beyond the largest block.

import "operands"

-- ==
-- entry: scan_then_reduce iterated counted
-- input { 0i64 4i64 } output { true }
-- input { 3i64 1i64 } output { true }
-- input { 3i64 7i64 } output { true }
-- input { 5i64 33i64 } output { true }
-- input { 2i64 256i64 } output { true }
-- input { 2i64 700i64 } output { true }

def by_blocks 'a (rows: i64) (row: i64 -> a) = #[flattening(only_intra)] map row (iota rows)

entry scan_then_reduce (rows: i64) (n: i64) =
  let operand row i = affine (row * n + i)
  let totals =
    by_blocks rows (\row -> scan compose identity (tabulate n (operand row)) |> reverse |> reduce compose identity)
  let sequential row =
    let step (prefix, total) i = let next = compose prefix (operand row i) in (next, compose next total)
    in (loop state = (identity, identity) for i < n do step state i).1
  in every rows (\row -> totals[row] == sequential row)

-- Each step reads what other threads wrote in the one before.
entry iterated (rows: i64) (n: i64) =
  let shifted = by_blocks rows (\row -> loop xs = tabulate n (+ row) for _step < 5 do map (+ xs[0]) (rotate 1 xs))
  let added row = (loop (sum, first) = (0, row) for step < 5 do (sum + first, (step + 1) % n + row + sum + first)).0
  in every (rows * n) (\k -> shifted[k / n, k % n] == (k % n + 5) % n + k / n + added (k / n))

entry counted (rows: i64) (n: i64) =
  let bucket row i = i64.u32 (noise (row * n + i) & 1)
  let counts = by_blocks rows (\row -> hist (+) 0 2 (tabulate n (bucket row)) (replicate n 1i16) |> scan (+) 0)
  let zeros row = fold (+) 0 n (\i -> i16.i64 (1 - bucket row i))
  in every rows (\row -> counts[row, 0] == zeros row && counts[row, 1] == i16.i64 n)
