-- A size may be nearly any expression.
-- ==
-- entry: lambda_size let_size loop_sizes match_size updated_size
-- input { 3i64 [1, 2, 3, 4, 5, 6] } output { 21 }
-- input { 2i64 [1, 2, 3, 4, 5, 6] } error: cannot match shape

-- ==
-- entry: inferred
-- input { [1, 2] } output { [0i64, 2i64] [0i64, 2i64, 4i64] [[1, 1], [2, 2]] [[1, 1, 1], [2, 2, 2]] }

-- ==
-- entry: witnessed
-- input { 3i64 [1, 2, 3, 4, 5, 6, 7] } output { 21 }

-- ==
-- entry: escapes
-- input { } output { [27u8, 1u8, 14u8, 72u8, 127u8, 97u8, 98u8] }

type shape = #dot | #line i64 | #box (i64, i64)

#[noinline]
def sum_by (f: i64 -> i64) (n: i64) = i64.sum (map f (iota n))

entry lambda_size (n: i64) (xs: []i32) = i32.sum (xs :> [sum_by (\i -> sum_by (\_ -> 1) i + n - 2) n]i32)

entry let_size (n: i64) (xs: []i32) = i32.sum (xs :> [let (a, b) = (n, n - 1) let times x = a * x in times b]i32)

entry loop_sizes (n: i64) (xs: []i32) =
  let xs = xs :> [loop total = 0 for i < n do total + i + 1]i32
  let xs = xs :> [loop total = n for i in 0..<n do total + i]i32
  in i32.sum (xs :> [(loop (total, left) = (0, n) while left > 0 do (total + 2, left - 1)).0]i32)

entry match_size (n: i64) (xs: []i32) =
  let s : shape = if n > 0 then #box (n, 2) else #dot
  in i32.sum (xs :> [match s case #line l -> l case #box (w, 1) -> w case #box (w, h) -> w * h case #dot -> 0]i32)

entry updated_size (n: i64) (xs: []i32) =
  let r = {inner = {n = 0i64, m = 2i64}}
  in i32.sum (xs :> [i64.product (map (.inner.n) [r with inner.n = n, r with inner.n = r.inner.m])]i32)

def corners (s: shape) : i64 = match s case #dot -> 1 case #line _ -> 2 case #box _ -> 4
def outline (s: shape) = iota (corners s)

entry inferred (xs: []i32) =
  let count [n] (_: [n]i32) = n
  in ( map2 (+) (outline (#line 5)) (outline (#line 5))
     , map2 (+) (iota (length "abc")) (iota (length "abc"))
     , map (replicate (count xs)) xs
     , map (\x -> replicate (i64.sum (map (.[1]) [[0, 1], [0, count xs]])) x) xs
     )

def triangle (n: i64) (xs: [i64.sum (map (\i -> i + 1) (iota n))]i32) = i32.sum xs
def prefix [m] (xs: []i32) : [m]i32 = take m xs

entry witnessed (n: i64) (xs: []i32) = triangle n (prefix xs)

entry escapes = "\ESC\^A\SO\&H\DELa\  \b"
