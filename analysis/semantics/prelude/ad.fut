-- | Automatic differentiation. futhark-lens checks these functions' uses, but cannot compile a derivative.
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

-- | `jvp` for each of several tangents.
def jmp 'a 'b [n] (f: a -> b) (x: a) (x': [n]a) : [n]b = intrinsics.map (jvp f x) x'

-- | `vjp` for each of several cotangents.
def mjp 'a 'b [n] (f: a -> b) (x: a) (y': [n]b) : [n]a = intrinsics.map (vjp f x) y'

-- | `f x`, and `jmp f x x'`.
def jmp2 'a 'b [n] (f: a -> b) (x: a) (x': [n]a) : (b, [n]b) = (f x, jmp f x x')

-- | `f x`, and `mjp f x y'`.
def mjp2 'a 'b [n] (f: a -> b) (x: a) (y': [n]b) : (b, [n]a) = (f x, mjp f x y')

-- | `f x`. Reverse mode differentiates it with the second argument, which takes the result and its cotangent.
def with_vjp 'a 'b (f: a -> b) (_f': (res: b) -> (b_adj: b) -> a) (x: a) : b = f x

-- | Like `with_vjp`, but `f` also returns a value that only the derivative sees.
def with_vjp_tape 'a 'b 'c (f: a -> (c, b)) (_f': (c, b) -> a) (x: a) : b = (f x).1
