-- What a thread block keeps in shared memory, and what it cannot.

-- ==
-- entry: buffered
-- input { 3i64 [[1, 2, 3, 4], [5, 6, 7, 8]] } output { [[14, 38, 64, 69], [34, 94, 160, 173]] }
entry buffered [n] [m] (steps: i64) (rows: [n][m]i32) =
  #[incremental_flattening(only_intra)]
  map (\row -> loop r = row for _i < steps do scan (+) 0 (tabulate m (\j -> r[(j + 1) % m]))) rows

-- Each thread of the block has a table of its own.
-- ==
-- entry: lanes
-- input { 5i64 [[1, 2, 3], [4, 5, 6]] } output { [[2, 10, 28], [40, 45, 57]] }
entry lanes (k: i64) (rows: [][]i32) =
  let table x = loop t = replicate k x for i in 1..<k do t with [i] = t[i - 1] + t[i / 2]
  in #[incremental_flattening(only_intra)]
     map (\row -> scan (+) 0 (map (\x -> (table x)[i64.i32 x % k]) row)) rows

-- An array that no device's shared memory holds.
-- ==
-- entry: large
-- input { [[1i64, 2, 3], [4i64, 19999, 4]] } output { [[1i64, 3, 6], [8i64, 20007, 20015]] }
entry large (rows: [][]i64) =
  #[incremental_flattening(only_intra)]
  map (\row ->
         let seen = loop seen = replicate 20000 0 for x in row do seen with [x] = seen[x] + x
         in scan (+) 0 (map (\x -> seen[x]) row))
      rows
