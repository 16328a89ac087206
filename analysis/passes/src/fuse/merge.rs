//! Decides which SOACs of a body merge, and in what order its statements then run.
//!
//! SOACs gather into *groups*. Two groups may join if all that one needs of the other is its own element. A member that
//! needs a scanned element is *late*: it runs in the epilogue.

use cranelift_entity::{EntityRef, EntitySet};
use lens_ir::{Atom, Attrs, Op, Output, Stm, StmId, Subscript, Var};
use rustc_hash::FxHashMap;

use super::graph::{Edge, EdgeKind, Graph};
use super::{Element, FusionKind, FusionRemark, Obstacle, ObstacleKind};

/// Bounds the work of one join; a longer chain takes another round.
const MAX_MEMBERS: usize = 64;
/// How many statements one join may search, and how many earlier readers of an array it may try.
const MAX_SEARCH: usize = 4096;
const MAX_SIBLINGS: usize = 4;

/// One statement of the new body: an old one, or several SOACs in their order.
pub(super) type Group = Vec<Member>;

#[derive(Clone, Copy)]
pub(super) struct Member {
    pub stm: StmId,
    pub is_late: bool,
}

pub(super) struct Merger<'a> {
    graph: &'a Graph<'a>,
    /// For each node, the first of its group.
    leaders: Vec<usize>,
    /// For each leader, its group in order.
    members: Vec<Vec<usize>>,
    /// For each node, a node at or before it such that no group spans that one and its predecessor.
    floors: Vec<usize>,
}

/// Why two groups cannot join, and the dependency to blame.
type Refusal = (ObstacleKind, Option<(usize, Edge)>);

