-- | A module for each primitive type, named after it, and the module types that describe them.

-- | Conversions, each named after its source: `f32.i64` makes an `f32` from an `i64`.
--
-- `true` is 1, and every number but 0 is `true`. A narrower integer keeps the low bits. A wider one is sign-extended if
-- both types are signed, and zero-extended otherwise. A float becomes an integer by rounding towards zero.
module type from_prim = {
  type t
  val i8 : i8 -> t
  val i16 : i16 -> t
  val i32 : i32 -> t
  val i64 : i64 -> t
  val u8 : u8 -> t
  val u16 : u16 -> t
  val u32 : u32 -> t
  val u64 : u64 -> t
  val f16 : f16 -> t
  val f32 : f32 -> t
  val f64 : f64 -> t
  val bool : bool -> t
}

-- | What integers and floats have in common.
module type numeric = {
  include from_prim
  val to_i64 : t -> i64
  val (+) : t -> t -> t
  val (-) : t -> t -> t
  val (*) : t -> t -> t
  -- | On integers, rounds down.
  val (/) : t -> t -> t
  -- | The remainder, with the divisor's sign.
  val (%) : t -> t -> t
  val (**) : t -> t -> t
  val (==) : t -> t -> bool
  val (!=) : t -> t -> bool
  val (<) : t -> t -> bool
  val (>) : t -> t -> bool
  val (<=) : t -> t -> bool
  val (>=) : t -> t -> bool
  -- | `-x`.
  val neg : t -> t
  val abs : t -> t
  -- | -1 below zero, 0 at zero and 1 above.
  val sgn : t -> t
  val min : t -> t -> t
  val max : t -> t -> t
  -- | No value is greater, so it is neutral for `min`.
  val highest : t
  -- | No value is less, so it is neutral for `max`.
  val lowest : t
  -- | A parallel reduction; 0 for no elements.
  val sum [n] : [n]t -> t
  -- | A parallel reduction; 1 for no elements.
  val product [n] : [n]t -> t
  -- | A parallel reduction; `highest` for no elements.
  val minimum [n] : [n]t -> t
  -- | A parallel reduction; `lowest` for no elements.
  val maximum [n] : [n]t -> t
}

