-- finds nothing
-- ==
-- random input { [2000][2000]f32 }
entry main (a: [][]f32) = transpose a
