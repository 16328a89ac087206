-- finds nothing
-- ==
-- random input { [4000000]i32 }
entry main (xs: []i32) = scan (+) 0 xs
