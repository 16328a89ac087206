-- The arms of a branch leave their arrays in different places.

-- One arm gives a row of the input, the other an array that is expanded.
-- ==
-- entry: mixed
-- input { [[1, 2, 3], [4, 5, 6], [7, 8, 9]] } output { [136, 456, 874] }
entry mixed [n] [m] (rows: [n][m]i32) =
  #[sequential_inner]
  map (\row ->
         let r = if row[0] % 2 == 0 then row else scan (+) 0 row
         in loop total = 0 for x in r do 10 * total + x)
      rows

-- One arm gives registers, the other device memory.
-- ==
-- entry: spaces
-- input { [[1, 2], [4, 5], [7, 8]] } output { [2, 5, 7] }
entry spaces (rows: [][2]i32) =
  #[sequential_inner]
  map (\row -> (if row[0] > 3 then row else [row[1], 9])[row[1] % 2]) rows

-- The result is reshaped, which only the first arm's layout allows.
-- ==
-- entry: layouts
-- input { true [[1, 2], [3, 4]] } output { [1, 2, 3, 4] }
-- input { false [[1, 2], [3, 4]] } output { [1, 3, 2, 4] }
entry layouts [n] (plain: bool) (m: [n][n]i32) = flatten (if plain then m else transpose m)

-- ==
-- entry: sizes
-- input { true [1, 2, 3, 4, 5] } output { [2, 4] }
-- input { false [1, 2, 3, 4, 5] } output { [1, 2, 3, 4, 5, 0] }
entry sizes (odd: bool) (xs: []i32) = if odd then xs[1::2] else xs ++ [0]
