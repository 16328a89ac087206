-- Valid programs that consume one array more than once.

-- ==
-- entry: partial_application
-- input { [0, 0, 0] [[1i64], [2i64]] } output { [[0, 7, 0], [0, 0, 7]] }
entry partial_application (xs: []i32) (iss: [][1]i64) =
  let put (dest: *[]i32) (is: [1]i64) = scatter dest is [7]
  in map (put (copy xs)) iss

module counter : {
  type t
  val zero : t
  val bump : *t -> *t
  val total : t -> i32
} = {
  type t = [2]i32
  def zero : t = [0, 1]
  def bump (c: *t) : *t = c with [0] = c[0] + 1
  def total (c: t) = i32.sum c
}

-- ==
-- entry: abstract_constant
-- input { 3 } output { 4 1 }
entry abstract_constant (n: i32) =
  (counter.total (loop c = counter.zero for _i < n do counter.bump c), counter.total counter.zero)

def put (dest: *[]i32) (i: i64) = dest with [i] = 7

-- ==
-- entry: named_twice through_a_parameter inside_another from_a_loop
-- input { [0, 0, 0] } output { [7, 0, 0] [0, 7, 0] }
entry named_twice (xs: []i32) = let set = put (copy xs) in (set 0, set 1)

entry through_a_parameter (xs: []i32) = (\set -> (set 0, set 1)) (put (copy xs))

entry inside_another (xs: []i32) = let set = (* 1) >-> put (copy xs) in (set 0, set 1)

entry from_a_loop (xs: []i32) =
  let set = put (copy xs)
  in loop (_, last) = (xs, xs) for i < 2 do (last, set i)

-- The first part is the array itself, or another, and keeps its elements either way.
-- ==
-- entry: earlier_operand
-- input { [1, 2] true } output { [1, 2] [7, 2] }
-- input { [1, 2] false } output { [2, 3] [7, 2] }
entry earlier_operand (xs: *[]i32) (same: bool) = (if same then xs else map (+ 1) xs, xs with [0] = 7)
