//! The dependencies between the statements of one body. A *node* is a statement's position in it.

use lens_ir::{Aliases, Body, Cancel, Function, Op, Output, Soac, Stm, StmId, Subscript, Var, given};
use rustc_hash::FxHashMap;

pub(super) struct Graph<'a> {
    pub function: &'a Function,
    pub aliases: &'a Aliases,
    pub body: &'a Body,
    pub cancel: Cancel<'a>,
    /// For each node, what it needs of earlier ones.
    pub edges: Vec<Vec<Edge>>,
    /// The last node to consume each alias class.
    pub consumers: FxHashMap<Var, usize>,
}

#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub to: usize,
    pub var: Var,
    pub kind: EdgeKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum EdgeKind {
    /// A SOAC reads only its own element of another's `Map` output.
    Mapped,
    /// The same, of an output that a scan leads to.
    Scanned,
    /// Any other use of a result.
    Whole,
    /// One of the two consumes what the other mentions.
    Order,
}

impl<'a> Graph<'a> {
    pub fn new(function: &'a Function, aliases: &'a Aliases, body: &'a Body, cancel: Cancel<'a>) -> Graph<'a> {
        let (edges, consumers) = Default::default();
        let mut graph = Graph { function, aliases, body, cancel, edges, consumers };
        let mut makers: FxHashMap<Var, (usize, EdgeKind)> = FxHashMap::default();
        makers.reserve(body.stms.len());
        let mut readers: FxHashMap<Var, Vec<usize>> = FxHashMap::default();
        for (node, &id) in body.stms.iter().enumerate() {
            cancel.poll_at(node as u32);
            let mut edges = Vec::new();
            for (var, only_own_element) in
                mentions(function, id, |var| makers.contains_key(&var) || aliases.is_ever_consumed(var))
            {
                if let Some(&(to, kind)) = makers.get(&var) {
                    edges.push(Edge { to, var, kind: if only_own_element { kind } else { EdgeKind::Whole } });
                }
                if aliases.is_ever_consumed(var) {
                    let class = aliases.class(var);
                    readers.entry(class).or_default().push(node);
                    edges.extend(graph.consumers.get(&class).map(|&to| Edge { to, var, kind: EdgeKind::Order }));
                }
            }
            aliases.for_each_consumed(function, id, |var| {
                let earlier = readers.remove(&aliases.class(var)).into_iter().flatten().filter(|&to| to != node);
                edges.extend(earlier.map(|to| Edge { to, var, kind: EdgeKind::Order }));
                graph.consumers.insert(aliases.class(var), node);
            });
            graph.edges.push(edges);
            makers.extend(elementwise(&function[id]).map(|(var, kind)| (var, (node, kind))));
        }
        graph
    }

    pub fn len(&self) -> usize {
        self.body.stms.len()
    }

    pub fn stm(&self, node: usize) -> &'a Stm {
        &self.function[self.body.stms[node]]
    }

    /// The arrays that a SOAC runs along, in any dimension.
    pub fn inputs(&self, soac: &Soac) -> Vec<Var> {
        let (own, mut inputs) = (Subscript::Fix(soac.space[0].index.into()), Vec::new());
        self.function.walk(&soac.body, &mut |_, stm| match &stm.op {
            Op::Index { array, slice } if slice.contains(&own) => inputs.push(*array),
            _ => {}
        });
        inputs.sort_unstable();
        inputs.dedup();
        inputs
    }

    pub fn soac(&self, node: usize) -> Option<&'a Soac> {
        if let Op::Soac(soac) = &self.stm(node).op { Some(soac) } else { None }
    }
}

impl EdgeKind {
    pub fn is_elementwise(self) -> bool {
        matches!(self, EdgeKind::Mapped | EdgeKind::Scanned)
    }
}

/// The statement's results, each with the kind of edge that reading one's own element of it makes.
fn elementwise(stm: &Stm) -> impl Iterator<Item = (Var, EdgeKind)> {
    let mut kinds = Vec::new();
    if let Op::Soac(soac) = &stm.op {
        for (output, results) in given(soac.final_outputs(), &stm.results) {
            let kind = match output {
                Output::Map if soac.epilogue.is_none() => EdgeKind::Mapped,
                Output::Map | Output::Scan(_) => EdgeKind::Scanned,
                _ => EdgeKind::Whole,
            };
            kinds.extend(results.iter().map(|_| kind));
        }
    }
    stm.results.iter().copied().zip(kinds.into_iter().chain(std::iter::repeat(EdgeKind::Whole)))
}

/// The wanted variables that a statement mentions, in order, and for each whether that is only ever to read the element at the
/// statement's own index.
pub(super) fn mentions(function: &Function, id: StmId, is_wanted: impl Fn(Var) -> bool) -> Vec<(Var, bool)> {
    let mut vars = Vec::new();
    function.for_each_mention(id, &mut |var| vars.extend(is_wanted(var).then_some(var)));
    vars.sort_unstable();
    let mut own_reads: FxHashMap<Var, usize> = FxHashMap::default();
    if let Op::Soac(soac) = &function[id].op
        && !vars.is_empty()
    {
        let own = Subscript::Fix(soac.space[0].index.into());
        function.walk_stm(id, &mut |_, stm| {
            if let Op::Index { array, slice } = &stm.op
                && slice[0] == own
            {
                *own_reads.entry(*array).or_default() += 1;
            }
        });
    }
    itertools::Itertools::dedup_with_count(vars.into_iter())
        .map(move |(count, var)| (var, own_reads.get(&var) == Some(&count)))
        .collect()
}
