-- Calls that read arrays, loop, fail and give several results. With `--param inlining=off` they stay calls in kernels.

#[noinline]
def step (xs: []i64) (i: i64, total: f32) =
  let j = loop j = i for _ < 2 do xs[j]
  in (j, total + f32.i64 j)

#[noinline]
def steps2 xs state = step xs (step xs state)

#[noinline]
def steps4 xs state = steps2 xs (steps2 xs state)

-- ==
-- entry: mapped
-- input { [1i64, 2, 0] [0i64, 1, 2] } output { [2i64, 0, 1] [5f32, 3, 4] }
-- input { [1i64, 2, 7] [0i64] } error: Index \[7\] out of bounds for array of shape \[3\]
entry mapped (xs: []i64) (is: []i64) = unzip (map (\i -> steps4 xs (i, 0)) is)

#[noinline]
def larger (limit: i64) (a: i64) (b: i64) = assert (b < limit) (i64.max a b)

-- ==
-- entry: in_rows
-- input { [[1i64, 0], [0i64, 1]] 2i64 } output { [[1i64, 1], [0i64, 1]] }
-- input { [[1i64, 0], [0i64, 2]] 9i64 } error: Index \[2\] out of bounds for array of shape \[2\]
-- input { [[1i64, 0], [0i64, 1]] 1i64 } error: Assertion is false
entry in_rows (rows: [][]i64) (limit: i64) =
  map (\row -> let first = (step row (0, 0)).0 in scan (larger limit) 0 (map (\i -> (step row (i + first, 0)).0) row)) rows

-- The operator fails under a lock.
-- ==
-- entry: locked
-- input { [1i64, 4, 2] 5i64 } output { [4i64, 1] [2i64, 1] }
-- input { [1i64, 4, 2] 4i64 } error: Assertion is false
entry locked (xs: []i64) (limit: i64) =
  let merge (a, m) (b, n) = if n == 0 then (a, m) else (larger limit a b, m + n)
  in unzip (hist merge (0, 0i64) 2 (map (% 2) xs) (map (\x -> (x, 1)) xs))
