-- The explorer's tests look at this program, and count on its lines.
-- ==
-- compiled random input { 6i64 [64][64]f32 }

import "parts/grid"
import "parts/history"

entry main [n] (steps: i64) (start: [n][n]f32) : [n * n]f32 =
  let settled =
    loop plate = start for _step < steps do
      blend (balance plate)
  let scaled = map (* 3) (flatten settled)
  in #[sequential_inner] map (peak 4500) scaled
