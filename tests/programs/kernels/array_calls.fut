-- Calls in kernels of functions that make arrays.

def twice 'a (f: a -> a) (x: a) = f (f x)

def table = [3i64, 1, 4, 1, 5, 9, 2, 6]

-- Small arrays cross a call as scalars.
#[noinline]
def mix (s: [3]i64) : [3]i64 =
  let t = [s[0] + s[1], s[1] ^ table[s[2] % 8], s[2] * 3 + 1]
  in [t[s[0] % 3], t[2] % 1009, (t[0] + t[1]) % 1013]

#[noinline] def mix1 (s: [3]i64) : [3]i64 = twice mix s
#[noinline] def mix2 (s: [3]i64) : [3]i64 = twice mix1 s

-- ==
-- entry: small
-- input { [1i64, 2, 30] } output { [[145i64, 169i64, 269i64], [185i64, 235i64, 421i64], [307i64, 612i64, 927i64]] }
entry small (xs: []i64) = map (\x -> mix2 [x, x + 1, 7]) xs

-- A result that is made anew, beside an array for the function's own use.
#[noinline]
def rotated [n] (xs: [n]i64) : [n]i64 =
  let sums = loop sums = copy xs for i < n - 1 do sums with [i + 1] = (sums[i] + sums[i + 1]) % 1009
  in loop ys = replicate n 0 for i < n do ys with [i] = sums[(i + 1) % n] + i

#[noinline] def rotated1 [n] (xs: [n]i64) : [n]i64 = twice rotated xs
#[noinline] def rotated2 [n] (xs: [n]i64) : [n]i64 = twice rotated1 xs

-- ==
-- entry: rows
-- input { [[1i64, 2, 3], [4i64, 5, 6]] } output { [[54i64, 67i64, 26i64], [126i64, 154i64, 59i64]] }
-- input { empty([2][0]i64) } output { empty([2][0]i64) }
entry rows (xss: [][]i64) = map rotated2 xss

-- ==
-- entry: ragged
-- input { [2i64, 0, 5] } output { [12i64, 0i64, 728i64] }
entry ragged (ns: []i64) = map (\n -> i64.sum (rotated2 (iota n))) ns

-- The loop's two buffers are the call's argument and its result in turn.
-- ==
-- entry: in_loop
-- input { [[1i64, 2, 3], [4i64, 5, 6]] 3i64 } output { [[859i64, 197i64, 998i64], [894i64, 464i64, 142i64]] }
entry in_loop (xss: [][]i64) (k: i64) = map (\xs -> loop xs for _ < k do rotated2 xs) xss

-- The width is the same for all rows, so the host makes the call.
-- ==
-- entry: on_host
-- input { [1i64, 2] [5i64, 6, 7] } output { [1i64, 2i64] }
entry on_host (xs: []i64) (seeds: []i64) =
  map (\x -> let width = (mix2 [seeds[0], seeds[1], seeds[2]])[1] % 4 + 1 in i64.sum (map (* x) (iota width))) xs

-- An update stays in place.
#[noinline]
def bump [n] (xs: *[n]i64) (i: i64) : *[n]i64 = let old = xs[i] in xs with [i] = (old * 3 + xs[(i + 1) % n]) % 1009

#[noinline]
def bump1 [n] (xs: *[n]i64) (i: i64) : *[n]i64 = bump (bump xs i) 0

#[noinline]
def bump2 [n] (xs: *[n]i64) (i: i64) : *[n]i64 = bump1 (bump1 xs i) 1

-- ==
-- entry: in_place
-- input { [1i64, 2, 3] [2i64, 0] } output { [[31i64, 16i64, 10i64], [60i64, 9i64, 3i64]] }
-- input { [1i64, 2, 3] [2i64, 3] } error: Index \[3\] out of bounds for array of shape \[3\]
entry in_place (xs: []i64) (is: []i64) = map (\i -> bump2 (copy xs) i) is

-- Memory that only the callees know of, double-buffered, of a size that differs between threads.
#[noinline]
def churn (n: i64) (x: i64) : i64 =
  let ys = loop ys = replicate n x for _ < 2 do loop zs = replicate n 1 for i < n do zs with [i] = ys[n - 1 - i] * 5 + i
  in (loop total = x for y in ys do total * 3 + y) % 1009

#[noinline] def churn1 (n: i64) (x: i64) : i64 = twice (churn n) x
#[noinline] def churn2 (n: i64) (x: i64) : i64 = twice (churn1 n) x

-- ==
-- entry: frames
-- input { [3i64, 0, 7] } output { [2146i64, 798i64, 1213i64] }
-- input { [3i64, -1] } error: invalid
entry frames (ns: []i64) = map (\n -> churn2 n 1 + churn2 n 2 + churn2 2 n) ns

-- ==
-- entry: in_operator
-- input { [3i64, 8, 5] 4i64 } output { [3i64, 8i64, 8i64] }
entry in_operator (xs: []i64) (n: i64) =
  scan (\a b -> if churn2 n a >= 0 then i64.max a b else 0) 0 xs

-- Results in another order than the arguments that they update, beside one that is new.
#[noinline]
def several [n] (xs: *[n]i64) (flags: *[n]bool) (ys: [n]f32) : (*[n]bool, *[n]f32, *[n]i64) =
  let xs = bump2 (loop xs for i < n do xs with [i] = xs[i] * 3 + i64.f32 ys[i]) 0
  let flags = loop flags for i < n do if xs[i] % 2 == 0 then flags with [i] = !flags[i] else flags
  in (flags, copy ys with [0] = 1, xs)

-- ==
-- entry: reordered
-- input { [[3i64, 1, 4], [2i64, 6, 5]] } output { [[false, true, false], [true, false, false]] [[1.0f32, 1.0f32, 4.0f32], [1.0f32, 6.0f32, 5.0f32]] [[400i64, 28i64, 16i64], [596i64, 92i64, 20i64]] }
entry reordered (xss: [][]i64) = unzip3 (map (\xs -> several (copy xs) (map (> 2) xs) (map f32.i64 xs)) xss)

#[noinline]
def filled (n: i64) (x: i64) : [n]i64 = loop ys = replicate n 0 for i < n do ys with [i] = churn1 2 (x + i)

-- The caller makes room for the result before the callee has checked its size.
-- ==
-- entry: sized_by_argument
-- input { [3i64, 0, 2] } output { [4176i64, 0i64, 1405i64] }
-- input { [3i64, -2, 2] } error: invalid
entry sized_by_argument (ns: []i64) = map (\n -> i64.sum (scan (+) 0 (rotated2 (filled n n)))) ns
