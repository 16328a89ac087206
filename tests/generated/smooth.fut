def pick [n] (xs: [n]f64) (i: i64) = if n == 0 then 0.25 else xs[i % n]
def row [n] [m] (xss: [n][m]f64) (i: i64) = if n == 0 then replicate m 0.5 else xss[i % n]
def dot [n] (xs: [n]f64) (ys: [n]f64) = f64.sum (map2 (*) xs ys)
def weighted [n] (xs: [n]f64) = dot xs (tabulate n (\i -> f64.cos (f64.i64 i)))
def put [n] (xs: *[n]f64) (i: i64) (x: f64) : *[n]f64 = if n == 0 then xs else xs with [i % n] = x
def fit (n: i64) (xs: []f64) : [n]f64 = tabulate n (pick xs)

-- Composes affine maps, which does not commute.
def affine (a: f64, b: f64) (c: f64, d: f64) = (a * c, b * c + d)
def either (p: f64) (q: f64) = p + q - p * q
def matrices (a: [2][2]f64) (b: [2][2]f64) = map (\r -> map (dot r) (transpose b)) a
def turn (x: f64) = [[f64.cos x, 0.5 * f64.sin x], [0.25, 0.75]]
def unit : [2][2]f64 = [[1, 0], [0, 1]]

def power (n: i64) (x: f64) : f64 = if n <= 0 then 1 else f64.sin x * power (n - 1) x
def halves [n] (xs: [n]f64) : f64 =
  if n <= 1 then pick xs 0 else f64.sin (halves xs[:n / 2]) + 0.5 * halves xs[n / 2:]
#[noinline] def apart [n] (x: f64) (xs: [n]f64) = map (\y -> f64.sin (x * y)) xs
def cube = with_vjp (\x -> x * x * x : f64) (\y y' -> 3 * f64.cbrt y ** 2 * y')

type point [w] [h] = (f64, [w]f64, [w][h]f64)
def inner [w] [h] ((a, as, ass): point [w] [h]) ((b, bs, bss): point [w] [h]) =
  a * b + dot as bs + f64.sum (map2 dot ass bss)
def moved [w] [h] (t: f64) ((a, as, ass): point [w] [h]) ((b, bs, bss): point [w] [h]) : point [w] [h] =
  (a + t * b, map2 (\x y -> x + t * y) as bs, map2 (map2 (\x y -> x + t * y)) ass bss)
def direction (w: i64) (h: i64) (k: f64) : point [w] [h] =
  (k, tabulate w (\i -> f64.sin (k + f64.i64 i)), tabulate_2d w h (\i j -> f64.cos (k * f64.i64 (i + 3 * j))))
