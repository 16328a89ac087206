//! Sizes as the user would write them.
//!
//! A formula has only the source's names, `length`, `Σ`, the prelude's scalar functions, and the indices `i`, `j` and
//! so on. What cannot be written so stands in angle brackets, in words: `8·⟨a size that depends on xs⟩`.

use std::collections::VecDeque;
use std::fmt;

use cranelift_entity::EntityRef;
use indexmap::IndexSet;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use smol_str::{SmolStr, ToSmolStr, format_smolstr};

use crate::{Atom, Function, Op, Prim, PrimOp, Scalar, Size, Subscript, Symbol, Var};

/// How many definitions one formula looks through, which keeps its callers linear.
const STEPS: usize = 48;
/// The most characters in what stands for one variable.
const LONGEST: usize = 56;
/// The most names that words list.
const LISTED_NAMES: usize = 3;
/// A pass clamps a size to a bound above this only to keep a product from overflowing.
const HUGE: i64 = 1 << 40;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Formula {
    text: SmolStr,
    binding: Binding,
}

/// How tightly the outermost operator binds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
enum Binding {
    Loose,
    Quotient,
    Product,
    Atom,
}

impl Formula {
    pub(crate) fn name(text: impl Into<SmolStr>) -> Formula {
        Formula { text: text.into(), binding: Binding::Atom }
    }

    fn loose(text: SmolStr) -> Formula {
        Formula { text, binding: Binding::Loose }
    }

    fn quotient(dividend: &Formula, divisor: impl fmt::Display) -> Formula {
        Formula { text: format_smolstr!("{} / {divisor}", dividend.factor()), binding: Binding::Quotient }
    }

    /// Whether it has words for a value that has no meaning of its own.
    fn is_vague(&self) -> bool {
        self.text.contains("⟨a ")
    }

    pub fn words(words: impl fmt::Display) -> Formula {
        Formula::name(format_smolstr!("⟨{words}⟩"))
    }

    /// That of the array's dimension at this position.
    pub fn length(array: &str, dimension: usize) -> Formula {
        Formula::name(format_smolstr!("length({array}{})", "[0]".repeat(dimension)))
    }

    /// Over all segments.
    pub fn sum(&self) -> Formula {
        match self.is_exact() {
            true => Formula::name(format_smolstr!("Σ({self})")),
            false => Formula::words("elements of all segments"),
        }
    }

    /// Whether it needs no words.
    pub fn is_exact(&self) -> bool {
        !self.text.contains('⟨')
    }

    pub fn is_readable(&self) -> bool {
        self.text.chars().count() <= LONGEST
    }

    /// The text, for beside a `·` or a `×`.
    pub fn factor(&self) -> SmolStr {
        self.binding_at_least(Binding::Product)
    }

    fn operand(&self) -> SmolStr {
        self.binding_at_least(Binding::Atom)
    }

    fn binding_at_least(&self, binding: Binding) -> SmolStr {
        if self.binding >= binding { self.text.clone() } else { format_smolstr!("({self})") }
    }
}

impl fmt::Display for Formula {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}

impl Function {
    pub fn formula(&self, size: &Size) -> Formula {
        let mut writer = Writer::new(self);
        let mut polynomial = Size::from(0);
        for (coefficient, symbols) in size.terms() {
            let mut term = Size::from(1);
            for &symbol in symbols {
                writer.steps = STEPS;
                let factor = match symbol {
                    Symbol::Var(var) => writer.integer(var.into()),
                    Symbol::Physical(physical) => physical.into(),
                };
                term = writer.multiply(term, factor);
            }
            polynomial = polynomial + term * coefficient;
        }
        writer.write(&polynomial)
    }

    pub fn product_formula(&self, factors: &[Atom]) -> Formula {
        let mut writer = Writer::new(self);
        let product = factors.iter().fold(Size::from(1), |product, &factor| {
            let factor = writer.integer(factor);
            writer.multiply(product, factor)
        });
        writer.write(&product)
    }
}

/// Works on polynomials whose variables are positions among `factors`, so that what reads alike is collected.
struct Writer<'f> {
    f: &'f Function,
    steps: usize,
    /// With the variable, if it is in words: two of those may read alike and differ.
    factors: IndexSet<(Formula, Option<Var>)>,
    /// Within the extents of an allocation, where it goes without saying that a negative one counts as 0.
    omits_clamps: bool,
}

