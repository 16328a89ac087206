-- | Small conveniences. The prelude's files share one namespace, which every program sees without an import.

-- | Short for `f32.i32`.
def r32 (x: i32) : f32 = f32.i32 x

-- | Short for `i32.f32`.
def t32 (x: f32) : i32 = i32.f32 x

-- | Short for `f64.i32`.
def r64 (x: i32) : f64 = f64.i32 x

-- | Short for `i32.f64`.
def t64 (x: f64) : i32 = i32.f64 x

-- | `!` as a function.
def not (x: bool) : bool = !x

-- | `x`, hidden from the optimiser. Prefer the attribute `#[opaque]`.
def opaque 't (x: t) : t = #[opaque] x

-- | `x`, marked for printing. Prefer the attribute `#[trace]`.
def trace 't (x: t) : t = #[trace] x

-- | `x`, marked as a breakpoint. Prefer the attribute `#[break]`.
def break 't (x: t) : t = #[break] x
