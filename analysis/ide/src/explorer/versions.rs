//! The tree of code versions, with the kernels at its leaves.

use itertools::Itertools;
use lens_ir::{Body, FunctionId, Guard, Op, Selector, deep};
use lens_runtime::profile::Choice;
use serde::Serialize;

use super::{Expanded, Link};
use crate::format;
use crate::notes::formula;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Node {
    pub label: String,
    /// A version's guard.
    pub detail: String,
    pub link: Link,
    pub state: State,
    pub children: Vec<Node>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// By the last run.
    Taken,
    /// By the selected input, going by its sizes.
    Predicted,
    Avoided,
    Unknown,
}

impl Expanded<'_> {
    /// `ran` is what a run of this very code chose.
    pub(super) fn versions(&self, ran: Option<&[Choice]>) -> Vec<Node> {
        let (program, start) =
            (&self.code.compiled.program, if ran.is_some() { State::Taken } else { State::Predicted });
        program.functions.iter().flat_map(|(id, function)| self.nodes(id, &function.body, start, ran)).collect()
    }

    fn nodes(&self, id: FunctionId, body: &Body, state: State, ran: Option<&[Choice]>) -> Vec<Node> {
        let mut nodes = Vec::new();
        for &stm in &body.stms {
            self.code.db.poll();
            let lens_ir::Stm { op, origin, .. } = &self.code.compiled.program.functions[id][stm];
            let node =
                |label, detail, state, children| Node { label, detail, link: self.link(*origin), state, children };
            match op {
                _ if let Some((name, _)) = self.inventory.kernel(id, stm) => {
                    nodes.push(node(name.to_string(), String::new(), state, Vec::new()));
                }
                Op::Branch(branch) if let Selector::Versions(guards) = &branch.selector => {
                    let predicted = self.scenario.arm(id, &branch.selector);
                    let arms = guards.iter().zip(&branch.arms).enumerate().map(|(position, (guard, arm))| {
                        let is_chosen = |choice: &Choice| (choice.origin, choice.version) == (*origin, guard.version);
                        let state =
                            match ran.map(|ran| ran.iter().any(is_chosen)).or(predicted.map(|it| it == position)) {
                                _ if state == State::Avoided => state,
                                Some(true) => state,
                                Some(false) => State::Avoided,
                                None => State::Unknown,
                            };
                        node(
                            guard.version.to_string(),
                            self.guard(id, guard),
                            state,
                            deep(|| self.nodes(id, arm, state, ran)),
                        )
                    });
                    nodes.push(node(format::count(guards.len(), "version"), String::new(), state, arms.collect()));
                }
                _ => nodes
                    .extend(op.regions().iter().flat_map(|region| deep(|| self.nodes(id, region.body, state, ran)))),
            }
        }
        nodes
    }

    fn guard(&self, id: FunctionId, guard: &Guard) -> String {
        let program = &self.code.compiled.program;
        let amount = |&atom: &lens_ir::Atom| {
            let text = formula(&program.functions[id], &atom.into());
            let value = self.scenario.int(id, atom).map(format::number).filter(|value| *value != text);
            value.map_or(text.clone(), |value| format!("{text} = {value}"))
        };
        let threshold = guard.threshold.iter().map(|(param, size)| {
            let value =
                self.scenario.param(*param).map(|value| format!(" = {}", format::number(value))).unwrap_or_default();
            format!("{} reaches {}{value}", amount(size), program.tables.params[*param].name)
        });
        let threads = guard.block_sizes.iter().map(|size| format!("{} threads fit a block", amount(size)));
        let bytes = guard.shared_bytes.iter().map(|size| format!("{} bytes fit shared memory", amount(size)));
        match threshold.chain(threads).chain(bytes).join(", and ") {
            conditions if conditions.is_empty() => "otherwise".to_owned(),
            conditions => format!("if {conditions}"),
        }
    }
}