impl<'f> Writer<'f> {
    fn new(f: &'f Function) -> Writer<'f> {
        Writer { f, steps: STEPS, factors: IndexSet::new(), omits_clamps: false }
    }

    /// Sums and products are taken apart even if they have a name, since that may be a callee's and mean nothing here.
    fn integer(&mut self, atom: Atom) -> Size {
        let var = match atom {
            Atom::Const(value) => return (value.int() as i64).into(),
            Atom::Var(var) => var,
        };
        let (meaning, parts) = (self.meaning(var), self.arithmetic(var));
        let written = parts.as_ref().map(|parts| self.write(parts));
        match (parts.zip(written), meaning) {
            (Some((parts, written)), None) if written.is_readable() => parts,
            (Some((parts, written)), _) if written.is_readable() && written.is_exact() => parts,
            (_, Some(meaning)) => self.factor(meaning, Some(var)),
            (Some(_), None) => self.factor(self.in_words(var), Some(var)),
            (None, None) => {
                let formula = self.operation(var);
                self.factor(formula, Some(var))
            }
        }
    }

    fn meaning(&self, var: Var) -> Option<Formula> {
        let name = self.f[var].name.in_source();
        // A callee's name for it would be taken for the function's own parameter.
        let owner =
            self.f.params.iter().take(STEPS).find(|&&it| !name.is_empty() && self.f[it].name.in_source() == name);
        let length = || {
            self.f.params.iter().take(STEPS).find_map(|&array| {
                let (name, dimension) = (self.f[array].name.in_source(), self.f.shape(array));
                let dimension = dimension.iter().position(|&size| size == var.into()).filter(|_| !name.is_empty())?;
                Some(Formula::length(name, dimension))
            })
        };
        owner.filter(|&&owner| owner != var).and_then(|_| length()).or_else(|| self.f[var].name.formula())
    }

    fn definition(&mut self, var: Var) -> Option<&'f Op> {
        self.steps = self.steps.checked_sub(1)?;
        Some(&self.f.def(var)?.op)
    }

    fn arithmetic(&mut self, var: Var) -> Option<Size> {
        let is_integer = |atom: Atom| self.f.ty(atom).prim().is_integer();
        let constant = |atom: Atom| atom.as_const().map(Scalar::i64);
        let f = self.f;
        let is_huge = |bound: Atom| match f.def(bound).map(|stm| &stm.op) {
            Some(Op::Prim(PrimOp::Div, args)) => constant(args[0]) >= Some(HUGE),
            _ => constant(bound) >= Some(HUGE),
        };
        let (op, args) = match self.definition(var)? {
            Op::Use(same) | Op::Opaque(same) if !self.f[var].name.has_meaning() => return Some(self.integer(*same)),
            Op::Physical(physical) => return Some((*physical).into()),
            Op::Prim(op, args) => (*op, &args[..]),
            _ => return None,
        };
        Some(match (op, args) {
            (PrimOp::Neg, &[x]) => -self.integer(x),
            (PrimOp::Add, &[x, y]) => self.integer(x) + self.integer(y),
            (PrimOp::Sub, &[x, y]) => self.integer(x) - self.integer(y),
            (PrimOp::Mul, &[x, y]) => {
                let (x, y) = (self.integer(x), self.integer(y));
                self.multiply(x, y)
            }
            _ if self.f[var].name.has_meaning() => return None,
            (PrimOp::Convert(_), &[x]) if is_integer(x) => self.integer(x),
            (PrimOp::Min, &[x, bound] | &[bound, x]) if is_huge(bound) => self.integer(x),
            (PrimOp::Max, &[x, bound] | &[bound, x]) if self.omits_clamps && constant(bound) == Some(0) => {
                self.integer(x)
            }
            _ => return None,
        })
    }

    /// Multiplied out, a product of sums is hard to read.
    fn multiply(&mut self, left: Size, right: Size) -> Size {
        if left.as_int().is_some() || right.as_int().is_some() {
            return left * right;
        }
        let [left, right] = [left, right].map(|it| match it.terms().count() {
            1 => it,
            _ => self.factor(self.write(&it), None),
        });
        left * right
    }

