-- Operators on arrays, whose operands and results need memory of their own.

def compose [k] (p: [k]i64) (q: [k]i64) : [k]i64 = map (\i -> q[i]) p

def better [k] (a: [k]i32) (b: [k]i32) : [k]i32 = if b[0] > a[0] then b else a

-- ==
-- entry: reduction
-- input { [[1i64, 2, 0], [1i64, 0, 2], [2i64, 1, 0], [0i64, 2, 1]] } output { [1i64, 0, 2] }
-- input { empty([0][2]i64) } output { [0i64, 1] }
entry reduction [k] (perms: [][k]i64) = reduce compose (iota k) perms

-- The result is one of the operands.
-- ==
-- entry: best_so_far
-- input { [[1, 9], [4, 8], [2, 7], [5, 6]] } output { [[1, 9], [4, 8], [4, 8], [5, 6]] }
entry best_so_far [k] (rows: [][k]i32) = scan better (replicate k 0) rows

-- ==
-- entry: buckets
-- input { [0i64, 2, 0, 5, 2] [[1, 9], [4, 8], [3, 7], [5, 6], [2, 2]] } output { [[3, 7], [0, 0], [4, 8]] }
entry buckets [n] [k] (keys: [n]i64) (rows: [n][k]i32) =
  hist better (replicate k 0) 3 keys rows

-- ==
-- entry: in_blocks
-- input { [[[1i64, 0], [1i64, 0], [1i64, 0]], [[0i64, 1], [1i64, 0], [1i64, 0]]] } output { [[1i64, 0], [0i64, 1]] }
entry in_blocks (permss: [][][2]i64) =
  #[incremental_flattening(only_intra)] map (reduce compose (iota 2)) permss
