-- The sum of the proper divisors of each number.
--
-- Every number has its own count of candidates, so the inner arrays are irregular. Hover over `i64.sum` to see how
-- they are laid end to end.
-- ==
-- input { [6i64, 1, 28, 12, 13] } output { [6i64, 0, 28, 16, 1] }

def divisor_sum (n: i64) : i64 =
  iota (n / 2)
  |> map (\i -> if n % (i + 1) == 0 then i + 1 else 0)
  |> i64.sum

entry main [w] (numbers: [w]i64) : [w]i64 =
  map divisor_sum numbers
