-- Threads with arrays of their own, which the CPU device interleaves among the lanes of a vector.

def bubble [m] (row: [m]i32) =
  loop a = copy row for i < m do
    loop a for j < m - i - 1 do
      let (x, y) = (a[j], a[j + 1])
      in if x > y then a with [j] = y with [j + 1] = x else a

-- ==
-- entry: medians tallies smoothed median_sum
-- random input { [203][9]i32 } auto output
-- random input { [3][9]i32 } auto output
entry medians [n] [m] (rows: [n][m]i32) = map (\row -> (bubble row)[m / 2]) rows

entry median_sum [n] [m] (rows: [n][m]i32) = i32.sum (map (\row -> (bubble row)[m / 2]) rows)

-- Each lane indexes its own array differently, in a narrow type and in a small fixed size.
entry tallies [n] [m] (rows: [n][m]i32) =
  let tally row =
    let (seen, last) =
      loop (seen, last) = (replicate m 0u8, replicate 4 0i64) for x in row do
        (seen with [x % i32.i64 m] = u8.i32 x, last with [x & 3] = i64.i32 x)
    in i64.u8 seen[row[0] % i32.i64 m] + last[row[1] & 3]
  in map tally rows

-- The loop's first buffer is the input, and the later ones are the thread's.
entry smoothed [n] [m] (rows: [n][m]i32) =
  let step (a: [m]i32) = #[sequential] tabulate m (\j -> a[j] * 3 + a[(j + 1) % m] * 5 + (a[j] >> 3) ^ (a[j] << 2) + 7)
  in #[sequential_inner] map (\row -> (loop row for _ < m / 2 do step row)[0]) rows

-- A check fails after the thread has changed its row of the result.
-- ==
-- entry: late_check
-- input { 40i64 99i64 } output { 2340i64 }
-- input { 40i64 26i64 } error: Index \[126\]
entry late_check (n: i64) (culprit: i64) =
  let table = opaque (iota 100)
  let row i =
    loop a = replicate (n / 10) i for j < n / 10 - 1 do
      let a[j] = a[j] * 3
      in a with [j + 1] = table[if i == culprit then i + 100 else i] / 3 * 3 + i % 3
  in i64.sum (map head (opaque (tabulate n row)))
