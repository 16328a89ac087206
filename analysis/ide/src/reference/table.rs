//! The way from the reference compiler's positions back to the source, in a form that needs no database.

use std::cmp::Reverse;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use cranelift_entity::EntityRef;
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use lens_ir::Origin;
use lens_kernels::host::KernelId;
use lens_reference::{Error, Position, Report, Sources};
use lens_runtime::Profile;
use lens_runtime::profile::{Activity, Cause, Event, MAX_EVENTS, Work};
use lens_semantics::{File, program_files};
use lens_syntax::{NodeId, SmolStr};
use serde::{Deserialize, Serialize};

use crate::entry::{is_library, program_has_errors};
use crate::measurement::largest_first;
use crate::{
    Database, Entry, FailureReport, Fault, Frame, Line, Measurement, Place, Spent, TimedWork, index_lines, line_index,
    without_mark,
};

#[derive(Clone, Serialize, Deserialize)]
pub struct SourceTable {
    pub sources: Sources,
    /// One for each of the sources' files.
    files: Vec<FileFacts>,
    /// The entry point's name, which answers for what no expression does.
    entry: Option<Frame>,
}

#[derive(Clone, Serialize, Deserialize)]
struct FileFacts {
    is_library: bool,
    lines: u32,
    /// The first and last line of each, and its name. The shortest come first.
    definitions: Vec<([u32; 2], SmolStr)>,
}

impl SourceTable {
    pub fn new(db: &Database, entry: &Entry) -> SourceTable {
        let files = program_files(db, entry.file).iter().filter(|file| !file.is_prelude(db));
        let with_text = |&file: &File| {
            Some(((file.path(db).to_owned(), file.text(db)?.to_owned()), FileFacts::new(db, entry.file, file)))
        };
        let (texts, files) = files.filter_map(with_text).unzip();
        let frame = |name| Frame { line: Line::of(db, name), function: entry.name.clone(), is_library: false };
        let sources = Sources { root: entry.file.path(db).to_owned(), files: texts };
        SourceTable { sources, files, entry: entry.span(db).map(frame) }
    }

    /// Of a program that has entry points, all of which we can compile.
    pub fn if_compilable(db: &Database, file: File) -> Option<SourceTable> {
        let is_valid = !program_has_errors(db, file);
        let entries = Entry::all(db, file);
        let compiles = is_valid && entries.iter().all(|entry| entry.code(db, lens_passes::Stage::Expand).is_ok());
        entries.first().filter(|_| compiles).map(|entry| SourceTable::new(db, entry))
    }

    /// `version` is that of the reference compiler.
    pub fn blame(&self, error: Error, version: &str) -> FailureReport {
        let places = |message| Position::trace(message).iter().filter_map(|at| self.place(at)).collect_vec();
        match &error {
            Error::Rejected(message) => {
                let trace = places(message);
                let reason = message.lines().skip(usize::from(!trace.is_empty())).join("\n");
                let message =
                    format!("futhark {version} cannot compile this program, although futhark-lens can\n{reason}");
                FailureReport { trace, ..Fault::Environment.because(message) }
            }
            Error::Failed(message) => {
                let reason = message.split("Backtrace:").next().unwrap_or_default().trim_start_matches("Error: ");
                FailureReport { trace: places(message), ..Fault::Program.because(reason.trim()) }
            }
            Error::Environment(message) => Fault::Environment.because(message),
            Error::Unsupported(message) => Fault::Compiler.because(message),
        }
    }

    /// Divides the measurement's time as the report says. What no event accounts for is the host's.
    pub fn add_report(&self, measured: &mut Measurement, report: &Report) {
        let by_name = self.divide_time(measured, report);
        let timeline = timeline(report, |event| by_name.get_index_of(event.name.as_str()));
        let activities = by_name.into_values().collect_vec();
        let work = activities.iter().enumerate().map(|(position, activity)| timed_work(measured, position, activity));
        measured.work = work.sorted_by_key(|work| Reverse(work.activity.time)).collect();

        let owner = |provenance| self.frames(provenance).into_iter().find(|frame| !frame.is_library);
        measured.held = largest_first(report.held.iter().filter_map(|(at, bytes)| Some((owner(at)?.line, *bytes))));
        let held = report.held.iter().map(|(_, bytes)| *bytes).fold(0, u64::saturating_add);
        measured.profile = Some(Profile {
            wall: measured.times.median,
            activities,
            timeline,
            peak_bytes: report.peak_bytes,
            resident_bytes: report.peak_bytes.saturating_sub(held),
            ..Profile::default()
        });
    }

