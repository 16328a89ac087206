//! Writes to accumulators: plain stores for a scatter, and one of three atomic *forms* for a histogram.

use std::rc::Rc;

use itertools::Itertools;
use lens_ir::{Accumulator, Atom, Function, Op, Operator, Prim, PrimOp, Type, Var};

use super::Job;
use super::packed_histogram::update_packed;
use super::winner::kept_left;
use crate::code::{Fence, Order};
use crate::generate::context::{Binding, Cx, Runner};
use crate::generate::options::Atomics;
use crate::generate::points::{Points, row_major};
use crate::generate::remark::{Algorithm, FORCED};
use crate::generate::view::{Item, View};
use crate::host::Limit;
use crate::{Array, Cell, Loc, Val};

/// Buckets share locks beyond these numbers, which are powers of two.
pub const SHARED_LOCKS: i64 = 256;
const DEVICE_LOCKS: i64 = 1 << 16;
/// With this many locks for each thread that runs, two seldom want the same one for different buckets.
const LOCKS_PER_THREAD: i64 = 256;

pub const USES_ARRAYS: &str = "its operator uses arrays";

pub struct Writer<'b> {
    pub accumulator: &'b Accumulator,
    /// Outside device memory, a component that is swapped may lie in the low bits of a wider integer.
    pub dests: Vec<View<'b>>,
    pub form: Option<Form<'b>>,
    pub locks: Option<Locks<'b>>,
    /// If it ignores some buckets, the row-major position of the first that it takes, and how many it takes.
    pub window: Option<(Val<'b>, Val<'b>)>,
}

#[derive(Clone)]
pub enum Form<'b> {
    /// Each component is updated by itself.
    Separate(Vec<Component>),
    /// All components are swapped at once, in these words, which stand in for the destinations.
    Packed(View<'b>),
    Locked,
    /// No other thread writes to these buckets.
    Plain,
}

#[derive(Clone, Copy)]
pub enum Component {
    Direct(PrimOp),
    /// By this operation or, for the only component, by the whole operator.
    Swapped(Option<PrimOp>),
}

#[derive(Clone, Copy)]
pub struct Locks<'b> {
    table: Array<'b>,
    count: Val<'b>,
    /// Added to a bucket's number, to keep apart the threads that write to different copies of it.
    salt: Val<'b>,
}

impl<'b> Job<'b> {
    /// Makes the job's writes go straight to its destinations.
    pub(super) fn open_accumulators(&self, cx: &Cx<'b>) {
        self.open_writers(cx, Vec::new());
    }

    /// The same, but for the accumulators that have one of these writers.
    pub(super) fn open_writers(&self, cx: &Cx<'b>, mut writers: Vec<Writer<'b>>) {
        for accumulator in self.soac.accumulators().filter(|_| !cx.is_extra_pass) {
            let given = writers.iter().position(|writer| writer.accumulator.handle == accumulator.handle);
            let writer = given.map_or_else(|| Writer::new(cx, accumulator), |position| writers.remove(position));
            cx.define(accumulator.handle, Binding::Accumulator(Rc::new(writer)));
        }
    }
}

impl<'b> Cx<'b> {
    pub fn write(&self, token: Var, index: &[Atom], values: &[Atom]) {
        if self.is_extra_pass {
            return;
        }
        let Type::Token(handle) = self.f.ty(token) else { unreachable!("a write takes a token") };
        let Binding::Accumulator(writer) = self.binding(*handle) else { unreachable!("a token names an accumulator") };
        let bounds = index.iter().zip(writer.dests[0].shape()).filter(|_| !writer.accumulator.is_adjoint);
        let inside =
            bounds.fold(self.b.constant(true), |all, (&i, size)| match (upper_bound(self.f, i), size.as_const()) {
                (Some(highest), Some(size)) if highest < size.int() => all,
                _ => all & self.value(i).to(Prim::U64).lt(size.to(Prim::U64)),
            });
        let index = self.values(index);
        let inside = inside & writer.is_in_window(self, &index);
        self.alone(Fence::All, |cx| self.b.when(inside, || writer.update(cx, &index, &cx.items(values))));
    }
}

/// The most that an integer can be, if it is evidently not negative.
fn upper_bound(f: &Function, value: Atom) -> Option<i128> {
    let Op::Prim(op, args) = &f.def(value)?.op else { return None };
    let (prim, constant) = (f.ty(args[0]).prim(), args.iter().rev().find_map(|arg| arg.as_const()).map(|it| it.int()));
    match op {
        PrimOp::And => constant.filter(|&mask| mask >= 0),
        PrimOp::Mod => args[1].as_const().map(|divisor| divisor.int() - 1).filter(|&highest| highest >= 0),
        PrimOp::Convert(to) if prim.is_integer() && to.bits() > prim.bits() => {
            upper_bound(f, args[0]).or((!prim.is_signed()).then(|| (1 << prim.bits()) - 1))
        }
        _ => None,
    }
}

