-- A network of two dense layers, with a cross-entropy loss over a batch.
-- ==
-- entry: loss gradient
-- random input { [8][16]f32 [8]f32 [4][8]f32 [4]f32 [32][16]f32 [32][4]f32 }
-- random input { [128][256]f32 [128]f32 [10][128]f32 [10]f32 [8192][256]f32 [8192][10]f32 }

def dot [n] (xs: [n]f32) (ys: [n]f32) = f32.sum (map2 (*) xs ys)

def dense [n] [m] (weights: [m][n]f32) (biases: [m]f32) (xs: [n]f32) =
  map2 (\ws b -> (dot ws xs + b) / f32.i64 n) weights biases

def cross_entropy [n] (logits: [n]f32) (wanted: [n]f32) =
  let most = f32.maximum logits
  let scale = most + f32.log (f32.sum (map (\x -> f32.exp (x - most)) logits))
  in f32.sum (map2 (\x y -> y * (scale - x)) logits wanted)

def mean_loss [b] xs (ys: [b][]f32) (w1, b1, w2, b2) =
  f32.sum (map2 (\x y -> cross_entropy (dense w2 b2 (map f32.tanh (dense w1 b1 x))) y) xs ys) / f32.i64 b

entry loss w1 b1 w2 b2 xs ys = mean_loss xs ys (w1, b1, w2, b2)
entry gradient w1 b1 w2 b2 xs ys = vjp (mean_loss xs ys) (w1, b1, w2, b2) 1
