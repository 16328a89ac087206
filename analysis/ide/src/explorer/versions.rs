//! The tree of code versions, with the kernels at its leaves.

use itertools::{Itertools, izip};
use lens_ir::{Body, FunctionId, Guard, Op, Selector, deep};
use serde::Serialize;

use super::{Expanded, Link};
use crate::format;
use crate::inventory::Reach;
use crate::notes::formula;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Node {
    pub label: String,
    /// A version's guard, or the phases in which a kernel ran.
    pub detail: String,
    pub link: Link,
    pub state: Reach,
    pub children: Vec<Node>,
}

impl Expanded<'_> {
    pub(super) fn versions(&self) -> Vec<Node> {
        let functions = &self.code.compiled.program.functions;
        functions.iter().flat_map(|(id, function)| self.nodes(id, &function.body)).collect()
    }

    fn nodes(&self, id: FunctionId, body: &Body) -> Vec<Node> {
        let mut nodes = Vec::new();
        for &stm in &body.stms {
            self.code.db.poll();
            let lens_ir::Stm { op, origin, .. } = &self.code.compiled.program.functions[id][stm];
            let node =
                |label, detail, state, children| Node { label, detail, link: self.link(*origin), state, children };
            match op {
                _ if let Some((name, step)) = self.inventory.kernel(id, stm) => {
                    let phases = self.inventory.phases(name).unwrap_or_default();
                    nodes.push(node(name.to_string(), phases, step.path.reach, Vec::new()));
                }
                Op::Branch(branch) if let Selector::Versions(guards) = &branch.selector => {
                    let reaches = &self.inventory.arms[&(id, stm)];
                    let arms = izip!(guards, &branch.arms, reaches).map(|(guard, arm, &reach)| {
                        node(guard.version.to_string(), self.guard(id, guard), reach, deep(|| self.nodes(id, arm)))
                    });
                    let mut by_certainty = [Reach::Taken, Reach::Predicted, Reach::Unknown].into_iter();
                    let reach = by_certainty.find(|reach| reaches.contains(reach)).unwrap_or(Reach::Avoided);
                    nodes.push(node(format::count(guards.len(), "version"), String::new(), reach, arms.collect()));
                }
                _ => nodes.extend(op.regions().iter().flat_map(|region| deep(|| self.nodes(id, region.body)))),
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