    fn factor(&mut self, formula: Formula, var: Option<Var>) -> Size {
        let owner = var.filter(|_| formula.is_vague());
        Var::new(self.factors.insert_full((formula, owner)).0).into()
    }

    /// What is added comes before what is subtracted, and the constant last of either.
    fn write(&self, polynomial: &Size) -> Formula {
        let of = |symbol: &Symbol| match *symbol {
            Symbol::Var(position) => self.factors[position.index()].0.clone(),
            Symbol::Physical(physical) => Formula::name(physical.to_smolstr()),
        };
        if let Some(symbol) = polynomial.as_symbol() {
            return of(&symbol);
        }
        let terms = polynomial.terms().sorted_by_key(|&(coefficient, factors)| (coefficient < 0, factors.is_empty()));
        let mut text = String::new();
        for (coefficient, factors) in terms {
            text += match (text.is_empty(), coefficient < 0) {
                (true, false) => "",
                (true, true) => "-",
                (false, false) => " + ",
                (false, true) => " - ",
            };
            let number = Some(coefficient.unsigned_abs()).filter(|&it| it != 1 || factors.is_empty());
            let binding = if number.is_none() && factors.len() == 1 { Binding::Quotient } else { Binding::Product };
            let factors = factors.iter().map(|it| of(it).binding_at_least(binding));
            text += &number.iter().map(u64::to_smolstr).chain(factors).join("·");
        }
        match polynomial.terms().collect_vec()[..] {
            [] => Formula::name("0"),
            [(0.., [])] => Formula::name(text),
            [(0.., _)] => Formula { text: text.into(), binding: Binding::Product },
            _ => Formula::loose(text.into()),
        }
    }

    fn scalar(&mut self, atom: Atom) -> Formula {
        match atom {
            _ if self.f.ty(atom).prim().is_integer() => {
                let polynomial = self.integer(atom);
                self.write(&polynomial)
            }
            Atom::Const(value) => constant(value),
            Atom::Var(var) => self.meaning(var).unwrap_or_else(|| self.operation(var)),
        }
    }

    fn operation(&mut self, var: Var) -> Formula {
        let formula = match self.definition(var) {
            Some(Op::Use(same) | Op::Opaque(same)) => Some(self.scalar(*same)),
            Some(Op::Prim(op, args)) => Some(self.primitive(*op, args)),
            Some(Op::Index { array, slice }) => self.element(*array, slice),
            _ => None,
        };
        // Words within arithmetic say no more than words for the whole.
        let is_clear = |formula: &Formula| formula.is_readable() && !formula.is_vague();
        formula.filter(is_clear).unwrap_or_else(|| self.in_words(var))
    }

    fn primitive(&mut self, op: PrimOp, args: &[Atom]) -> Formula {
        let prim = self.f.ty(args[op.typed_operand()]).prim();
        let constant = |atom: Atom| atom.as_const().filter(|_| prim.is_integer()).map(Scalar::i64);
        match (op, args) {
            (PrimOp::Shr, &[x, bits]) if let Some(bits @ 0..32) = constant(bits) => {
                return Formula::quotient(&self.scalar(x), 1i64 << bits);
            }
            (PrimOp::And, &[x, mask] | &[mask, x])
                if let Some(unit) = constant(mask).and_then(i64::checked_neg).filter(|&it| it > 1)
                    && unit.count_ones() == 1 =>
            {
                let outside = std::mem::replace(&mut self.omits_clamps, true);
                let unrounded = self.integer(x) - (unit - 1);
                self.omits_clamps = outside;
                return Formula::name(format_smolstr!("round_up({}, {unit})", self.write(&unrounded)));
            }
            _ => {}
        }
        let mut operands = args.iter().map(|&arg| self.scalar(arg)).collect_vec();
        if op.is_commutative() && args[0].as_const().is_some() {
            operands.reverse();
        }
        let applied = |function: &dyn fmt::Display| {
            Formula::loose(format_smolstr!("{function} {}", operands.iter().map(Formula::operand).format(" ")))
        };
        match (op, &operands[..]) {
            (PrimOp::Div | PrimOp::Quot, [x, y]) => Formula::quotient(x, y.operand()),
            (_, [x, y]) if let Some(symbol) = symbol(op, prim) => {
                Formula::loose(format_smolstr!("{} {symbol} {}", x.operand(), y.operand()))
            }
            (PrimOp::Min | PrimOp::Max, [x, y]) => Formula::name(format_smolstr!("{}({x}, {y})", op.name())),
            (PrimOp::Select, [test, x, y]) => Formula::loose(format_smolstr!("if {test} then {x} else {y}")),
            (PrimOp::Neg, [x]) => Formula::loose(format_smolstr!("-{}", x.operand())),
            (PrimOp::Not, [x]) => Formula::loose(format_smolstr!("!{}", x.operand())),
            (PrimOp::Convert(to), _) => applied(&format_args!("{to}.{prim}")),
            (PrimOp::LeadingZeros, _) => applied(&format_args!("{prim}.clz")),
            (PrimOp::TrailingZeros, _) => applied(&format_args!("{prim}.ctz")),
            (PrimOp::Popcount, _) => applied(&format_args!("{prim}.popc")),
            (PrimOp::Abs | PrimOp::Math(_), _) => applied(&format_args!("{prim}.{}", op.name())),
            _ => Formula::words("a size"),
        }
    }