impl<'a> Merger<'a> {
    pub fn new(graph: &'a Graph<'a>) -> Merger<'a> {
        let nodes = 0..graph.len();
        Merger {
            graph,
            leaders: nodes.clone().collect(),
            members: nodes.clone().map(|it| vec![it]).collect(),
            floors: nodes.collect(),
        }
    }

    pub fn is_alone(&self, node: usize) -> bool {
        self.group(node).len() == 1
    }

    fn group(&self, node: usize) -> &[usize] {
        &self.members[self.leaders[node]]
    }

    pub fn merge_vertically(&mut self, remarks: &mut Vec<FusionRemark>) {
        for node in 0..self.graph.len() {
            for edge in self.graph.edges[node].iter().filter(|edge| edge.kind.is_elementwise()) {
                self.try_join(edge.to, node, Some(edge.var), FusionKind::Vertical, remarks);
            }
        }
    }

    /// A group that has only just formed waits a round, as it may then be pulled, which is better.
    pub fn merge_horizontally(&mut self, is_pulled: impl Fn(StmId) -> bool, remarks: &mut Vec<FusionRemark>) {
        let free = |&node: &usize| self.is_alone(node) && !is_pulled(self.graph.body.stms[node]);
        // By the array that they read or, for those that are only worth saving a launch, by none.
        let mut readers: FxHashMap<(Atom, Option<Var>), Vec<usize>> = FxHashMap::default();
        for node in (0..self.graph.len()).filter(free).collect::<Vec<_>>() {
            let Some(soac) = self.graph.soac(node) else { continue };
            let inputs = self.graph.inputs(soac).into_iter().map(Some);
            for input in inputs.chain(self.is_light(node).then_some(None)) {
                let siblings = readers.entry((soac.space[0].width, input)).or_default();
                for &sibling in siblings.iter().rev().take(MAX_SIBLINGS) {
                    self.try_join(sibling, node, input, FusionKind::Horizontal, remarks);
                }
                siblings.push(node);
            }
        }
    }

    fn try_join(
        &mut self,
        earlier: usize,
        later: usize,
        array: Option<Var>,
        kind: FusionKind,
        remarks: &mut Vec<FusionRemark>,
    ) {
        if self.leaders[earlier] == self.leaders[later] {
            return;
        }
        let Ok(members) = self.joined(earlier, later) else { return };
        let (producer, consumer) = (self.graph.stm(earlier).origin, self.graph.stm(later).origin);
        remarks.push(FusionRemark::Fused {
            producer,
            consumer,
            array: array.map(|array| self.graph.function[array].name.in_source().into()).unwrap_or_default(),
            element: array.and_then(|array| Element::of(self.graph.function, array)),
            kind,
        });
        let (leader, mut node) = (members[0], members[members.len() - 1]);
        while node > leader {
            node = std::mem::replace(&mut self.floors[node], leader).min(node - 1);
        }
        members.iter().for_each(|&member| self.leaders[member] = leader);
        self.members[leader] = members;
    }

    /// The members of the two nodes' groups together, if they may be one.
    fn joined(&self, a: usize, b: usize) -> Result<Vec<usize>, Refusal> {
        self.graph.cancel.poll();
        let members: Vec<usize> = itertools::merge(self.group(a), self.group(b)).copied().collect();
        if let Some(blame) = self.detour(&members) {
            let kind =
                if blame.1.kind == EdgeKind::Order { ObstacleKind::Overwritten } else { ObstacleKind::NeedsFinished };
            return Err((kind, Some(blame)));
        }
        let width = |node: usize| self.graph.soac(node).map(|soac| soac.space[0].width);
        let attrs = |node: usize| self.graph.stm(node).attrs;
        // A plain producer takes on its consumer's attributes, unless those would cost it its parallelism.
        let adopts =
            |&node: &usize| attrs(node) == attrs(b) || attrs(node).is_empty() && node < b && self.is_flat_map(node);
        let is_sequential = attrs(b).intersects(Attrs::SEQUENTIAL | Attrs::SEQUENTIAL_OUTER);
        if width(a) != width(b) {
            Err((ObstacleKind::OtherWidth, None))
        } else if !members.iter().all(|node| if is_sequential { attrs(*node) == attrs(b) } else { adopts(node) }) {
            Err((ObstacleKind::Attributes, None))
        } else if members.len() > MAX_MEMBERS || self.lateness(&members).is_none() {
            Err((ObstacleKind::Incompatible, None))
        } else {
            Ok(members)
        }
    }

    /// Whether the SOAC has no SOAC inside.
    fn is_flat_map(&self, node: usize) -> bool {
        let inner =
            |soac: &lens_ir::Soac| self.graph.function.any_stm(&soac.body, &mut |stm| matches!(stm.op, Op::Soac(_)));
        !self.graph.soac(node).is_some_and(inner)
    }

    /// Whether the SOAC only computes scalars, in a straight line, and maps or reduces them.
    fn is_light(&self, node: usize) -> bool {
        let function = self.graph.function;
        let is_heavy = |stm: &Stm| stm.op.has_regions() || !stm.results.iter().all(|&it| function.ty(it).is_scalar());
        self.graph.soac(node).is_some_and(|soac| {
            soac.all_outputs().all(|output| matches!(output, Output::Map | Output::Reduce(_)))
                && !function.stms_of(&soac.body).any(is_heavy)
        })
    }

    /// A dependency of one member on another that is not just for its own element, direct or through other statements.
    fn detour(&self, members: &[usize]) -> Option<(usize, Edge)> {
        let is_member = |node: usize| members.binary_search(&node).is_ok();
        // Nothing before the floor depends on anything after it.
        let mut floor = members[0];
        while self.floors[floor] < floor {
            floor = self.floors[floor];
        }
        let (mut pending, mut seen, mut searched) = (members.to_vec(), EntitySet::<StmId>::new(), 0);
        while let Some(node) = pending.pop() {
            for &edge in &self.graph.edges[node] {
                if is_member(edge.to) && !(is_member(node) && edge.kind.is_elementwise()) || searched > MAX_SEARCH {
                    return Some((node, edge));
                }
                if !is_member(edge.to) && edge.to >= floor && seen.insert(StmId::new(self.leaders[edge.to] - floor)) {
                    searched += 1;
                    pending.extend(self.group(edge.to));
                }
            }
        }
        None
    }

    /// Which members are late, if one kernel can do the work of all. It combines values in one way only, except that
    /// writes may follow a scan.
    fn lateness(&self, members: &[usize]) -> Option<Vec<bool>> {
        let soacs: Vec<_> = members.iter().map(|&node| self.graph.soac(node)).collect::<Option<_>>()?;
        let has = |test: fn(&Output) -> bool| soacs.iter().any(|soac| soac.all_outputs().any(test));
        let is_scan = |output: &Output| matches!(output, Output::Scan(_));
        let (scans, writes) = (has(is_scan), has(|output| output.accumulator().is_some()));
        let has_relay_and_scan = scans && has(|it| matches!(it, Output::Relay(_)));
        if has_relay_and_scan
            || has(|it| matches!(it, Output::Concat(_)))
            || has(|it| matches!(it, Output::Reduce(_))) && (scans || writes)
        {
            return None;
        }
        let mut late = Vec::with_capacity(members.len());
        for (&node, soac) in members.iter().zip(&soacs) {
            let follows = |edge: &Edge| {
                members.binary_search(&edge.to).is_ok_and(|at| edge.kind == EdgeKind::Scanned || late[at])
            };
            let is_late = self.graph.edges[node].iter().any(follows)
                || scans && soac.outputs.iter().any(|it| it.accumulator().is_some());
            if is_late && soac.outputs.iter().any(is_scan) {
                return None;
            }
            late.push(is_late);
        }
        Some(late)
    }

    /// The groups, each after what it needs and otherwise in their old order; none if nothing merged.
    pub fn schedule(&self) -> Option<Vec<Group>> {
        if (0..self.graph.len()).all(|node| self.is_alone(node)) {
            return None;
        }
        let (mut order, mut started) = (Vec::new(), vec![false; self.graph.len()]);
        let is_last = |&node: &usize| self.group(node).last() == Some(&node);
        let mut pending: Vec<(usize, bool)> =
            (0..self.graph.len()).rev().filter(is_last).map(|node| (node, false)).collect();
        while let Some((node, is_ready)) = pending.pop() {
            let members = self.group(node);
            if is_ready {
                let late = self.lateness(members).unwrap_or_else(|| vec![false]);
                let member = |(&node, is_late): (&usize, bool)| Member { stm: self.graph.body.stms[node], is_late };
                order.push(members.iter().zip(late).map(member).collect());
            } else if !std::mem::replace(&mut started[self.leaders[node]], true) {
                pending.push((node, true));
                pending.extend(members.iter().flat_map(|&it| &self.graph.edges[it]).rev().map(|edge| (edge.to, false)));
            }
        }
        Some(order)
    }

    /// Says why each SOAC stays apart from those whose results it uses.
    pub fn explain(&self, remarks: &mut Vec<FusionRemark>) {
        for node in (0..self.graph.len()).filter(|&node| self.graph.soac(node).is_some()) {
            let mut producers: Vec<(usize, Edge)> =
                self.graph.edges[node].iter().filter_map(|&edge| Some((self.producer(edge)?, edge))).collect();
            producers.sort_by_key(|it| it.0);
            for uses in producers.chunk_by(|a, b| a.0 == b.0) {
                let (producer, edge) = uses[0];
                let direct = uses.iter().filter(|it| !it.1.kind.is_elementwise());
                let mut obstacles: Vec<Obstacle> = direct.map(|&(_, edge)| self.direct_obstacle(node, edge)).collect();
                if obstacles.is_empty() {
                    let Err((kind, blame)) = self.joined(producer, node) else { continue };
                    let (at, edge) = blame.unwrap_or((node, edge));
                    let kind =
                        if kind == ObstacleKind::NeedsFinished && at != node { ObstacleKind::Between } else { kind };
                    let value = self.graph.function[edge.var].name.in_source().into();
                    obstacles.push(Obstacle { kind, value, origin: self.graph.stm(at).origin });
                }
                let (producer, consumer) = (self.graph.stm(producer).origin, self.graph.stm(node).origin);
                remarks.push(FusionRemark::Blocked { producer, consumer, obstacles });
            }
        }
    }

    /// The SOAC that made the edge's variable, or the array that this is a view of.
    fn producer(&self, mut edge: Edge) -> Option<usize> {
        while edge.kind != EdgeKind::Order {
            if self.graph.soac(edge.to).is_some() {
                return Some(edge.to);
            }
            let source = self.graph.stm(edge.to).op.viewed()?;
            edge = *self.graph.edges[edge.to].iter().find(|edge| edge.var == source)?;
        }
        None
    }

    fn direct_obstacle(&self, node: usize, edge: Edge) -> Obstacle {
        let (function, consumer) = (self.graph.function, self.graph.stm(node));
        let own = self.graph.soac(node).map(|soac| Subscript::Fix(soac.space[0].index.into()));
        let is_final = self.graph.soac(edge.to).is_some_and(|soac| {
            let results = &self.graph.stm(edge.to).results;
            let mut outputs = lens_ir::given(soac.final_outputs(), results);
            outputs.any(|(output, results)| {
                results.contains(&edge.var) && !matches!(output, Output::Map | Output::Scan(_))
            })
        });
        let reshaped = if let Op::Reshape { array, .. } = self.graph.stm(edge.to).op { Some(array) } else { None };
        let mut found = None;
        function.walk_stm(self.graph.body.stms[node], &mut |_, stm| {
            let mut is_use = false;
            stm.op.for_each_operand(|atom| is_use |= atom == edge.var.into());
            let kind = match &stm.op {
                _ if is_final || function.ty(edge.var).is_scalar() => ObstacleKind::NeedsFinished,
                Op::Index { slice, .. } if Some(slice[0]) == own && self.graph.soac(edge.to).is_some() => return,
                Op::Index { slice, .. } if Some(slice[0]) == own && reshaped.is_some() => ObstacleKind::Reshaped,
                Op::Index { .. } => ObstacleKind::OtherIndex,
                _ => ObstacleKind::UsedWhole,
            };
            found = found.or(is_use.then_some((kind, stm.origin)));
        });
        let (kind, origin) = found.unwrap_or((ObstacleKind::UsedWhole, consumer.origin));
        let subject = reshaped.filter(|_| kind == ObstacleKind::Reshaped).unwrap_or(edge.var);
        Obstacle { kind, value: function[subject].name.in_source().into(), origin }
    }
}
