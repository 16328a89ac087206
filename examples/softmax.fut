-- The softmax of each row of a matrix.
--
-- The exponentials fuse with their sum, but the division has to wait for it. The outer `map` gets three code
-- versions, and the shape of the input decides which one runs: try "Compare versions" on it.
-- ==
-- compiled random input { [2000][256]f32 }
-- input { [[0f32, 0], [1f32, 1]] } output { [[0.5f32, 0.5], [0.5f32, 0.5]] }
-- random input { [5][40]f32 } auto output

def softmax [n] (xs: [n]f32) : [n]f32 =
  let largest = f32.maximum xs
  let weights = map (\x -> f32.exp (x - largest)) xs
  let total = f32.sum weights
  in map (/ total) weights

entry main [m] [n] (rows: [m][n]f32) : [m][n]f32 =
  map softmax rows
