-- Programs that are valid only because of the order in which their parts are evaluated.

-- ==
-- entry: value_before_target
-- input { [1, 2, 3] } output { [1, 1, 2] }
entry value_before_target (xs: *[]i32) = (xs with [1] = xs[0]) with [2] = xs[1]

-- ==
-- entry: record_before_field
-- input { [1, 2, 3] } output { 6 [0, 2, 3] }
entry record_before_field [n] (xs: *[n]i32) =
  (i32.sum xs, replicate n 0i32) with 1 = (xs with [0] = 0)

-- ==
-- entry: bound_before_start
-- input { [2, 0] } output { [7, 2] }
entry bound_before_start (xs: *[]i32) =
  loop ys = xs with [0] = 7 for _i < xs[0] do ys with [1] = ys[1] + 1

-- ==
-- entry: last_argument_first
-- input { [1, 2] } output { [6, 3] }
entry last_argument_first (xs: *[]i32) =
  let add (ys: []i32) (k: i32) = map (+ k) ys
  in add (xs with [0] = 5) xs[0]

-- ==
-- entry: one_field_in_place
-- input { [1, 2] } output { [0, 2] [1, 2] }
entry one_field_in_place (xs: *[]i32) =
  let pair = (copy xs, xs)
  in pair with 0 = (pair.0 with [0] = 0)

-- The checker does not track these, so the compiler must copy.

module hidden : {type t val start : t val bump : *t -> t val total : t -> i32} = {
  type t = [2]i32
  def start : t = [1, 2]
  def bump (x: *t) : t = x with [0] = x[0] + 1
  def total (x: t) = i32.sum x
}

-- ==
-- entry: abstract_constant
-- input { 2 } output { 5 3 }
entry abstract_constant (n: i32) =
  (hidden.total (loop x = hidden.start for _i < n do hidden.bump x), hidden.total hidden.start)

-- ==
-- entry: closure_called_twice
-- input { [1, 2] } output { [0, 2] [1, 0] }
entry closure_called_twice (xs: []i32) =
  let clear = scatter (copy xs)
  in (clear [0] [0], clear [1] [0])

def twins (xs: []i32) : ([]i32, []i32) = let ys = map (+ 1) xs in (ys, ys)

-- ==
-- entry: parts_of_a_result
-- input { [1, 2] } output { [0, 3] [2, 3] }
entry parts_of_a_result (xs: []i32) = twins (copy xs) with 0[0] = 0

-- ==
-- entry: earlier_operand
-- input { [1, 2] } output { [2, 1] [0, 2] }
entry earlier_operand (xs: *[]i32) = (reverse xs, xs with [0] = 0)

-- ==
-- entry: overwritten_source
-- input { [1, 2] } output { [1, 5] }
entry overwritten_source (xs: *[]i32) = loop ys = xs for x in xs do ys with [1] = ys[1] + x