-- | Integers of a fixed width, whose arithmetic wraps.
module type integral = {
  include numeric
  -- | Division that rounds towards zero.
  val (//) : t -> t -> t
  -- | The remainder of `//`, with the dividend's sign.
  val (%%) : t -> t -> t
  val (&) : t -> t -> t
  val (|) : t -> t -> t
  -- | Exclusive or.
  val (^) : t -> t -> t
  -- | Flips every bit.
  val not : t -> t
  val (<<) : t -> t -> t
  -- | Shifts right, keeping the sign of a signed type.
  val (>>) : t -> t -> t
  -- | Shifts right, filling with zeros.
  val (>>>) : t -> t -> t
  val num_bits : i32
  -- | The bit at a position, counted from the least significant.
  val get_bit : i32 -> t -> i32
  -- | `set_bit i x b` is `x` with bit `i` set to `b`, which is 0 or 1.
  val set_bit : i32 -> t -> i32 -> t
  -- | How many bits are 1.
  val popc : t -> i32
  -- | How many bits lie above the highest 1; `num_bits` for 0.
  val clz : t -> i32
  -- | How many bits lie below the lowest 1; `num_bits` for 0.
  val ctz : t -> i32
  -- | The upper half of the double-width product.
  val mul_hi : (x: t) -> (y: t) -> t
  -- | `mul_hi a b + c`.
  val mad_hi : (a: t) -> (b: t) -> (c: t) -> t
}

-- | Approximations of the real numbers. Angles are in radians, or in half turns where a name ends in `pi`.
module type real = {
  include numeric
  val to_f64 : t -> f64
  -- | A numerator divided by a denominator.
  val from_fraction : i64 -> i64 -> t
  -- | `1 / x`.
  val recip : t -> t
  val sqrt : t -> t
  -- | `1 / sqrt x`.
  val rsqrt : t -> t
  -- | The cube root.
  val cbrt : t -> t
  -- | `sqrt (x * x + y * y)`, without overflow on the way.
  val hypot : t -> t -> t
  val exp : t -> t
  -- | The logarithm to base `e`.
  val log : t -> t
  val log2 : t -> t
  val log10 : t -> t
  -- | `log (1 + x)`, accurate near zero.
  val log1p : t -> t
  val sin : t -> t
  val cos : t -> t
  val tan : t -> t
  val asin : t -> t
  val acos : t -> t
  val atan : t -> t
  val sinpi : t -> t
  val cospi : t -> t
  val tanpi : t -> t
  val asinpi : t -> t
  val acospi : t -> t
  val atanpi : t -> t
  val sinh : t -> t
  val cosh : t -> t
  val tanh : t -> t
  val asinh : t -> t
  val acosh : t -> t
  val atanh : t -> t
  -- | `atan2 y x` is the angle of the point `(x, y)`.
  val atan2 : t -> t -> t
  val atan2pi : t -> t -> t
  val gamma : t -> t
  -- | `log (abs (gamma x))`.
  val lgamma : t -> t
  -- | Gauss's error function.
  val erf : t -> t
  -- | `1 - erf x`, accurate for large `x`.
  val erfc : t -> t
  -- | `lerp a b s` goes from `a` to `b` as `s` goes from 0 to 1.
  val lerp : t -> t -> t -> t
  val ceil : t -> t
  val floor : t -> t
  -- | Drops the fraction.
  val trunc : t -> t
  -- | The nearest whole number; of two, the even one.
  val round : t -> t
  -- | `a * b + c`, rounded once or twice.
  val mad : (a: t) -> (b: t) -> (c: t) -> t
  -- | `a * b + c`, rounded once.
  val fma : (a: t) -> (b: t) -> (c: t) -> t
  val isinf : t -> bool
  val isnan : t -> bool
  val inf : t
  val nan : t
  val pi : t
  val e : t
}

-- | IEEE 754 binary floats.
module type float = {
  include real
  -- | The unsigned integer type of the same width.
  type int_t
  val from_bits : int_t -> t
  val to_bits : t -> int_t
  val num_bits : i32
  -- | The bit at a position, counted from the least significant.
  val get_bit : i32 -> t -> i32
  -- | `set_bit i x b` is `x` with bit `i` set to `b`, which is 0 or 1.
  val set_bit : i32 -> t -> i32 -> t
  -- | The gap between 1 and the float above it.
  val epsilon : t
  -- | The neighbour of `x` on the side of `y`.
  val nextafter : (x: t) -> (y: t) -> t
  -- | `ldexp x k` is `x * 2 ** k`.
  val ldexp : t -> i32 -> t
  -- | `x` with the sign of `y`.
  val copysign : (x: t) -> (y: t) -> t
}

-- The operations that one instruction does come from `intrinsics`, and an ascription picks those that suit the type.
local module primitive (P: {type t}) = {
  open intrinsics
  type t = P.t
  def i8 (x: i8) : t = convert x
  def i16 (x: i16) : t = convert x
  def i32 (x: i32) : t = convert x
  def i64 (x: i64) : t = convert x
  def u8 (x: u8) : t = convert x
  def u16 (x: u16) : t = convert x
  def u32 (x: u32) : t = convert x
  def u64 (x: u64) : t = convert x
  def f16 (x: f16) : t = convert x
  def f32 (x: f32) : t = convert x
  def f64 (x: f64) : t = convert x
  def bool (x: bool) : t = convert x
}

local module number (P: {type t val lowest : t val highest : t}) = {
  open primitive P
  def lowest : t = P.lowest
  def highest : t = P.highest
  def to_i64 (x: t) : i64 = convert x
  def sum [n] (xs: [n]t) : t = reduce_comm (+) (i32 0) xs
  def product [n] (xs: [n]t) : t = reduce_comm (*) (i32 1) xs
  def minimum [n] (xs: [n]t) : t = reduce_comm min highest xs
  def maximum [n] (xs: [n]t) : t = reduce_comm max lowest xs
}

local module integer (P: {type t val num_bits : i32 val lowest : t}) = {
  open number {open P def highest : t = intrinsics.not lowest}
  def num_bits : i32 = P.num_bits
  def get_bit (bit: i32) (x: t) : i32 = convert ((x >> i32 bit) & i32 1)
  def set_bit (bit: i32) (x: t) (b: i32) : t = (x & not (i32 1 << i32 bit)) | (i32 b << i32 bit)
  def mad_hi (a: t) (b: t) (c: t) : t = mul_hi a b + c
}

local module ieee (P: {type t module bits : integral val epsilon : t}) = {
  open number {
    type t = P.t
    def highest : t = intrinsics.convert (1f64 / 0)
    def lowest : t = intrinsics.neg highest
  }
  type int_t = P.bits.t
  def from_bits (x: int_t) : t = bitcast x
  def to_bits (x: t) : int_t = bitcast x
  def num_bits : i32 = P.bits.num_bits
  def get_bit (bit: i32) (x: t) : i32 = P.bits.get_bit bit (to_bits x)
  def set_bit (bit: i32) (x: t) (b: i32) : t = from_bits (P.bits.set_bit bit (to_bits x) b)
  def epsilon : t = P.epsilon
  def inf : t = highest
  def nan : t = f64 (bitcast 0x7ff8_0000_0000_0000u64)
  def pi : t = f64 3.141592653589793
  def e : t = f64 2.718281828459045
  def to_f64 (x: t) : f64 = convert x
  def from_fraction (x: i64) (y: i64) : t = i64 x / i64 y
  def recip (x: t) : t = i32 1 / x
  def lerp (a: t) (b: t) (s: t) : t = a + (b - a) * s
  def mad (a: t) (b: t) (c: t) : t = a * b + c
  def sinpi (x: t) : t = sin (pi * x)
  def cospi (x: t) : t = cos (pi * x)
  def tanpi (x: t) : t = tan (pi * x)
  def asinpi (x: t) : t = asin x / pi
  def acospi (x: t) : t = acos x / pi
  def atanpi (x: t) : t = atan x / pi
  def atan2pi (y: t) (x: t) : t = atan2 y x / pi
}

module bool : from_prim with t = bool = primitive {type t = bool}
module i8 : integral with t = i8 = integer {type t = i8 def num_bits = 8i32 def lowest = 1i8 << 7}
module i16 : integral with t = i16 = integer {type t = i16 def num_bits = 16i32 def lowest = 1i16 << 15}
module i32 : integral with t = i32 = integer {type t = i32 def num_bits = 32i32 def lowest = 1i32 << 31}
module i64 : integral with t = i64 = integer {type t = i64 def num_bits = 64i32 def lowest = 1i64 << 63}
module u8 : integral with t = u8 = integer {type t = u8 def num_bits = 8i32 def lowest = 0u8}
module u16 : integral with t = u16 = integer {type t = u16 def num_bits = 16i32 def lowest = 0u16}
module u32 : integral with t = u32 = integer {type t = u32 def num_bits = 32i32 def lowest = 0u32}
module u64 : integral with t = u64 = integer {type t = u64 def num_bits = 64i32 def lowest = 0u64}
module f16 : float with t = f16 with int_t = u16 = ieee {type t = f16 module bits = u16 def epsilon = 0x1.0p-10f16}
module f32 : float with t = f32 with int_t = u32 = ieee {type t = f32 module bits = u32 def epsilon = 0x1.0p-23f32}
module f64 : float with t = f64 with int_t = u64 = ieee {type t = f64 module bits = u64 def epsilon = 0x1.0p-52f64}
