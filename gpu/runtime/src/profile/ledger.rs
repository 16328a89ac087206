//! Gives every moment of a recorded run to one owner.
//!
//! While the device works, the time is that work's. Otherwise it belongs to what the host is doing. The host times each
//! *spell* in which it queues work, allocates or waits, and the rest is the interpreter's.

use std::ops::Range;
use std::time::{Duration, Instant};

use lens_ir::Origin;
use lens_kernels::host::HostOp;
use rustc_hash::FxHashMap;

use super::{Work, median};
use crate::whereabouts::Site;

/// Of the time of some work, whatever the overhead of timing it is thought to be.
const LEAST_KEPT: f64 = 0.05;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effort {
    Queueing,
    Allocating,
    /// Waiting for a value.
    Reading,
    /// Waiting for the end of the run.
    Ending,
}

pub(crate) struct OpenSpell {
    pub site: Site,
    pub effort: Effort,
    start: Instant,
}

pub(super) struct Spell {
    site: Site,
    effort: Effort,
    time: Duration,
    /// How many pieces of work had been queued at its end.
    queued: usize,
    /// Whether they were all done by then.
    drains: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Account {
    Device(Work, Origin),
    Launch(Work, Origin),
    Wait,
    Allocation,
    Host,
}

#[derive(Default)]
pub(super) struct Ledger {
    pub entries: FxHashMap<(Site, Account), Duration>,
    /// How many pieces of work each site has queued.
    pub pieces: FxHashMap<(Site, Work, Origin), u32>,
    /// What is left for the host's own steps, which the sampler divides.
    pub interpreting: Duration,
}

impl Effort {
    /// Nothing, for an operation that is over too soon to time.
    pub fn of(op: &HostOp) -> Option<Effort> {
        match op {
            HostOp::Launch(_) | HostOp::Copy(_) | HostOp::Clear(_) => Some(Effort::Queueing),
            HostOp::Alloc { .. } => Some(Effort::Allocating),
            _ => None,
        }
    }
}

impl OpenSpell {
    pub fn new(site: Site, effort: Effort) -> OpenSpell {
        OpenSpell { site, effort, start: Instant::now() }
    }

    pub(super) fn close(self, queued: usize, drains: bool) -> Spell {
        Spell { site: self.site, effort: self.effort, time: self.start.elapsed(), queued, drains }
    }
}

impl Ledger {
    /// `times` and `work` describe each piece of work.
    pub fn new(
        wall: Duration,
        spells: &[Spell],
        times: &[Range<Duration>],
        work: impl Fn(usize) -> (Work, Origin),
    ) -> Ledger {
        let mut ledger = Ledger::default();
        let mut done = 0;
        for stretch in spells.split_inclusive(|spell| spell.drains) {
            let mut pieces = Vec::new();
            for (position, spell) in stretch.iter().enumerate().filter(|(_, spell)| spell.effort == Effort::Queueing) {
                let new = done..spell.queued.min(times.len());
                done = spell.queued;
                pieces.extend(new.map(|piece| Piece {
                    spell: position,
                    work: work(piece),
                    time: times[piece].clone(),
                }));
            }
            ledger.add_stretch(stretch, &pieces);
        }
        ledger.interpreting = wall.saturating_sub(ledger.entries.values().sum());
        ledger
    }

    /// Each entry's median.
    pub fn typical(ledgers: &[Ledger]) -> Ledger {
        let middle = |time: &dyn Fn(&Ledger) -> Duration| median(ledgers.iter().map(time));
        let mut entries = FxHashMap::default();
        for &key in ledgers.iter().flat_map(|ledger| ledger.entries.keys()) {
            entries
                .entry(key)
                .or_insert_with(|| middle(&|ledger| ledger.entries.get(&key).copied().unwrap_or_default()));
        }
        let pieces = ledgers.first().map(|ledger| ledger.pieces.clone()).unwrap_or_default();
        Ledger { entries, pieces, interpreting: middle(&|ledger| ledger.interpreting) }
    }

