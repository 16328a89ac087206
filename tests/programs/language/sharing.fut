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
