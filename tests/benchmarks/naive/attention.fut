-- Attention, as its formula reads.
-- ==
-- entry: main improved
-- random input { [1024][64]f32 [1024][64]f32 [1024][64]f32 }
def dot [d] (a: [d]f32) (b: [d]f32) = f32.sum (map2 (*) a b)

def product [n] [m] [p] (a: [n][m]f32) (b: [m][p]f32) : [n][p]f32 =
  map (\row -> map (dot row) (transpose b)) a

def weights [n] (scores: [n]f32) : [n]f32 =
  let top = f32.maximum scores
  let raised = map (\score -> f32.exp (score - top)) scores
  in map (/ f32.sum raised) raised

entry main [n] [d] (queries: [n][d]f32) (keys: [n][d]f32) (values: [n][d]f32) =
  let scores = product queries (transpose keys)
  in product (map weights scores) values

-- By the `tiling` finding.
entry improved [n] [d] (queries: [n][d]f32) (keys: [n][d]f32) (values: [n][d]f32) =
  let scores = opaque (product queries (transpose keys))
  in product (map weights scores) values
