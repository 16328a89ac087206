-- Operations whose results have sizes that depend on the elements.

-- ==
-- entry: filtered
-- input { [1, -2, 3, -4, 5] } output { [1, 3, 5] }
-- input { [-1] } output { empty([0]i32) }
-- input { empty([0]i32) } output { empty([0]i32) }
entry filtered (xs: []i32) = filter (> 0) xs

-- ==
-- entry: filtered_rows
-- input { [[1, 2], [0, 3], [4, 5]] } output { [[1, 2], [4, 5]] }
entry filtered_rows (rows: [][]i32) = filter (all (> 0)) rows

-- ==
-- entry: partitioned
-- input { [1, -2, 3, -4, -5] } output { [1, 3] [-2, -4, -5] }
-- input { [1] } output { [1] empty([0]i32) }
-- input { [-1, -2] } output { empty([0]i32) [-1, -2] }
-- input { empty([0]i32) } output { empty([0]i32) empty([0]i32) }
entry partitioned (xs: []i32) = partition (> 0) xs

-- ==
-- entry: partitioned_twice
-- input { [0, 1, 2, 3, 4, 5, 6, 7] } output { [0, 2, 4, 6] [3] [1, 5, 7] }
entry partitioned_twice (xs: []i32) = partition2 (\x -> x % 2 == 0) (\x -> x % 3 == 0) xs

-- ==
-- entry: flat_mapped
-- input { [2i64, 0i64, 1i64] }
-- output { [2i64, 0i64, 1i64] [true, false, true] [0i64, 2i64, 2i64] [0i64, 1i64, 0i64] [false, true, false] }
entry flat_mapped (ns: []i64) = flatmap (\n -> (iota n, n == 0)) ns
