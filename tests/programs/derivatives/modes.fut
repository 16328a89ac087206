-- Both modes, their batches, and each inside the other.

def volume (x: f64, y: f64) = x * x * y

-- ==
-- entry: forward reverse forward_batch reverse_batch
-- input { 3.0 2.0 } output { [12.0, 9.0] }

entry forward x y = map (jvp volume (x, y)) [(1, 0), (0, 1)]
entry reverse x y = let (dx, dy) = vjp volume (x, y) 1 in [dx, dy]
entry forward_batch x y = jmp volume (x, y) [(1, 0), (0, 1)]
entry reverse_batch x y = let (dx, dy) = (mjp volume (x, y) [5, 1])[1] in [dx, dy]

-- ==
-- entry: forward_of_reverse reverse_of_reverse reverse_of_forward
-- input { [1.0, 2.0] [0i64, 1i64, 1i64] } output { [6.0, 24.0] }

def cubes (is: []i64) (xs: []f64) = f64.sum (map (\i -> xs[i] * xs[i] * xs[i]) is)
def ones [n] (_: [n]f64) = replicate n 1f64

entry forward_of_reverse xs is = jvp (\x -> vjp (cubes is) x 1) xs (ones xs)
entry reverse_of_reverse xs is = vjp (\x -> vjp (cubes is) x 1) xs (ones xs)
entry reverse_of_forward xs is = vjp (\x -> jvp (cubes is) x (ones xs)) xs 1

-- The inner derivative must not see the outer one's perturbation.
-- ==
-- entry: unconfused
-- input { 1.0 } output { 1.0 }

entry unconfused (at: f64) = jvp (\x -> x * jvp (\y -> x + y) 1 1) at 1

-- A straight-through estimator. Forward mode sees the rounding itself.
-- ==
-- entry: custom
-- input { 2.3 } output { 4.0 0.0 7.0 }

def rounded = with_vjp f64.round (\_ seed -> seed)
def taped = with_vjp_tape (\(x: f64) -> (7f64, x)) (\(tape, seed) -> tape * seed)

entry custom (x: f64) = (vjp (\y -> rounded y ** 2) x 1, jvp rounded x 1, vjp taped x 1)

-- ==
-- entry: recursive
-- input { 4i64 2.0 } output { 32.0 32.0 }

def power (n: i64) (x: f64) : f64 = if n == 0 then 1 else x * power (n - 1) x

entry recursive n x = (jvp (power n) x 1, vjp (power n) x 1)

-- ==
-- entry: digamma
-- input { [1.0, 0.25, -1.5] } output { [-0.5772156649, -4.2274535334, 0.7031566406] }

entry digamma = map (\x -> jvp f64.lgamma x 1)