    /// An index that a pass has made is called by its position.
    fn element(&mut self, array: Var, slice: &[Subscript]) -> Option<Formula> {
        let name = self.f[array].name.in_source();
        if name.is_empty() {
            // Flattening has made an array of a size that differs between segments.
            return self.f[array].name.formula();
        }
        let index = |(subscript, letter): (&Subscript, char)| {
            let index = self.scalar(subscript.as_fixed()?);
            Some(if index.is_exact() { index.text } else { letter.to_smolstr() })
        };
        let indices: Vec<SmolStr> = slice.iter().zip(('i'..='z').cycle()).map(index).collect::<Option<_>>()?;
        Some(Formula::name(format_smolstr!("{name}[{}]", indices.join(", "))))
    }

    /// Names the nearest of the user's variables that it is computed from.
    fn in_words(&self, var: Var) -> Formula {
        let (mut pending, mut seen, mut names) = (VecDeque::from([var]), IndexSet::new(), IndexSet::new());
        while let Some(next) = pending.pop_front().filter(|_| seen.len() < STEPS && names.len() < LISTED_NAMES) {
            if !seen.insert(next) {
                continue;
            }
            match (self.f[next].name.in_source(), self.f.def(next)) {
                ("", None) => {}
                ("", Some(stm)) => {
                    let mut visit = |atom: Atom| pending.extend(atom.as_var());
                    stm.op.regions().iter().flat_map(|it| &it.body.results).take(STEPS).for_each(|&it| visit(it));
                    stm.op.for_each_operand(visit);
                }
                (name, _) => _ = names.insert(name),
            }
        }
        match names.is_empty() {
            true => Formula::words("a number found at run time"),
            false => Formula::words(format_args!("a size that depends on {}", names.iter().format(", "))),
        }
    }
}

/// Of a float or a `bool`, without a suffix.
fn constant(value: Scalar) -> Formula {
    let text = value.to_string();
    let bare = text.strip_suffix(&value.prim().to_string()).unwrap_or(&text);
    let bare = SmolStr::from(bare.strip_suffix(".0").unwrap_or(bare));
    if bare.starts_with('-') { Formula::loose(bare) } else { Formula::name(bare) }
}

fn symbol(op: PrimOp, prim: Prim) -> Option<&'static str> {
    Some(match op {
        PrimOp::Add => "+",
        PrimOp::Sub => "-",
        PrimOp::Mul => "*",
        PrimOp::Mod | PrimOp::Rem => "%",
        PrimOp::Pow => "**",
        PrimOp::And if prim == Prim::Bool => "&&",
        PrimOp::Or if prim == Prim::Bool => "||",
        PrimOp::And => "&",
        PrimOp::Or => "|",
        PrimOp::Xor => "^",
        PrimOp::Shl => "<<",
        PrimOp::Shr => ">>",
        PrimOp::Eq => "==",
        PrimOp::Ne => "!=",
        PrimOp::Lt => "<",
        PrimOp::Le => "<=",
        _ => return None,
    })
}
