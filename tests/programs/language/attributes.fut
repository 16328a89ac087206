-- Attributes that change the code but not its result, and checks that run only where the program reaches them.

-- ==
-- entry: overwritten
-- input { [2i64, 0i64, 1i64] [7, 8, 9] } output { [8, 9, 7] [8, 9, 7] }
entry overwritten (is: []i64) (vs: []i32) = (scatter (#[scratch] copy vs) is vs, scatter (#[blank] copy vs) is vs)

-- ==
-- entry: steered
-- input { [1, 2, 3] } output { 6 12 3i64 }
entry steered (xs: []i32) =
  (#[sequential] i32.sum xs, #[unroll] loop sum = 0 for i < 3 do sum + (#[opaque] 2) * xs[i], #[param(width)] 3i64)

-- ==
-- entry: short_circuit
-- input { [1, 0] 5i64 } output { false true }
entry short_circuit (xs: []i32) (i: i64) = (i < length xs && xs[i] == 0, xs[1] == 0 || 1 / xs[1] == 1)

-- ==
-- entry: hole
-- input { 1 } output { 1 }
-- input { 0 } error: hole
entry hole (x: i32) = if x > 0 then x else ??? x
