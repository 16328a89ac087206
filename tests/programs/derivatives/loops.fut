-- Each kind of tape.

def grad 'a (f: a -> f64) (x: a) = vjp f x 1

-- ==
-- entry: counted until strips nests
-- input { 11i64 2.0 } output { 11264.0 }
-- input { 0i64 2.0 } output { 0.0 }
-- input { -3i64 2.0 } output { 0.0 }

entry counted (n: i64) = grad (\x -> loop y = 1 for _ < n do y * x)
entry until (n: i64) = grad (\x -> (loop (i, y) = (0, 1) while i < n do (i + 1, y * x)).1)
entry strips (n: i64) = grad (\x -> #[stripmine(2)] loop y = 1 for _ < n do y * x)
entry nests (n: i64) = grad (\x -> #[stripmine(3)] (loop (i, y) = (0, 1) while i < n do (i + 1, y * x)).1)

-- The second entry point would take 8 TB with a copy of the array for each iteration.
-- ==
-- entry: in_place
-- input { [2.0, 3.0, 4.0] } output { [16.0, 10.0, 6.0] }

-- ==
-- entry: long_in_place
-- compiled input { 1000000i64 } output { 1000000.0 }

def products [n] (xs: [n]f64) = f64.sum (loop ys = copy xs for i < n - 1 do ys with [i + 1] = ys[i] * ys[i + 1])

entry in_place = grad products
entry long_in_place (n: i64) = head (grad products (replicate n 1))

-- ==
-- entry: growing
-- input { [2.0, 3.0] } output { [16.0, 7.0] }

entry growing [n] (xs: [n]f64) = grad (\start -> f64.sum (loop ys = start for _ < 2 do [ys[0] * ys[1]] ++ ys)) xs
