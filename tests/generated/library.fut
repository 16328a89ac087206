-- What the generated programs call. Nothing here can fail, and no scatter writes an index twice.

def at [n] (xs: [n]i64) (i: i64) = if n == 0 then 7 else xs[i % n]

def checksum [n] (xs: [n]i64) = i64.sum (map2 (\i x -> (i + 1) * x) (iota n) xs)

def latest (a: i64) (b: i64) = if b == 0 then a else b

def spread (n: i64) (by: i64) = tabulate n (\i -> 2 * i - by % 3)

def ordered (by: i64) (a: i64) (b: i64) = if a == i64.lowest || (b != i64.lowest && (a ^ by) < (b ^ by)) then b else a

def blanked [n] (xs: [n]i64) = if checksum xs == 0 then replicate n 0 else xs

def unsized (xs: []i64) : ?[n].[n]i64 = xs

def prefix (xs: []i64) : ?[n].[n]i64 = take (i64.min 5 (length xs)) xs

def slice [n] (xs: [n]i64) (i: i64) : ?[m].[m]i64 = xs[i % (n + 1):n:2]

def overwrite [n] [m] (xs: *[n]i64) (i: i64) (ys: [m]i64) : *[n]i64 =
  let (first, count) = (i % (n + 1), i64.min m (n - i % (n + 1)))
  in xs with [first:first + count] = ys[:count]

def set_column [n] [m] (xss: *[n][m]i64) (j: i64) (xs: [n]i64) : *[n][m]i64 =
  if m == 0 then xss else xss with [:, j % m] = xs

def describe [n] [m] (sizes: [n]i64, flags: [m]bool, offsets: [n]i64, xs: [m]i64) =
  map2 (\flag x -> x + i64.bool flag) flags xs ++ map2 (*) sizes offsets

#[noinline]
def mix (a: i64) (b: i64) = a * 3 - b

#[noinline]
def total (xs: []i64) = i64.sum xs

#[noinline]
def shift [n] (by: i64) (xs: [n]i64) = map (+ by) xs

#[noinline]
def positives (xs: []i64) = filter (> 0) xs

#[noinline]
def stamp [n] (xs: *[n]i64) (x: i64) : *[n]i64 = scatter xs (spread 2 x) [x, x + 1]

-- These four are sequential and make arrays, and stay calls in kernels.
#[noinline]
def smudge [n] (xs: *[n]i64) (x: i64) : *[n]i64 =
  loop xs for i < n do
    let other = xs[(i + x) % n]
    in if (other + x) % 3 == 0 then xs else xs with [i] = other * 3 + x % 7 - xs[n - 1 - i]

#[noinline]
def roll [n] (by: i64) (xs: [n]i64) : [n]i64 =
  loop ys = smudge (copy xs) by for round < by % 3 do
    loop zs = replicate n round for i < n do zs with [i] = ys[(i + by) % n] + i

#[noinline]
def digest [n] (by: i64) (xs: [n]i64) =
  let ys = if by % 2 == 0 then roll by xs else roll 1 (roll by xs[::-1])
  in loop sum = 0 for y in ys do sum * 3 + y

#[noinline]
def stir (xs: [3]i64) : [3]i64 =
  let ys = [xs[1], xs[2] * 3, xs[0] + 1]
  let by = ys[xs[0] % 3]
  in roll by (smudge ys xs[2])

def tree [m] (n: i64) (xs: [m]i64) : i64 = if n <= 0 then at xs n else 1 + i64.sum (tabulate n (\i -> tree i xs))

def halves [n] (xs: [n]i64) : []i64 =
  if n <= 1 then xs else (flatmap' (\i -> halves (if i == 0 then xs[n / 2:] else xs[:n / 2])) (iota 2)).3

def twice (x: i64) = (x, x)

def stamp_first [n] (xs: [n]i64, ys: [n]i64) = map2 (-) (scatter (copy xs) [0] [9]) (reverse ys)

def mix_pairs [n] [m] (pairs: [n](i64, [m]i64)) = map (\(x, row) -> x + checksum row) pairs

type~ acc 't = intrinsics.acc t

def hist_stream [n] (dest: *[n]i64) (f: *acc ([n]i64) -> i64 -> acc ([n]i64)) (xs: []i64) : *[n]i64 =
  intrinsics.hist_stream dest (+) 0 f xs :> *[n]i64

def write [n] (acc: *acc ([n]i64)) (i: i64) (x: i64) : *acc ([n]i64) = intrinsics.acc_write acc i x

def add_twice [n] (xs: [n]i64, x: i64) = let y = 2 * x in map (+ y) xs
