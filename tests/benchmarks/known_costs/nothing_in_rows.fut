-- finds nothing
-- ==
-- random input { [40000][100]f32 }
entry main (rows: [][]f32) = map f32.sum rows
