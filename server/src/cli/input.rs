//! The options that say what an entry point runs on, and which function stands in for one.

use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use itertools::Itertools;
use lens_ide::{Callee, Database, Entry, FailureReport, Input, unreadable};
use tempfile::TempDir;

use crate::excerpt;

const STANDARD_INPUT: &str = "standard input";

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("source").args(["case", "arguments", "input", "script"]))]
pub struct InputOptions {
    /// In place of an entry point, take this function: a name, or an expression such as 'sort (<=)'
    #[arg(short, long, value_name = "EXPRESSION", conflicts_with_all = ["entry", "case"])]
    function: Option<String>,
    /// Take the arguments of this test case, counted from 1
    #[arg(long, value_name = "N")]
    case: Option<NonZeroUsize>,
    /// Take these arguments: values, and types such as [100]f32 to fill at random
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    arguments: Option<String>,
    /// Take the arguments from a data file, or with - from standard input
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// Compute the arguments, outside the timing, with FutharkScript or a Futhark expression
    #[arg(long, value_name = "EXPRESSION", allow_hyphen_values = true)]
    script: Option<String>,
    /// Holds a copy of standard input, which a worker can read like any data file.
    #[arg(skip)]
    spool: OnceLock<TempDir>,
}

impl InputOptions {
    pub fn input(&self) -> Result<Option<Input>, FailureReport> {
        let file = self.input.as_deref().map(|path| match path == "-" {
            true => self.spooled(),
            false => std::path::absolute(path).map_err(|error| unreadable(path, &error)),
        });
        let others = [
            self.case.map(|case| Input::Case(case.get() - 1)),
            self.arguments.clone().map(Input::Arguments),
            self.script.clone().map(Input::Script),
        ];
        Ok(file.transpose()?.map(Input::File).or(others.into_iter().flatten().next()))
    }

    /// The one that calls the function, or else as [`super::entries`].
    pub fn entries(&self, db: &Database, path: &Path, name: Option<&str>) -> Result<Vec<Entry>, FailureReport> {
        let Some(function) = &self.function else { return super::entries(db, path, name) };
        let file = super::open_valid(db, path)?;
        let input = self.input()?;
        let entry = Entry::of_function(db, file, function, input.as_ref());
        if entry.is_err() || input.is_none() {
            offer_tests(db, file, function);
        }
        Ok(vec![entry?])
    }

    /// Has standard input read first where it is the default, since it may tell the type of a function.
    pub fn or_standard_input(&mut self) {
        let has_source = self.case.is_some() || self.arguments.is_some() || self.script.is_some();
        if self.function.is_some() && !has_source && !std::io::stdin().is_terminal() {
            self.input.get_or_insert_with(|| "-".into());
        }
    }

    fn spooled(&self) -> Result<PathBuf, FailureReport> {
        if self.spool.get().is_none() {
            let copy = || {
                let folder = TempDir::new()?;
                std::io::copy(&mut std::io::stdin(), &mut std::fs::File::create(folder.path().join(STANDARD_INPUT))?)?;
                Ok(folder)
            };
            _ = self.spool.set(copy().map_err(|error| unreadable(Path::new(STANDARD_INPUT), &error))?);
        }
        Ok(self.spool.get().expect("it has just been made").path().join(STANDARD_INPUT))
    }
}

/// Names the tests in the library's folder that call the function which the expression starts with.
fn offer_tests(db: &Database, library: lens_semantics::File, expression: &str) {
    let name = expression.split_whitespace().next().and_then(|head| head.rsplit('.').next());
    let folder = library.path(db).parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let beside = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut paths = Vec::from_iter(beside.filter(|path| crate::disk::is_program(path)));
    paths.sort();
    let files = Vec::from_iter(paths.iter().map(|path| db.file(path)));
    for callee in Callee::all(db, library).iter().filter(|callee| Some(callee.item.name(db).as_str()) == name) {
        for (file, tests) in &callee.tests(db, &files).into_iter().chunk_by(|test| test.file) {
            let (path, name) = (file.path(db).display(), callee.item.name(db));
            let entries = tests.map(|test| test.name).join(", ");
            excerpt::print_note(&format!("tests that call `{name}` are in {path}: {entries}"));
        }
    }
}
