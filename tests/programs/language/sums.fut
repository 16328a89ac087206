-- Sum types, matching and equality.

type shape = #circle f32 | #box {width: f32, height: f32} | #point

def area (s: shape) : f32 =
  match s
  case #circle r -> 3 * r * r
  case #box {width, height} -> width * height
  case #point -> 0

def shape_of (x: f32) : shape = if x > 1 then #circle x else if x < 0 then #box {width = -x, height = 2} else #point

-- ==
-- entry: array_of_sums
-- input { [2f32, -3f32, 0.5f32] } output { [12f32, 6f32, 0f32] }
entry array_of_sums (xs: []f32) = map area (map shape_of xs)

-- ==
-- entry: literal_patterns
-- input { [0, 0, -1, 5] [true, false, true, false] } output { [1, 2, 3, 5] }
entry literal_patterns (xs: []i32) (flags: []bool) =
  map2 (\x flag -> match (x, flag) case (0, true) -> 1 case (0, _) -> 2 case (-1, _) -> 3 case (y, _) -> y) xs flags

type option 't = #none | #some t

-- The payload that is not in use has a size too, and equality ignores it.
-- ==
-- entry: equality
-- input { [1, 2] [1, 2] } output { true false }
-- input { [-1, 2] [-3, 4] } output { true true }
-- input { [1, 2] [1, 3] } output { false false }
entry equality [n] (xs: [n]i32) (ys: [n]i32) =
  let positive (zs: [n]i32) : option ([n]i32) = if zs[0] > 0 then #some zs else #none
  in (positive xs == positive ys, (positive xs, [xs]) == (#none, [xs]))

type^ action = #apply (i32 -> i32) | #set i32

def perform (a: action) (x: i32) = match a case #apply f -> f x case #set y -> y

-- ==
-- entry: functions_as_payloads
-- input { 5 } output { 10 1 }
entry functions_as_payloads (x: i32) = (perform (#apply (* 2)) x, perform (#set 1) x)
