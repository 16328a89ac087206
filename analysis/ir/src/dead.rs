//! Removes what a function's results do not depend on: statements, and single results of branches, loops and SOACs.
//!
//! A *strand* is the part of a statement that lives or dies together. For a loop it is a parameter with its initial value,
//! its next value and its result; for a reduction, one component of the operator with all that feeds it.

use cranelift_entity::{EntitySet, SecondaryMap};
use smallvec::SmallVec;

use crate::{
    Atom, Body, Cancel, Function, Level, LoopForm, Op, Operator, Output, Soac, Stm, StmId, Type, Var, deep, given,
    taken,
};

type Strand = SmallVec<[Atom; 6]>;

impl Function {
    pub fn remove_dead_code(&mut self, cancel: Cancel) {
        self.remove_all_but(&EntitySet::new(), Vec::new(), cancel);
    }

    /// Also keeps the [marks](crate::Mark), and the calls that may lead to some.
    pub(crate) fn remove_unmarked_code(&mut self, cancel: Cancel) {
        let (mut pinned, mut roots) = (EntitySet::new(), Vec::new());
        self.pin_marks(&self.body, &mut pinned, &mut roots);
        self.remove_all_but(&pinned, roots, cancel);
    }

    /// Tells whether the body has any. The statements around them stay even if they lose all their results.
    fn pin_marks(&self, body: &Body, pinned: &mut EntitySet<StmId>, roots: &mut Vec<Var>) -> bool {
        let mut has_any = false;
        for &id in &body.stms {
            let stm = &self[id];
            // An operator goes with its results.
            let (mut is_around, mut is_root) = (false, false);
            for (number, region) in stm.op.regions().iter().enumerate() {
                let is_marked = deep(|| self.pin_marks(region.body, pinned, roots));
                is_around |= is_marked;
                is_root |= is_marked && number > 0 && matches!(stm.op, Op::Soac(_));
            }
            is_root |= match &stm.op {
                Op::Call(call) => !call.args.iter().any(|&arg| matches!(self.ty(arg), Type::Token(_))),
                op => matches!(op, Op::Mark(_) | Op::Global(_)),
            };
            if is_around || is_root {
                has_any = true;
                pinned.insert(id);
                roots.extend(stm.results.iter().filter(|_| is_root));
                needed_by_all_strands(stm, |atom| roots.extend(atom.as_var()));
            }
        }
        has_any
    }

    fn remove_all_but(&mut self, pinned: &EntitySet<StmId>, roots: Vec<Var>, cancel: Cancel) {
        let live = self.live_vars(roots, cancel);
        let mut body = std::mem::take(&mut self.body);
        self.sweep(&mut body, &live, pinned);
        self.body = body;
    }

    fn live_vars(&self, mut pending: Vec<Var>, cancel: Cancel) -> EntitySet<Var> {
        // Each strand is a stretch of `members`.
        let (mut members, mut strands) = (Vec::<Var>::new(), Vec::new());
        let mut strand_of = SecondaryMap::<Var, Option<u32>>::with_capacity(self.vars.len());
        self.walk(&self.body, &mut |id, stm| {
            cancel.poll_at(id.as_u32());
            for_each_strand(stm, |bound, needed| {
                bound.iter().for_each(|&var| strand_of[var] = Some(strands.len() as u32));
                let start = members.len();
                members.extend(bound);
                members.extend(needed.iter().filter_map(|atom| atom.as_var()));
                strands.push(start..members.len());
            });
        });
        let (mut live, mut entered) = (EntitySet::with_capacity(self.vars.len()), EntitySet::new());
        pending.extend(self.body.results.iter().filter_map(|result| result.as_var()));
        pending.retain(|&var| live.insert(var));
        while let Some(var) = pending.pop() {
            cancel.poll_at(var.as_u32());
            let mut need = |var: Var| {
                if live.insert(var) {
                    pending.push(var);
                }
            };
            self.for_each_describer(var, &mut need);
            if let Some(strand) = strand_of[var] {
                members[std::mem::take(&mut strands[strand as usize])].iter().copied().for_each(&mut need);
            }
            if let Some(id) = self[var].def.filter(|&id| entered.insert(id)) {
                needed_by_all_strands(&self[id], |atom| atom.as_var().into_iter().for_each(&mut need));
            }
        }
        live
    }

    fn sweep(&mut self, body: &mut Body, live: &EntitySet<Var>, pinned: &EntitySet<StmId>) {
        body.stms.retain(|&id| self[id].results.iter().any(|&var| live.contains(var)) || pinned.contains(id));
        for &id in &body.stms {
            let stm = &mut self.stms[id];
            if !stm.op.has_regions() {
                continue;
            }
            let mut op = std::mem::replace(&mut stm.op, Op::Use(Atom::TRUE));
            let has_epilogue = matches!(&op, Op::Soac(soac) if soac.epilogue.is_some());
            if has_epilogue || !stm.results.iter().all(|&var| live.contains(var)) {
                let kept: Vec<bool> = stm.results.iter().map(|&var| live.contains(var)).collect();
                stm.results.retain(|var| live.contains(*var));
                cut_strands(&mut op, &kept, live);
            }
            op.bodies_mut().into_iter().for_each(|body| deep(|| self.sweep(body, live, pinned)));
            self.stms[id].op = op;
        }
    }
}

