//! The ways in which a valid program can consume an array that is not its own, and the copies that make up for them.
//!
//! The language lets it consume a constant of an abstract type, and consume what an earlier operand may still share. Such a
//! value is always copied, and simplification removes the copy if neither it nor its source is consumed.
//!
//! It also lets a partial application be called many times although each call consumes an argument that it holds. Each
//! call then gets a copy, unless the closure is *sole*: nothing else holds it, so this call is its only one. That is the
//! usual case, as in `.. |> scatter dest is`. A closure is sole from when it is made until it is given a name that can be
//! read more than once, is passed to an intrinsic, or is taken to another function of the IR.

use lens_semantics::{Arrow, Target, Type, typed_body};
use lens_syntax::{Binding, Expr, ExprId, NameId, Node, Pat};

use super::Lowerer;
use super::value::{Closure, Code, Value};

impl<'db> Value<'db> {
    fn has_sole_closure(&self) -> bool {
        match self {
            Value::Function(closure) => closure.is_sole,
            Value::Parts(parts) => lens_ir::deep(|| parts.iter().any(|part| part.1.has_sole_closure())),
            Value::Leaf(_) | Value::Array(..) => false,
        }
    }

    /// The value, for a holder that may call its functions many times.
    pub fn shared(self) -> Value<'db> {
        if !self.has_sole_closure() {
            return self;
        }
        self.map_functions(|closure| Closure { is_sole: false, ..Closure::clone(closure) })
    }

    fn copied(&self, lowerer: &Lowerer<'_, 'db>) -> Value<'db> {
        self.map_leaves(|leaf, _| lowerer.b.copy(leaf))
    }
}

impl<'db> Lowerer<'_, 'db> {
    /// The value of the top-level constant that `expr` names.
    pub(super) fn own_constant(&self, expr: ExprId, value: Value<'db>) -> Value<'db> {
        let has_array = value.nodes().any(|node| matches!(node, Value::Array(..)));
        let written_type = || &typed_body(self.session.db, self.unit.def.item).exprs[expr];
        if has_array && has_abstract(written_type()) { value.copied(self) } else { value }
    }

    /// The value of `expr`, kept safe from a consumption that comes before its use.
    pub(super) fn own_operand(&self, expr: ExprId, value: Value<'db>) -> Value<'db> {
        if self.unit.typed.outlived.binary_search(&expr).is_ok() { value.copied(self) } else { value }
    }

    /// Prepares the arguments that a partial application holds for one more call.
    pub(super) fn own_held_args(&self, closure: &mut Closure<'db>) {
        if closure.is_sole || closure.args.is_empty() {
            return;
        }
        let mut arrows = self.arrows_of(&closure.code);
        for arg in &mut closure.args {
            let is_consumed = arrows.next().is_some_and(|arrow| arrow.consumed.any());
            *arg = if is_consumed { arg.copied(self) } else { arg.clone() }.shared();
        }
    }

    /// A partial application that has just been made. It is marked only if being sole can spare a copy.
    pub(super) fn sole(&self, closure: Closure<'db>) -> Closure<'db> {
        let consumes = self.arrows_of(&closure.code).take(closure.args.len()).any(|arrow| arrow.consumed.any());
        Closure { is_sole: consumes || closure.args.iter().any(Value::has_sole_closure), ..closure }
    }

    /// The value as the variable `name` holds it.
    pub(super) fn held_by(&self, name: NameId, value: Value<'db>) -> Value<'db> {
        if value.has_sole_closure() && !self.is_read_once(name) { value.shared() } else { value }
    }

    fn arrows_of(&self, code: &Code<'db>) -> impl Iterator<Item = &'db Arrow> + use<'db> {
        let ty = match *code {
            Code::Global(unit) => Some(&self.session.unit(unit).generic.ty),
            Code::Local(unit, function) => Some(&self.session.unit(unit).typed.functions[&function.name].ty),
            Code::Lambda(unit, lambda) => Some(&self.session.unit(unit).typed.exprs[lambda]),
            _ => None,
        };
        ty.into_iter().flat_map(Type::arrows)
    }

    /// Whether one expression names the variable, and no loop or function lies between its binder and that.
    fn is_read_once(&self, name: NameId) -> bool {
        let (body, uses) = (self.unit.body, &self.unit.typed.uses);
        let is_use = |node: Node| matches!(node, Node::Expr(expr) if uses.get(&expr).is_some_and(|it| it.target == Target::Local(name)));
        let is_binder = |node: Node| matches!(node, Node::Pat(pat) if body[pat] == Pat::Name(name));
        let captures = |roots: &[Node]| {
            let nodes = || roots.iter().flat_map(|&root| body.descendants(root));
            nodes().any(is_use) && !nodes().any(is_binder)
        };
        let repeats_use = |(id, expr): (ExprId, &Expr)| match expr {
            Expr::Lambda { .. } | Expr::Loop { .. } => captures(&[Node::Expr(id)]),
            Expr::Let(bindings, _) => bindings.iter().any(|binding| {
                let Binding::Function(function) = binding else { return false };
                let params = function.params.iter().map(|&param| Node::Pat(param));
                captures(&params.chain([Node::Expr(function.body)]).collect::<Vec<_>>())
            }),
            _ => false,
        };
        body.exprs.keys().filter(|&expr| is_use(Node::Expr(expr))).count() <= 1 && !body.exprs.iter().any(repeats_use)
    }
}

fn has_abstract(ty: &Type) -> bool {
    matches!(ty, Type::Abstract(_)) || lens_ir::deep(|| ty.parts().any(has_abstract))
}
