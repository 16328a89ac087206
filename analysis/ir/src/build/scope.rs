//! The bodies that are open, and which of them a new statement goes to.

use std::hash::BuildHasher;

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::bounds::Fact;
use super::{Builder, Context};
use crate::{Atom, Body, FunctionId, Op, PrimOp, Shape, StmId, Type, Var, Vars, deep};

pub(super) struct Scopes {
    /// The function's own body first.
    open: Vec<Scope>,
    opened: u32,
    homes: SecondaryMap<Var, Option<Home>>,
    /// The latest shareable statement with each hash. It may be in a body that has closed.
    shared: FxHashMap<u64, Var>,
    globals: FxHashMap<FunctionId, Vec<Atom>>,
    /// The latest arm that has shown each condition's value. It may have closed.
    tested: FxHashMap<Atom, (Home, bool)>,
    /// What is known of integers in the open bodies.
    pub(super) facts: Vec<Fact>,
}

struct Scope {
    kind: ScopeKind,
    serial: u32,
    stms: Vec<StmId>,
    /// The depths of the innermost arm and of the innermost other body, out from this one, or 0. They spare a search
    /// through every open body.
    innermost_arm: usize,
    innermost_other: usize,
}

pub(super) enum ScopeKind {
    /// Runs at most once, when the condition has this value.
    Arm(Option<(Atom, bool)>),
    /// The arm of a code version.
    Version,
    /// Runs many times; at least once if all of these counts, when given, are positive.
    Repeated(Option<Shape>),
}

#[derive(Clone, Copy)]
struct Home {
    depth: u32,
    serial: u32,
}

impl Default for Scopes {
    fn default() -> Scopes {
        Scopes {
            open: vec![Scope {
                kind: ScopeKind::Arm(None),
                serial: 0,
                stms: Vec::new(),
                innermost_arm: 0,
                innermost_other: 0,
            }],
            opened: 0,
            homes: SecondaryMap::new(),
            shared: FxHashMap::default(),
            globals: FxHashMap::default(),
            tested: FxHashMap::default(),
            facts: Vec::new(),
        }
    }
}

impl Scopes {
    pub(super) fn reserve(&mut self, statements: usize, vars: usize) {
        self.shared.reserve(statements);
        self.homes.resize(vars.max(self.homes.capacity()));
    }

    pub(super) fn depth(&self) -> usize {
        self.open.len() - 1
    }

    pub(super) fn is_open(&self, var: Var) -> bool {
        self.homes[var].is_some_and(|home| self.has_open(home))
    }

    fn has_open(&self, home: Home) -> bool {
        self.open.get(home.depth as usize).is_some_and(|scope| scope.serial == home.serial)
    }

    fn enter(&mut self, kind: ScopeKind) {
        self.opened += 1;
        let (serial, depth) = (self.opened, self.open.len());
        if let ScopeKind::Arm(Some((condition, value))) = kind
            && self.known(condition).is_none()
        {
            self.tested.insert(condition, (Home { depth: depth as u32, serial }, value));
        }
        let Scope { mut innermost_arm, mut innermost_other, .. } = self.open[depth - 1];
        match kind {
            ScopeKind::Arm(_) => innermost_arm = depth,
            _ => innermost_other = depth,
        }
        self.open.push(Scope { kind, serial, stms: Vec::new(), innermost_arm, innermost_other });
    }

    /// The value that an enclosing branch has shown the condition to have.
    pub(super) fn known(&self, condition: Atom) -> Option<bool> {
        self.tested.get(&condition).filter(|(home, _)| self.has_open(*home)).map(|&(_, value)| value)
    }

    fn depth_of(&self, atom: Atom) -> usize {
        atom.as_var()
            .map_or(0, |var| self.homes[var].map_or(self.depth(), |home| self.depth().min(home.depth as usize)))
    }

    fn settle(&mut self, vars: &[Var], depth: usize) {
        for &var in vars {
            self.homes[var] = Some(Home { depth: depth as u32, serial: self.open[depth].serial });
        }
    }

    pub(super) fn bind_param(&mut self, var: Var, ty: &Type) {
        self.settle(&[var], 0);
        if self.depth() == 0 {
            self.facts.extend(ty.shape().iter().filter_map(|&size| Fact::at_least(size, 0.into(), 0)));
        }
    }

    pub(super) fn add(&mut self, id: StmId, results: &[Var], depth: usize) {
        self.open[depth].stms.push(id);
        self.settle(results, depth);
    }

    pub(super) fn into_top_level(mut self) -> Vec<StmId> {
        self.open.swap_remove(0).stms
    }

    /// Where a statement goes that could go as far out as `limit`. It leaves a branch only to leave a repetition too, or
    /// so that the host can know a size before it chooses a version.
    fn destination(&self, limit: usize, speculate: bool) -> usize {
        if !speculate {
            return self.open[self.depth()].innermost_arm.max(limit);
        }
        let mut depth = self.depth();
        while self.open[depth].innermost_other > limit {
            depth = self.open[depth].innermost_other - 1;
        }
        depth
    }
}

