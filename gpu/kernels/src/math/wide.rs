//! Numbers with about twice a float's precision, for the steps whose errors a later step magnifies.

use std::ops;

use crate::Val;

/// The sum of two floats, of which `low` is a small correction to `high`. Neither is infinite.
#[derive(Clone, Copy)]
pub(super) struct Wide<'b> {
    pub high: Val<'b>,
    pub low: Val<'b>,
}

/// A positive number below 4, with [`Constant::FRACTION_BITS`] bits after the point.
#[derive(Clone, Copy)]
pub(super) struct Constant(u128);

impl Constant {
    const FRACTION_BITS: i32 = 126;

    pub const HALF_PI: Constant = Constant(0x6487_ed51_10b4_611a_6263_3145_c06e_0e68);
    pub const LN_2: Constant = Constant(0x2c5c_85fd_f473_de6a_f278_ece6_00fc_bdab);
    pub const LOG10_E: Constant = Constant(0x1bcb_7b15_26e5_0e32_a6ab_7555_f5a6_7b86);
    pub const HALF_LN_TAU: Constant = Constant(0x3acf_e390_c97d_694d_252f_2400_5106_4808);
    pub const TWO_THIRDS: Constant = Constant((2 << Constant::FRACTION_BITS) / 3);

    /// Terms that add up to the constant. All but the last have at most `bits` significant bits, so that their products
    /// with small integers are exact.
    pub fn pieces<const N: usize>(self, bits: i32) -> [f64; N] {
        let mut rest = self.0;
        std::array::from_fn(|position| {
            let dropped = if position + 1 == N { 0 } else { (rest.ilog2() + 1).saturating_sub(bits as u32) };
            let piece = rest >> dropped << dropped;
            rest -= piece;
            piece as f64 * 2f64.powi(-Constant::FRACTION_BITS)
        })
    }

    /// In the type of `like`.
    pub fn wide(self, like: Val<'_>) -> Wide<'_> {
        let [high, low] = self.pieces(like.precision()).map(|piece| like.lit(piece));
        Wide { high, low }
    }
}

impl<'b> Wide<'b> {
    /// Exact.
    pub fn sum(x: Val<'b>, y: Val<'b>) -> Wide<'b> {
        let high = x + y;
        let y_share = high - x;
        Wide { high, low: (x - (high - y_share)) + (y - y_share) }
    }

    /// Exact if `large` is zero, or no smaller than `small`.
    pub fn ordered_sum(large: Val<'b>, small: Val<'b>) -> Wide<'b> {
        let high = large + small;
        Wide { high, low: (large - high) + small }
    }

    /// The halves of the factors multiply without rounding, which recovers what rounding took from the whole product.
    pub fn product(x: Val<'b>, y: Val<'b>) -> Wide<'b> {
        let halves = |x: Val<'b>| {
            let upper = (x.bits() & u64::MAX << ((x.precision() + 1) / 2)).bitcast(x.prim());
            [upper, x - upper]
        };
        let [x1, x2] = halves(x);
        let [y1, y2] = halves(y);
        let high = x * y;
        let low = [(x1, y1), (x1, y2), (x2, y1), (x2, y2)].iter().fold(-high, |sum, &(x, y)| x.mul_add(y, sum));
        Wide { high, low }
    }

    pub fn quotient(x: Val<'b>, y: Wide<'b>) -> Wide<'b> {
        let high = x / y.high;
        let back = y * high;
        Wide { high, low: (x - back.high - back.low) / y.high }
    }

    pub fn rounded(self) -> Val<'b> {
        self.high + self.low
    }
}

impl<'b> ops::Add<Val<'b>> for Wide<'b> {
    type Output = Wide<'b>;

    fn add(self, other: Val<'b>) -> Wide<'b> {
        let sum = Wide::sum(self.high, other);
        Wide { low: sum.low + self.low, ..sum }
    }
}

impl<'b> ops::Add for Wide<'b> {
    type Output = Wide<'b>;

    fn add(self, other: Wide<'b>) -> Wide<'b> {
        Wide { low: self.low + other.low, ..self } + other.high
    }
}

impl<'b> ops::Mul<Val<'b>> for Wide<'b> {
    type Output = Wide<'b>;

    fn mul(self, other: Val<'b>) -> Wide<'b> {
        let product = Wide::product(self.high, other);
        Wide { low: self.low.mul_add(other, product.low), ..product }
    }
}

impl<'b> ops::Mul for Wide<'b> {
    type Output = Wide<'b>;

    fn mul(self, other: Wide<'b>) -> Wide<'b> {
        let product = self * other.high;
        Wide { low: self.high.mul_add(other.low, product.low), ..product }
    }
}
