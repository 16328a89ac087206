-- ==
-- random input { [100000]i32 }
def escapes (n: i32) = (loop x = 0.5 for _i < n % 200 do 3.9 * x * (1 - x)) > 0.5 -- finds: precision
entry main (ns: []i32) = map escapes ns
