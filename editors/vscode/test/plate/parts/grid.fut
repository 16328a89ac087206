-- Each row as shares of its sum.
def balance [n] (plate: [n][n]f32) : [n][n]f32 =
  map (\row ->
         let weights = map f32.exp row
         let total = f32.sum weights
         in map (/ total) weights)
      plate

-- Mixes each cell with the one across the plate.
def blend [n] (plate: [n][n]f32) : [n][n]f32 =
  let blended =
    tabulate n (\i ->
                  tabulate n (\j -> #[unsafe] (plate[i, j] + 0.25 * plate[n - 1 - i, n - 1 - j])))
  in blended
