-- Rows of different lengths: empty ones, ones around the length of a tile, and a few that hold most of the elements.

import "../kernels/operands"

def length_of (longest: i64) (row: i64) =
  match row % 4
  case 0 -> longest / (row + 1)
  case 1 -> 0
  case _ -> i64.min longest (i64.u32 (noise row % 70))

-- ==
-- entry: ordered two_at_once own_operator scanned
-- input { 0i64 5i64 } output { true }
-- input { 9i64 0i64 } output { true }
-- input { 1i64 64i64 } output { true }
-- input { 2i64 9001i64 } output { true }
-- input { 700i64 2i64 } output { true }
-- input { 300i64 5000i64 } output { true }

entry ordered (rows: i64) (longest: i64) =
  let totals = tabulate rows (\row -> reduce compose identity (tabulate (length_of longest row) (\i -> affine (row + i))))
  in every rows (\row -> totals[row] == fold compose identity (length_of longest row) (\i -> affine (row + i)))

entry two_at_once (rows: i64) (longest: i64) =
  let of_row row = let xs = tabulate (length_of longest row) noise in (u32.sum xs, u8.minimum (map u8.u32 xs))
  let found = tabulate rows of_row
  in every rows (\row ->
       let n = length_of longest row
       in found[row] == (fold (+) 0 n noise, fold u8.min u8.highest n (\i -> u8.u32 (noise i))))

entry own_operator (rows: i64) (longest: i64) =
  let add row a b = (a + b) % u32.i64 (row + 2)
  let operand row i = noise i % u32.i64 (row + 2)
  let totals = tabulate rows (\row -> reduce (add row) 0 (tabulate (length_of longest row) (operand row)))
  in every rows (\row -> totals[row] == fold (add row) 0 (length_of longest row) (operand row))

entry scanned (rows: i64) (longest: i64) =
  let in_order row =
    let prefixes = scan compose identity (tabulate (length_of longest row) affine)
    in all (\i -> i == 0 || prefixes[i] == compose prefixes[i - 1] (affine i)) (indices prefixes)
  in and (tabulate rows in_order)
