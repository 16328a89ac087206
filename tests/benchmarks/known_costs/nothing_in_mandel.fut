-- finds nothing
-- ==
-- input { 600i64 }
entry main (n: i64) = tabulate_2d n n (\i j ->
  let (a, b) = (f32.i64 i / f32.i64 n * 3 - 2, f32.i64 j / f32.i64 n * 2 - 1)
  in (loop (k, x, y) = (0i32, 0, 0) while k < 200 && x * x + y * y < 4 do (k + 1, x * x - y * y + a, 2 * x * y + b)).0)
