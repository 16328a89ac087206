-- | Automatic differentiation. Forward mode gives a column of the Jacobian for about the cost of the function, and reverse
-- mode a row, but it also has to keep the states of loops.
--
-- Below, *J* is the Jacobian of `f` at `x`.

-- | `f x`, and *J* times the tangent `x'` (forward mode).
def jvp2 'a 'b (f: a -> b) (x: a) (x': a) : (b, b) = intrinsics.jvp2 f x x'

-- | `f x`, and the cotangent `y'` times *J* (reverse mode).
def vjp2 'a 'b (f: a -> b) (x: a) (y': b) : (b, a) = intrinsics.vjp2 f x y'

-- | *J* times the tangent `x'` (forward mode).
def jvp 'a 'b (f: a -> b) (x: a) (x': a) : b = (jvp2 f x x').1

-- | The cotangent `y'` times *J* (reverse mode).
def vjp 'a 'b (f: a -> b) (x: a) (y': b) : a = (vjp2 f x y').1

-- | `f x`, and `jvp f x` of each of several tangents.
def jmp2 'a 'b [n] (f: a -> b) (x: a) (x': [n]a) : (b, [n]b) = intrinsics.jmp2 f x x'

-- | `f x`, and `vjp f x` of each of several cotangents. They share one forward sweep.
def mjp2 'a 'b [n] (f: a -> b) (x: a) (y': [n]b) : (b, [n]a) = intrinsics.mjp2 f x y'

-- | `jvp` for each of several tangents.
def jmp 'a 'b [n] (f: a -> b) (x: a) (x': [n]a) : [n]b = (jmp2 f x x').1

-- | `vjp` for each of several cotangents.
def mjp 'a 'b [n] (f: a -> b) (x: a) (y': [n]b) : [n]a = (mjp2 f x y').1

-- | `f x`. Reverse mode differentiates it with `f'`, which takes the result and its cotangent, and takes the free
-- variables of `f` for constants. Forward mode differentiates `f` itself.
def with_vjp 'a 'b (f: a -> b) (f': (res: b) -> (b_adj: b) -> a) (x: a) : b =
  let y = f x in intrinsics.with_adjoint (\y' -> f' y y') x y

-- | Like `with_vjp`, but `f` also returns a value that `f'` takes in place of the result.
def with_vjp_tape 'a 'b 'c (f: a -> (c, b)) (f': (c, b) -> a) (x: a) : b =
  let (tape, y) = f x in intrinsics.with_adjoint (\y' -> f' (tape, y')) x y
