-- One thread fails a check. No barrier hangs, nothing acts on its results, and the message has its values.

-- ==
-- entry: in_map in_loop in_reduction in_scan in_operator in_histogram in_block before_gather
-- input { [1i64, 2i64, 3i64] 3000i64 1234i64 } error: Index \[1000000000000\] out of bounds

def look_up (table: []i64) (bad: i64) (i: i64) = table[if i == bad then 1000000000000i64 else 0]

entry in_map table n bad = tabulate n (look_up table bad)

entry in_loop table n bad =
  tabulate n (\i -> loop x = 0 while x < 3 do loop x for j < 2 do x + look_up table bad (i + j))

entry in_reduction table n bad = i64.sum (tabulate n (look_up table bad))

entry in_scan table n bad = scan (+) 0 (tabulate n (look_up table bad))

entry in_operator table n bad =
  let larger a b = i64.max a b * look_up table bad a * look_up table bad b
  in reduce larger 0 (iota n)

entry in_histogram table n bad =
  let larger (a, x) (b, y) = if a * look_up table bad b > b then (a, x) else (b, y)
  in hist larger (0, 0i32) 2 (tabulate n (% 2)) (tabulate n (\i -> (i, i32.i64 i))) |> map (.1)

entry in_block table (n: i64) bad =
  let step row (xs: [50]i64) = scan (+) 0 (map (\i -> xs[i] + look_up table bad (row * 50 + i)) (iota 50))
  in #[flattening(only_intra)] map (\row -> loop xs = iota 50 for _step < 3 do step row xs) (iota (n / 50))

entry before_gather table n bad =
  let positions = opaque (tabulate n (look_up table bad))
  in map (\i -> #[unsafe] table[i]) positions
