-- Filters a signal frame by frame, and appends each frame to the output.
-- ==
-- entry: main improved
-- random input { [400][2000]f32 }
entry main (frames: [][]f32) =
  loop output = [] for frame in frames do
    output ++ map (\x -> f32.sqrt x * 0.5) frame

-- By the `copy` finding.
entry improved (frames: [][]f32) = flatten (map (map (\x -> f32.sqrt x * 0.5)) frames)
