//! Evaluation comments. A *prompt* is a line `-- >>> expression`, and its answer is the lines `-- => …` below it.
//!
//! The expression becomes a definition at the end of the module that the comment is in, or else of the file, so it can
//! use all that is declared there.

use std::path::PathBuf;

use itertools::Itertools;
use lens_ir::SourceValue;
use lens_passes::Stage;
use lens_semantics::{Diagnostic, File, Span, file_diagnostics, signature};
use lens_syntax::{ItemId, ItemKind, ModExprKind, TextRange, TextSize};
use serde::{Deserialize, Serialize};

use super::text::{break_to, lines};
use crate::place::source_text;
use crate::{Database, Entry, FailureReport, Fault, TextEdit, Texts};

const PROMPT: &str = "-- >>>";
const ANSWER: &str = "-- =>";
const ENTRY: &str = "evaluation_comment";

/// How many elements of an array are shown.
const MAX_ELEMENTS: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Prompt {
    /// From the comment mark to the end of the line.
    pub range: TextRange,
    pub expression: String,
    /// From the end of the prompt to the end of any answer.
    answer: TextRange,
}

/// All that another process needs to evaluate a prompt.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Evaluation {
    texts: Texts,
    root: PathBuf,
    expression: String,
    /// Where in the root's text its definition goes.
    offset: usize,
}

pub fn prompts(db: &Database, file: File) -> Vec<Prompt> {
    let lines = lines(source_text(db, file))
        .map(|(range, line)| (range.end(), line.trim_start_matches([' ', '\t', '\u{feff}'])));
    let mut prompts = Vec::new();
    let mut lines = lines.peekable();
    while let Some((end, line)) = lines.next() {
        let Some(expression) = line.strip_prefix(PROMPT).map(str::trim).filter(|it| !it.is_empty()) else { continue };
        let answer_end = lines.peeking_take_while(|(_, line)| line.starts_with(ANSWER)).last().map_or(end, |it| it.0);
        let (range, answer) = (TextRange::new(end - TextSize::of(line), end), TextRange::new(end, answer_end));
        prompts.push(Prompt { range, expression: expression.to_owned(), answer });
    }
    prompts
}

impl Prompt {
    pub fn evaluation(&self, db: &Database, file: File) -> Evaluation {
        let offset = end_of_module(db, file, self.range.start()).map_or(source_text(db, file).len(), usize::from);
        Evaluation {
            texts: db.texts(file),
            root: file.path(db).to_owned(),
            expression: self.expression.clone(),
            offset,
        }
    }

    /// Writes the outcome in the place of any earlier answer.
    pub fn answer(&self, db: &Database, file: File, outcome: &Result<String, FailureReport>) -> TextEdit {
        let answer = outcome.clone().unwrap_or_else(|failure| format!("error: {}", failure.message));
        let next_line = break_to(source_text(db, file), self.range.start());
        TextEdit::replace(self.answer, answer.lines().map(|line| format!("{next_line}{ANSWER} {line}")).join(""))
    }
}

/// The closing brace of the innermost module around the offset, apart from those that wait for a module parameter.
fn end_of_module(db: &Database, file: File, offset: TextSize) -> Option<TextSize> {
    let (tree, map) = (file.items(db), &file.parsed(db).source_map);
    let around = |&item: &ItemId| {
        let (ItemKind::Module(expr) | ItemKind::Open(expr)) = &tree[item].kind else { return None };
        let expr = if let ModExprKind::Ascribe(inner, _) = &expr.kind { inner } else { expr };
        let ModExprKind::Decs(items) = &expr.kind else { return None };
        let range = map.range(expr.site).filter(|range| range.contains(offset))?;
        source_text(db, file)[range].ends_with('}').then(|| (items, Some(range.end() - TextSize::of('}'))))
    };
    let mut items = &tree.top;
    let mut end = None;
    while let Some(inner) = items.iter().find_map(around) {
        (items, end) = inner;
    }
    end
}

impl Evaluation {
    /// Interprets the expression, which may never end. It changes the texts in the database.
    pub fn run(&self, db: &mut Database) -> Result<String, FailureReport> {
        for (path, text) in &self.texts {
            db.set_text(path, text);
        }
        let root = db.file(&self.root);
        let (before, after) = source_text(db, root).split_at(self.offset);
        let definition = format!("\ndef {ENTRY} = {}\n", self.expression);
        db.set_text(&self.root, &[before, &definition, after].concat());
        let added = TextRange::at(TextSize::new(self.offset as u32), TextSize::of(&definition));
        let is_own = |error: &&Diagnostic<Span>| error.is_error() && added.contains_inclusive(error.at.range.start());
        if let Some(error) = file_diagnostics(db, root).iter().find(is_own) {
            return Err(Fault::Program.because(&error.message));
        }
        let item = root.items(db).items.iter().find(|(_, item)| item.name == ENTRY).map(|(&item, _)| root.item(item));
        let entry = Entry::of_definition(db, item.ok_or_else(|| Fault::Program.because("this is no expression"))?);
        let generic = &signature(db, entry.def.item).generic;
        if generic.ty.as_arrow().is_some() {
            return Err(FailureReport::lacks_arguments());
        } else if !generic.params.is_empty() {
            return Err(Fault::Program.because("a part of its type is left open: give it a type"));
        }
        let program = &entry.code(db, Stage::Ad)?.compiled.program;
        let results = lens_ir::interpret(program, &[], &Default::default()).map_err(|it| Fault::Program.because(it))?;
        Ok(SourceValue::new(&program.signature.result, &results).text(Some(MAX_ELEMENTS)))
    }
}
