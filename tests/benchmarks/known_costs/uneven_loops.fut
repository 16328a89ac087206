-- ==
-- input { 50000i64 }
entry main (n: i64) =
  tabulate n (\i ->
    let trips = if i % 5000 == 0 then 200000 else 4
    in loop x = f32.i64 i for _k < trips do f32.sqrt (x + 2)) -- finds: imbalance