impl Builder<'_> {
    /// Builds a nested body, in which the binders and the facts hold.
    pub(super) fn scope(
        &self,
        kind: ScopeKind,
        binders: &[Var],
        facts: impl IntoIterator<Item = Fact>,
        build: impl FnOnce() -> Vec<Atom>,
    ) -> Body {
        let mut scopes = self.scopes.borrow_mut();
        let (outer_facts, depth) = (scopes.facts.len(), scopes.open.len());
        scopes.enter(kind);
        scopes.settle(binders, depth);
        scopes.facts.extend(facts);
        drop(scopes);

        let outer = self.context.replace(Context { origin: self.origin(), ..Context::default() });
        let results = deep(build);
        self.context.replace(outer);

        let mut scopes = self.scopes.borrow_mut();
        scopes.facts.truncate(outer_facts);
        Body { stms: scopes.open.pop().expect("the scope opened above").stms, results }
    }

    /// Moves the statements of a closed body to the end of the current one.
    pub(super) fn splice(&self, body: &Body) {
        let (mut scopes, function) = (self.scopes.borrow_mut(), self.function());
        let depth = scopes.depth();
        body.stms.iter().for_each(|&id| scopes.add(id, &function[id].results, depth));
    }

    /// Emits the statement as far out as is safe and useful, unless an equal one is in scope.
    pub(super) fn place(&self, op: Op, ty: Type) -> Var {
        let checks = self.checks();
        let speculate = match &op {
            Op::Prim(op, _) => Some(op.is_cheap() || ty == Type::I64),
            Op::Param(..) => Some(true),
            Op::Use(_) if ty.is_scalar() || ty.is_array() => Some(true),
            op if op.viewed().is_some() && ty.is_array() => Some(true),
            Op::Index { .. } | Op::Assert(..) | Op::Physical(_) => None,
            _ => {
                let var = self.declare("", ty);
                self.bind(&[var], op);
                return var;
            }
        };
        // Two assertions of one condition are one: the first to run gives the message.
        let (hash, twin): (u64, fn(&Op, &Op) -> bool) = match &op {
            Op::Assert(holds, _) => (FxBuildHasher.hash_one((holds, &checks)), same_condition),
            _ => (FxBuildHasher.hash_one((&op, &checks)), Op::eq),
        };
        if let Some(var) = self.share(hash, |stm| twin(&stm.op, &op) && stm.checks == checks) {
            return var;
        }
        let limit = self.outermost_possible(&op, &checks);
        if let Op::Assert(holds, message) = &op
            && let Some(counts) = self.repetitions_beyond(limit)
        {
            let skipped = counts.iter().map(|&count| self.le(count, crate::Scalar::zero(self.prim_of(count))));
            let holds = skipped.fold(*holds, |holds, skipped| self.or(holds, skipped));
            return self.in_enclosing_scope(|| self.place(Op::Assert(holds, message.clone()), ty));
        }
        let depth = {
            let scopes = self.scopes.borrow();
            speculate.map_or(scopes.depth(), |speculate| scopes.destination(limit, speculate))
        };
        let var = self.declare("", ty);
        self.push(Vars::from_buf_and_len([var; 4], 1), op, checks, depth);
        self.scopes.borrow_mut().shared.insert(hash, var);
        var
    }

    fn share(&self, hash: u64, is_twin: impl Fn(&crate::Stm) -> bool) -> Option<Var> {
        let (scopes, mut function) = (self.scopes.borrow(), self.function.borrow_mut());
        let var = scopes.shared.get(&hash).copied().filter(|&var| scopes.is_open(var))?;
        let id = function[var].def?;
        let stm = Some(&mut function.stms[id]).filter(|stm| is_twin(stm))?;
        let origin = self.swept(self.origin());
        stm.origin = self.tables().origins.merge(stm.origin, origin);
        Some(var)
    }

    fn outermost_possible(&self, op: &Op, checks: &Vars) -> usize {
        let scopes = self.scopes.borrow();
        let mut limit = checks.iter().map(|&check| scopes.depth_of(check.into())).max().unwrap_or(0);
        op.for_each_operand(|atom| limit = limit.max(scopes.depth_of(atom)));
        limit
    }

    /// The trip counts of the current body, if it is a repetition that something bound at `limit` could leave.
    fn repetitions_beyond(&self, limit: usize) -> Option<Shape> {
        let scopes = self.scopes.borrow();
        match &scopes.open[scopes.depth()].kind {
            ScopeKind::Repeated(counts) if limit < scopes.depth() => counts.clone(),
            _ => None,
        }
    }

    fn in_enclosing_scope<R>(&self, build: impl FnOnce() -> R) -> R {
        let current = self.scopes.borrow_mut().open.pop().expect("a nested scope");
        let result = deep(build);
        self.scopes.borrow_mut().open.push(current);
        result
    }

    /// The results of a function without parameters. They are read once, at the top of this function, and `declare` is
    /// asked for their variables only then.
    pub fn global(&self, function: FunctionId, declare: impl FnOnce() -> Vec<Var>) -> Vec<Atom> {
        if let Some(results) = self.scopes.borrow().globals.get(&function) {
            return results.clone();
        }
        let vars = declare();
        self.push(vars.as_slice().into(), Op::Global(function), Vars::new(), 0);
        let results: Vec<Atom> = vars.into_iter().map(Atom::Var).collect();
        self.scopes.borrow_mut().globals.insert(function, results.clone());
        results
    }

    /// The operator and operands that computed `atom`, if it depends on no check.
    pub(super) fn computed(&self, atom: Atom) -> Option<(PrimOp, crate::Args)> {
        match self.function().def(atom)? {
            crate::Stm { op: Op::Prim(op, args), checks, .. } if checks.is_empty() => {
                Some((*op, crate::mapped(args, |arg| arg)))
            }
            _ => None,
        }
    }
}

fn same_condition(a: &Op, b: &Op) -> bool {
    matches!((a, b), (Op::Assert(a, _), Op::Assert(b, _)) if a == b)
}