    /// Takes out what timing has added to so many pieces of work, but no more than `excess` in all.
    pub fn discount(&mut self, each: Duration, excess: Duration) {
        let all: u32 = self.pieces.values().sum();
        let each = each.min(excess / all.max(1));
        for (&(site, work, origin), &pieces) in &self.pieces {
            let keys = [Account::Launch(work, origin), Account::Device(work, origin)].map(|account| (site, account));
            let whole: Duration = keys.iter().filter_map(|key| self.entries.get(key)).sum();
            let kept = (1.0 - (each * pieces).div_duration_f64(whole)).max(LEAST_KEPT);
            keys.into_iter().for_each(|key| _ = self.entries.entry(key).and_modify(|time| *time = time.mul_f64(kept)));
        }
    }

    pub fn total(&self) -> Duration {
        self.entries.values().sum::<Duration>() + self.interpreting
    }

    /// The spells from one moment when the device is idle to the next, and the work that they queued.
    fn add_stretch(&mut self, spells: &[Spell], pieces: &[Piece]) {
        let mut busy = Duration::ZERO;
        let mut launches = vec![None; spells.len()];
        for Piece { spell, work: (work, origin), time } in pieces {
            busy += self.add(spells[*spell].site, Account::Device(*work, *origin), time.end.saturating_sub(time.start));
            *self.pieces.entry((spells[*spell].site, *work, *origin)).or_default() += 1;
            launches[*spell] = Some(Account::Launch(*work, *origin));
        }
        // The device works mostly during the last spells: the wait, and a launch that finds the queue full.
        for (spell, launch) in spells.iter().zip(launches).rev() {
            let own = spell.time.saturating_sub(busy);
            busy -= spell.time - own;
            match spell.effort {
                Effort::Queueing => _ = self.add(spell.site, launch.unwrap_or(Account::Host), own),
                Effort::Allocating => _ = self.add(spell.site, Account::Allocation, own),
                Effort::Reading | Effort::Ending => self.add_wait(spell, own, spells, pieces),
            }
        }
    }

    /// The device was idle for this part of a wait: between pieces of work, or before the first and after the last.
    fn add_wait(&mut self, wait: &Spell, idle: Duration, spells: &[Spell], pieces: &[Piece]) {
        let gaps = || pieces.windows(2).map(|pair| (&pair[1], pair[1].time.start.saturating_sub(pair[0].time.end)));
        let between: Duration = gaps().map(|(_, gap)| gap).sum();
        let scale = if between > idle { idle.div_duration_f64(between) } else { 1.0 };
        let launch = |piece: &Piece| (spells[piece.spell].site, Account::Launch(piece.work.0, piece.work.1));
        for (piece, gap) in gaps() {
            let (site, account) = launch(piece);
            self.add(site, account, gap.mul_f64(scale));
        }
        // No line asks for the wait at the end. It is a part of running the last work.
        let last = pieces.last().filter(|_| wait.effort == Effort::Ending);
        let (site, account) = last.map_or((wait.site, Account::Wait), launch);
        self.add(site, account, idle.saturating_sub(between));
    }

    fn add(&mut self, site: Site, account: Account, time: Duration) -> Duration {
        *self.entries.entry((site, account)).or_default() += time;
        time
    }
}

struct Piece {
    /// The position of the one that queued it, in its stretch.
    spell: usize,
    work: (Work, Origin),
    time: Range<Duration>,
}

#[test]
fn the_devices_time_is_taken_out_of_the_wait_and_the_rest_goes_to_what_caused_it() {
    let micros = Duration::from_micros;
    let site = |step| Site { context: 0, step };
    let spell = |step, effort, time, queued| Spell {
        site: site(step),
        effort,
        time: micros(time),
        queued,
        drains: effort == Effort::Reading,
    };
    let spells =
        [spell(0, Effort::Queueing, 2, 1), spell(1, Effort::Queueing, 3, 2), spell(2, Effort::Reading, 100, 2)];
    let times = [micros(0)..micros(50), micros(54)..micros(84)];
    let ledger = Ledger::new(micros(112), &spells, &times, |_| (Work::Copy, Origin::NONE));

    let (device, launch) = (Account::Device(Work::Copy, Origin::NONE), Account::Launch(Work::Copy, Origin::NONE));
    let owners = [(0, device), (1, device), (0, launch), (1, launch), (2, Account::Wait)];
    assert_eq!(owners.map(|(step, account)| ledger.entries[&(site(step), account)].as_micros()), [50, 30, 2, 7, 16]);
    assert_eq!((ledger.interpreting, ledger.total()), (micros(7), micros(112)));
}
