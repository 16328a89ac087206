-- | Ways to apply and combine functions.

-- | `x |> f` is `f x`. The left side runs first, so `f` may depend on its sizes.
def (|>) '^a '^b (x: a) (f: a -> b) : b = f x

-- | `f <| x` is `f x`. The left side runs first, so `f` cannot depend on a size that `x` computes.
def (<|) '^a '^b (f: a -> b) (x: a) : b = f x

-- | The function that applies `f` and then `g`.
def (>->) '^a '^b '^c (f: a -> b) (g: b -> c) (x: a) : c = g (f x)

-- | The function that applies `g` after `f`.
def (<-<) '^a '^b '^c (g: b -> c) (f: a -> b) (x: a) : c = g (f x)

-- | `f` with its two arguments swapped.
def flip '^a '^b '^c (f: a -> b -> c) (b: b) (a: a) : c = f a b

-- | Passes two arguments to `f` as a pair.
def curry '^a '^b '^c (f: (a, b) -> c) (a: a) (b: b) : c = f (a, b)

-- | Passes a pair to `f` as two arguments.
def uncurry '^a '^b '^c (f: a -> b -> c) (a: a, b: b) : c = f a b

-- | `x`, whatever the second argument is.
def const '^a '^b (x: a) (_: b) : a = x

-- | Its argument.
def id '^a (x: a) : a = x

-- | `f (f (.. x))`, with `n` applications.
def iterate 'a (n: i32) (f: a -> a) (x: a) : a = loop x for _i < n do f x

-- | The first of `x`, `f x`, `f (f x)`, .. that satisfies `p`.
def iterate_until 'a (p: a -> bool) (f: a -> a) (x: a) : a = loop x while !(p x) do f x

-- | The first of `x`, `f x`, `f (f x)`, .. that does not satisfy `p`.
def iterate_while 'a (p: a -> bool) (f: a -> a) (x: a) : a = loop x while p x do f x
