-- Scans at sizes around those of a subgroup, a block and a tile.

import "operands"

-- ==
-- entry: ordered merged then_map kept
-- input { 0i64 } output { true }
-- input { 1i64 } output { true }
-- input { 8i64 } output { true }
-- input { 9i64 } output { true }
-- input { 255i64 } output { true }
-- input { 256i64 } output { true }
-- input { 257i64 } output { true }
-- input { 3841i64 } output { true }
-- input { 20011i64 } output { true }

entry ordered (n: i64) = are_prefixes affine (scan compose identity (tabulate n affine))

entry merged (n: i64) =
  let xs = tabulate n noise
  let sums = scan (+) 0 (map (\x -> u64.u32 x << 16) xs)
  let parities = scan (!=) false (map (\x -> x & 16 == 0) xs)
  in every (n - 1) (\i ->
       sums[i + 1] == sums[i] + (u64.u32 (noise (i + 1)) << 16)
       && parities[i + 1] == (parities[i] != (noise (i + 1) & 16 == 0)))

entry then_map (n: i64) =
  let xs = tabulate n noise
  let before = map2 (-) (scan (+) 0 xs) xs
  in every (n - 1) (\i -> before[i + 1] == before[i] + noise i)

entry kept (n: i64) =
  let wanted i = noise i % 3 == 0
  let found = filter wanted (iota n)
  let next (count, agrees) i = if wanted i then (count + 1, agrees && found[count] == i) else (count, agrees)
  in (loop state = (0, true) for i < n do next state i) == (length found, true)

-- ==
-- entry: rows
-- input { 0i64 5i64 } output { true }
-- input { 5i64 0i64 } output { true }
-- input { 1000i64 1i64 } output { true }
-- input { 700i64 3i64 } output { true }
-- input { 300i64 17i64 } output { true }
-- input { 8i64 256i64 } output { true }
-- input { 5i64 1000i64 } output { true }
-- input { 2i64 9001i64 } output { true }

entry rows (rows: i64) (n: i64) =
  let prefixes = tabulate rows (\row -> scan compose identity (tabulate n (\i -> affine (row * n + i))))
  in every rows (\row -> are_prefixes (\i -> affine (row * n + i)) prefixes[row])

-- ==
-- entry: permutations
-- input { 0i64 } output { true }
-- input { 1i64 } output { true }
-- input { 5i64 } output { true }
-- input { 300i64 } output { true }

entry permutations (n: i64) =
  let after (p: [3]i64) (q: [3]i64) = map (\i -> q[i]) p
  let permutation i = if noise i & 8 == 0 then [1, 0, 2] else [1, 2, 0]
  let prefixes = scan after [0, 1, 2] (tabulate n permutation)
  in every (n - 1) (\i -> every 3 (\j -> prefixes[i + 1, j] == (permutation (i + 1))[prefixes[i, j]]))

-- The scatter and the map run in the kernel of the scan, with the number of each point as their index.
-- ==
-- entry: through_flatten
-- input { [[1i64, 1], [0i64, 3]] } output { [0i64, 1, 1, 3] [1i64, 3, 2, 6] }
-- input { empty([2][0]i64) } output { empty([0]i64) empty([0]i64) }
entry through_flatten [n] [m] (gaps: [n][m]i64) =
  let places = map (scan (+) 0) gaps
  in ( scatter (replicate (n * m) 0) (flatten places) (flatten gaps)
     , map2 (+) (flatten places) (iota (n * m))
     )
