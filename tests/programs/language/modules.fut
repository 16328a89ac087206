-- Parametric modules, abstract types and the sizes that they hide.

module type monoid = {
  type t
  val empty : t
  val join : t -> t -> t
}

module product (A: monoid) (B: monoid) : monoid with t = (A.t, B.t) = {
  type t = (A.t, B.t)
  def empty = (A.empty, B.empty)
  def join (a, b) (c, d) = (A.join a c, B.join b d)
}

module least (N: numeric) = {type t = N.t def empty = N.highest def join = N.min}
module total (N: numeric) = {type t = N.t def empty = N.i32 0 def join = (N.+)}
module summary = product (least i32) (total f32)

-- ==
-- entry: applied
-- input { [4, 2, 9] } output { 2 15f32 }
entry applied (xs: []i32) = reduce summary.join summary.empty (map (\x -> (x, f32.i32 x)) xs)

module vector (D: {val size : i64}) : {
  type t
  val basis : i64 -> t
  val dot : t -> t -> i32
} = {
  type t = [D.size]i32
  def basis (i: i64) : t = tabulate D.size (\j -> i32.bool (i == j))
  def dot (a: t) (b: t) = i32.sum (map2 (*) a b)
}

module space = vector {def size = 3i64}

-- ==
-- entry: hidden_size
-- input { [0i64, 1i64, 5i64] } output { [0, 1, 0] }
-- input { empty([0]i64) } output { empty([0]i32) }
entry hidden_size (axes: []i64) = map space.basis axes |> map (space.dot (space.basis 1))

module stack : {
  type~ t
  val empty : () -> t
  val push : i32 -> t -> t
  val sum : t -> i32
} = {
  type~ t = []i32
  def empty () : t = []
  def push (x: i32) (s: t) : t = [x] ++ s
  def sum (s: t) = i32.sum s
}

-- ==
-- entry: hidden_existential
-- input { 5 } output { 10 }
entry hidden_existential (n: i32) = stack.sum (loop s = stack.empty () for i < n do stack.push i s)