impl<'b> Writer<'b> {
    pub fn new(cx: &Cx<'b>, accumulator: &'b Accumulator) -> Writer<'b> {
        let dests = accumulator.dests.iter().map(|&dest| cx.view(dest)).collect_vec();
        let on_device = dests[0].array.is_block();
        let form = accumulator.operator.as_ref().map(|operator| {
            let (form, algorithm, reason) = choose_form(cx, operator, dests.iter().all(|dest| dest.array.is_block()));
            cx.remark(algorithm, reason);
            form
        });
        let locks = matches!(form, Some(Form::Locked)).then(|| match on_device {
            true => {
                Locks::on_device(cx, Points::new(cx, &cx.values(&cx.f.shape(accumulator.dests[0])[..accumulator.rank])))
            }
            false => Locks::shared(cx, cx.int(0)),
        });
        Writer { accumulator, dests, form, locks, window: None }
    }

    /// The row-major position of an index.
    fn bucket(&self, cx: &Cx<'b>, index: &[Val<'b>]) -> Val<'b> {
        row_major(cx.int(0), index, &self.dests[0].shape())
    }

    fn is_in_window(&self, cx: &Cx<'b>, index: &[Val<'b>]) -> Val<'b> {
        let Some((first, count)) = self.window else { return cx.b.constant(true) };
        (self.bucket(cx, index) - first).to(Prim::U32).lt(count.to(Prim::U32))
    }

    /// The index is in range.
    pub fn update(&self, cx: &Cx<'b>, index: &[Val<'b>], values: &[Item<'b>]) {
        let rows = self.dests.iter().map(|dest| dest.row(index)).collect_vec();
        match (&self.accumulator.operator, &self.form, self.locks) {
            (Some(operator), _, Some(locks)) => {
                let bucket = self.bucket(cx, index);
                let cx = cx.with(|cx| cx.bucket = Some(bucket));
                let rows = rows.into_iter().map(|row| View { is_coherent: true, ..row }).collect_vec();
                locks.of(bucket).hold(|| combine_into(&cx, operator, &rows, values));
            }
            (Some(operator), Some(Form::Plain), _) => combine_into(cx, operator, &rows, values),
            (Some(operator), Some(Form::Packed(words)), _) => update_packed(cx, operator, &words.row(index), values),
            (Some(operator), Some(Form::Separate(components)), _) => {
                for ((component, element), value) in components.iter().zip(&rows).zip(values) {
                    component.update(cx, operator, element, value.scalar());
                }
            }
            _ => rows.iter().zip(values).for_each(|(row, value)| cx.store(row, value)),
        }
    }
}

fn combine_into<'b>(cx: &Cx<'b>, operator: &'b Operator, rows: &[View<'b>], values: &[Item<'b>]) {
    let old = rows.iter().cloned().map(View::read).collect_vec();
    cx.apply(operator, &old, values, |new| {
        let store = || rows.iter().zip(&new).for_each(|(row, new)| cx.store(row, new));
        cx.b.either(kept_left(cx, operator).unwrap_or(cx.b.constant(false)), || {}, store);
    });
}

/// Changes a word by compare-and-swap. `change` gets its value, and a cell for the new one that holds the same.
pub fn swap<'b>(word: Loc<'b>, change: impl FnOnce(Val<'b>, Cell<'b>)) {
    let first = word.atomic_get(Order::Relaxed);
    let (b, seen) = (first.b, first.b.cell(first));
    b.repeat(|| {
        let (expected, new) = (seen.get(), b.cell(seen.get()));
        change(expected, new);
        b.leave_if(new.get().eq(expected));
        seen.set(word.compare_exchange(expected, new.get(), Order::Relaxed));
        b.leave_if(seen.get().eq(expected));
    });
}

impl Component {
    fn update<'b>(self, cx: &Cx<'b>, operator: &'b Operator, element: &View<'b>, value: Val<'b>) {
        let prim = value.prim();
        let op = match self {
            Component::Direct(op) => {
                let (op, value) = if op == PrimOp::Sub { (PrimOp::Add, -value) } else { (op, value) };
                element.at(&[]).atomic_apply(op, value, Order::Relaxed);
                return;
            }
            Component::Swapped(op) => op,
        };
        // In device memory, a narrow element is swapped together with its neighbours in the word.
        let words = element.array.retyped(word_for(prim));
        let per_word = if words.is_block() { words.prim.bytes() / prim.bytes() } else { 1 };
        let word = words.at(element.offset >> per_word.ilog2());
        let shift = (element.offset.to(words.prim) & (per_word - 1)) * prim.bits();
        let others = !(shift.lit(u64::MAX >> (64 - prim.bits())) << shift);

