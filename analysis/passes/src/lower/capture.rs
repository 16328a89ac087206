//! Takes closures from one function of the IR to another.
//!
//! A *sealed* value refers to no frame: each closure in it lists the variables that it needs. All its atoms can then be
//! replaced, by the parameters of an instance or by the results of a constant.

use std::collections::BTreeSet;
use std::rc::Rc;

use lens_ir::Shape;
use lens_semantics::{Arg, Arrow, Size, SizeOp, Target, Type, Var};
use lens_syntax::Node;

use super::frame::Slot;
use super::sizes::parameter;
use super::value::{Closure, Code, Mapper, Role, Value};
use super::{Lowered, Lowerer, Work};

impl<'db> Lowerer<'_, 'db> {
    pub(super) fn seal(&self, value: &Value<'db>) -> Lowered<Value<'db>> {
        let closures = value.nodes().filter_map(|node| if let Value::Function(it) = node { Some(it) } else { None });
        let sealed: Lowered<Vec<_>> = closures.map(|closure| lens_ir::deep(|| self.seal_closure(closure))).collect();
        let mut sealed = sealed?.into_iter();
        Ok(value.map_functions(|_| sealed.next().expect("a closure for each function")))
    }

    fn seal_closure(&self, closure: &Closure<'db>) -> Lowered<Closure<'db>> {
        self.count(Work::Closure)?;
        let captured = closure.scope.into_iter().flat_map(|scope| {
            let mentioned = self.mentions(&closure.code).0.into_iter();
            mentioned.filter_map(move |var| Some((var, self.session.frames.get(scope, var)?)))
        });
        let mut bindings = Vec::new();
        for (var, slot) in captured.chain(closure.bindings.iter().cloned()) {
            bindings.extend(self.seal_slot(&slot)?.map(|sealed| (var, sealed)));
        }
        let args = closure.args.iter().map(|arg| self.seal(arg)).collect::<Lowered<_>>()?;
        Ok(Closure { bindings, unchecked: closure.unchecked, ..Closure::new(closure.code.clone(), args) })
    }

    fn seal_slot(&self, slot: &Slot<'db>) -> Lowered<Option<Slot<'db>>> {
        Ok(match slot {
            Slot::Value(value) => Some(Slot::Value(self.seal(value)?)),
            Slot::Pending { arg: Arg::Size(_), .. } => self.pending_size(slot)?.map(|size| Slot::Value(size.into())),
            _ => {
                let model = self.model(self.skeleton_of(slot)?)?;
                Some(Slot::Type { model: self.seal(&model)?, lifted: slot.is_lifted() })
            }
        })
    }

    /// Every variable in the code and in its types, free or not.
    fn mentions(&self, code: &Code<'db>) -> Mentions {
        let mut mentions = Mentions(BTreeSet::new());
        match code {
            Code::Blank(arrow) => mentions.arrow(arrow),
            Code::InSize(_, body) => mentions.size(body),
            _ => self.mentions_in_source(code, &mut mentions),
        }
        mentions
    }

    fn mentions_in_source(&self, code: &Code<'db>, mentions: &mut Mentions) {
        let (unit, params, body) = self.source_of(code);
        let roots = params.iter().map(|&param| Node::Pat(param)).chain([Node::Expr(body)]);
        for node in roots.flat_map(|root| unit.body.descendants(root)) {
            match node {
                Node::Pat(pat) => mentions.ty(&unit.typed.pats[pat]),
                Node::Expr(expr) => {
                    mentions.ty(&unit.typed.exprs[expr]);
                    let Some(used) = unit.typed.uses.get(&expr) else { continue };
                    mentions.instance(&used.instance);
                    if let Target::Local(name) = used.target {
                        mentions.0.insert(name.into());
                    }
                }
                _ => {}
            }
        }
    }
}

/// Replaces each size and leaf of a sealed value, those in its closures too.
pub(super) fn map_sealed<'db>(value: &Value<'db>, atom: &mut Mapper<'_>) -> Value<'db> {
    value.rebuild(&mut Shape::new(), atom, &mut |closure, atom| lens_ir::deep(|| map_closure(closure, atom)))
}

fn map_closure<'db>(closure: &Rc<Closure<'db>>, atom: &mut Mapper<'_>) -> Value<'db> {
    let mut closure = Closure::clone(closure);
    for (_, slot) in &mut closure.bindings {
        match slot {
            Slot::Value(value) => *value = map_sealed(value, atom),
            Slot::Type { model, .. } => {
                // The model's own leaves are placeholders.
                let sized = model.map_sizes(|size| atom(size, Role::Size));
                *model = sized.rebuild(&mut Shape::new(), &mut |same, _| same, &mut |it, _| map_closure(it, atom));
            }
            Slot::Pending { .. } => {}
        }
    }
    closure.args.iter_mut().for_each(|arg| *arg = map_sealed(arg, atom));
    closure.into()
}

struct Mentions(BTreeSet<Var>);

impl Mentions {
    fn ty(&mut self, ty: &Type) {
        lens_ir::deep(|| match ty {
            Type::Var(var) => _ = self.0.insert(*var),
            Type::Array(size, element) => {
                self.size(size);
                self.ty(element);
            }
            Type::Function(arrow) => self.arrow(arrow),
            _ => ty.parts().for_each(|part| self.ty(part)),
        });
    }

    fn arrow(&mut self, arrow: &Arrow) {
        self.ty(&arrow.param);
        self.ty(&arrow.result);
    }

    fn instance(&mut self, args: &[Arg]) {
        for arg in args {
            match arg {
                Arg::Size(size) => self.size(size),
                Arg::Type(ty) => self.ty(ty),
            }
        }
    }

    fn size(&mut self, size: &Size) {
        match size {
            Size::Var(var) => _ = self.0.insert(*var),
            Size::Expr(expr) => {
                match &expr.op {
                    SizeOp::Call(_, instance) => self.instance(instance),
                    SizeOp::Constructor(_, ty) => self.ty(ty),
                    SizeOp::Bound(level) => _ = self.0.insert(parameter(*level)),
                    _ => {}
                }
                expr.args.iter().for_each(|arg| lens_ir::deep(|| self.size(arg)));
            }
            Size::Any | Size::Const(_) => {}
        }
    }
}
