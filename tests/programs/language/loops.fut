-- Every form of loop, with state that changes size or is updated in place.

-- ==
-- entry: collatz
-- input { [1, 6, 27] } output { [0, 8, 111] }
entry collatz (xs: []i32) =
  map (\x -> (loop (x, steps) = (x, 0i32) while x != 1 do (if x % 2 == 0 then x / 2 else 3 * x + 1, steps + 1)).1) xs

-- ==
-- entry: narrow_counter
-- input { 4i8 } output { 6i8 }
-- input { -4i8 } output { 0i8 }
entry narrow_counter (n: i8) = loop sum = 0 for i < n do sum + i

-- ==
-- entry: over_rows
-- input { [[1, 2], [3, 4], [5, 6]] } output { 44 }
entry over_rows (rows: [][2]i32) = loop sum = 0 for (a, b) in zip rows[:, 0] rows[:, 1] do sum + a * b

-- ==
-- entry: shrinking
-- input { [2, 3, 4, 5, 6, 7, 8, 9, 10, 11] } output { [2, 3, 5, 7, 11] }
entry shrinking (candidates: []i32) =
  let (primes, _) =
    loop (primes, rest) = ([], candidates) while length rest > 0 do
      (primes ++ [rest[0]], filter (\x -> x % rest[0] != 0) rest)
  in primes

-- ==
-- entry: in_place
-- input { 7i64 } output { [1, 1, 2, 3, 5, 8, 13] }
entry in_place (n: i64) = loop xs = replicate n 1i32 for i in 2..<n do xs with [i] = xs[i - 1] + xs[i - 2]
