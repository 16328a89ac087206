//! Where each mark lies, and in what order the source would reach its hits.

use cranelift_entity::EntitySet;
use lens_ir::{
    Atom, Body, Builder, Cancel, Copier, Function, FunctionId, Op, Origin, Program, Rewrite, Soac, Stm, StmId,
    Workspace, deep,
};

use super::Site;
use super::consumed::Consumption;

pub struct Position {
    pub function: FunctionId,
    pub(super) mark: StmId,
    /// The statements around the mark, outermost first.
    pub(super) path: Vec<Enclosure>,
    /// The place of the mark in its body.
    rank: usize,
    /// The variables whose memory may have been overwritten by now, of this site or of its callers.
    pub consumed: Vec<(u32, usize)>,
}

#[derive(Clone, Copy)]
pub(super) struct Enclosure {
    pub stm: StmId,
    /// The place of the statement in its body.
    pub rank: usize,
    /// Which of its regions the mark is in.
    pub region: usize,
    /// That of the statement, if the region is the body of a loop or a SOAC.
    repetition: Option<Origin>,
    is_operator: bool,
}

impl Position {
    /// The loops and SOACs whose iterations a hit has.
    pub fn repetitions(&self) -> impl Iterator<Item = Origin> {
        self.path.iter().filter_map(|enclosure| enclosure.repetition)
    }

    /// Then hits share an iteration, and a log mixes their values.
    pub fn is_in_operator(&self) -> bool {
        self.path.iter().any(|enclosure| enclosure.is_operator)
    }

    /// Sorts the hits of one root as if everything ran in turn.
    pub fn order(&self, iteration: &[i64]) -> Vec<i64> {
        let (mut key, mut indices) = (Vec::new(), iteration.iter().copied());
        for enclosure in &self.path {
            let index = enclosure.repetition.and_then(|_| indices.next());
            key.extend([enclosure.rank as i64, index.unwrap_or(i64::MAX)]);
        }
        key.push(self.rank as i64);
        key
    }
}

/// The position of each site, and the [roots](super::Watched::roots).
pub(super) fn survey(
    program: &Program,
    sites: &[Site],
    cancel: Cancel,
) -> (Vec<Option<Position>>, Option<Vec<FunctionId>>) {
    let mut positions = Vec::from_iter(sites.iter().map(|_| None));
    let (mut reached, mut called, mut pending) = (EntitySet::new(), EntitySet::new(), vec![program.entry]);
    while let Some(id) = pending.pop() {
        let function = &program.functions[id];
        function.walk(&function.body, &mut |_, stm| {
            pending.extend(stm.op.callee().filter(|&callee| reached.insert(callee)));
            called.extend(stm.op.callee().filter(|_| matches!(stm.op, Op::Call(_))));
        });
        let consumption = Consumption::new(function, sites, cancel);
        Surveyor { id, function, consumption, path: Vec::new(), positions: &mut positions }.body(&function.body);
    }
    let mut marked = EntitySet::new();
    marked.extend(positions.iter().flatten().map(|position: &Position| position.function));
    // A constant is finished before the code that reads it.
    let roots = marked.iter().all(|id| !called.contains(id)).then(|| marked.iter().collect());
    (positions, roots)
}

struct Surveyor<'a> {
    id: FunctionId,
    function: &'a Function,
    consumption: Consumption<'a>,
    path: Vec<Enclosure>,
    positions: &'a mut [Option<Position>],
}

impl<'a> Surveyor<'a> {
    fn body(&mut self, body: &'a Body) {
        let mut last_site = None;
        for (rank, &id) in body.stms.iter().enumerate() {
            let stm = &self.function[id];
            self.consumption.consume_operands(stm);
            match &stm.op {
                Op::Mark(mark) => {
                    let (path, consumed) = (self.path.clone(), self.consumption.at(mark));
                    self.positions[mark.site as usize] =
                        Some(Position { function: self.id, mark: id, path, rank, consumed });
                    last_site = Some(mark);
                }
                // The caller is seen at its last mark while the callee overwrites an argument.
                Op::Call(_) if let Some(mark) = last_site => {
                    let consumed = self.consumption.at(mark);
                    self.positions[mark.site as usize].as_mut().expect("it has been met").consumed = consumed;
                }
                _ => self.regions(id, rank),
            }
            self.consumption.bind(&stm.results);
        }
    }

    fn regions(&mut self, id: StmId, rank: usize) {
        let stm = &self.function[id];
        let mut in_arms = Vec::new();
        for (number, region) in stm.op.regions().into_iter().enumerate() {
            let is_repeated = number == 0 && !matches!(stm.op, Op::Branch(_));
            let repetition = is_repeated.then_some(stm.origin);
            let is_operator = number > 0 && matches!(stm.op, Op::Soac(_));
            self.path.push(Enclosure { stm: id, rank, region: number, repetition, is_operator });
            self.consumption.bind(&region.binders);
            let start = self.consumption.checkpoint();
            deep(|| self.body(region.body));
            in_arms.extend(self.consumption.undo(start));
            self.path.pop();
        }
        in_arms.into_iter().for_each(|array| self.consumption.consume(array));
    }
}

/// An operator's applications have no order and no index until its SOAC is a loop.
pub(super) fn sequentialise_operators(function: &mut Function, workspace: &Workspace) {
    let is_marked = |stm: &Stm| matches!(&stm.op, Op::Soac(soac) if has_marked_operator(function, soac));
    if !function.any_stm(&function.body, &mut |stm| is_marked(stm)) {
        return;
    }
    let b = Builder::new(workspace);
    b.keep_marks();
    let results = Sequentialiser(&Copier::new(function, &b)).function();
    *function = b.finish(function.name.clone(), results);
}

pub(super) fn has_marked_operator(function: &Function, soac: &Soac) -> bool {
    let mut operators = soac.all_outputs().filter_map(|output| output.operator());
    operators.any(|operator| function.any_stm(&operator.body, &mut |stm| matches!(stm.op, Op::Mark(_))))
}

struct Sequentialiser<'c>(&'c Copier<'c>);

impl<'c> Rewrite<'c> for Sequentialiser<'c> {
    fn copier(&self) -> &'c Copier<'c> {
        self.0
    }

    fn stm(&mut self, stm: &'c Stm) -> Vec<Atom> {
        match &stm.op {
            Op::Soac(soac) if has_marked_operator(self.0.old, soac) => self.as_loop(soac),
            _ => self.copy(stm),
        }
    }
}