    /// Sets the measurement's frames and call paths, and gives the activities that those refer to, by name.
    fn divide_time<'r>(&self, measured: &mut Measurement, report: &'r Report) -> IndexMap<&'r str, Activity> {
        let total = measured.times.median;
        let watched: Duration = report.events.iter().map(|event| event.time).sum();
        // Watching a call slows it.
        let scale = total.div_duration_f64(report.wall.unwrap_or(total).max(watched).max(Duration::from_nanos(1)));

        let mut frames = IndexSet::new();
        let mut spent_at = |provenance: &str, cause: Cause, time: Duration| {
            let stack = self.frames(provenance).into_iter().map(|frame| frames.insert_full(frame).0).collect();
            Spent { stack, cause, sweep: lens_ir::Sweep::Primal, time, is_estimate: false }
        };
        let mut activities = IndexMap::<&str, Activity>::new();
        let mut spent = Vec::new();
        for event in &report.events {
            let time = event.time.mul_f64(scale);
            let slot = activities.entry(&event.name);
            let position = slot.index();
            let activity = slot.or_insert_with(|| blank_activity(event, position));
            activity.launches += event.count;
            activity.time += time;
            spent.push(spent_at(&event.provenance, Cause::Device(position), time));
        }
        let rest = total.saturating_sub(spent.iter().map(|spent| spent.time).sum());
        spent.push(spent_at("", Cause::Host, rest));
        measured.frames = frames.into_iter().collect();
        measured.spent = spent;
        activities
    }

    /// Innermost first, and never without a line of the user's.
    pub(super) fn frames(&self, provenance: &str) -> Vec<Frame> {
        let mut frames = Position::stack(provenance).iter().filter_map(|at| self.frame(at)).dedup().collect_vec();
        if frames.iter().all(|frame| frame.is_library) {
            frames.extend(self.entry.clone());
        }
        frames
    }

    pub(super) fn frame(&self, at: &Position) -> Option<Frame> {
        let file = self.file(&at.file)?;
        let FileFacts { is_library, lines, definitions } = &self.files[file];
        let number = at.start.0.checked_sub(1).filter(|number| number < lines)?;
        let definition = definitions.iter().find(|([first, last], _)| (*first..=*last).contains(&number));
        Some(Frame {
            line: Line { path: self.sources.files[file].0.clone(), number },
            function: definition.map(|(_, name)| name.clone()).unwrap_or_default(),
            is_library: *is_library,
        })
    }

    fn place(&self, at: &Position) -> Option<Place> {
        let (path, text) = &self.sources.files[self.file(&at.file)?];
        let lines = index_lines(text);
        let offset = |(line, column): (u32, u32)| {
            let range = lines.line(line.checked_sub(1)?)?;
            let line = without_mark(&text[range]);
            let rest: usize = line.chars().skip(column.saturating_sub(1) as usize).map(char::len_utf8).sum();
            Some(u32::from(range.end()) - rest as u32)
        };
        let start = offset(at.start)?;
        Some(Place::of_bytes(path.clone(), start..offset(at.end)?.max(start)))
    }

    /// A name starts in the root's folder, unless the compiler ran elsewhere. Then the most alike path is taken.
    fn file(&self, name: &str) -> Option<usize> {
        if name.starts_with("/prelude/") {
            return None;
        }
        let folder = self.sources.root.parent().unwrap_or(Path::new(""));
        let beside_root = names_in(&folder.join(name));
        let named = names_in(name.as_ref());
        let likeness = |(position, (path, _)): (usize, &(PathBuf, String))| {
            let path = names_in(path);
            let shared = path.iter().rev().zip(named.iter().rev()).take_while(|(own, other)| own == other).count();
            (shared > 0).then_some((path == beside_root, shared, Reverse(path.len()), position))
        };
        self.sources.files.iter().enumerate().filter_map(likeness).max().map(|(.., position)| position)
    }
}

impl FileFacts {
    fn new(db: &Database, root: File, file: File) -> FileFacts {
        let (lines, source_map) = (line_index(db, file), &file.parsed(db).source_map);
        let definitions = file.items(db).items.iter().filter_map(|(id, item)| {
            let range = source_map.range(id.site(NodeId::ITEM))?;
            Some(([range.start(), range.end()].map(|offset| lines.line_col(offset).line), item.name.clone()))
        });
        FileFacts {
            is_library: is_library(db, root, file),
            lines: lines.line_col(lines.len()).line + 1,
            definitions: definitions.sorted_by_key(|([first, last], _)| last - first).collect(),
        }
    }
}

/// Those of its folders and its file, once each `..` has undone the name before it.
fn names_in(path: &Path) -> Vec<PathBuf> {
    let mut names = Vec::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => names.push(name.into()),
            Component::ParentDir => {
                names.pop();
            }
            _ => {}
        }
    }
    names
}

/// Its id and its origin stand for nothing in our code.
fn blank_activity(event: &lens_reference::Event, position: usize) -> Activity {
    Activity {
        work: if event.is_kernel { Work::Kernel(KernelId::new(position)) } else { Work::Copy },
        name: event.name.as_str().into(),
        origin: Origin::NONE,
        launches: 0,
        time: Duration::ZERO,
        bytes: None,
        float_operations: [0; 2],
        threads: None,
        registers: Vec::new(),
    }
}

/// A report has no starting times, so each event follows the one before at once.
fn timeline(report: &Report, activity: impl Fn(&lens_reference::Event) -> Option<usize>) -> Vec<Event> {
    let events = report.sequence.iter().take(MAX_EVENTS).scan(Duration::ZERO, |end, &(event, time)| {
        let start = std::mem::replace(end, *end + time);
        Some(Event { activity: activity(&report.events[event])?, start, end: *end })
    });
    events.collect()
}

fn timed_work(measured: &Measurement, position: usize, activity: &Activity) -> TimedWork {
    let own = measured.spent.iter().filter(|spent| spent.cause == Cause::Device(position));
    let line = own.max_by_key(|spent| spent.time).and_then(|spent| measured.owner(spent)).cloned();
    TimedWork { activity: activity.clone(), line, choices: Vec::new() }
}
