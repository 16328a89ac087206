//! Evaluation comments. A *prompt* is a line `-- >>> expression`, and its answer is the lines `-- => …` below it.
//!
//! The expression becomes an entry point at the end of the file, so it can use all that the file declares.

use std::path::PathBuf;

use itertools::Itertools;
use lens_ir::SourceValue;
use lens_passes::Stage;
use lens_semantics::{File, file_diagnostics, signature};
use lens_syntax::{TextRange, TextSize};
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
        Evaluation { texts: db.texts(file), root: file.path(db).to_owned(), expression: self.expression.clone() }
    }

    /// Writes the outcome in the place of any earlier answer.
    pub fn answer(&self, db: &Database, file: File, outcome: &Result<String, FailureReport>) -> TextEdit {
        let answer = outcome.clone().unwrap_or_else(|failure| format!("error: {}", failure.message));
        let next_line = break_to(source_text(db, file), self.range.start());
        TextEdit::replace(self.answer, answer.lines().map(|line| format!("{next_line}{ANSWER} {line}")).join(""))
    }
}

impl Evaluation {
    /// Interprets the expression, which may never end. It changes the texts in the database.
    pub fn run(&self, db: &mut Database) -> Result<String, FailureReport> {
        self.texts.iter().for_each(|(path, text)| db.set_text(path, text));
        let root = db.file(&self.root);
        let end = TextSize::of(source_text(db, root));
        db.set_text(&self.root, &format!("{}\nentry {ENTRY} = {}", source_text(db, root), self.expression));
        if let Some(error) = file_diagnostics(db, root).iter().find(|it| it.is_error() && it.at.range.start() > end) {
            return Err(Fault::Program.because(&error.message));
        }
        let entry = Entry::named(db, root, ENTRY)?;
        let ty = &signature(db, entry.def.item).generic.ty;
        if ty.as_arrow().is_some() {
            return Err(Fault::Program.because("this is a function: give it arguments"));
        }
        let program = &entry.code(db, Stage::Ad)?.compiled.program;
        let results = lens_ir::interpret(program, &[], &Default::default()).map_err(|it| Fault::Program.because(it))?;
        Ok(SourceValue::new(&program.signature.result, &results).text(Some(MAX_ELEMENTS)))
    }
}
