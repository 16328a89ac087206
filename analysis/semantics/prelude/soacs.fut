-- | The parallel operations.
--
-- An operator `op` must be associative, with `ne` as its neutral element; otherwise the result is unspecified. Where it
-- must be commutative too, that is said. Parallelism inside an operator is not used.

-- | `f` of each element, in parallel.
def map 'a [n] 'x (f: a -> x) (as: [n]a) : *[n]x = intrinsics.map f as

-- | Another name for `map`.
def map1 'a [n] 'x (f: a -> x) (as: [n]a) : *[n]x = intrinsics.map f as

-- | `f` of the two elements at each position, in parallel.
def map2 'a 'b [n] 'x (f: a -> b -> x) (as: [n]a) (bs: [n]b) : *[n]x =
  intrinsics.map (\(a, b) -> f a b) (intrinsics.zip as bs)

-- | `f` of the three elements at each position, in parallel.
def map3 'a 'b 'c [n] 'x (f: a -> b -> c -> x) (as: [n]a) (bs: [n]b) (cs: [n]c) : *[n]x =
  intrinsics.map (\(a, b, c) -> f a b c) (intrinsics.zip3 as bs cs)

-- | `f` of the four elements at each position, in parallel.
def map4 'a 'b 'c 'd [n] 'x (f: a -> b -> c -> d -> x) (as: [n]a) (bs: [n]b) (cs: [n]c) (ds: [n]d) : *[n]x =
  intrinsics.map (\(a, b, c, d) -> f a b c d) (intrinsics.zip4 as bs cs ds)

-- | `f` of the five elements at each position, in parallel.
def map5 'a 'b 'c 'd 'e [n] 'x
         (f: a -> b -> c -> d -> e -> x) (as: [n]a) (bs: [n]b) (cs: [n]c) (ds: [n]d) (es: [n]e) : *[n]x =
  intrinsics.map (\(a, b, c, d, e) -> f a b c d e) (intrinsics.zip5 as bs cs ds es)

-- | All elements combined, in parallel, by the associative `op` with neutral element `ne`.
def reduce [n] 'a (op: a -> a -> a) (ne: a) (as: [n]a) : a = intrinsics.reduce op ne as

-- | `reduce` with an operator that is also commutative, which can be faster. Built-in ones need no such promise.
def reduce_comm [n] 'a (op: a -> a -> a) (ne: a) (as: [n]a) : a = intrinsics.reduce_comm op ne as

-- | Element `i` is the reduction of `as[0]` through `as[i]`.
def scan [n] 'a (op: a -> a -> a) (ne: a) (as: [n]a) : *[n]a = intrinsics.scan op ne as