/// Visits the variables that each strand binds, and the atoms that it needs.
fn for_each_strand(stm: &Stm, mut visit: impl FnMut(&[Var], &[Atom])) {
    match &stm.op {
        Op::Branch(branch) => {
            for (position, &result) in stm.results.iter().enumerate() {
                visit(&[result], &branch.arms.iter().map(|arm| arm.results[position]).collect::<Strand>());
            }
        }
        Op::Loop(repeat) => {
            for (position, &result) in stm.results.iter().enumerate() {
                visit(&[result, repeat.params[position]], &[repeat.inits[position], repeat.body.results[position]]);
            }
        }
        Op::Soac(soac) => match &soac.epilogue {
            None => output_strands(&soac.outputs, &soac.body, &stm.results, &mut visit),
            Some(epilogue) => {
                output_strands(&soac.outputs, &soac.body, &epilogue.params, &mut visit);
                output_strands(&epilogue.outputs, &epilogue.body, &stm.results, &mut visit);
            }
        },
        Op::Call(_) | Op::Global(_) => visit(&stm.results, &[]),
        _ => {}
    }
}

fn output_strands(outputs: &[Output], body: &Body, results: &[Var], visit: &mut impl FnMut(&[Var], &[Atom])) {
    for ((output, values), (_, results)) in taken(outputs, &body.results).zip(given(outputs, results)) {
        match output {
            Output::Map | Output::Concat(_) => visit(results, values),
            Output::Relay(relay) => visit(results, &[relay.token.into(), values[0]]),
            Output::Reduce(operator) | Output::Scan(operator) => {
                for (k, &result) in results.iter().enumerate() {
                    let needed = [values[k], operator.neutral[k], operator.body.results[k]];
                    visit(&[result, operator.left()[k], operator.right()[k]], &needed);
                }
            }
            Output::Accumulate(accumulator) => {
                let mut needed: Vec<Atom> = accumulator.dests.iter().map(|&dest| dest.into()).collect();
                needed.extend(values);
                if let Some(operator) = &accumulator.operator {
                    needed.extend(operator.neutral.iter().chain(&operator.body.results));
                    needed.extend(operator.params.iter().map(|&param| Atom::from(param)));
                }
                visit(results, &needed);
            }
        }
    }
}

fn needed_by_all_strands(stm: &Stm, mut need: impl FnMut(Atom)) {
    stm.checks.iter().for_each(|&check| need(check.into()));
    match &stm.op {
        Op::Loop(repeat) => need(match repeat.form {
            LoopForm::For { count, .. } => count,
            LoopForm::While(position) => repeat.params[position].into(),
        }),
        Op::Soac(soac) => {
            soac.space.iter().for_each(|axis| need(axis.width));
            if let Level::Thread(Some(grid)) | Level::Block(grid) = soac.level {
                [grid.blocks, grid.block_size].into_iter().for_each(need);
            }
        }
        op => op.for_each_operand(need),
    }
}

fn cut_strands(op: &mut Op, kept: &[bool], live: &EntitySet<Var>) {
    match op {
        Op::Branch(branch) => branch.arms.iter_mut().for_each(|arm| keep(&mut arm.results, kept)),
        Op::Loop(repeat) => {
            if let LoopForm::While(position) = &mut repeat.form {
                *position = kept[..*position].iter().filter(|&&kept| kept).count();
            }
            keep(&mut repeat.params, kept);
            keep(&mut repeat.inits, kept);
            keep(&mut repeat.body.results, kept);
        }
        Op::Soac(soac) => {
            let Soac { body, outputs, epilogue, .. } = &mut **soac;
            let Some(epilogue) = epilogue else { return cut_outputs(outputs, body, kept) };
            cut_outputs(&mut epilogue.outputs, &mut epilogue.body, kept);
            let passed: Vec<bool> = epilogue.params.iter().map(|&param| live.contains(param)).collect();
            cut_outputs(outputs, body, &passed);
            keep(&mut epilogue.params, &passed);
        }
        _ => {}
    }
}

fn cut_outputs(outputs: &mut Vec<Output>, body: &mut Body, mut kept: &[bool]) {
    let mut kept_values = Vec::new();
    outputs.retain_mut(|output| {
        let kept = kept.split_off(..output.gives()).expect("a flag for every result");
        match output {
            Output::Reduce(operator) | Output::Scan(operator) => {
                kept_values.extend(kept);
                cut_operator(operator, kept);
            }
            _ => kept_values.extend(std::iter::repeat_n(kept.contains(&true), output.takes())),
        }
        kept.contains(&true)
    });
    keep(&mut body.results, &kept_values);
}

fn cut_operator(operator: &mut Operator, kept: &[bool]) {
    keep(&mut operator.params, &kept.repeat(2));
    keep(&mut operator.neutral, kept);
    keep(&mut operator.body.results, kept);
}

fn keep<T>(items: &mut Vec<T>, kept: &[bool]) {
    let mut kept = kept.iter();
    items.retain(|_| kept.next() == Some(&true));
}
