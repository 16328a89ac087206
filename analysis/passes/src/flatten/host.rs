//! Copies the host's code, and puts in the place of each outermost nest what flattening makes of it.

use lens_ir::{
    Aliases, Atom, Builder, Call, CallKind, Copier, Cutter, Function, FunctionId, Name, Op, Piece, Program, Rewrite,
    Seam, Stm, Var, Workspace,
};
use smol_str::{SmolStr, format_smolstr};

use super::calls::{Callee, Instance, Instances};
use super::{Decision, FlattenRemark, Flattened, Job, Target};

/// A larger constant is not copied into the nests that use it.
const MOST_ELEMENTS_COPIED: usize = 64;

/// Gives what [`Job::flatten`] does, perhaps from memory.
pub(crate) type Flatten<'a> = &'a dyn Fn(Job) -> &'a Flattened;

/// What outlives the flattening of one function.
pub(super) struct Host<'a, 'w> {
    pub program: &'a Program,
    pub target: Target,
    pub workspace: &'w Workspace<'w>,
    pub flatten_piece: Flatten<'a>,
    pub instances: Instances,
    pub remarks: Vec<FlattenRemark>,
}

impl<'a> Host<'a, '_> {
    pub fn function(&mut self, old: &Function, is_entry: bool) -> Function {
        let (builder, aliases) = (Builder::new(self.workspace), Aliases::new(old, self.workspace.cancel));
        let results = Splicer { copier: &Copier::new(old, &builder), host: self, aliases, is_entry }.function();
        builder.finish(old.name.clone(), results)
    }

    pub fn lifted_function(&mut self, old: &Function, variant: Vec<bool>) -> Function {
        let (piece, mut seam) = Piece::of_function(old, &self.workspace.tables());
        let made = self.flatten(piece, &mut seam, Some(variant), true);
        Function { name: format_smolstr!("{}_lifted", old.name), ..seam.function(made) }
    }

    /// It has no SOACs, so only its calls change.
    pub fn thread_function(&mut self, old: &Function, is_for_threads: bool) -> Function {
        let (mut function, mut calls) = (Function { is_for_threads, ..old.clone() }, Vec::new());
        old.walk(&old.body, &mut |id, stm| calls.extend(stm.op.callee().map(|_| id)));
        for id in calls {
            if let Op::Call(call) = &mut function.stms[id].op
                && call.kind == CallKind::Plain
            {
                call.function = self.instances.id(Instance::plain(call.function));
            }
        }
        self.instances.sort_calls(&mut function);
        function
    }

    /// Gives the piece's new code, and extends the seam to it.
    fn flatten(
        &mut self,
        piece: Piece,
        seam: &mut Seam,
        variant: Option<Vec<bool>>,
        is_consumed: bool,
    ) -> &'a Function {
        // A thread function is not among the old ones, and is never lifted.
        let callee = |&id: &FunctionId| self.program.functions.get(id).map(Callee::of).unwrap_or_default();
        let callees = seam.callees.iter().map(callee).collect();
        let job = Job { piece, target: self.target, variant, is_consumed, callees };
        let Flattened { piece, callees, remarks } = (self.flatten_piece)(job);
        seam.adopt_tables(&piece.tables, &mut self.workspace.tables());
        self.link_callees(&piece.function, callees, seam);
        for FlattenRemark { origin, decision } in remarks {
            let mut decision = decision.clone();
            if let Decision::Versions { offered, .. } = &mut decision {
                for threshold in offered.iter_mut().filter_map(|offer| offer.threshold.as_mut()) {
                    let own = piece.tables.params.iter().find(|(_, param)| param.name == threshold.0);
                    let id = seam.param(own.expect("a threshold is a parameter").0);
                    threshold.0 = self.workspace.tables().params[id].name.clone();
                }
            }
            self.remarks.push(FlattenRemark { origin: seam.origin(*origin), decision });
        }
        &piece.function
    }

    /// Asks for the instances that the new code calls, and for no others.
    fn link_callees(&mut self, made: &Function, callees: &[Instance], seam: &mut Seam) {
        let old = std::mem::replace(&mut seam.callees, vec![crate::remark::of_piece(); callees.len()]);
        if callees.is_empty() {
            return;
        }
        made.walk(&made.body, &mut |_, stm| {
            if let Some(own) = stm.op.callee().map(|own| own.as_u32() as usize) {
                let function = old[callees[own].function.as_u32() as usize];
                seam.callees[own] = self.instances.id(Instance { function, ..callees[own].clone() });
            }
        });
    }
}

struct Splicer<'c, 'a, 'w> {
    copier: &'c Copier<'c>,
    host: &'c mut Host<'a, 'w>,
    aliases: Aliases,
    is_entry: bool,
}

impl<'c> Rewrite<'c> for Splicer<'c, '_, '_> {
    fn copier(&self) -> &'c Copier<'c> {
        self.copier
    }

    fn stm(&mut self, stm: &'c Stm) -> Vec<Atom> {
        let (copier, b) = (self.copier, self.copier.builder);
        let mut plain = |function| self.host.instances.id(Instance::plain(function));
        match &stm.op {
            Op::Soac(_) => self.nest(stm),
            Op::Call(call) => {
                let call = Call { function: plain(call.function), args: copier.atoms(&call.args), ..Call::clone(call) };
                b.call(call, &copier.declare_all(&stm.results))
            }
            Op::Global(function) => b.global(plain(*function), || copier.declare_all(&stm.results)),
            _ => self.copy(stm),
        }
    }
}

impl Splicer<'_, '_, '_> {
    fn nest(&mut self, stm: &Stm) -> Vec<Atom> {
        let copier = self.copier;
        let (piece, mut seam) = self.cut(stm);
        let args: Vec<Atom> = piece.function.params.iter().map(|&param| copier.atom(seam.var(param))).collect();
        // A caller may have been promised fresh results.
        let is_consumed = !self.is_entry || stm.results.iter().any(|&result| self.aliases.is_ever_consumed(result));
        let made = self.host.flatten(piece, &mut seam, None, is_consumed);
        copier.builder.graft(made, &seam, &args)
    }

    fn cut(&self, stm: &Stm) -> (Piece, Seam) {
        let (old, tables) = (self.copier.old, self.host.workspace.tables());
        let mut cutter = Cutter::new(old, &tables);
        cutter.take(old[stm.results[0]].def.as_slice());
        cutter.take_definitions(|var| self.is_seen_through(var));
        let (mut piece, seam) = cutter.finish(&stm.results);

        let function = &mut piece.function;
        // The builder that the new code goes to adds these to all of it.
        function.stms[*function.body.stms.last().expect("the nest was taken")].checks.clear();
        for &param in &function.params {
            let data = &mut function.vars[param];
            if data.name.in_source().is_empty() && data.ty.is_scalar() && data.ty.prim().is_integer() {
                data.name = Name::meaning(SmolStr::clone(&data.name), old.formula(&seam.var(param).into()));
            }
        }
        (piece, seam)
    }

    /// Whether the builder gives better code for knowing how the array was made. Making it again costs next to nothing.
    fn is_seen_through(&self, array: Var) -> bool {
        let old = self.copier.old;
        let Some(def) = old.def(array).filter(|_| old.ty(array).is_array()) else { return false };
        !self.aliases.is_ever_consumed(array)
            && match &def.op {
                Op::Iota { .. } | Op::Scratch { .. } | Op::Use(_) => true,
                Op::Replicate { value, .. } => old.ty(*value).is_scalar(),
                Op::Constant(value) => value.len() <= MOST_ELEMENTS_COPIED,
                op => op.viewed().is_some(),
            }
    }
}