        swap(word, |expected, new| {
            let old = (expected >> shift).low_bits_as(prim);
            let give = |result: Val<'b>| new.set(expected & others | result.bits().to(words.prim) << shift);
            match op {
                Some(op) => give(old.binary(op, value)),
                None => cx.apply(operator, &[Item::Scalar(old)], &[Item::Scalar(value)], |new| give(new[0].scalar())),
            }
        });
    }
}

impl<'b> Locks<'b> {
    fn on_device(cx: &Cx<'b>, buckets: Points<'b>) -> Locks<'b> {
        let buckets = if cx.b.is_known_to_host(buckets.count) { buckets.count } else { cx.int(DEVICE_LOCKS) };
        let count = cx.b.on_host(|| {
            let threads = cx.b.limit(Limit::BlockCount) * cx.b.limit(Limit::BlockSize);
            buckets.min(threads * LOCKS_PER_THREAD).max(1).min(DEVICE_LOCKS).log2_ceil().exp2().named("locks")
        });
        Locks { table: cx.allocate_zeroed(Prim::I32, count), count, salt: cx.int(0) }
    }

    /// All threads of the block must run this.
    pub fn shared(cx: &Cx<'b>, salt: Val<'b>) -> Locks<'b> {
        let count = cx.int(SHARED_LOCKS);
        let table = cx.b.shared(Prim::I32, count);
        cx.run_by(Runner::Block).apart(Fence::Shared, |cx| cx.for_each_lane(count, |lock| table.at(lock).set(0)));
        Locks { table, count, salt }
    }

    fn of(self, bucket: Val<'b>) -> Loc<'b> {
        self.table.at((bucket + self.salt) & (self.count - 1))
    }
}

/// The integer type in which a value is compared and swapped.
pub fn word_for(prim: Prim) -> Prim {
    if prim.bits() == 64 { Prim::U64 } else { Prim::U32 }
}

/// Such an operator may have memory of its own for each bucket, which only the holder of the bucket's lock may use.
pub fn uses_arrays(f: &Function, operator: &Operator) -> bool {
    let any_array = |vars: &[Var]| vars.iter().any(|&var| f.ty(var).is_array());
    any_array(&operator.params) || f.any_stm(&operator.body, &mut |stm| any_array(&stm.results))
}

/// Only memory that can be seen as words lets every type be swapped.
fn choose_form<'b>(cx: &Cx, operator: &Operator, has_words: bool) -> (Form<'b>, Algorithm, &'static str) {
    let (f, forced, processor) = (cx.f, cx.options().atomics, cx.processor());
    let locked = |reason| (Form::Locked, Algorithm::Locks, reason);
    if uses_arrays(f, operator) {
        return locked(USES_ARRAYS);
    }
    let ops = (0..operator.neutral.len()).map(|component| operator.component_op(f, component)).collect_vec();
    if ops.len() > 1 && ops.contains(&None) {
        return locked("its operator's components depend on each other");
    }
    let (mut components, mut algorithm) = (Vec::new(), Algorithm::DirectAtomics);
    let mut reason = "the device has an atomic instruction for its operator";
    for (op, &param) in ops.into_iter().zip(operator.left()) {
        let prim = f.ty(param).prim();
        let is_word = prim.is_integer() && prim.bits() >= processor.atomic_bits;
        let direct = op.filter(|op| match op {
            PrimOp::Add => is_word || prim == Prim::F32 && processor.adds_f32_atomically,
            PrimOp::Sub | PrimOp::Min | PrimOp::Max | PrimOp::And | PrimOp::Or | PrimOp::Xor => is_word,
            _ => false,
        });
        match direct {
            _ if forced == Some(Atomics::Lock) => return locked(FORCED),
            Some(op) if forced != Some(Atomics::Cas) => {
                components.push(Component::Direct(op));
                if prim == Prim::F32 && algorithm == Algorithm::DirectAtomics {
                    reason = "most devices add an `f32` atomically, and the others compare and swap";
                }
            }
            _ if !has_words && !is_word => return locked("shared memory cannot swap its type"),
            _ => {
                components.push(Component::Swapped(op));
                algorithm = Algorithm::CompareAndSwap;
                reason = if direct.is_some() { FORCED } else { "no atomic instruction has its operator and type" };
            }
        }
    }
    (Form::Separate(components), algorithm, reason)
}

/// Whether each of its results is one primitive operation on that component of the two operands.
pub fn is_componentwise(f: &Function, operator: &Operator) -> bool {
    (0..operator.neutral.len()).all(|component| operator.component_op(f, component).is_some())
}
