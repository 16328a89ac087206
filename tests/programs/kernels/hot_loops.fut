-- Loops of the host's that run long enough to be compiled while they run.

-- ==
-- entry: arithmetic
-- input { 9000i32 -7i64 } auto output
entry arithmetic (n: i32) (d: i64) =
  loop (a, b, c, h, odd) = (1i64, 200u8, 0.5f64, 1f16, false) for i < n do
    let a = (a * 48271 - i64.i32 i) % 2147483647 / d + a %% d
    let b = if odd then b * 3 >> 1 else b - u8.i64 a
    in (a, b, f64.sqrt (c + f64.u8 b) + f64.sin c, h / 2 + f16.u8 b, a & 1 == 1)

-- The inner loop is compiled first, and then the outer one around it.
-- ==
-- entry: nested
-- input { 5000i64 } output { 387968i64 }
entry nested (n: i64) =
  loop steps = 0i64 for i < n do
    (loop (x, steps) = (i + 1, steps) while x != 1 do (if x % 2 == 0 then x / 2 else 3 * x + 1, steps + 1)).1

-- ==
-- entry: elements
-- input { 20000i64 20000i64 } output { 199990000i64 }
-- input { 15000i64 20000i64 } error: Index \[15000\]
entry elements (size: i64) (n: i64) =
  last (loop xs = replicate size 0 for i in 1..<n do xs with [i] = xs[i - 1] + i)

-- Now and then a trip launches a kernel.
-- ==
-- entry: launching
-- input { 10000i64 } output { [45000i64, 45001, 45002] }
entry launching (n: i64) =
  loop xs = iota 3 for i < n do if i % 1000 == 0 then map (+ i) xs else xs
