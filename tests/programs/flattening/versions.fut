-- Regular nests, each of which has several code versions.
-- ==
-- entry: normalised
-- input { [[3i64, 1, 4], [1i64, 5, 9], [2i64, 6, 5], [3i64, 5, 8]] }
-- output { [[120i64, 60, 45], [330i64, 132, 22], [299i64, 184, 46], [432i64, 216, 81]] }
-- input { empty([2][0]i64) } output { empty([2][0]i64) }

-- ==
-- entry: smoothed
-- input { [[3i64, 1, 4], [1i64, 5, 9], [2i64, 6, 5], [3i64, 5, 8]] }
-- output { [[21i64, 23, 20], [44i64, 40, 36], [37i64, 33, 34], [45i64, 43, 40]] }
-- input { empty([2][0]i64) } output { empty([2][0]i64) }

-- ==
-- entry: column_sums
-- input { [[3i64, 1, 4], [1i64, 5, 9], [2i64, 6, 5], [3i64, 5, 8]] } output { [9i64, 26, 52] }
-- input { empty([2][0]i64) } output { empty([0]i64) }

-- ==
-- entry: column_scans
-- input { [[3i64, 1, 4], [1i64, 5, 9], [2i64, 6, 5], [3i64, 5, 8]] }
-- output { [[3i64, 1, 4], [3i64, 5, 9], [3i64, 6, 9], [3i64, 6, 9]] }
-- input { empty([2][0]i64) } output { empty([2][0]i64) }

-- ==
-- entry: binned
-- input { [[3i64, 1, 4], [1i64, 5, 9], [2i64, 6, 5], [3i64, 5, 8]] }
-- output { [[1i64, 5, 9], [5i64, 11, 13], [3i64, 1, 4]] }
-- input { empty([2][0]i64) } output { empty([3][0]i64) }

-- ==
-- entry: in_one_block
-- input { [[3i64, 1, 4], [1i64, 5, 9], [2i64, 6, 5], [3i64, 5, 8]] }
-- output { [[120i64, 60, 45], [330i64, 132, 22], [299i64, 184, 46], [432i64, 216, 81]] }
-- input { empty([2][0]i64) } output { empty([2][0]i64) }

-- ==
-- entry: in_one_thread
-- input { [[3i64, 1, 4], [1i64, 5, 9], [2i64, 6, 5], [3i64, 5, 8]] }
-- output { [[120i64, 60, 45], [330i64, 132, 22], [299i64, 184, 46], [432i64, 216, 81]] }
-- input { empty([2][0]i64) } output { empty([2][0]i64) }

def spread [n] (xs: [n]i64) = let sums = scan (+) 0 xs in map (\x -> x * i64.sum sums) (reverse sums)

entry normalised (xss: [][]i64) = map spread xss

entry smoothed (xss: [][]i64) = map (iterate 3 (\xs -> map2 (+) xs (rotate 1 xs))) xss

entry column_sums [m] (xss: [][m]i64) = reduce (map2 (+)) (replicate m 0) (map (scan (+) 0) xss)

entry column_scans [m] (xss: [][m]i64) = scan (map2 i64.max) (replicate m i64.lowest) xss

entry binned [m] (xss: [][m]i64) = hist (map2 (+)) (replicate m 0) 3 (map (\xs -> i64.sum xs % 3) xss) xss

entry in_one_block (xss: [][]i64) = #[flattening(only_intra)] map spread xss

entry in_one_thread (xss: [][]i64) = #[sequential_inner] map spread xss
