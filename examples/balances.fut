-- Books transfers between accounts, one after the other: each is refused if it would overdraw its account.
--
-- ==
-- random input { [200000]u32 [2000]u32 [2000]u32 }

entry main [accounts] [n] (opening: [accounts]u32) (senders: [n]u32) (receivers: [n]u32) =
  loop balances = opening for i < n do
    let (from, to) = (i64.u32 senders[i] % accounts, i64.u32 receivers[i] % accounts)
    let amount = if balances[from] >= 100 then 100 else 0
    let debited = copy balances with [from] = balances[from] - amount
    in debited with [to] = debited[to] + amount
