//! All that the explorer page shows of one entry point.
//!
//! Whatever comes from the source has a *link*: a position in [`Exploration::links`], which says where.

mod flame;
mod layouts;
mod run;
mod versions;

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use itertools::Itertools;
use lens_semantics::{File, Span};
use lens_syntax::{TextRange, TextSize};
use serde::Serialize;

use crate::inventory::Inventory;
use crate::place::{source_text, text_before, without_mark};
use crate::scenario::Scenario;
use crate::{
    Code, Database, Entry, Finding, ListedFinding, Paragraph, Stage, Summary, Target, Wanted, Weight, Workbench,
    ir_text, line_index, notes, profile,
};

type Link = Option<usize>;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Exploration {
    pub entry: String,
    /// The one that every part of the page describes.
    pub target: Target,
    /// Where the last run was, if not on that target.
    pub elsewhere: Option<Target>,
    /// What the numbers are for.
    pub input: Option<String>,
    /// The entry point's own comes first.
    pub files: Vec<SourceFile>,
    pub links: Vec<Stretch>,
    pub stages: Vec<StageText>,
    pub findings: Vec<LinkedFinding>,
    /// What there is to say if there are none.
    #[serde(rename = "allClear")]
    pub all_clear: Option<String>,
    pub notes: Vec<LinkedNote>,
    pub versions: Vec<versions::Node>,
    pub layouts: Vec<layouts::Layout>,
    pub memory: run::Memory,
    pub timeline: Option<run::Timeline>,
    pub flame: Option<flame::Flame>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SourceFile {
    pub path: PathBuf,
    pub text: String,
    /// Each line's share of the last run.
    pub times: Vec<(u32, String)>,
}

/// Each end is a line and a UTF-16 column, counted from 0.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Stretch {
    pub file: usize,
    pub start: [usize; 2],
    pub end: [usize; 2],
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct StageText {
    pub name: String,
    pub text: String,
    pub lines: Vec<Link>,
    /// Why there is no text.
    pub failure: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct LinkedNote {
    pub link: Link,
    pub warning: Option<String>,
    #[serde(flatten)]
    pub paragraph: Paragraph,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct LinkedFinding {
    pub link: Link,
    #[serde(flatten)]
    pub finding: ListedFinding,
}

/// Another compiler's listing of the program, or why there is none.
pub struct ForeignStage {
    pub name: &'static str,
    pub listing: Result<String, String>,
}

#[derive(Default)]
struct Linker(RefCell<IndexSet<Span>>);

/// The entry point after expansion, with the numbers of its selected input.
struct Expanded<'a> {
    code: Code<'a>,
    scenario: Scenario<'a>,
    inventory: Inventory,
    linker: &'a Linker,
}

pub fn explore(
    db: &Database,
    workbench: &Workbench,
    entry: &Entry,
    stages: &[Stage],
    foreign: Option<&ForeignStage>,
) -> Exploration {
    let (linker, entry) = (Linker::default(), &workbench.explained(entry));
    let last = workbench.last_run(db, entry);
    let mut page = Exploration {
        entry: entry.name.to_string(),
        target: entry.target(),
        elsewhere: last.and_then(|last| last.elsewhere),
        input: workbench.input(db, entry).map(|input| input.label(db, entry)),
        stages: stages.iter().map(|&stage| linker.stage(db, entry, stage)).collect(),
        ..Exploration::default()
    };
    page.stages.extend(foreign.map(|stage| linker.foreign_stage(db, entry.file, stage)));

    let run = run::Run::last(db, workbench, entry, &linker);
    if let Ok(code) = entry.code(db, lens_passes::Stage::Expand) {
        let program = &code.compiled.program;
        let scenario = Scenario::selected(db, workbench, entry, program);
        let profile = last.and_then(|last| last.current()?.profile.as_ref());
        let inventory = Inventory::new(db, program, entry.target(), &scenario, profile);
        let expanded = Expanded { code, inventory, scenario, linker: &linker };
        page.versions = expanded.versions();
        page.layouts = expanded.layouts();
        page.memory = run.as_ref().and_then(run::Run::memory).unwrap_or_else(|| expanded.predicted_memory());
    }
    let Summary { findings, all_clear, .. } = Summary::of(db, workbench, entry);
    let linked = |it: &Finding| LinkedFinding { link: linker.link(Some(it.span)), finding: ListedFinding::new(db, it) };
    (page.findings, page.all_clear) = (findings.iter().map(linked).collect(), all_clear);
    page.flame = last.and_then(|last| flame::Flame::new(db, &last, &linker));
    page.timeline = run.as_ref().and_then(run::Run::timeline);

    let linked = linker.0.borrow().iter().map(|span| span.file).collect_vec();
    let mut files: IndexSet<File> = [entry.file].into_iter().chain(linked).collect();
    for note in files.iter().flat_map(|&file| notes(db, workbench, entry, file, Wanted::Overview)) {
        let warning = if let Weight::Warning { message, .. } = note.weight { Some(message) } else { None };
        page.notes.push(LinkedNote { link: linker.link(Some(note.span)), warning, paragraph: note.paragraph });
    }
    page.links = linker.0.take().into_iter().map(|span| stretch(db, span, files.insert_full(span.file).0)).collect();
    let source = |file: File| SourceFile {
        path: file.path(db).to_owned(),
        text: without_mark(source_text(db, file)).to_owned(),
        times: profile::line_figures(db, last, file)
            .into_iter()
            .map(|(line, figures)| (line, figures.hint()))
            .collect(),
    };
    Exploration { files: files.into_iter().map(source).collect(), ..page }
}

fn stretch(db: &Database, span: Span, file: usize) -> Stretch {
    db.poll();
    let point = |offset: TextSize| {
        let line = line_index(db, span.file).line_col(offset).line;
        [line as usize, text_before(db, span.file, offset).encode_utf16().count()]
    };
    Stretch { file, start: point(span.range.start()), end: point(span.range.end()) }
}

impl Linker {
    fn link(&self, span: Option<Span>) -> Link {
        Some(self.0.borrow_mut().insert_full(span?).0)
    }

    fn stage(&self, db: &Database, entry: &Entry, stage: Stage) -> StageText {
        let mut ir = ir_text(db, std::slice::from_ref(entry), stage);
        let links = ir.sources.iter().map(|&span| self.link(Some(span))).collect_vec();
        StageText {
            name: stage.to_string(),
            lines: ir.lines.iter().map(|&source| links[source?]).collect(),
            text: ir.text,
            failure: ir.failures.pop().map(|(_, failure)| failure.message),
        }
    }

    /// The reference compiler prints a statement's location on the line above it.
    fn foreign_stage(&self, db: &Database, root: File, stage: &ForeignStage) -> StageText {
        let name = stage.name.to_owned();
        let text = match &stage.listing {
            Ok(text) => text.clone(),
            Err(why) => return StageText { name, failure: Some(why.clone()), ..StageText::default() },
        };
        let own = text.lines().map(|line| self.link(printed_location(db, root, line))).collect_vec();
        let above = [None].into_iter().chain(own.iter().copied());
        StageText {
            name,
            lines: own.iter().zip(above).map(|(own, above)| own.or(above)).collect(),
            text,
            failure: None,
        }
    }
}

/// Reads `"main.fut:3:5-9"` or `"main.fut:3:5-4:2"`, relative to the root's folder. Of a chain of calls, it takes the
/// innermost that is in the program's own files.
fn printed_location(db: &Database, root: File, line: &str) -> Option<Span> {
    let located = |text: &str| {
        let (path, rest) = text.split_once(".fut:")?;
        let path = root.path(db).parent().unwrap_or(Path::new("")).join(format!("{path}.fut"));
        let file = *lens_semantics::program_files(db, root).iter().find(|file| file.path(db) == path)?;
        let (first, column, last, end) =
            match rest.split([':', '-']).map(str::parse).collect::<Result<Vec<u32>, _>>().ok()?[..] {
                [line, column, end] => (line, column, line, end),
                [first, column, last, end] => (first, column, last, end),
                _ => return None,
            };
        let offset = |line: u32, column: u32| {
            let line = line_index(db, file).line(line.checked_sub(1)?)?;
            let before = source_text(db, file)[line].chars().take(column.checked_sub(1)? as usize);
            Some(line.start() + before.map(TextSize::of).sum::<TextSize>())
        };
        let (start, end) = (offset(first, column)?, offset(last, end)?);
        Some(Span { file, range: TextRange::new(start, end.max(start)) })
    };
    line.trim().strip_prefix('"')?.strip_suffix('"')?.split("->").filter_map(located).last()
}

impl Expanded<'_> {
    fn link(&self, origin: lens_ir::Origin) -> Link {
        self.linker.link(self.code.span(origin))
    }
}
