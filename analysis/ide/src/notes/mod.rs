//! The passes' remarks, put in the user's words and at the user's expressions.
//!
//! A [`Note`] is one thing that can be said about one expression, for one entry point. Hovers, hints, warnings and
//! `explain` all choose among the same notes, so they cannot disagree. A [`NoteWriter`] writes them, with a file for each
//! topic. A note gives a formula, and beside it the number in the selected [scenario](crate::scenario).
//!
//! All notes are about the entry point's target, and whoever shows them names it.

mod access;
mod algorithms;
mod allocations;
mod arrays;
mod contents;
mod derivatives;
mod expansion;
mod flattening;
mod fusion;
mod kernels;
mod naming;
mod shared_memory;
pub(crate) mod tiling;
mod vectors;

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use indexmap::IndexMap;
use itertools::{Either, Itertools};
use lens_ir::{Origin, Program};
use lens_passes::{RemarkKind, Stage};
use lens_runtime::profile::Allocation;
use lens_semantics::{File, Location, Span};
use lens_syntax::SmolStr;
use rustc_hash::FxHashMap;
use serde::Serialize;

use self::contents::Contents;
pub(crate) use self::expansion::Terms;
pub(crate) use self::kernels::Extent;
use self::naming::{array_name, declaration, name_or};
pub(crate) use self::naming::{array_type, bytes_of, factor, formula};
use crate::inventory::Inventory;
use crate::place::{line_number, operation_span, source_text};
use crate::scenario::Scenario;
use crate::{Code, Database, Entry, Line, Paragraph, Subject, Target, Workbench, format};

/// Quoted code is cut off after so many characters.
const QUOTE_WIDTH: usize = 40;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Note {
    pub span: Span,
    pub topic: Topic,
    pub paragraph: Paragraph,
    pub weight: Weight,
}

/// In the order in which a hover tells of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Topic {
    Derivative,
    Expansion,
    Fusion,
    Kernels,
    Versions,
    Flattening,
    Access,
    Memory,
}

/// Where a note is shown. Each level is also shown wherever those before it are.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Weight {
    Hover,
    Explain,
    /// At the end of the line, in these few words.
    Hint(Rank, String),
    Warning {
        hint: String,
        message: String,
    },
}

/// A line shows the first of its hints in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Rank {
    Warning,
    /// It may well cost a large factor.
    Hazard,
    Expansion,
    /// The rest follows from it.
    Version,
    /// Memory or a pass over it that the source does not show.
    Overhead,
    Kernels,
    Fusion,
}

/// What the notes are wanted for, which spares the work on the others.
#[derive(Clone, Copy)]
pub enum Wanted<'a> {
    About(&'a Subject),
    Overview,
    /// The overview, and what only a hover tells of each operation.
    Everything,
    Hints,
}

struct NoteWriter<'a> {
    db: &'a Database,
    workbench: &'a Workbench,
    entry: &'a Entry,
    /// The one being read.
    file: File,
    wanted: Wanted<'a>,
    /// Of the last stage that the entry point reaches.
    code: Code<'a>,
    program: &'a Program,
    scenario: Scenario<'a>,
    /// Empty unless that stage is `expand`.
    inventory: Inventory,
    /// What each origin allocated, in a run of this very text.
    measured: IndexMap<Origin, Allocation>,
    contents: OnceCell<Contents>,
    /// Many statements share an origin, and that of fused or shared code has many contributors.
    known_sites: RefCell<FxHashMap<Origin, Rc<[Location]>>>,
    /// For each kernel's name, the positions of the remarks on its algorithm.
    algorithm_remarks: OnceCell<HashMap<SmolStr, Vec<usize>>>,
    /// For each kernel's full name, the remarks that hold only if it runs.
    kernel_choices: OnceCell<HashMap<&'a str, &'a [String]>>,
    notes: RefCell<Vec<Note>>,
}

/// What there is to say, in `file`, about the code that it gives `entry`. In order of position and topic.
pub fn notes(db: &Database, workbench: &Workbench, entry: &Entry, file: File, wanted: Wanted) -> Vec<Note> {
    let reached = [Stage::Expand, Stage::Simplify, Stage::Fuse]
        .into_iter()
        .find_map(|stage| Some((stage, entry.code(db, stage).ok()?)));
    let Some((stage, code)) = reached else { return Vec::new() };
    let program = &code.compiled.program;
    let scenario = Scenario::selected(db, workbench, entry, program);
    let profile = workbench.last_run(db, entry).and_then(|last| last.current()?.profile.as_ref());
    let inventory = (stage == Stage::Expand).then(|| Inventory::new(db, program, entry.target(), &scenario, profile));
    let allocations = profile.into_iter().flat_map(|profile| &profile.allocations);
    let writer = NoteWriter {
        db,
        workbench,
        entry,
        file,
        wanted,
        code,
        program,
        scenario,
        inventory: inventory.unwrap_or_default(),
        measured: allocations.map(|allocation| (allocation.origin, *allocation)).collect(),
        contents: OnceCell::new(),
        known_sites: RefCell::default(),
        algorithm_remarks: OnceCell::new(),
        kernel_choices: OnceCell::new(),
        notes: RefCell::default(),
    };
    writer.write_notes();
    let mut notes = writer.notes.into_inner();
    notes.sort_by_key(|note| (note.span.range.start(), note.topic));
    // A stencil reads one array in the same way many times in a line.
    let place = |note: &Note| match note.topic {
        Topic::Access => Either::Left(line_number(db, note.span)),
        _ => Either::Right(note.span),
    };
    notes.into_iter().unique_by(|note| (place(note), note.paragraph.clone(), note.weight.clone())).collect()
}

