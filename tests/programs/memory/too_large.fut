-- A size whose product overflows is an error, and never a block that is too small.

-- ==
-- entry: host
-- input { 2i64 } output { 1 }
-- input { 4294967296i64 } error: out of memory
entry host (n: i64) = (opaque (replicate n (replicate n 1i32)))[1, 1]

def corner (k: i64) (x: i64) = (loop t = replicate k (replicate k x) for i < 2 do t with [i, 0] = t[0, i] + 1)[1, 0]

-- ==
-- entry: invariant
-- input { 2i64 [5i64] } output { [6i64] }
-- input { 4294967296i64 [5i64] } error: out of memory
entry invariant (k: i64) (xs: []i64) = #[sequential_inner] map (corner k) xs

-- ==
-- entry: variant
-- input { [2i64, 3] } output { [1i64, 1] }
-- input { [2i64, 4294967296] } error: out of memory
entry variant (ks: []i64) = #[sequential_inner] map (\k -> corner k 0) ks
