//! Fusion through a reshape, once flattening has made one kernel of the producer.
//!
//! A nest has one axis for each SOAC, and the reader of its flattened result has one for them all, so they cannot merge
//! before. Afterwards the reader can run at the end of each of the producer's points, with that point's row-major
//! number as its index. On the CPU it can also loop over the row that a thread has just made, while that is in the cache.

mod emit;

use itertools::Itertools;
use lens_ir::{
    Aliases, Atom, Body, Branch, Cancel, Function, Level, Op, Origin, Origins, Output, Program, Selector, Soac, Stm,
    StmId, Var, deep, given, taken,
};
use rustc_hash::{FxHashMap, FxHashSet};

use self::emit::Joiner;
use super::graph::{EdgeKind, Graph, mentions};
use super::{FusionKind, FusionRemark, ObstacleKind};
use crate::edit::{Edit, Editor};
use crate::simplify::uncoerced;
use crate::{Remark, RemarkKind, Target};

/// `remarks` say which pairs of `fused` only a reshape kept apart, and are brought up to date.
pub(crate) fn fuse_through_reshapes(
    fused: &Program,
    flattened: &mut Program,
    remarks: &mut [Remark],
    target: Target,
    cancel: Cancel,
) {
    let pairs = Pairs::new(fused, remarks);
    if pairs.0.is_empty() {
        return;
    }
    let origins = &mut flattened.tables.origins;
    for function in flattened.functions.values_mut() {
        loop {
            let (aliases, mut plan) = (Aliases::new(function, cancel), Plan::default());
            Planner { function, aliases: &aliases, origins, pairs: &pairs, remarks, plan: &mut plan, target, cancel }
                .body(&function.body);
            if plan.joins.is_empty() {
                break;
            }
            Joiner { editor: Editor::new(function, cancel), origins, plan }.whole_function();
            function.remove_dead_code(cancel);
        }
    }
}

/// The position of the remark on each pair, by a trace of the reader and one of any SOAC in the producer.
struct Pairs(FxHashMap<(Origin, Origin), usize>);

impl Pairs {
    fn new(fused: &Program, remarks: &[Remark]) -> Pairs {
        let blocked = remarks.iter().enumerate().filter_map(|(position, remark)| match &remark.kind {
            RemarkKind::Fusion(FusionRemark::Blocked { producer, consumer, obstacles })
                if obstacles.iter().all(|obstacle| obstacle.kind == ObstacleKind::Reshaped) =>
            {
                Some((*producer, (*consumer, position)))
            }
            _ => None,
        });
        let (readers, mut pairs) = (blocked.into_group_map(), FxHashMap::default());
        let traces = |origin| fused.tables.origins.traces(origin);
        for function in fused.functions.values().filter(|_| !readers.is_empty()) {
            function.walk(&function.body, &mut |id, producer| {
                let Some(readers) = readers.get(&producer.origin) else { return };
                function.walk_stm(id, &mut |_, stm| {
                    for &(reader, position) in readers.iter().filter(|_| matches!(stm.op, Op::Soac(_))) {
                        let keys = traces(reader).into_iter().cartesian_product(traces(stm.origin));
                        pairs.extend(keys.map(|key| (key, position)));
                    }
                });
            });
        }
        Pairs(pairs)
    }

    fn remark(&self, origins: &Origins, producer: Origin, reader: Origin) -> Option<usize> {
        let mut keys = origins.traces(reader).into_iter().cartesian_product(origins.traces(producer));
        keys.find_map(|key| self.0.get(&key).copied())
    }
}

#[derive(Default)]
struct Plan {
    /// By the reader.
    joins: FxHashMap<StmId, Join>,
    /// The new order of each body that has a join, without the producers, by its first statement.
    orders: FxHashMap<StmId, Vec<StmId>>,
}

/// The producer's result that each array of the reader's is a reshape of.
type Sources = FxHashMap<Var, Var>;

struct Join {
    producer: StmId,
    sources: Sources,
    /// Those of the reshapes.
    checks: Vec<Var>,
}

struct Planner<'a> {
    function: &'a Function,
    aliases: &'a Aliases,
    origins: &'a Origins,
    pairs: &'a Pairs,
    remarks: &'a mut [Remark],
    plan: &'a mut Plan,
    target: Target,
    cancel: Cancel<'a>,
}

