-- Views, scans, scatters and histograms.

-- ==
-- entry: ends
-- input { [1, 2, 3, 4] } output { 1 4 [2, 3, 4] [1, 2, 3] [1, 2] [4] [4, 3, 2, 1] [4, 1, 2, 3] }
-- input { [1, 2] } error: out of bounds
entry ends (xs: []i32) = (head xs, last xs, tail xs, init xs, take 2 xs, drop 3 xs, reverse xs, rotate (-1) xs)

-- ==
-- entry: reshaped
-- input { [[[1, 2, 3]], [[4, 5, 6]]] } output { [1, 2, 3, 4, 5, 6] [[[1, 2, 3], [4, 5, 6]]] [[[2, 3, 4]], [[5, 6, 7]]] }
entry reshaped (xs: [][][]i32) = (flatten_3d xs, transpose xs, unflatten_3d (map (+ 1) (flatten_3d xs)))

-- ==
-- entry: prefixes
-- input { [1, 2, 3] } output { [1, 3, 6] [0, 1, 3] -6 2 }
entry prefixes (xs: []i32) = (scan (+) 0 xs, exscan (+) 0 xs, foldl (-) 0 xs, foldr (-) 0 xs)

-- Updating the zipped array must leave its sources alone.
-- ==
-- entry: zip_is_fresh
-- input { [1, 2] } output { [0, 2] [9, 2] [1, 2] }
entry zip_is_fresh (xs: []i32) = let (as, bs) = unzip (zip xs xs with [0] = (0, 9)) in (as, bs, xs)

-- ==
-- entry: scattered
-- input { [2i64, -1i64, 0i64, 7i64] [1, 2, 3, 4] } output { [3, 0, 1] [[0, 3], [0, 0], [0, 1]] }
entry scattered (is: []i64) (vs: []i32) =
  (spread 3 0 is vs, scatter_2d (replicate 3 (replicate 2 0)) (map (\i -> (i, 1)) is) vs)

-- ==
-- entry: histograms
-- input { [1i64, 1i64, 5i64, 0i64] [1, 2, 3, 4] } output { [4, 3] [[4, 0], [0, 2]] }
entry histograms (is: []i64) (vs: []i32) =
  (hist (+) 0 2 is vs, reduce_by_index_2d (replicate 2 (replicate 2 0)) i32.max 0 (zip is is) vs)
