//! The program that logs the hits of all sites of a root.
//!
//! Each site has a region of the log. A record there is a hit's iteration, the number of a *slot*, and that slot's word.
//! Slot 0 says that there was a hit, and the others hold the sizes and the first elements of its values.
//!
//! Threads log in any order, so a region that overflows lacks any hits, perhaps the first. Therefore each site has a *limit*,
//! the last iteration that it logs. The hits that did fit tell how far that can be lowered for the next run.

use std::collections::BTreeMap;

use cranelift_entity::EntitySet;
use lens_ir::{
    Atom, Attrs, Body, Builder, Cancel, Copier, Function, FunctionId, Level, Log, Loop, LoopForm, Mark, Op, Output,
    Prim, Rewrite, Scalar, Soac, SourceType, Stm, StmId, Type, Value, Var, Workspace,
};
use rustc_hash::FxHashMap;

use super::Watched;
use super::survey::has_marked_operator;
use crate::Compiled;

/// A region holds this many times the hits that are wanted, so each run lowers its limit by about that factor.
const SLACK: usize = 8;
/// Shared among the sites, for which it means fewer runs.
const SPARE_RECORDS: usize = 1 << 16;

#[derive(Clone, Copy)]
pub struct Wish {
    /// How many of the first hits of each site.
    pub hits: usize,
    /// How many elements of each array. With none, no value is logged.
    pub elements: Option<usize>,
}

/// What is where in a program's log, and the limits for its next run.
pub struct Ledger {
    wish: Wish,
    regions: FxHashMap<u32, Region>,
    words: usize,
    limits: Vec<i64>,
}

struct Region {
    start: usize,
    capacity: usize,
    /// How many indices an iteration has, and where its limit starts.
    depth: usize,
    limit: usize,
    /// The element type and the rank of each flat value.
    values: Vec<(Prim, usize)>,
}

/// The words of one hit, by slot.
type Slots = FxHashMap<usize, u64>;

impl Watched {
    /// The program takes the ledger's [arguments](Ledger::arguments) after the root's own.
    pub fn logging(&self, root: FunctionId, wish: Wish, cancel: Cancel) -> (Compiled, Ledger) {
        let mut old = self.program.functions[root].clone();
        // All threads of a block would log what lies between its SOACs.
        old.stms.values_mut().for_each(|stm| stm.attrs = (stm.attrs - Attrs::ONLY_INTRA) | Attrs::NO_INTRA);
        let (ledger, mut marked) = (Ledger::new(self, root, wish), EntitySet::new());
        for (_, position) in self.placed().filter(|(_, position)| position.function == root) {
            marked.extend(position.path.iter().map(|enclosure| enclosure.stm).chain([position.mark]));
        }
        let workspace = Workspace::new(self.program.tables.clone(), cancel);
        let b = Builder::new(&workspace);
        let copier = Copier::new(&old, &b);
        copier.copy_params();
        let [limits, log] = [Prim::I64, Prim::U64]
            .map(|prim| b.param("", Type::of(prim, [b.param("", Type::I64, false).into()]), false));
        let iteration = Vec::new();
        let mut logger = Logger { copier: &copier, ledger: &ledger, marked, limits, log, iteration, token: Atom::TRUE };
        let own = logger.body(&old.body);

        // An operator runs only if its results are needed.
        let needs_results =
            old.any_stm(&old.body, &mut |stm| matches!(&stm.op, Op::Soac(it) if has_marked_operator(&old, it)));
        let needed = own.into_iter().filter(|_| needs_results).chain([logger.token]);
        let (mut results, mut types) = (Vec::new(), Vec::new());
        for value in needed {
            types.push(SourceType::plain(b.prim_of(value), b.shape(value).len()));
            results.extend(b.shape(value).into_iter().chain([value]));
        }
        let function = b.finish(old.name.clone(), results);
        let more = [Prim::I64, Prim::U64].map(|prim| SourceType::plain(prim, 1)).into();
        (self.around(root, function, workspace, more, SourceType::tuple(types)), ledger)
    }
}

impl Ledger {
    fn new(watched: &Watched, root: FunctionId, wish: Wish) -> Ledger {
        let function: &Function = &watched.program.functions[root];
        let sites: Vec<_> = watched.placed().filter(|(_, position)| position.function == root).collect();
        let mut ledger = Ledger { wish, regions: FxHashMap::default(), words: 0, limits: Vec::new() };
        for &(site, position) in &sites {
            let logged = watched.mark(site).values.iter().filter(|_| wish.elements.is_some());
            let values: Vec<_> = logged.map(|&value| (function.ty(value).prim(), function.ty(value).rank())).collect();
            let slots = 1 + values.iter().map(|&(_, rank)| rank + ledger.elements(rank)).sum::<usize>();
            let depth = position.repetitions().count();
            let capacity =
                if depth == 0 { SLACK * slots } else { SLACK * wish.hits * slots } + SPARE_RECORDS / sites.len();
            let region = Region { start: ledger.words, capacity, depth, limit: ledger.limits.len(), values };
            ledger.words += 1 + capacity * (depth + 2);
            ledger.limits.extend(std::iter::repeat_n(i64::MAX, depth));
            ledger.regions.insert(site, region);
        }
        ledger
    }

