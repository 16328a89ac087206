-- Loops outside any map, which the CPU device compiles as kernels of one thread.

-- ==
-- entry: sieve
-- input { 1000i64 } output { 168i16 997i64 true 0.5f32 }
entry sieve (n: i64) =
  let (_, count, last, any, half) =
    loop (struck, count, last, any, half) = (replicate n false, 0i16, 0, false, 1f32) for i in 2..<n do
      if struck[i]
      then (struck, count, last, any, half)
      else (loop struck for k < (n - 1) / i do struck with [(k + 1) * i] = true, count + 1, i, true, 0.5)
  in (count, last, any, half)

-- ==
-- entry: chase
-- input { [2i64, 0, 1] 4i32 } output { 2i64 }
-- input { [2i64, 0, 7] 4i32 } error: Index \[7\]
entry chase (next: []i64) (steps: i32) = loop at = 0 for _ < steps do next[at]

-- The outer loop launches kernels, so only the inner one becomes one.
-- ==
-- entry: alternate
-- random input { [50]i32 } auto output
entry alternate [n] (xs: [n]i32) =
  loop xs for _ < 3 do
    loop ys = map (* 3) xs for i in 1..<n do ys with [i] = ys[i] ^ ys[i - 1]
