def double (xs: []i32) =
  map (* 2) xs

entry main (xs: []i32) = double xs
