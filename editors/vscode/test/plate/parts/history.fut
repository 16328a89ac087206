-- Every cell keeps its whole history, which is far more memory than it needs.
def peak (length: i64) (cell: f32) : f32 =
  let history =
    loop history = replicate length cell for i < length - 1 do
      history with [i + 1] = f32.sin history[i] + cell
  in history[i64.f32 (cell * 100) % length]
