-- Arrays in kernels that are needed only for a while, or not at all.

def table (k: i64) (x: i64) = loop t = replicate k x for i < k do t with [i] = t[i / 2] + i

-- ==
-- entry: one_after_another
-- input { 4i64 [0i64, 1] } output { [12i64, 13] }

entry one_after_another (k: i64) (xs: []i64) =
  #[sequential_inner] map (\x -> last (table k (last (table k (last (table k x)))))) xs

-- ==
-- entry: kept_by_a_branch
-- input { 4i64 [0i64, 1] } output { [10i64, 19] }

entry kept_by_a_branch (k: i64) (xs: []i64) =
  let of_element x =
    let (a, b) = (table k x, table k (x + 5))
    let chosen = if x == 0 then a else b
    let later = table k (chosen[1] + 1)
    in later[k - 1] + chosen[k - 1] - 3 * x
  in #[sequential_inner] map of_element xs

-- ==
-- entry: never_made
-- input { false 1000000000000i64 [0i64, 1] } output { [0i64, 1] }
-- input { true 4i64 [0i64, 1] } output { [4i64, 5] }

entry never_made (is_wanted: bool) (k: i64) (xs: []i64) =
  #[sequential_inner] map (\x -> if is_wanted then last (table k x) else x) xs