-- | Element `i` is the reduction of the elements before `as[i]`, so the first is `ne`.
def exscan [n] 'a (op: a -> a -> a) (ne: a) (as: [n]a) : *[n]a =
  scan op ne (map (\i -> if i == 0 then ne else #[unsafe] as[i - 1]) (#[unsafe] 0..<n))

-- | Whether `f` holds for every element.
def all [n] 'a (f: a -> bool) (as: [n]a) : bool = reduce_comm (&&) true (map f as)

-- | Whether `f` holds for some element.
def any [n] 'a (f: a -> bool) (as: [n]a) : bool = reduce_comm (||) false (map f as)

-- | `dest` with each `vs[j]` written at `is[j]`, in place and in parallel. An index out of bounds is ignored. If two
-- different values have the same index, the result is unspecified.
def scatter 't [k] [n] (dest: *[k]t) (is: [n]i64) (vs: [n]t) : *[k]t = intrinsics.scatter dest is vs

-- | `scatter` into two dimensions.
def scatter_2d 't [k] [n] [l] (dest: *[k][n]t) (is: [l](i64, i64)) (vs: [l]t) : *[k][n]t =
  intrinsics.scatter_2d dest is vs

-- | `scatter` into three dimensions.
def scatter_3d 't [k] [n] [o] [l] (dest: *[k][n][o]t) (is: [l](i64, i64, i64)) (vs: [l]t) : *[k][n][o]t =
  intrinsics.scatter_3d dest is vs

-- | `scatter` into `k` copies of `x`.
def spread 't [n] (k: i64) (x: t) (is: [n]i64) (vs: [n]t) : *[k]t = scatter (intrinsics.replicate k x) is vs

-- | `dest` with each `as[j]` combined into the element at `is[j]`, in place and in parallel. `f` must be associative and
-- commutative. An index out of bounds is ignored.
def reduce_by_index 'a [k] [n] (dest: *[k]a) (f: a -> a -> a) (ne: a) (is: [n]i64) (as: [n]a) : *[k]a =
  intrinsics.hist dest f ne is as

-- | `reduce_by_index` into two dimensions.
def reduce_by_index_2d 'a [k] [n] [m]
                       (dest: *[k][m]a) (f: a -> a -> a) (ne: a) (is: [n](i64, i64)) (as: [n]a) : *[k][m]a =
  intrinsics.hist_2d dest f ne is as

-- | `reduce_by_index` into three dimensions.
def reduce_by_index_3d 'a [k] [n] [m] [l]
                       (dest: *[k][m][l]a) (f: a -> a -> a) (ne: a) (is: [n](i64, i64, i64)) (as: [n]a) : *[k][m][l]a =
  intrinsics.hist_3d dest f ne is as

-- | A histogram of `k` bins: bin `b` is the reduction of every `as[j]` with `is[j] == b`. `op` must be commutative.
def hist 'a [n] (op: a -> a -> a) (ne: a) (k: i64) (is: [n]i64) (as: [n]a) : *[k]a =
  reduce_by_index (intrinsics.replicate k ne) op ne is as

-- Counts the elements that satisfy `p` and moves them to the front. Each of the others goes to `place` of how many such
-- precede it. Nothing here reads the scan's result but the two scatters, so all of it fuses into one pass.
local def sift [n] 'a (p: a -> bool) (place: i64 -> i64) (as: [n]a) : (i64, *[n]a) =
  let chosen = map p as
  let counts = scan (+) 0 (map (\c -> if c then 1 else 0) chosen)
  let positions = #[unsafe] 0..<n
  let targets = map3 (\c count i -> if c then count - 1 else place (i - count)) chosen counts positions
  let sifted = scatter (#[scratch] intrinsics.copy as) targets as
  let total = scatter [0] (map (\i -> i - (n - 1)) positions) counts
  in (total[0], sifted)

-- | The elements that satisfy `p`, in order.
def filter [n] 'a (p: a -> bool) (as: [n]a) : *[]a =
  let (count, sifted) = sift p (\_ -> -1) as
  in #[unsafe] sifted[:count]

-- | The elements that satisfy `p`, and the others, both in order.
def partition [n] 'a (p: a -> bool) (as: [n]a) : ?[k].([k]a, [n - k]a) =
  let (count, sifted) = sift p (\earlier -> n - 1 - earlier) as
  in #[unsafe] (sifted[:count], sifted[n - 1:count - 1:-1] :> [n - count]a)

-- | The elements that satisfy `p1`, those of the others that satisfy `p2`, and the rest, all in order.
def partition2 [n] 'a (p1: a -> bool) (p2: a -> bool) (as: [n]a) : ?[k][l].([k]a, [l]a, [n - k - l]a) =
  let (first, others) = partition p1 as
  let (second, rest) = partition p2 others
  in (first, second, rest)

-- | Maps `f`, whose first result may have a different length for each element. Gives those lengths, a flag at the start
-- of each piece, the offset of each piece, the pieces joined, and the array of second results.
def flatmap [n] 'a 'b 'c (f: a -> ?[k].([k]b, c)) (as: [n]a) : ?[m].([n]i64, [m]bool, [n]i64, [m]b, [n]c) =
  intrinsics.flatmap f as

-- | `flatmap` for a function with no second result.
def flatmap' [n] 'a 'b (f: a -> ?[k].[k]b) (as: [n]a) : ?[m].([n]i64, [m]bool, [n]i64, [m]b) =
  let (lengths, flags, offsets, joined, _) = flatmap (\a -> (f a, ())) as
  in (lengths, flags, offsets, joined)
