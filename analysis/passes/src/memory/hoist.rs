//! Computing a size outside the code that binds it.
//!
//! Arithmetic is total, so it can be repeated anywhere without its checks. If one of those would have failed, the size
//! is meaningless, and the program stops at the original statement before it uses the memory.

use lens_ir::{Atom, Function, Op, PrimOp, Var, deep};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::edit::{Editor, for_each_inner_var};

/// Beyond any memory, yet small enough to be multiplied by an element's bytes and added up.
const HUGE: i64 = 1 << 52;

pub(crate) struct Hoister {
    inner: FxHashSet<Var>,
    blockers: FxHashMap<Var, Option<Var>>,
    copies: FxHashMap<Var, Atom>,
}

impl Hoister {
    /// Hoists to where these variables are not in scope.
    pub fn new(inner: impl IntoIterator<Item = Var>) -> Hoister {
        Hoister { inner: inner.into_iter().collect(), blockers: FxHashMap::default(), copies: FxHashMap::default() }
    }

    pub fn out_of(function: &Function, op: &Op) -> Hoister {
        let mut hoister = Hoister::new([]);
        for_each_inner_var(function, op, |var| _ = hoister.inner.insert(var));
        hoister
    }

    pub fn is_inner(&self, atom: Atom) -> bool {
        atom.as_var().is_some_and(|var| self.inner.contains(&var))
    }

    /// An inner variable that the atom depends on and that is more than arithmetic.
    pub fn blocker(&mut self, function: &Function, atom: Atom) -> Option<Var> {
        let var = atom.as_var().filter(|var| self.inner.contains(var))?;
        if let Some(&known) = self.blockers.get(&var) {
            return known;
        }
        let blocker = match function.def(var).map(|def| &def.op) {
            Some(Op::Prim(_, args)) => args.iter().find_map(|&arg| deep(|| self.blocker(function, arg))),
            Some(Op::Use(value) | Op::Param(_, value)) => deep(|| self.blocker(function, *value)),
            _ => Some(var),
        };
        self.blockers.insert(var, blocker);
        blocker
    }

    /// Emits the computation, unless it has a blocker.
    pub fn hoist(&mut self, editor: &mut Editor, atom: Atom) -> Option<Atom> {
        self.blocker(editor.function, atom).is_none().then(|| self.copy(editor, atom))
    }

    fn copy(&mut self, editor: &mut Editor, atom: Atom) -> Atom {
        let Some(var) = atom.as_var().filter(|var| self.inner.contains(var)) else { return atom };
        if let Some(&copy) = self.copies.get(&var) {
            return copy;
        }
        let mut op = editor.function.def(var).expect("arithmetic has a statement").op.clone();
        op.replace_operands(|operand| deep(|| self.copy(editor, operand)));
        let copy = match op {
            Op::Use(value) => value,
            op => editor.emit(editor.function[var].name.clone(), op).into(),
        };
        self.copies.insert(var, copy);
        copy
    }
}

impl Editor<'_> {
    /// The product of the extents: 0 if any is not positive, and still huge where it would overflow.
    pub fn volume(&mut self, extents: &[Atom]) -> Atom {
        let factors = extents.iter().map(|&extent| {
            let natural = self.prim(PrimOp::Max, [extent, 0.into()]);
            self.prim(PrimOp::Min, [natural, HUGE.into()])
        });
        let factors: Vec<Atom> = factors.collect();
        let volume = factors.into_iter().reduce(|product, factor| {
            let most = self.prim(PrimOp::Div, [(2 * HUGE).into(), factor]);
            let product = self.prim(PrimOp::Min, [product, most]);
            self.prim(PrimOp::Mul, [product, factor])
        });
        volume.unwrap_or(1.into())
    }

    /// To a multiple of a power of two.
    pub fn round_up(&mut self, size: Atom, multiple: i64) -> Atom {
        let padded = self.prim(PrimOp::Add, [size, (multiple - 1).into()]);
        self.prim(PrimOp::And, [padded, (-multiple).into()])
    }
}
