//! Branches, loops and calls.

use rustc_hash::FxHashMap;

use super::Builder;
use super::bounds::Fact;
use super::scope::ScopeKind;
use crate::{Atom, Body, Branch, Call, Loop, LoopForm, Op, Selector, Shape, Type, Var};

/// The most statements that we run needlessly to save a branch.
const SPECULATION_LIMIT: usize = 6;

impl Builder<'_> {
    /// Builds only the arm that runs, if that is known.
    pub fn branch(
        &self,
        condition: impl Into<Atom>,
        then: impl FnOnce() -> Vec<Atom>,
        otherwise: impl FnOnce() -> Vec<Atom>,
    ) -> Vec<Atom> {
        let (mut then, mut otherwise) = (Some(then), Some(otherwise));
        self.choose(Selector::If(condition.into()), |arm| match arm {
            0 => then.take().map_or_else(Vec::new, |build| build()),
            _ => otherwise.take().map_or_else(Vec::new, |build| build()),
        })
    }

    /// A branch whose arms are built by number. Builds only the arm that runs, if that is known.
    pub fn choose(&self, selector: Selector, mut build: impl FnMut(usize) -> Vec<Atom>) -> Vec<Atom> {
        let count = match &selector {
            Selector::If(condition) => match self.value_of(*condition) {
                Some(value) => return crate::deep(|| build(usize::from(!value))),
                None => 2,
            },
            Selector::Versions(guards) => guards.len(),
        };
        let arms = (0..count).map(|arm| self.arm(&selector, arm, || build(arm))).collect();
        self.join(selector, arms)
    }

    /// One arm for [`Builder::join`].
    pub fn arm(&self, selector: &Selector, number: usize, build: impl FnOnce() -> Vec<Atom>) -> Body {
        match *selector {
            Selector::If(condition) => {
                let taken = number == 0;
                self.scope(ScopeKind::Arm(Some((condition, taken))), &[], self.facts_of(condition, taken), build)
            }
            Selector::Versions(_) => self.scope(ScopeKind::Version, &[], [], build),
        }
    }

    /// Emits the branch, and gives a value for each of the arms' results. Sizes on which the arms differ become extra
    /// results of the statement, and whatever they agree on stops being one.
    pub fn join(&self, selector: Selector, mut arms: Vec<Body>) -> Vec<Atom> {
        if let Selector::If(condition) = selector
            && self.is_cheap(&arms)
        {
            arms.iter().for_each(|arm| self.splice(arm));
            return arms[0].results.iter().zip(&arms[1].results).map(|(&x, &y)| self.select(condition, x, y)).collect();
        }
        let mut joined = Joined { builder: self, known: FxHashMap::default(), columns: Vec::new(), vars: Vec::new() };
        let column = |position: usize| arms.iter().map(|arm| arm.results[position]).collect();
        let values = (0..arms[0].results.len()).map(|position| joined.value(column(position))).collect();
        for (number, arm) in arms.iter_mut().enumerate() {
            arm.results = joined.columns.iter().map(|column| column[number]).collect();
        }
        self.bind(&joined.vars, Op::Branch(Box::new(Branch { selector, arms })));
        values
    }

    fn is_cheap(&self, arms: &[Body]) -> bool {
        let function = self.function();
        let cheap = |stm: &crate::Stm| matches!(stm.op, Op::Prim(op, _) if op.is_cheap());
        arms.iter().map(|arm| arm.stms.len()).sum::<usize>() <= SPECULATION_LIMIT
            && arms.iter().all(|arm| function.stms_of(arm).all(cheap))
            && arms[0].results.iter().all(|&result| function.ty(result).is_scalar())
    }

    /// A loop over `0..<count`, whose parameters keep the types of their initial values.
    pub fn for_loop(&self, count: Atom, inits: &[Atom], body: impl FnOnce(Atom, &[Atom]) -> Vec<Atom>) -> Vec<Atom> {
        let index = self.declare("i", self.ty(count));
        let (params, values) = self.declare_like(inits);
        self.repeat(params, inits, LoopForm::For { index, count }, || body(index.into(), &values))
    }

    pub(super) fn declare_like(&self, values: &[Atom]) -> (Vec<Var>, Vec<Atom>) {
        values.iter().map(|&value| self.declare("", self.ty(value))).map(|var| (var, Atom::from(var))).unzip()
    }

    /// Any loop, with declared parameters and index. Initial values and the body's results are coerced to fit.
    pub fn repeat(
        &self,
        params: Vec<Var>,
        inits: &[Atom],
        form: LoopForm,
        body: impl FnOnce() -> Vec<Atom>,
    ) -> Vec<Atom> {
        let inits = self.fit(&params, inits);
        let next = || self.fit(&params, &body());
        let body = match form {
            LoopForm::For { index, count } => {
                let (binders, counts) = ([&params[..], &[index]].concat(), Shape::from_slice(&[count]));
                self.scope(ScopeKind::Repeated(Some(counts)), &binders, Fact::of_index(index, count), next)
            }
            LoopForm::While(_) => self.scope(ScopeKind::Repeated(None), &params, [], next),
        };
        let mut results: Vec<Var> = Vec::with_capacity(params.len());
        for &param in &params {
            let ty = self.ty(param).substitute(|size| position(&params, size).map_or(size, |at| results[at].into()));
            results.push(self.declare("", ty));
        }
        self.bind(&results, Op::Loop(Box::new(Loop { params, inits, form, body })));
        results.into_iter().map(Atom::Var).collect()
    }

    /// Coerces each value to its parameter's type, in which the other values stand for their parameters.
    pub fn fit(&self, params: &[Var], values: &[Atom]) -> Vec<Atom> {
        let actual = |size: &Atom| position(params, *size).map_or(*size, |at| values[at]);
        let fitted = |(&param, &value)| self.coerce(value, &self.shape(param).iter().map(actual).collect::<Shape>());
        params.iter().zip(values).map::<Atom, _>(|pair: (&Var, &Atom)| fitted(pair)).collect()
    }

    /// `results` are declared by the caller, who knows their sizes.
    pub fn call(&self, call: Call, results: &[Var]) -> Vec<Atom> {
        self.bind(results, Op::Call(Box::new(call)));
        results.iter().map(|&var| var.into()).collect()
    }
}

fn position(params: &[Var], atom: Atom) -> Option<usize> {
    params.iter().position(|&param| Atom::Var(param) == atom)
}

/// The results of a branch so far. A *column* is what the arms return in one position.
struct Joined<'a, 't> {
    builder: &'a Builder<'t>,
    known: FxHashMap<Shape, Var>,
    columns: Vec<Shape>,
    vars: Vec<Var>,
}

impl Joined<'_, '_> {
    fn value(&mut self, column: Shape) -> Atom {
        if column.iter().all(|&atom| atom == column[0]) && self.builder.in_scope(column[0]) {
            return column[0];
        }
        if let Some(&var) = self.known.get(&column) {
            return var.into();
        }
        let builder = self.builder;
        let ty = match builder.ty(column[0]) {
            Type::Array(prim, shape) => {
                let sizes = |dimension: usize| column.iter().map(|&array| builder.shape(array)[dimension]).collect();
                Type::Array(prim, (0..shape.len()).map(|dimension| self.value(sizes(dimension))).collect())
            }
            ty => ty,
        };
        let var = builder.declare("", ty);
        self.known.insert(column.clone(), var);
        self.columns.push(column);
        self.vars.push(var);
        var.into()
    }
}
