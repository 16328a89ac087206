-- A radix sort with a bug, to try the value hovers and the debugger on. Run it, and hover `places`: one of them is 6,
-- which is outside the array, so the `scatter` drops that element. The second arm of the `if` lacks a `- 1`.
--
-- ==
-- input { [5u32, 2u32, 7u32, 0u32, 3u32, 6u32] }

def split_by [n] (bit: i32) (keys: [n]u32) : [n]u32 =
  let is_set = map (\key -> i64.i32 (u32.get_bit bit key)) keys
  let clear_so_far = scan (+) 0 (map (1 -) is_set)
  let set_so_far = scan (+) 0 is_set
  let clear = last clear_so_far
  let place set before after = if set == 0 then before - 1 else clear + after
  let places = map3 place is_set clear_so_far set_so_far
  in scatter (copy keys) places keys

entry main (keys: []u32) = loop keys for bit < 3 do split_by bit keys
