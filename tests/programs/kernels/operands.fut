-- Operators and data for the programs beside this one, which compare a parallel result with a loop's.

def noise (i: i64) : u32 =
  let x = u32.i64 i * 2654435761
  in (x ^ (x >> 15)) * 2246822519 ^ (x >> 13)

-- A function `\x -> a * x + b`. Composing these does not commute, and forgets no operand.
type affine = (u32, u32)

def compose ((a1, b1): affine) ((a2, b2): affine) : affine = (a1 * a2, b1 * a2 + b2)

def identity : affine = (1, 0)

def affine (i: i64) : affine = (noise i | 1, noise (i + 1))

def fold 'a (op: a -> a -> a) (start: a) (n: i64) (operand: i64 -> a) : a =
  loop total = start for i < n do op total (operand i)

def every (n: i64) (holds: i64 -> bool) : bool = fold (&&) true n holds

def are_prefixes [n] (operand: i64 -> affine) (prefixes: [n]affine) : bool =
  every n (\i -> prefixes[i] == compose (if i == 0 then identity else prefixes[i - 1]) (operand i))
