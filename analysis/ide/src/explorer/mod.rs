//! All that the explorer page shows of one entry point.
//!
//! Whatever comes from the source has a link or an origin, which [`provenance`] explains.

mod arrays;
mod flame;
mod flow;
pub(crate) mod graph;
mod layout;
mod provenance;
mod run;
mod stage;

use std::cell::RefCell;
use std::path::PathBuf;

use itertools::Itertools;
use lens_ir::Origin;
use lens_semantics::{File, ItemRef};
use rustc_hash::FxHashSet;
use serde::Serialize;

use self::arrays::Arrays;
use self::flow::Flow;
use self::provenance::{Link, Linker, Provenance};
pub use self::stage::{ForeignStage, StageText, earlier_stage};
use crate::entry::is_library;
use crate::inventory::Inventory;
use crate::place::{source_text, without_mark};
use crate::scenario::Scenario;
use crate::{
    Code, Database, Entry, Finding, ListedFinding, Measurement, Note, Paragraph, Stage, Summary, Target, Topic, Wanted,
    Weight, Workbench, notes, profile,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Exploration {
    pub entry: String,
    /// Its name in the source.
    pub link: Link,
    /// The one that every part of the page describes.
    pub target: Target,
    /// Where the last run was, if not on that target.
    pub elsewhere: Option<Target>,
    /// What the numbers are for.
    pub input: Option<String>,
    /// The last run's time and device.
    pub run: Option<String>,
    /// Whether the graph's shares are that run's. Otherwise they are predicted.
    pub is_measured: bool,
    /// Why it has no kernels to show.
    pub failure: Option<String>,
    /// Whether no stage has any code, as while the program has errors.
    pub is_broken: bool,
    /// All of the program's. The entry point's own comes first.
    pub files: Vec<SourceFile>,
    #[serde(flatten)]
    pub provenance: Provenance,
    pub stages: Vec<StageText>,
    pub findings: Vec<LinkedFinding>,
    /// What there is to say if there are none.
    pub all_clear: Option<String>,
    pub notes: Vec<LinkedNote>,
    pub graph: Vec<graph::Node>,
    pub arrays: Vec<arrays::Array>,
    pub memory: run::Memory,
    pub timeline: Option<run::Timeline>,
    pub flame: Option<flame::Flame>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SourceFile {
    pub path: PathBuf,
    pub text: String,
    /// Each line's figures in the last run. The first percentage is its own share.
    pub times: Vec<(u32, String)>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LinkedNote {
    pub link: Link,
    pub topic: Topic,
    pub warning: Option<String>,
    /// Whether it is told only of a selection.
    pub is_minor: bool,
    #[serde(flatten)]
    pub paragraph: Paragraph,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct LinkedFinding {
    pub link: Link,
    #[serde(flatten)]
    pub finding: ListedFinding,
}

/// The entry point after expansion, with the numbers of its selected input.
struct Expanded<'a> {
    code: Code<'a>,
    /// The entry point's definition.
    item: ItemRef,
    scenario: Scenario<'a>,
    inventory: Inventory,
    /// A profiled run of this very code.
    measured: Option<&'a Measurement>,
    /// The origins whose copies have been given their time.
    timed_copies: RefCell<FxHashSet<Origin>>,
    linker: &'a Linker,
}

pub fn explore(
    db: &Database,
    workbench: &Workbench,
    entry: &Entry,
    stages: &[Stage],
    foreign: Option<&ForeignStage>,
) -> Exploration {
    let entry = &workbench.explained(entry);
    let linker = Linker::default();
    let last = workbench.last_run(db, entry);
    let code = entry.code(db, lens_passes::Stage::Expand);
    let measured = last.and_then(|last| last.current()).filter(|measured| measured.profile.is_some());
    let Summary { findings, all_clear, costly, .. } = Summary::of(db, workbench, entry);
    let linked = |it: &Finding| LinkedFinding { link: linker.link(Some(it.span)), finding: ListedFinding::new(db, it) };
    let ran = code.as_ref().ok().copied().filter(|_| measured.is_some());
    let mut page = Exploration {
        entry: entry.name.to_string(),
        link: linker.link(entry.span(db)),
        target: entry.target(),
        elsewhere: last.and_then(|last| last.elsewhere),
        input: workbench.input(db, entry).map(|input| input.label(db, entry)),
        run: last.as_ref().and_then(run::headline),
        is_measured: measured.is_some(),
        failure: code.as_ref().err().map(|failure| failure.message.clone()),
        is_broken: entry.code(db, lens_passes::Stage::Fuse).is_err(),
        findings: findings.iter().map(linked).collect(),
        all_clear,
        timeline: last.and_then(|last| run::Timeline::new(&last, ran, &linker)),
        flame: last.and_then(|last| flame::Flame::new(db, &last, entry.file, &linker)),
        ..Exploration::default()
    };

    let mut arrays = Arrays::default();
    if let Ok(code) = code {
        let program = &code.compiled.program;
        let scenario = Scenario::selected(db, workbench, entry, program);
        let profile = measured.and_then(|measured| measured.profile.as_ref());
        let inventory = Inventory::new(db, program, entry.target(), &scenario, profile);
        let expanded = Expanded {
            code,
            item: entry.def.item,
            scenario,
            inventory,
            measured,
            timed_copies: RefCell::default(),
            linker: &linker,
        };
        let mut flow = Flow::default();
        page.graph = expanded.graph(&mut flow, &mut arrays, &costly);
        page.arrays = expanded.arrays(&mut arrays, &flow);
        page.memory = expanded.memory(&arrays);
    }
    let variables = arrays.variables.into_iter().collect_vec();
    page.stages = stages.iter().map(|&stage| StageText::new(db, entry, stage, &variables)).collect();
    page.stages.extend(foreign.map(|stage| StageText::foreign(db, entry.file, stage)));

    let files = provenance::files(db, entry.file);
    let own = files.iter().filter(|&&file| !is_library(db, entry.file, file));
    let notes = own.flat_map(|&file| notes(db, workbench, entry, file, Wanted::Everything));
    page.notes = notes.map(|note| LinkedNote::new(note, &linker)).collect();
    let source = |file: File| SourceFile {
        path: file.path(db).to_owned(),
        text: without_mark(source_text(db, file)).to_owned(),
        times: profile::line_figures(db, last, file)
            .into_iter()
            .map(|(line, figures)| (line, figures.hint()))
            .collect(),
    };
    Exploration { files: files.into_iter().map(source).collect(), provenance: linker.finish(db, entry.file), ..page }
}

impl LinkedNote {
    fn new(Note { span, topic, paragraph, weight }: Note, linker: &Linker) -> LinkedNote {
        let is_minor = weight == Weight::Hover;
        let warning = weight.into_warning();
        LinkedNote { link: linker.link(Some(span)), topic, warning, is_minor, paragraph }
    }
}

impl Expanded<'_> {
    fn link(&self, origin: Origin) -> Link {
        self.linker.link(self.code.span(origin))
    }
}
