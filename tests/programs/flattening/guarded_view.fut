-- The column is a view, which may be made ahead of the test. Its element must not be read ahead of it.
-- ==
-- input { 2i64 [4i64, 5] } output { [6i64, 6] }
-- input { 2i64 empty([0]i64) } output { empty([0]i64) }

entry main [n] (k: i64) (xs: [n]i64) =
  let columns = transpose (replicate n xs)
  in loop (ys: [n]i64) = replicate n 0 for _i < k do
       map2 (\x y -> x + y - 1) ys (if n == 0 then ys else columns[0 % n])
