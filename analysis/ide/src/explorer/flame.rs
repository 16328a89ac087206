//! The last run's time by call path, as a flame graph.

use std::time::Duration;

use itertools::Itertools;
use lens_runtime::profile::Cause;
use lens_semantics::{File, Span};
use lens_syntax::{TextRange, TextSize};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::{Link, Linker, provenance, run};
use crate::place::{source_text, without_mark};
use crate::{Database, Frame, LastRun, Measurement, Spent, format, line_index, profile};

/// A box for less of the run would be too thin to see.
const LEAST_SHARE: f64 = 0.001;
/// A line of code is cut off after so many characters.
const CODE_WIDTH: usize = 100;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Flame {
    pub summary: String,
    /// A library's code counts as the user's call.
    pub roots: Vec<Node>,
    /// The same with the lines of libraries, if they take any time.
    pub with_libraries: Option<Vec<Node>>,
}

/// A line, as one path of calls reaches it. Under the last line of a path is what its time is spent on.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Node {
    pub kind: Kind,
    pub label: String,
    /// Of the run, its children included.
    pub share: f64,
    /// That in words.
    pub figures: String,
    pub link: Link,
    /// The slowest first.
    pub children: Vec<Node>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Line,
    Library,
    /// A kernel or a copy.
    Device,
    /// Host code, launching, waiting or allocating.
    Host,
}

/// One box in a stack of the graph.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Layer<'a> {
    Frame(usize),
    Device(&'a str),
    Host(&'static str),
}

struct Painter<'a> {
    measured: &'a Measurement,
    /// For each frame, its text and where that is now.
    lines: Vec<(&'a str, Link)>,
}

impl Flame {
    pub(super) fn new(db: &Database, last: &LastRun, root: File, linker: &Linker) -> Option<Flame> {
        let measured = last.measured().filter(|measured| !measured.spent.is_empty())?;
        let files = provenance::files(db, root);
        let mut followers = FxHashMap::default();
        let line = |Frame { line, .. }: &Frame| {
            let file = db.file(&line.path);
            let follow = followers.entry(file).or_insert_with(|| profile::follower(db, last.trial, file));
            let Some(whole) = follow(line).and_then(|number| line_index(db, file).line(number)) else {
                return ("", None);
            };
            let text = source_text(db, file)[whole].trim_end();
            let code = without_mark(text).trim_start();
            let range = TextRange::at(whole.start() + TextSize::of(text) - TextSize::of(code), TextSize::of(code));
            (code, linker.link(files.contains(&file).then_some(Span { file, range })))
        };
        let painter = Painter { measured, lines: measured.frames.iter().map(line).collect() };
        Some(Flame {
            summary: run::headline(last)?,
            roots: painter.roots(false),
            with_libraries: measured.frames.iter().any(|frame| frame.is_library).then(|| painter.roots(true)),
        })
    }
}

impl<'a> Painter<'a> {
    fn roots(&self, shows_libraries: bool) -> Vec<Node> {
        let Measurement { frames, spent, profile, .. } = self.measured;
        let layers = |spent: &Spent| {
            let shown = spent.stack.iter().rev().filter(|&&frame| shows_libraries || !frames[frame].is_library);
            let last = match (spent.cause, profile) {
                (Cause::Device(activity), Some(profile)) => Layer::Device(&profile.activities[activity].name),
                (cause, _) => Layer::Host(profile::cause_name(cause)),
            };
            shown.dedup().copied().map(Layer::Frame).chain([last]).collect_vec()
        };
        let paths = spent.iter().map(layers).collect_vec();
        self.nodes(paths.iter().map(Vec::as_slice).zip(spent).collect())
    }

    fn nodes(&self, paths: Vec<(&[Layer], &Spent)>) -> Vec<Node> {
        let next = paths
            .into_iter()
            .filter_map(|(layers, spent)| layers.split_first().map(|(&layer, rest)| (layer, (rest, spent))));
        let nodes = next.into_group_map().into_iter().filter_map(|(layer, below)| self.node(layer, below));
        nodes.sorted_by(|a, b| b.share.total_cmp(&a.share).then_with(|| a.label.cmp(&b.label))).collect()
    }

    fn node(&self, layer: Layer, below: Vec<(&[Layer], &Spent)>) -> Option<Node> {
        let spent = below.iter().map(|&(_, spent)| spent);
        let time: Duration = spent.clone().map(|spent| spent.time).sum();
        let share = Some(self.measured.share(time)).filter(|&share| share >= LEAST_SHARE)?;
        let figures = format!("{} · {}", self.measured.share_text(spent), format::duration_to(time, 2));
        let (kind, label, link) = match layer {
            Layer::Frame(position) => {
                let frame = &self.measured.frames[position];
                let (text, link) = self.lines[position];
                let label =
                    format!("{}:{}  {}", frame.function, frame.line.number + 1, format::abridge(text, CODE_WIDTH));
                (if frame.is_library { Kind::Library } else { Kind::Line }, label, link)
            }
            Layer::Device(name) => (Kind::Device, name.to_owned(), None),
            Layer::Host(name) => (Kind::Host, name.to_owned(), None),
        };
        Some(Node { kind, label, share, figures, link, children: lens_ir::deep(|| self.nodes(below)) })
    }
}
