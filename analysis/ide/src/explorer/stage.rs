//! The text of one stage, with the origin of each line. It has tables of its own, so the page can get it by itself.

use std::path::Path;

use itertools::Itertools;
use lens_ir::{FunctionId, Names, Var};
use lens_semantics::{File, Span};
use lens_syntax::{TextRange, TextSize};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::arrays::bound_by;
use super::provenance::{Linker, Provenance};
use crate::entry::is_library;
use crate::listing::listing;
use crate::place::source_text;
use crate::{Code, Database, Entry, FailureReport, Stage, Target, Texts, line_index};

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct StageText {
    pub name: String,
    pub text: String,
    /// The origin of each.
    pub lines: Vec<Option<usize>>,
    #[serde(flatten)]
    pub provenance: Provenance,
    /// What this stage calls the variables that the rest of the page refers to: the position of the function, and the name.
    pub variables: Vec<Option<(u32, String)>>,
    /// Why there is no text.
    pub failure: Option<String>,
}

/// Another compiler's listing of the program, or why there is none.
pub struct ForeignStage {
    pub name: &'static str,
    pub listing: Result<String, String>,
}

/// A stage of the program as it once was. It is compiled afresh, in a database of its own.
pub fn earlier_stage(
    db: &Database,
    texts: &Texts,
    (entry, target): (&str, Target),
    stage: Stage,
) -> Result<StageText, FailureReport> {
    let mut earlier = db.sibling();
    earlier.load(texts);
    let root = earlier.file(texts.first().map_or(Path::new(""), |(path, _)| path));
    Ok(StageText::new(&earlier, &Entry::named(&earlier, root, entry)?.on(target), stage, &[]))
}

impl StageText {
    /// The variables are those of `expand`.
    pub(super) fn new(db: &Database, entry: &Entry, stage: Stage, variables: &[(FunctionId, Var)]) -> StageText {
        let (code, listing) = match listing(db, entry, stage) {
            Ok(listed) => listed,
            Err(failure) => return StageText::missing(stage.to_string(), failure.message),
        };
        let linker = Linker::default();
        let mut known = FxHashMap::default();
        let origin = |&origin: &_| *known.entry(origin).or_insert_with(|| linker.origin(code, [origin]));
        let lines = listing.origins.iter().map(origin).collect();
        let expanded = match stage {
            Stage::Pass(stage) if stage >= lens_passes::Stage::Flatten => {
                entry.code(db, lens_passes::Stage::Expand).ok()
            }
            _ => None,
        };
        StageText {
            name: stage.to_string(),
            text: listing.text,
            lines,
            provenance: linker.finish(db, entry.file),
            variables: expanded.map(|expanded| names(code, expanded, variables)).unwrap_or_default(),
            failure: None,
        }
    }

    /// The reference compiler prints a statement's location on the line above it, and indents all of its lines but the first.
    pub(super) fn foreign(db: &Database, root: File, stage: &ForeignStage) -> StageText {
        let text = match &stage.listing {
            Ok(text) => text.clone(),
            Err(why) => return StageText::missing(stage.name.to_owned(), why.clone()),
        };
        let linker = Linker::default();
        // The indentation and the origin of each located statement that a line is in.
        let mut around = Vec::<(usize, usize)>::new();
        // The location that awaits its statement.
        let mut announced = None;
        let origin = |line: &str| {
            let code = line.trim();
            let indent = line.len() - line.trim_start().len();
            around.truncate(around.partition_point(|&(outer, _)| outer < indent));
            announced = linker.origin_at(printed_locations(db, root, code)).or(announced);
            if code.starts_with("let ") {
                around.extend(announced.take().map(|origin| (indent, origin)));
            }
            announced.or(around.last().map(|&(_, origin)| origin))
        };
        let lines = text.lines().map(origin).collect();
        StageText {
            name: stage.name.to_owned(),
            lines,
            text,
            provenance: linker.finish(db, root),
            ..StageText::default()
        }
    }

    fn missing(name: String, why: String) -> StageText {
        StageText { name, failure: Some(why), ..StageText::default() }
    }
}

/// The passes after flattening edit a function in place, so a variable that is bound by the same expression is the same.
fn names(code: Code, expanded: Code, variables: &[(FunctionId, Var)]) -> Vec<Option<(u32, String)>> {
    let functions = &code.compiled.program.functions;
    let survey = |id: FunctionId| {
        let function = functions.get(id)?;
        let mut bound: FxHashSet<Var> = function.params.iter().copied().collect();
        function.walk(&function.body, &mut |_, stm| bound.extend(bound_by(stm)));
        Some((id, (Names::new(function), bound)))
    };
    let surveys: FxHashMap<_, _> = variables.iter().map(|&(id, _)| id).unique().filter_map(survey).collect();
    let name = |&(id, var): &(FunctionId, Var)| {
        let (names, _) = surveys.get(&id).filter(|(_, bound)| bound.contains(&var))?;
        let binding = |code: Code| {
            let function = &code.compiled.program.functions[id];
            (function.ty(var).is_array(), function.def(var).map(|stm| code.stack(stm.origin).collect_vec()))
        };
        (binding(code) == binding(expanded)).then(|| (id.as_u32(), names.of(var).to_string()))
    };
    variables.iter().map(name).collect()
}

/// Reads `"main.fut:3:5-9->main.fut:3:5-4:2"`, relative to the root's folder. It leaves out what is not in the user's files.
fn printed_locations(db: &Database, root: File, line: &str) -> impl Iterator<Item = Span> {
    let located = move |text: &str| {
        let (path, rest) = text.split_once(".fut:")?;
        let path = root.path(db).parent().unwrap_or(Path::new("")).join(format!("{path}.fut"));
        let file = Some(db.file(&path)).filter(|file| lens_semantics::program_files(db, root).contains(file))?;
        let numbers: Vec<u32> = rest.split([':', '-']).map(|number| number.parse().ok()).collect::<Option<_>>()?;
        let (first, column, last, end) = match numbers[..] {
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
    let chain = line.strip_prefix('"').and_then(|line| line.strip_suffix('"')).unwrap_or_default();
    chain.split("->").filter_map(located).filter(move |span| !is_library(db, root, span.file))
}