    /// The slots for the elements of a value.
    fn elements(&self, rank: usize) -> usize {
        if rank == 0 { 1 } else { self.wish.elements.unwrap_or(0) }
    }

    /// The limits, and an empty log.
    pub fn arguments(&self) -> [Value; 2] {
        let limits = self.limits.iter().map(|&limit| Scalar::from(limit));
        let log = Value { prim: Prim::U64, shape: vec![self.words as u64], bytes: vec![0; 8 * self.words] };
        [Value::from_scalars(Prim::I64, vec![self.limits.len() as u64], limits), log]
    }

    /// Lowers the limits of the sites that have overflowed. Tells whether another run can then find earlier hits.
    pub fn narrow(&mut self, log: &[u8]) -> bool {
        let mut has_narrowed = false;
        for region in self.regions.values().filter(|region| region.count(log) > region.capacity) {
            let Some(last) = region.read(log).into_keys().take(self.wish.hits).next_back() else { continue };
            let limit = &mut self.limits[region.limit..][..region.depth];
            has_narrowed |= *limit != last;
            limit.copy_from_slice(&last);
        }
        has_narrowed
    }

    /// The first hits of each site: its number, the iteration, and the flat values.
    pub fn hits(&self, log: &[u8]) -> Vec<(u32, Vec<i64>, Vec<Value>)> {
        let mut hits = Vec::new();
        for (&site, region) in &self.regions {
            let whole = |(iteration, slots)| Some((site, iteration, self.values(region, &slots)?));
            hits.extend(region.read(log).into_iter().filter_map(whole).take(self.wish.hits));
        }
        hits
    }

    /// Nothing if the run failed before it had logged them all.
    fn values(&self, region: &Region, slots: &Slots) -> Option<Vec<Value>> {
        let mut next = 1;
        let words = |first: usize, count: usize| (first..first + count).map(|slot| slots.get(&slot).copied());
        let value = |&(prim, rank): &(Prim, usize)| {
            let shape: Vec<u64> = words(next, rank).collect::<Option<_>>()?;
            let count = shape.iter().product::<u64>().min(self.elements(rank) as u64);
            let elements: Vec<u64> = words(next + rank, count as usize).collect::<Option<_>>()?;
            next += rank + self.elements(rank);
            Some(Value::from_scalars(
                prim,
                shape,
                elements.into_iter().map(|bits| Scalar::from_bits(prim, low_bits(prim, bits))),
            ))
        };
        region.values.iter().map(value).collect()
    }
}

fn low_bits(prim: Prim, word: u64) -> u64 {
    word & u64::MAX >> (64 - 8 * prim.bytes())
}

impl Region {
    fn words<'a>(&self, log: &'a [u8]) -> impl Iterator<Item = u64> + use<'a> {
        log.as_chunks().0[self.start..].iter().map(|&bytes| u64::from_le_bytes(bytes))
    }

    fn count(&self, log: &[u8]) -> usize {
        self.words(log).next().unwrap_or(0) as usize
    }

    /// By iteration.
    fn read(&self, log: &[u8]) -> BTreeMap<Vec<i64>, Slots> {
        let (mut hits, width) = (BTreeMap::<_, Slots>::new(), self.depth + 2);
        let words: Vec<u64> = self.words(log).skip(1).take(self.count(log).min(self.capacity) * width).collect();
        for record in words.chunks(width) {
            let iteration = record[..self.depth].iter().map(|&index| index as i64).collect();
            hits.entry(iteration).or_default().insert(record[self.depth] as usize, record[self.depth + 1]);
        }
        hits
    }
}

struct Logger<'c> {
    copier: &'c Copier<'c>,
    ledger: &'c Ledger,
    /// The marks, and the statements around them.
    marked: EntitySet<StmId>,
    limits: Var,
    log: Var,
    iteration: Vec<Atom>,
    /// A `bool` that depends on all logging so far in this body. The program returns it, which keeps that alive.
    token: Atom,
}

impl<'c> Rewrite<'c> for Logger<'c> {
    fn copier(&self) -> &'c Copier<'c> {
        self.copier
    }

    fn body(&mut self, body: &'c Body) -> Vec<Atom> {
        let copier = self.copier;
        for &id in &body.stms {
            let stm = &copier.old[id];
            copier.in_place_of(stm, || if self.marked.contains(id) { self.marked(stm) } else { self.copy(stm) });
        }
        copier.results(body)
    }

    fn apply(&mut self, operator: &'c lens_ir::Operator, left: &[Atom], right: &[Atom]) -> Vec<Atom> {
        self.copier.bind_all(operator.left(), left);
        self.copier.bind_all(operator.right(), right);
        let mut results = self.nested(&operator.body, None);
        let token = results.pop().expect("the token comes last");
        self.copier.builder.checked_all(&[token], || results)
    }
}

