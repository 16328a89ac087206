-- | What the compiler provides, and the rest of the prelude is written in.

-- | The type of the module `intrinsics`, which every file can see. Lowering knows each value by its name.
module type intrinsics = {
  val map [n] 'a 'b : (a -> b) -> [n]a -> *[n]b
  val reduce [n] 'a : (a -> a -> a) -> a -> [n]a -> a
  val reduce_comm [n] 'a : (a -> a -> a) -> a -> [n]a -> a
  val scan [n] 'a : (a -> a -> a) -> a -> [n]a -> *[n]a
  val flatmap [n] 'a 'b 'c : (a -> ?[k].([k]b, c)) -> [n]a -> ?[m].([n]i64, [m]bool, [n]i64, [m]b, [n]c)
  val scatter [k] [n] 'a : *[k]a -> [n]i64 -> [n]a -> *[k]a
  val scatter_2d [k] [l] [n] 'a : *[k][l]a -> [n](i64, i64) -> [n]a -> *[k][l]a
  val scatter_3d [k] [l] [m] [n] 'a : *[k][l][m]a -> [n](i64, i64, i64) -> [n]a -> *[k][l][m]a
  val hist [k] [n] 'a : *[k]a -> (a -> a -> a) -> a -> [n]i64 -> [n]a -> *[k]a
  val hist_2d [k] [l] [n] 'a : *[k][l]a -> (a -> a -> a) -> a -> [n](i64, i64) -> [n]a -> *[k][l]a
  val hist_3d [k] [l] [m] [n] 'a : *[k][l][m]a -> (a -> a -> a) -> a -> [n](i64, i64, i64) -> [n]a -> *[k][l][m]a

  -- | The right to write to an array of type `t`, which cannot be read meanwhile.
  type~ acc 't
  val scatter_stream [k] [n] 'a 'b : *[k]a -> (*acc ([k]a) -> b -> acc ([k]a)) -> [n]b -> *[k]a
  val hist_stream [k] [n] 'a 'b : *[k]a -> (a -> a -> a) -> a -> (*acc ([k]a) -> b -> acc ([k]a)) -> [n]b -> *[k]a
  val acc_write [k] 'a : *acc ([k]a) -> i64 -> a -> *acc ([k]a)

  -- An array of tuples is stored as a tuple of arrays, so these cost nothing.
  val zip [n] 'a 'b : [n]a -> [n]b -> [n](a, b)
  val zip3 [n] 'a 'b 'c : [n]a -> [n]b -> [n]c -> [n](a, b, c)
  val zip4 [n] 'a 'b 'c 'd : [n]a -> [n]b -> [n]c -> [n]d -> [n](a, b, c, d)
  val zip5 [n] 'a 'b 'c 'd 'e : [n]a -> [n]b -> [n]c -> [n]d -> [n]e -> [n](a, b, c, d, e)
  val unzip [n] 'a 'b : [n](a, b) -> ([n]a, [n]b)
  val unzip3 [n] 'a 'b 'c : [n](a, b, c) -> ([n]a, [n]b, [n]c)
  val unzip4 [n] 'a 'b 'c 'd : [n](a, b, c, d) -> ([n]a, [n]b, [n]c, [n]d)
  val unzip5 [n] 'a 'b 'c 'd 'e : [n](a, b, c, d, e) -> ([n]a, [n]b, [n]c, [n]d, [n]e)

  val replicate 't : (n: i64) -> t -> *[n]t
  val concat [n] [m] 't : [n]t -> [m]t -> *[n + m]t
  val flatten [n] [m] 't : [n][m]t -> [n * m]t
  val unflatten [k] 't : (n: i64) -> (m: i64) -> [k]t -> [n][m]t
  val transpose [n] [m] 't : [n][m]t -> [m][n]t
  val copy 't : t -> *t
  val manifest 't : t -> *t
  val opaque 't : t -> t