impl Planner<'_> {
    fn body(&mut self, body: &Body) {
        let function = self.function;
        if function.stms_of(body).any(|stm| matches!(stm.op, Op::Reshape { .. })) {
            self.find_joins(&Graph::new(function, self.aliases, body, self.cancel));
        }
        for stm in function.stms_of(body).filter(|stm| !matches!(stm.op, Op::Soac(_))) {
            stm.op.regions().iter().for_each(|region| deep(|| self.body(region.body)));
        }
    }

    /// The stretches from producer to reader do not overlap. One that would waits for the next round.
    fn find_joins(&mut self, graph: &Graph) {
        let (stms, mut order, mut settled) = (&graph.body.stms, Vec::new(), 0);
        for reader in (0..graph.len()).filter(|&node| graph.soac(node).is_some()) {
            let reshaped = graph.edges[reader].iter().filter(|edge| edge.kind != EdgeKind::Order);
            let producers = reshaped.filter_map(|edge| Some(reshaped_source(graph, edge.to)?.0));
            // An earlier one would have to wait for the later.
            for producer in producers.sorted().rev().dedup() {
                let Some(remark) = self.remark_on(graph, producer, reader) else { continue };
                if settled > reader {
                    self.blame(remark, ObstacleKind::ReshapedBeside);
                }
                if producer < settled {
                    continue;
                }
                let (join, later) = match join(graph, producer, reader, self.target) {
                    Ok(found) => found,
                    Err(kind) => {
                        self.blame(remark, kind);
                        continue;
                    }
                };
                let earlier = (settled..reader).filter(|node| *node != producer && !later.contains(node));
                order.extend(earlier.chain([reader]).chain(later.iter().copied().sorted()).map(|node| stms[node]));
                settled = reader + 1;
                self.plan.joins.insert(stms[reader], join);
                self.report_fusion(remark);
            }
        }
        if settled > 0 {
            order.extend(&stms[settled..]);
            self.plan.orders.insert(stms[0], order);
        }
    }

    fn remark_on(&self, graph: &Graph, producer: usize, reader: usize) -> Option<usize> {
        self.pairs.remark(self.origins, graph.stm(producer).origin, graph.stm(reader).origin)
    }

    /// The first precise reason stands.
    fn blame(&mut self, remark: usize, kind: ObstacleKind) {
        if let RemarkKind::Fusion(FusionRemark::Blocked { obstacles, .. }) = &mut self.remarks[remark].kind {
            for obstacle in obstacles.iter_mut().filter(|obstacle| obstacle.kind == ObstacleKind::Reshaped) {
                obstacle.kind = kind;
                if kind == ObstacleKind::Overwritten {
                    // That is not the reshaped array.
                    obstacle.value = Default::default();
                }
            }
        }
    }

    fn report_fusion(&mut self, remark: usize) {
        let remark = &mut self.remarks[remark];
        if let RemarkKind::Fusion(FusionRemark::Blocked { producer, consumer, ref obstacles }) = remark.kind {
            let array = obstacles[0].value.clone();
            *remark =
                FusionRemark::Fused { producer, consumer, array, element: None, kind: FusionKind::Vertical }.into();
        }
    }
}

/// If the node is a reshape, the node that made its array, with that array and the checks on the way.
fn reshaped_source(graph: &Graph, mut node: usize) -> Option<(usize, Var, Vec<Var>)> {
    let (mut source, mut checks) = (None, Vec::new());
    while let Op::Reshape { array, .. } | Op::Coerce { array, .. } = graph.stm(node).op {
        checks.extend(&graph.stm(node).checks);
        node = graph.edges[node].iter().find(|edge| edge.var == array && edge.kind != EdgeKind::Order)?.to;
        source = Some(array);
    }
    Some((node, source?, checks))
}

/// Also gives the nodes between the two that need the producer, and so move behind the reader.
fn join(
    graph: &Graph,
    producer: usize,
    reader: usize,
    target: Target,
) -> Result<(Join, FxHashSet<usize>), ObstacleKind> {
    let function = graph.function;
    let follower = graph.soac(reader).filter(|it| can_follow(function, it)).ok_or(ObstacleKind::Reshaped)?;
    let mut later = FxHashSet::default();
    for node in producer + 1..reader {
        if graph.edges[node].iter().any(|edge| edge.to == producer || later.contains(&edge.to)) {
            later.insert(node);
        }
    }
    let late_results: FxHashSet<Var> = later.iter().flat_map(|&node| &graph.stm(node).results).copied().collect();
    let reads_own_element: FxHashMap<Var, bool> =
        mentions(function, graph.body.stms[reader], |_| true).into_iter().collect();

    let mut join = Join { producer: graph.body.stms[producer], sources: FxHashMap::default(), checks: Vec::new() };
    for edge in graph.edges[reader].iter().filter(|edge| edge.to == producer || later.contains(&edge.to)) {
        if edge.kind == EdgeKind::Order {
            return Err(if edge.to == producer { ObstacleKind::Overwritten } else { ObstacleKind::NeedsFinished });
        }
        let reshape = reshaped_source(graph, edge.to).filter(|(node, ..)| *node == producer);
        let (_, source, checks) = reshape.ok_or(ObstacleKind::NeedsFinished)?;
        if checks.iter().any(|check| late_results.contains(check)) {
            return Err(ObstacleKind::NeedsFinished);
        }
        let covers_it = reads_own_element[&edge.var] && function.shape(edge.var) == [follower.space[0].width];
        if !covers_it {
            return Err(ObstacleKind::Reshaped);
        }
        join.sources.insert(edge.var, source);
        join.checks.extend(checks);
    }
    match &graph.stm(producer).op {
        _ if can_lead(function, join.producer, &join.sources, target) => Ok((join, later)),
        op if versions(op).is_some() => Err(ObstacleKind::ReshapedVersions),
        _ => Err(ObstacleKind::Reshaped),
    }
}