impl NoteWriter<'_> {
    fn write_notes(&self) {
        self.derivatives();
        self.untiled_products();
        self.kernels();
        self.vectorisation();
        self.choices();
        self.shared_memory();
        self.allocations();
        self.arrays();
        self.memory_facts();
        for remark in &self.code.compiled.remarks {
            self.db.poll();
            match &remark.kind {
                RemarkKind::Fusion(fusion) => self.fusion(fusion),
                RemarkKind::Flatten(flatten) => self.flattening(flatten),
                RemarkKind::Layout(layout) => self.access(layout),
                RemarkKind::Memory(_) => {}
                RemarkKind::Expand(expand) => self.expand_remark(expand),
            }
        }
    }

    /// Where the reader sees each of the origin's contributors, the primary one first.
    fn sites(&self, origin: Origin) -> impl Iterator<Item = Location> + use<> {
        self.db.poll();
        let find = || self.code.compiled.sources.sites_in(self.file, &self.program.tables.origins, origin).into();
        let sites = self.known_sites.borrow_mut().entry(origin).or_insert_with(find).clone();
        (0..sites.len()).map(move |position| sites[position])
    }

    fn site(&self, origin: Origin) -> Option<Location> {
        self.code.site_in(self.file, origin)
    }

    fn contents(&self) -> &Contents {
        self.contents.get_or_init(|| Contents::new(self.db, self.program, &self.inventory))
    }

    fn is_on_cpu(&self) -> bool {
        self.entry.target() == Target::Cpu
    }

    fn subject(&self) -> Option<&Subject> {
        if let Wanted::About(subject) = self.wanted { Some(subject) } else { None }
    }

    /// Adds a note on an operation, unless another one is asked about.
    fn say(&self, at: Option<Location>, topic: Topic, write: impl FnOnce() -> (Paragraph, Weight)) {
        if let Some(at) = at.filter(|&at| self.subject().is_none_or(|subject| subject.is_operation(at))) {
            self.add(at, topic, write());
        }
    }

    /// Adds a note on the operation that makes an array, which is also a note on the variable that holds it.
    fn say_of_array(&self, origin: Origin, name: &str, topic: Topic, write: impl FnOnce() -> (Paragraph, Weight)) {
        let is_asked = |at, subject: &Subject| subject.is_operation(at) || subject.is_variable(self.db, name, at);
        if let Some(at) = self.sites(origin).find(|&at| self.subject().is_none_or(|it| is_asked(at, it))) {
            self.add(at, topic, write());
        }
    }

    fn add(&self, at: Location, topic: Topic, (paragraph, weight): (Paragraph, Weight)) {
        self.db.poll();
        let span = match (self.wanted, &weight) {
            (Wanted::About(subject), _) => Some(subject.span),
            (Wanted::Overview, Weight::Hover) | (Wanted::Hints, Weight::Hover | Weight::Explain) => None,
            _ => operation_span(self.db, at),
        };
        if let Some(span) = span {
            self.notes.borrow_mut().push(Note { span, topic, paragraph, weight });
        }
    }

    /// Groups things by where the reader sees them.
    fn by_site<T>(&self, things: impl Iterator<Item = (Origin, T)>) -> IndexMap<Location, Vec<T>> {
        let mut groups = IndexMap::<_, Vec<T>>::new();
        for (origin, thing) in things {
            if let Some(at) = self.site(origin) {
                groups.entry(at).or_default().push(thing);
            }
        }
        groups
    }

    /// The origin's text and line, as in "`map f xs` (line 3)".
    fn quote(&self, origin: Origin) -> String {
        let in_file = self.site(origin).and_then(|at| operation_span(self.db, at));
        let Some(span) = in_file.or_else(|| self.code.span(origin)) else { return "code of the prelude".to_owned() };
        let text = format::abridge(&source_text(self.db, span.file)[span.range], QUOTE_WIDTH).replace('`', "'");
        match span.file == self.file {
            true => format!("`{text}` (line {})", line_number(self.db, span) + 1),
            false => format!("`{text}` ({})", Line::of(self.db, span)),
        }
    }
}

impl Weight {
    pub fn hint(&self) -> Option<(Rank, &str)> {
        match self {
            Weight::Warning { hint, .. } => Some((Rank::Warning, hint)),
            Weight::Hint(rank, hint) => Some((*rank, hint)),
            Weight::Hover | Weight::Explain => None,
        }
    }

    /// The message, if it is a warning.
    pub fn into_warning(self) -> Option<String> {
        if let Weight::Warning { message, .. } = self { Some(message) } else { None }
    }
}

/// A note that is a warning in its own words.
fn warning(hint: &str, message: String) -> (Paragraph, Weight) {
    (Paragraph::new(format!("{message}.")), Weight::Warning { hint: hint.to_owned(), message })
}
