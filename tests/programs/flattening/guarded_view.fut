-- The column is a view, which may be made ahead of the test. Its element must not be read ahead of it.
-- ==
-- input { 2i64 [4i64, 5] } output { [6i64, 6] }
-- input { 2i64 empty([0]i64) } output { empty([0]i64) }

entry main [n] (k: i64) (xs: [n]i64) =
  let columns = transpose (replicate n xs)
  in loop (ys: [n]i64) = replicate n 0 for _i < k do
       map2 (\x y -> x + y - 1) ys (if n == 0 then ys else columns[0 % n])

-- Nor may a row of a map be computed there.
-- ==
-- entry: row_of_map
-- input { 2i64 [[4i64, 5]] } output { [16i64, 20] }
-- input { 2i64 empty([0][2]i64) } output { [0i64, 0] }

entry row_of_map [n] [m] (k: i64) (xss: [n][m]i64) =
  let doubled = map (\xs -> scan (+) 0 (map2 (-) xs ([0] ++ init xs :> [m]i64)) |> map (* 2)) xss
  in loop (ys: [m]i64) = replicate m 0 for _i < k do
       map2 (+) ys (if n == 0 then ys else doubled[0 % n])
