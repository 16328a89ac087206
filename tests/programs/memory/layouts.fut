-- Threads that walk along rows read a transposed copy and write a transposed result.

-- ==
-- entry: rows
-- input { [[1, 2, 3], [4, 5, 6]] } output { [[1, 3, 6], [4, 9, 15]] }
-- input { empty([2][0]i32) } output { empty([2][0]i32) }
entry rows (a: [][]i32) = #[sequential_inner] map (scan (+) 0) a

-- ==
-- entry: planes
-- input { [[[1, 2], [3, 4], [5, 6]], [[7, 8], [9, 10], [11, 12]]] }
-- output { [[1, 3, 6, 10, 15, 21], [7, 15, 24, 34, 45, 57]] }
entry planes (a: [][][]i32) = #[sequential_inner] map (\plane -> scan (+) 0 (flatten plane)) a

-- The matrix is transposed once, outside the loop.
-- ==
-- entry: powers
-- input { 3i64 [[1, 2], [3, 4]] [1, 1] } output { [91, 199] }
entry powers [n] (steps: i64) (a: [n][n]i32) (v: [n]i32) =
  loop v for _i < steps do #[sequential_inner] map (\row -> i32.sum (map2 (*) row v)) a
