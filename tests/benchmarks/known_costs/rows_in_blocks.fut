-- Each row is scanned and summed, with uneven lines between.
-- ==
-- random input { 40i32 [2000][128]f32 }
-- random input { 0i32 [2000][128]f32 }
entry main (steps: i32) (rows: [][]f32) =
  map (\row ->
         let sums = scan (+) 0 row
         let bent = map (\x -> loop y = x for _i < steps do f32.sqrt (y * y + 1) / (y + 2)) sums -- hot
         in f32.maximum (map2 (-) bent (reverse sums)))
      rows
