//! Reverse mode keeps the state of every iteration of a loop, so it has to know their number, and may be told to keep fewer.

use lens_ir::{Atom, Formula, Loop, LoopForm, MathFn, Name, Prim, PrimOp, Rewrite, Scalar, Stm, Type};

use super::Normaliser;

impl<'c> Normaliser<'c> {
    pub(super) fn repeat(&mut self, stm: &'c Stm, old: &'c Loop) -> Vec<Atom> {
        let (copier, b) = (self.copier, self.copier.builder);
        let levels = stm.attrs.levels();
        let count = match old.form {
            LoopForm::For { count, .. } => b.max(b.convert(copier.atom(count), Prim::I64), 0),
            LoopForm::While(position) => self.count_iterations(old, position),
        };
        let count = b.named(Name::meaning("iterations", Formula::words("iterations")), count);
        let inits = copier.atoms(&old.inits);
        if levels == 1 {
            return self.strips(old, &inits, 0.into(), count, &[]);
        }
        let root = match levels {
            2 => b.prim(PrimOp::Math(MathFn::Sqrt), &[b.convert(count, Prim::F32)]),
            _ => b.prim(PrimOp::Pow, &[b.convert(count, Prim::F32), Scalar::from(1.0 / levels as f32).into()]),
        };
        let width = b.max(b.convert(b.prim(PrimOp::Math(MathFn::Ceil), &[root]), Prim::I64), 1);

        // The digits of the count, to that base. Each takes a nest of its own, so that every trip count is invariant.
        let (mut state, mut done) = (inits, Atom::from(0));
        for depth in (0..levels).rev() {
            let inner = vec![width; depth];
            let strips = b.quot(b.sub(count, done), b.product(&inner));
            state = self.strips(old, &state, done, strips, &inner);
            done = b.add(done, b.mul(strips, b.product(&inner)));
        }
        state
    }

    /// Runs the loop once beforehand. All that its condition does not depend on is dead.
    fn count_iterations(&mut self, old: &'c Loop, condition: usize) -> Atom {
        let (mut copier, b) = (self.copier, self.copier.builder);
        let mut inits: Vec<Atom> = copier.atoms(&old.inits).into_iter().map(|init| b.copy(init)).collect();
        let mut params = copier.declare_all(&old.params);
        let count = b.declare("count", Type::I64);
        params.push(count);
        inits.push(0.into());
        let finals = b.repeat(params, &inits, LoopForm::While(condition), || {
            [copier.body(&old.body), vec![b.add(count, 1)]].concat()
        });
        finals[old.params.len()]
    }

    /// A loop of `count` strips, which starts at iteration `first`. Each strip is a nest with the `inner` trip counts.
    fn strips(&mut self, old: &'c Loop, inits: &[Atom], first: Atom, count: Atom, inner: &[Atom]) -> Vec<Atom> {
        let (copier, b) = (self.copier, self.copier.builder);
        let params = copier.declare_all(&old.params);
        let index = b.declare("i", Type::I64);
        let state: Vec<Atom> = params.iter().map(|&param| param.into()).collect();
        let strip = || {
            let first = b.add(first, b.mul(index, b.product(inner)));
            if let Some((&count, inner)) = inner.split_first() {
                return self.strips(old, &state, first, count, inner);
            }
            if let LoopForm::For { index, .. } = old.form {
                copier.bind(index, b.convert(first, copier.old.ty(index).prim()));
            }
            self.body(&old.body)
        };
        b.repeat(params, inits, LoopForm::For { index, count }, strip)
    }
}
