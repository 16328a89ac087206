-- How far each of many short words is from one long text.
--
-- Each thread keeps one row of the table, and `main` lays that row along the text. Hover over `row` to see what
-- that comes to. `along_word` swaps the arguments, and gives the same distances in a fraction of the memory.
-- ==
-- entry: main along_word
-- compiled random input { [1000]u8 [2048][8]u8 }
-- input { "kitten" ["sitten", "mitton", "kitten"] } output { [1i32, 2, 0] }

def distance [m] [n] (across: [m]u8) (down: [n]u8) : i32 =
  let last_row =
    loop row = map i32.i64 (iota (m + 1)) for i < n do
      let corner = row[0]
      let row[0] = corner + 1
      let (row, _) =
        loop (row, corner) for j < m do
          let above = row[j + 1]
          let change = corner + i32.bool (across[j] != down[i])
          in (row with [j + 1] = i32.min change (1 + i32.min above row[j]), above)
      in row
  in last_row[m]

entry main [m] [w] [k] (text: [m]u8) (words: [w][k]u8) : [w]i32 =
  #[sequential_inner] map (\word -> distance text word) words

entry along_word [m] [w] [k] (text: [m]u8) (words: [w][k]u8) : [w]i32 =
  #[sequential_inner] map (\word -> distance word text) words