fn can_lead(function: &Function, producer: StmId, sources: &Sources, target: Target) -> bool {
    let stm = &function[producer];
    if let Some(choice) = versions(&stm.op) {
        let can_arm_lead = |(id, sources): (StmId, Sources)| deep(|| can_lead(function, id, &sources, target));
        return choice
            .arms
            .iter()
            .all(|arm| last_producer(function, arm, &stm.results, sources).is_some_and(can_arm_lead));
    }
    let Op::Soac(kernel) = &stm.op else { return false };
    let elements = elements(kernel, &stm.results);
    let shapes: Option<Vec<&[Atom]>> = sources.values().map(|it| Some(function.shape(*elements.get(it)?))).collect();
    let is_scan = kernel.outputs.iter().any(|output| matches!(output, Output::Scan(_)));
    let may_be_tiled = || function.any_stm(&kernel.body, &mut |stm| matches!(stm.op, Op::Loop(_)));
    kernel.level == Level::Thread(None)
        && kernel.outputs.iter().all(|output| matches!(output, Output::Map | Output::Scan(_)))
        && match shapes.and_then(|shapes| shapes.into_iter().all_equal_value().ok()) {
            None => false,
            Some([]) => gives_no_array(function, kernel) && (is_scan || !may_be_tiled()),
            // On a GPU, threads that each go along a row would not read the reader's other arrays coalesced.
            Some(_) => target == Target::Multicore && !is_scan,
        }
}

fn versions(op: &Op) -> Option<&Branch> {
    match op {
        Op::Branch(branch) if matches!(branch.selector, Selector::Versions(_)) => Some(branch),
        _ => None,
    }
}

/// The statement that makes all of the sources in one version and is the last to do any work, with its own names for them.
fn last_producer(function: &Function, arm: &Body, results: &[Var], sources: &Sources) -> Option<(StmId, Sources)> {
    let &last = arm.stms.iter().rfind(|&&id| !matches!(function[id].op, Op::Coerce { .. }))?;
    let own = |(&view, source): (&Var, &Var)| {
        let own = uncoerced(function, arm.results[results.iter().position(|result| result == source)?]).var();
        function[last].results.contains(&own).then_some((view, own))
    };
    Some((last, sources.iter().map(own).collect::<Option<_>>()?))
}

/// Memory for an epilogue is set aside without running any of it, so it must need none.
fn can_follow(function: &Function, reader: &Soac) -> bool {
    let needs_memory = &mut |stm: &Stm| match stm.op {
        Op::Index { .. } | Op::Coerce { .. } => false,
        Op::Call(_) => true,
        _ => stm.results.iter().any(|&result| function.ty(result).is_array()),
    };
    reader.level == Level::Thread(None)
        && reader.space.len() == 1
        && reader
            .outputs
            .iter()
            .all(|output| matches!(output, Output::Map | Output::Accumulate(_)) && output.operator().is_none())
        && gives_no_array(function, reader)
        && !function.any_stm(&reader.body, needs_memory)
}

fn gives_no_array(function: &Function, soac: &Soac) -> bool {
    soac.regions().iter().flat_map(|region| &region.body.results).all(|&result| !function.ty(result).is_array())
}

/// What the kernel's last body gives for each of the results that have an element for each point.
fn elements(kernel: &Soac, results: &[Var]) -> FxHashMap<Var, Atom> {
    let (outputs, body) = (kernel.final_outputs(), kernel.epilogue.as_ref().map_or(&kernel.body, |it| &it.body));
    let pairs = taken(outputs, &body.results).zip(given(outputs, results));
    let arrays = pairs.filter(|((output, _), _)| output.accumulator().is_none());
    arrays.flat_map(|((_, values), (_, results))| results.iter().copied().zip(values.iter().copied())).collect()
}