  -- After the offset come a count and a stride for each dimension, or in an update just the strides.
  val flat_index_2d [n] 'a : [n]a -> i64 -> (k: i64) -> i64 -> (l: i64) -> i64 -> [k][l]a
  val flat_index_3d [n] 'a : [n]a -> i64 -> (k: i64) -> i64 -> (l: i64) -> i64 -> (p: i64) -> i64 -> [k][l][p]a
  val flat_index_4d [n] 'a :
    [n]a -> i64 -> (k: i64) -> i64 -> (l: i64) -> i64 -> (p: i64) -> i64 -> (q: i64) -> i64 -> [k][l][p][q]a
  val flat_update_2d [n] [k] [l] 'a : *[n]a -> i64 -> i64 -> i64 -> [k][l]a -> *[n]a
  val flat_update_3d [n] [k] [l] [p] 'a : *[n]a -> i64 -> i64 -> i64 -> i64 -> [k][l][p]a -> *[n]a
  val flat_update_4d [n] [k] [l] [p] [q] 'a : *[n]a -> i64 -> i64 -> i64 -> i64 -> i64 -> [k][l][p][q]a -> *[n]a

  val jvp2 'a 'b : (a -> b) -> a -> a -> (b, b)
  val vjp2 'a 'b : (a -> b) -> a -> b -> (b, a)
  val jmp2 'a 'b [n] : (a -> b) -> a -> [n]a -> (b, [n]b)
  val mjp2 'a 'b [n] : (a -> b) -> a -> [n]b -> (b, [n]a)
  -- | The last argument. Reverse mode gives its adjoint to the function, which answers with that of the second argument.
  val with_adjoint 'a 'b : (b -> a) -> a -> b -> b

  -- The rest are for primitive types only. The module types of `math` say which, and what each does.
  val convert 'a 'b : a -> b
  val bitcast 'a 'b : a -> b
  val (+) 't : t -> t -> t
  val (-) 't : t -> t -> t
  val (*) 't : t -> t -> t
  val (/) 't : t -> t -> t
  val (%) 't : t -> t -> t
  val (//) 't : t -> t -> t
  val (%%) 't : t -> t -> t
  val (**) 't : t -> t -> t
  val (&) 't : t -> t -> t
  val (|) 't : t -> t -> t
  val (^) 't : t -> t -> t
  val (<<) 't : t -> t -> t
  val (>>) 't : t -> t -> t
  val (>>>) 't : t -> t -> t
  val (==) 't : t -> t -> bool
  val (!=) 't : t -> t -> bool
  val (<) 't : t -> t -> bool
  val (>) 't : t -> t -> bool
  val (<=) 't : t -> t -> bool
  val (>=) 't : t -> t -> bool
  val neg 't : t -> t
  val not 't : t -> t
  val abs 't : t -> t
  val sgn 't : t -> t
  val min 't : t -> t -> t
  val max 't : t -> t -> t
  val mul_hi 't : t -> t -> t
  val popc 't : t -> i32
  val clz 't : t -> i32
  val ctz 't : t -> i32
  val isnan 't : t -> bool
  val isinf 't : t -> bool
  val sqrt 't : t -> t
  val rsqrt 't : t -> t
  val cbrt 't : t -> t
  val exp 't : t -> t
  val log 't : t -> t
  val log2 't : t -> t
  val log10 't : t -> t
  val log1p 't : t -> t
  val sin 't : t -> t
  val cos 't : t -> t
  val tan 't : t -> t
  val asin 't : t -> t
  val acos 't : t -> t
  val atan 't : t -> t
  val sinh 't : t -> t
  val cosh 't : t -> t
  val tanh 't : t -> t
  val asinh 't : t -> t
  val acosh 't : t -> t
  val atanh 't : t -> t
  val gamma 't : t -> t
  val lgamma 't : t -> t
  val erf 't : t -> t
  val erfc 't : t -> t
  val ceil 't : t -> t
  val floor 't : t -> t
  val trunc 't : t -> t
  val round 't : t -> t
  val atan2 't : t -> t -> t
  val hypot 't : t -> t -> t
  val nextafter 't : t -> t -> t
  val copysign 't : t -> t -> t
  val ldexp 't : t -> i32 -> t
  val fma 't : t -> t -> t -> t
}
