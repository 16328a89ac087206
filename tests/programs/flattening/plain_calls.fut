-- Functions that stay functions inside kernels.

def weights = opaque [3i64, 5, 7]

#[noinline]
def weigh (xs: []i64) (i: i64) = xs[i] * weights[i % 3]

#[noinline]
def weigh_two (xs: []i64) (i: i64) = (weigh xs i, weigh xs (i + 1))

-- ==
-- entry: reads
-- input { [1i64, 2, 3] [0i64, 1] } output { [13i64, 31] }
-- input { [1i64, 2, 3] [0i64, 2] } error: Index \[3\] out of bounds for array of shape \[3\]
entry reads (xs: []i64) (is: []i64) = map (\i -> let (a, b) = weigh_two xs i in a + b) is

-- A row, a column, a small array of the thread's own, and a large one.
-- ==
-- entry: views
-- input { [[1i64, 2], [3i64, 4]] } output { [63i64, 180] }
entry views [n] (rows: [n][n]i64) =
  tabulate n (\i ->
    let sums = scan (+) 0 rows[i]
    in weigh rows[i] 1 + weigh rows[:, i] 1 + weigh [i, i + 1, 9] (i + 1) + weigh sums 1 + weigh (reverse sums) 0 + weigh sums[1:] 0)

#[noinline]
def larger (a: i64) (b: i64) = assert (a >= 0 && b >= 0) (i64.max a b)

-- ==
-- entry: operators
-- input { [1i64, 4, 2] } output { 4i64 [1i64, 4, 4] [4i64, 1] }
-- input { [1i64, -4, 2] } error: Assertion is false
entry operators (xs: []i64) = (reduce larger 0 xs, scan larger 0 xs, hist larger 0 2 (map (% 2) xs) xs)

-- ==
-- entry: on_host
-- input { [1i64, 2, 3] } output { 34i64 }
-- input { [1i64] } error: out of bounds
entry on_host (xs: []i64) = loop total = 0 for i < 3 do total + weigh xs i

def total [n] (xs: [n]i64) : i64 = if n == 0 then 0 else xs[0] + total xs[1:]

def alternate [n] [m] (rows: [n][m]i64) : i64 = if n == 0 || m == 0 then 0 else i64.sum rows[0] - alternate rows[1:, ::2]

-- ==
-- entry: slices
-- input { [[1i64, 2, 3], [4i64, 5, 6], [7i64, 8, 9]] } output { 15i64 3i64 }
entry slices (rows: [][]i64) = (total rows[1], alternate rows)