impl<'c> Logger<'c> {
    fn marked(&mut self, stm: &'c Stm) -> Vec<Atom> {
        let (copier, b) = (self.copier, self.copier.builder);
        let mut results = match &stm.op {
            Op::Mark(mark) => vec![self.hit(mark); 2],
            Op::Branch(branch) => {
                b.choose(copier.selector(&branch.selector), |arm| self.nested(&branch.arms[arm], None))
            }
            Op::Loop(repeat) => self.repeat(repeat),
            Op::Soac(soac) => self.soac(soac),
            _ => unreachable!("a mark lies in a branch, a loop or a SOAC"),
        };
        self.token = b.and(self.token, results.pop().expect("the token comes last"));
        results
    }

    /// The body's results, and then its token.
    fn nested(&mut self, body: &'c Body, index: Option<Atom>) -> Vec<Atom> {
        let (outer_token, depth) = (std::mem::replace(&mut self.token, Atom::TRUE), self.iteration.len());
        self.iteration.extend(index.map(|index| self.copier.builder.convert(index, Prim::I64)));
        let mut results = self.body(body);
        self.iteration.truncate(depth);
        results.push(std::mem::replace(&mut self.token, outer_token));
        results
    }

    fn repeat(&mut self, old: &'c Loop) -> Vec<Atom> {
        let (copier, b) = (self.copier, self.copier.builder);
        let inits = [copier.atoms(&old.inits), vec![0.into(), Atom::TRUE]].concat();
        let (done, token) = (b.declare("", Type::I64), b.declare("", Type::BOOL));
        let (form, index) = match old.form {
            LoopForm::For { index, count } => {
                let (count, index) = (copier.atom(count), copier.declare(index));
                (LoopForm::For { count, index }, index)
            }
            LoopForm::While(_) => (old.form, done),
        };
        let params = [copier.declare_all(&old.params), vec![done, token]].concat();
        let mut results = b.repeat(params, &inits, form, || {
            let mut next = self.nested(&old.body, Some(index.into()));
            let own = next.pop().expect("the token comes last");
            next.extend([b.add(done, 1), b.and(token, own)]);
            next
        });
        results.remove(old.params.len());
        results
    }

    fn soac(&mut self, old: &'c Soac) -> Vec<Atom> {
        let (copier, b) = (self.copier, self.copier.builder);
        let space = copier.space(&old.space);
        let (axis, mut outputs) = (space[0], self.copy_outputs(&old.outputs, &space));
        outputs.push(Output::Map);
        let body = b.point_body(&space, &[], || self.nested(&old.body, Some(axis.index.into())));
        let mut results = b.soac(Soac { level: Level::Unplaced, space, body, outputs, epilogue: None });
        let tokens = results.pop().expect("the token comes last");
        let all = b.operator(&[], vec![Atom::TRUE], true, |x, y| vec![b.and(x[0], y[0])]);
        results.extend(
            b.soac_over(Level::Unplaced, &[axis.width], vec![Output::Reduce(all)], |i| vec![b.read(tokens, i)]),
        );
        results
    }

    fn hit(&self, mark: &Mark) -> Atom {
        let (copier, b, region) = (self.copier, self.copier.builder, &self.ledger.regions[&mark.site]);
        let provided =
            |condition: Atom, log: &dyn Fn() -> Atom| b.branch(condition, || vec![log()], || vec![Atom::TRUE])[0];
        let values = copier.atoms(&mark.values[..region.values.len()]);
        provided(copier.atom(mark.when), &|| {
            provided(self.is_within_limit(region), &|| {
                let had_room = self.record(region, 0.into(), Atom::TRUE);
                b.and(had_room, provided(had_room, &|| self.record_values(region, &values)))
            })
        })
    }

    fn is_within_limit(&self, region: &Region) -> Atom {
        let b = self.copier.builder;
        self.iteration.iter().enumerate().rfold(Atom::TRUE, |is_rest_within, (level, &index)| {
            let limit = b.read(self.limits, &[((region.limit + level) as i64).into()]);
            b.or(b.lt(index, limit), b.and(b.eq(index, limit), is_rest_within))
        })
    }

    fn record_values(&self, region: &Region, values: &[Atom]) -> Atom {
        let b = self.copier.builder;
        let (mut token, mut slot) = (Atom::TRUE, 1);
        for &value in values {
            let shape = b.shape(value);
            for word in shape.iter().copied().chain(shape.is_empty().then_some(value)) {
                token = b.and(token, self.record(region, slot.into(), word));
                slot += 1;
            }
            if !shape.is_empty() {
                let most = self.ledger.elements(shape.len()) as i64;
                token = b.for_loop(b.min(b.product(&shape), most), &[token], |position, token| {
                    let element = b.read(value, &b.split_position(position, &shape));
                    vec![b.and(token[0], self.record(region, b.add(position, slot), element))]
                })[0];
                slot += most;
            }
        }
        token
    }

    fn record(&self, region: &Region, slot: Atom, word: Atom) -> Atom {
        let words = [&self.iteration[..], &[slot, word]].concat();
        let log = Log { array: self.log, start: region.start as i64, capacity: region.capacity as i64, words };
        self.copier.builder.emit(Op::Log(Box::new(log)))
    }
}
