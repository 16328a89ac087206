-- Sums with so many constructors that their payloads share variables.

type wide [n] [m] =
  #a ([n]i64) | #b ([n]i64) | #c ([m]i64) | #d ([n]i64) ([n]i64) | #e i64 | #f i64 i64
  | #g | #h | #i | #j | #k | #l | #m | #n | #o | #p | #q | #r

def make [n] [m] (xs: [n]i64) (ys: [m]i64) (choice: i64) : wide [n] [m] =
  match choice
  case 0 -> #a xs
  case 1 -> #b xs
  case 2 -> #c ys
  case 3 -> #d xs (map (* 10) xs)
  case 4 -> #e 5
  case 5 -> #f 6 7
  case _ -> #r

def total [n] [m] (value: wide [n] [m]) : i64 =
  match value
  case #a xs -> i64.sum xs
  case #b xs -> -i64.sum xs
  case #c ys -> i64.sum ys
  case #d xs ys -> i64.sum ys - i64.sum xs
  case #e x -> x
  case #f x y -> 10 * x + y
  case _ -> n * m

-- ==
-- entry: made_and_used stored
-- input { [1i64, 2] [3i64, 4, 5] } output { [3i64, -3, 12, 27, 5, 67, 6] }
entry made_and_used (xs: []i64) (ys: []i64) = map (make xs ys >-> total) (iota 7)

entry stored (xs: []i64) (ys: []i64) = map total (opaque (map (make xs ys) (iota 7)))

-- ==
-- entry: equality
-- input { 0i64 0i64 } output { true }
-- input { 0i64 1i64 } output { false }
-- input { 3i64 3i64 } output { true }
-- input { 6i64 7i64 } output { true }
entry equality (left: i64) (right: i64) = make [1, 2] [3] left == make [1, 2] [3] right

def bump [n] [m] (value: *wide [n] [m]) : *wide [n] [m] =
  match value
  case #a xs -> #b (xs with [0] = xs[0] + 1)
  case #b xs -> #a (xs with [1] = xs[1] + 10)
  case _ -> #e 0

-- ==
-- entry: consumed_by_a_loop consumed_by_calls
-- input { [1i64, 2] true } output { -15i64 }
-- input { [1i64, 2] false } output { 24i64 }
entry consumed_by_a_loop [n] (xs: [n]i64) (first: bool) =
  let start : wide [n] [1] = if first then #a (copy xs) else #b (copy xs)
  in total (loop value = start for _i < 3 do bump value)

entry consumed_by_calls [n] (xs: [n]i64) (first: bool) =
  let start : wide [n] [1] = if first then #a (copy xs) else #b (copy xs)
  in total (#[noinline] bump (bump (bump start)))

-- Only the payload of `#b` is consumed, which is never `xs`.
-- ==
-- entry: another_payload_is_consumed
-- input { [1i64, 2] true } output { [0i64, 0] [1i64, 2] }
entry another_payload_is_consumed [n] (xs: [n]i64) (first: bool) =
  let value : wide [n] [1] = if first then #a xs else #d xs xs
  let updated = match value case #b ys -> ys with [0] = 9 case _ -> replicate n 0
  in (updated, xs)

type number = #a i64 | #b i64 | #c | #d | #e | #f | #g | #h | #i | #j | #k | #l | #m | #n | #o | #p | #q

-- An entry point has a port for every payload, and the numbers that are not in use are zeros.
-- ==
-- entry: returned
-- input { 5i64 } output { 1u8 0i64 5i64 [0u8, 1] [5i64, 0] [0i64, 5] }
entry returned (x: i64) =
  let number (first: bool) : number = if first then #a x else #b x
  in (number (x < 0), map (\i -> number (i == 0)) (iota 2))
