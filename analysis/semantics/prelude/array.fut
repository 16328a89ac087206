-- | Making, measuring and reshaping arrays.
--
-- A *view* shares its source's memory, and takes no time to make.

-- | The number of rows.
def length [n] 't (_: [n]t) : i64 = n

-- | Whether there are no rows.
def null [n] 't (_: [n]t) : bool = n == 0

-- | The first row. Fails on an empty array.
def head [n] 't (x: [n]t) : t = x[0]

-- | The last row. Fails on an empty array.
def last [n] 't (x: [n]t) : t = x[n - 1]

-- | A view of the first `i` rows. Fails if there are fewer.
def take [n] 't (i: i64) (x: [n]t) : [i]t = x[0:i]

-- | A view of all but the first `i` rows. Fails if there are fewer.
def drop [n] 't (i: i64) (x: [n]t) : [n - i]t = x[i:] :> [n - i]t

-- | A view of all but the first row. Fails on an empty array.
def tail [n] 't (x: [n]t) : [n - 1]t = drop 1 x

-- | A view of all but the last row. Fails on an empty array.
def init [n] 't (x: [n]t) : [n - 1]t = take (n - 1) x

-- | `xs :> [n]t`. Fails unless there are `n` rows.
def sized [m] 't (n: i64) (xs: [m]t) : [n]t = xs :> [n]t

-- | Views of the first `n` rows and the last `m`. The argument's type says where to cut.
def split [n] [m] 't (xs: [n + m]t) : ([n]t, [m]t) = (xs[0:n], #[unsafe] (xs[n:] :> [m]t))

-- | A view of the rows from last to first.
def reverse [n] 't (x: [n]t) : [n]t = x[::-1] :> [n]t

-- | The rows of `xs`, then those of `ys`.
def (++) [n] [m] 't (xs: [n]t) (ys: [m]t) : *[n + m]t = intrinsics.concat xs ys

-- | Another name for `++`.
def concat [n] [m] 't (xs: [n]t) (ys: [m]t) : *[n + m]t = intrinsics.concat xs ys

-- | `[0, 1, .., n - 1]`. Fails if `n` is negative.
def iota (n: i64) : *[n]i64 = 0..1..<n

-- | The index of each row.
def indices [n] 't (_: [n]t) : *[n]i64 = #[unsafe] iota n

-- | Row `i` is `a[(i + r) % n]`, so the rows move left by `r`, which may be negative.
def rotate [n] 't (r: i64) (a: [n]t) : *[n]t = map (\i -> #[unsafe] a[(i + r) % n]) (indices a)

-- | `n` copies of `x`. Fails if `n` is negative.
def replicate 't (n: i64) (x: t) : *[n]t = intrinsics.replicate n x

-- | `replicate`, with the length that the context asks for.
def rep 't [n] (x: t) : *[n]t = intrinsics.replicate n x

-- | An equal value that aliases nothing, and so can be updated in place.
def copy 't (a: t) : *t = intrinsics.copy a

-- | A copy that is certain to be made, in row-major order.
def manifest 't (a: t) : *t = intrinsics.manifest a

-- | Joins the outer two dimensions.
def flatten [n] [m] 't (xs: [n][m]t) : [n * m]t = intrinsics.flatten xs

-- | Joins the outer three dimensions.
def flatten_3d [n] [m] [l] 't (xs: [n][m][l]t) : [n * m * l]t = flatten (flatten xs)

-- | Joins the outer four dimensions.
def flatten_4d [n] [m] [l] [k] 't (xs: [n][m][l][k]t) : [n * m * l * k]t = flatten (flatten_3d xs)

-- | Splits the outer dimension in two, as the argument's type says.
def unflatten 't [n] [m] (xs: [n * m]t) : [n][m]t = intrinsics.unflatten n m xs

-- | Splits the outer dimension in three.
def unflatten_3d 't [n] [m] [l] (xs: [n * m * l]t) : [n][m][l]t = unflatten (unflatten xs)

-- | Splits the outer dimension in four.
def unflatten_4d 't [n] [m] [l] [k] (xs: [n * m * l * k]t) : [n][m][l][k]t = unflatten (unflatten_3d xs)

-- | A view with the outer two dimensions swapped.
def transpose [n] [m] 't (a: [n][m]t) : [m][n]t = intrinsics.transpose a

-- | Whether no element is false.
def and [n] (xs: [n]bool) : bool = reduce_comm (&&) true xs

-- | Whether some element is true.
def or [n] (xs: [n]bool) : bool = reduce_comm (||) false xs

-- | `f (.. (f acc bs[0]) ..) bs[n - 1]`, as a sequential loop.
def foldl [n] 'a 'b (f: a -> b -> a) (acc: a) (bs: [n]b) : a = loop acc for b in bs do f acc b

-- | `f bs[0] (.. (f bs[n - 1] acc) ..)`, as a sequential loop.
def foldr [n] 'a 'b (f: b -> a -> a) (acc: a) (bs: [n]b) : a = loop acc for b in reverse bs do f b acc

-- | Element `i` is `f i`, computed in parallel.
def tabulate 'a (n: i64) (f: i64 -> a) : *[n]a = intrinsics.map f (iota n)

-- | Element `[i, j]` is `f i j`, computed in parallel.
def tabulate_2d 'a (n: i64) (m: i64) (f: i64 -> i64 -> a) : *[n][m]a =
  let columns = iota m
  in tabulate n (\i -> map (\j -> f i j) columns)

-- | Element `[i, j, k]` is `f i j k`, computed in parallel.
def tabulate_3d 'a (n: i64) (m: i64) (o: i64) (f: i64 -> i64 -> i64 -> a) : *[n][m][o]a =
  tabulate n (\i -> tabulate_2d m o (f i))
