//! Reads and writes that are scattered over a large array, and atomics that meet. Only a run can tell either.

use itertools::Itertools;
use lens_ir::{Op, Var};
use lens_runtime::Profile;
use lens_runtime::profile::{Access, Cause, Threads};
use lens_semantics::Span;

use super::case::{Case, Kernel, number, seconds};
use super::{Finding, Kind, Words};
use crate::{Line, format};

/// Less memory than this stays in a cache.
const LARGE: u64 = 3 << 20;
/// An access is scattered if this share of its executions are.
const SCATTERED: f64 = 0.5;
/// What a miss of the cache costs, in additions. A collision costs about as much.
const MISS: f64 = 100.0;
/// Misses and collisions are to blame only if they would be this much of the kernel's work.
const TELLING: f64 = 0.3;
/// Atomics contend if this share of them meet their neighbours.
const COLLIDING: f64 = 0.05;
/// With at most this many buckets, the threads that share a copy of a histogram are bound to meet.
const FEW_BUCKETS: f64 = 16.0;
const MANY_UPDATES: f64 = 100_000.0;

impl Case<'_> {
    pub(super) fn accesses(&self) -> Vec<Finding> {
        let Some((_, profile)) = self.run else { return Vec::new() };
        // A kernel with too few threads has a finding of its own, and its threads have no neighbours to speak of.
        let is_wide = |kernel: &&Kernel| self.is_on_cpu() || kernel.points.is_none_or(|points| points >= 64.0);
        let watched = profile.accesses.iter().filter_map(|it| Some((it, self.kernel_of(it.activity).filter(is_wide)?)));
        let of_access = |(access, kernel)| {
            self.colliding(profile, access, kernel).or_else(|| self.scattered(profile, access, kernel))
        };
        watched
            .filter_map(of_access)
            .chain(self.kernels.iter().filter_map(|it| self.few_buckets(profile, it)))
            .collect()
    }

    fn scattered(&self, profile: &Profile, access: &Access, kernel: &Kernel) -> Option<Finding> {
        let share = (access.scattered as f64 / access.executions as f64).min(1.0);
        let is_telling = self.is_telling(profile, access, access.scattered);
        let is_scattered = share >= SCATTERED && access.spanned_bytes >= LARGE && !self.only_reorders(access, kernel);
        let span = self.span(&access.path).filter(|_| is_scattered && is_telling)?;
        let name = self.accessed(access, kernel).and_then(|array| self.name(kernel.at.function, array, span));
        let (verb, noun) = if access.writes { ("writes", "write") } else { ("reads", "read") };
        let neighbour = if self.is_on_cpu() { "the one before" } else { "the next thread's" };
        self.finding(Kind::Access, Some(span), self.line_seconds(profile, access, span), || Words {
            title: format!("{} {verb} {} at scattered places", self.quote(span), name.as_deref().unwrap_or("an array")),
            cause: format!(
                "{} of its {} {noun}s are in another cache line than {neighbour}, and they range over {} of memory.",
                format::percent(share),
                number(access.executions as f64),
                format::bytes(access.spanned_bytes)
            ),
            advice:
                "order the indices or the array so that neighbouring iterations use neighbouring elements, or make the \
                     array small enough for a cache"
                    .to_owned(),
        })
    }

    /// A copy of all that it spans, as in a transposition, goes in an order that the source has no say in.
    fn only_reorders(&self, access: &Access, kernel: &Kernel) -> bool {
        let Op::Copy { array, .. } = kernel.at.stm.op else { return false };
        self.array_bytes(kernel.at, array).is_some_and(|copied| copied >= access.spanned_bytes as f64)
    }

    fn colliding(&self, profile: &Profile, access: &Access, kernel: &Kernel) -> Option<Finding> {
        let share = (access.collisions as f64 / access.executions as f64).min(1.0);
        let is_update = kernel.at.statements().iter().any(|stm| matches!(stm.op, Op::Write { .. }));
        let is_telling =
            access.executions as f64 >= MANY_UPDATES && self.is_telling(profile, access, access.collisions);
        let span = self.span(&access.path).filter(|_| is_update && share >= COLLIDING && is_telling)?;
        let neighbour = if self.is_on_cpu() { "the update before" } else { "the next thread's" };
        self.finding(Kind::Contention, Some(span), self.line_seconds(profile, access, span), || Words {
            title: format!("{} has many threads updating the same buckets", self.quote(span)),
            cause: format!(
                "{} of its atomic updates go to the same bucket as {neighbour}, and wait their turn.",
                format::percent(share)
            ),
            advice: "take the busiest buckets out of the histogram, and compute each with a `reduce`".to_owned(),
        })
    }

    fn few_buckets(&self, profile: &Profile, kernel: &Kernel) -> Option<Finding> {
        let Op::Soac(soac) = &kernel.at.stm.op else { return None };
        let histogram = soac.accumulators().find(|it| it.operator.is_some()).filter(|_| !self.is_on_cpu())?;
        let shape = &kernel.at.function.shape(histogram.dests[0])[..histogram.rank];
        let buckets = Some(self.scenario.product(kernel.at.id.0, shape)? as f64).filter(|&it| it <= FEW_BUCKETS)?;
        let updates = kernel.points.filter(|&points| points >= MANY_UPDATES)?;
        let write = kernel.at.statements().into_iter().find(|stm| matches!(stm.op, Op::Write { .. }))?;
        // Other work in the kernel leaves the threads time to miss each other.
        let span = self.code.span(write.origin).filter(|_| kernel.work.is_some_and(|work| work < MISS))?;
        let seconds = seconds(profile, |it| matches!(it.cause, Cause::Device(it) if kernel.activities.contains(&it)));
        self.finding(Kind::Contention, Some(span), seconds, || Words {
            title: format!("{} has many threads updating few buckets", self.quote(span)),
            cause: format!("{} atomic updates go to {}.", number(updates), format::count(buckets as usize, "bucket")),
            advice: "compute all buckets in one `reduce` over a tuple, which needs no atomics".to_owned(),
        })
    }

    /// Whether so many misses would be much of the work of the access's kernel.
    fn is_telling(&self, profile: &Profile, access: &Access, misses: u64) -> bool {
        let activity = &profile.activities[access.activity];
        let work = activity.threads.map_or(0.0, Threads::work);
        misses as f64 * MISS >= TELLING * work * activity.launches as f64
    }

    /// That of the span's line, in the access's kernel.
    fn line_seconds(&self, profile: &Profile, access: &Access, span: Span) -> f64 {
        let line = Some(Line::of(self.db, span));
        let is_on_line = |path: &[_]| self.span(path).map(|span| Line::of(self.db, span)) == line;
        seconds(profile, |it| it.cause == Cause::Device(access.activity) && is_on_line(&it.path))
    }

    fn accessed(&self, access: &Access, kernel: &Kernel) -> Option<Var> {
        let own = kernel.at.statements().into_iter().filter(|stm| Some(&stm.origin) == access.path.first());
        let arrays = own.filter_map(|stm| match stm.op {
            Op::Index { array, .. } if !access.writes => Some(array),
            Op::Update { array, .. } if access.writes => Some(array),
            _ => None,
        });
        arrays.dedup().exactly_one().ok()
    }
}
