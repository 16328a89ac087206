//! What an entry point runs on, and what it should give.
//!
//! The user picks an [`Input`], which stands for a [`Case`]. Its arguments and results are [`Data`], which is read only
//! when it is needed.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use lens_ir::{Signature, Value};
use lens_runtime::data::{self, DataError};
use lens_semantics::File;
use lens_syntax::{Expected, TestCase, TestInput, Values};
use serde::{Deserialize, Serialize};

use crate::database::DiskDb;
use crate::{Database, Disk, Entry, FailureReport, Fault, Stamp, test_spec, without_mark};

/// Random inputs are the same in every run, so that times can be compared.
pub(crate) const SEED: u64 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Input {
    /// One of the entry point's own test cases, counted from 0.
    Case(usize),
    File(PathBuf),
    /// Values, and types such as `[100]f32` to fill at random.
    Arguments(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Case {
    pub arguments: Data,
    pub expectation: Expectation,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Data {
    Text(String),
    File(PathBuf, Stamp),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Expectation {
    AnyResult,
    Results(Data),
    /// Whatever the interpreter gives.
    Interpreted,
    /// One whose message matches this regular expression.
    Error(String),
}

impl Entry {
    pub fn test_cases<'db>(&self, db: &'db Database) -> impl Iterator<Item = &'db TestCase> {
        test_spec(db, self.file).cases.iter().filter(|case| case.entry == self.name.as_str())
    }

    /// The first test case that can run, or no arguments if the entry point takes none.
    pub fn default_input(&self, db: &Database) -> Option<Input> {
        let mut cases = (0..self.test_cases(db).count()).map(Input::Case);
        let takes_nothing = self.def.item.body(db)?.function()?.params.is_empty();
        cases.find(|input| input.case(db, self).is_ok()).or(takes_nothing.then(|| Input::Arguments(String::new())))
    }

    /// As in `m: i64, xs: []f32`.
    pub fn parameters(&self, db: &Database) -> Result<String, FailureReport> {
        Ok(self.signature(db)?.declarations().join(", "))
    }
}

impl Input {
    pub fn case(&self, db: &Database, entry: &Entry) -> Result<Case, FailureReport> {
        let unchecked = |arguments| Case { arguments, expectation: Expectation::AnyResult };
        match self {
            Input::Arguments(text) => Ok(unchecked(Data::Text(text.clone()))),
            Input::File(path) => Data::file(db, entry.file, path).map(unchecked),
            Input::Case(number) => match entry.test_cases(db).nth(*number) {
                Some(case) => Case::of_test(db, entry.file, case),
                None => Err(Fault::Environment.because(format_args!("`{}` has no case {}", entry.name, number + 1))),
            },
        }
    }

    /// The files that hold its arguments and the results that it expects, whether or not they exist.
    pub(crate) fn data_paths(&self, db: &Database, entry: &Entry) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        match self {
            Input::Arguments(_) => {}
            Input::File(path) => paths.push(path.as_path()),
            Input::Case(number) => {
                let Some(case) = entry.test_cases(db).nth(*number) else { return Vec::new() };
                if let TestInput::Values(Values::File(arguments)) = &case.input {
                    paths.push(Path::new(&arguments.text));
                }
                if let Expected::Values(Values::File(results)) = &case.expected {
                    paths.push(Path::new(&results.text));
                }
            }
        }
        paths.into_iter().map(|path| beside(db, entry.file, path)).collect()
    }

    /// Fails if the input does not exist, or is typed in and does not suit the entry point.
    pub fn validate(&self, db: &Database, entry: &Entry) -> Result<(), FailureReport> {
        match (self.case(db, entry)?.arguments, entry.signature(db)) {
            (Data::Text(text), Ok(signature)) => {
                data::outline_arguments(&text, signature, SEED).map(drop).map_err(malformed)
            }
            _ => Ok(()),
        }
    }

    /// The arguments or their file's name, on one line and cut short.
    pub fn label(&self, db: &Database, entry: &Entry) -> String {
        let text = match self {
            Input::Arguments(text) if text.trim().is_empty() => "no arguments".into(),
            Input::Arguments(text) => text.into(),
            Input::File(path) => path.file_name().unwrap_or_default().to_string_lossy(),
            Input::Case(number) => entry.test_cases(db).nth(*number).map_or("a case that is gone", case_text).into(),
        };
        crate::format::abridge(&text, 48)
    }
}

/// The name of a test case, or else its input.
pub fn case_text(case: &TestCase) -> &str {
    let (TestInput::Random(input)
    | TestInput::Values(Values::Inline(input) | Values::File(input))
    | TestInput::Script(Values::Inline(input) | Values::File(input))) = &case.input;
    case.name.as_ref().unwrap_or(&input.text)
}

impl Case {
    fn of_test(db: &Database, program: File, case: &TestCase) -> Result<Case, FailureReport> {
        let data = |values: &Values| match values {
            Values::Inline(values) => Ok(Data::Text(values.text.clone())),
            Values::File(path) => Data::file(db, program, Path::new(&path.text)),
        };
        let arguments = match &case.input {
            TestInput::Values(values) => data(values)?,
            TestInput::Random(types) => Data::Text(types.text.clone()),
            TestInput::Script(_) => return Err(Fault::Compiler.because("`script input` is not supported")),
        };
        let expectation = match &case.expected {
            Expected::Success => Expectation::AnyResult,
            Expected::Values(values) => Expectation::Results(data(values)?),
            Expected::Auto => Expectation::Interpreted,
            Expected::Error(pattern) => Expectation::Error(pattern.text.clone()),
        };
        Ok(Case { arguments, expectation })
    }
}

impl Data {
    fn file(db: &Database, program: File, path: &Path) -> Result<Data, FailureReport> {
        let path = beside(db, program, path);
        let stamp = db.disk().stamp(&path).map_err(|error| unreadable(&path, &error))?;
        Ok(Data::File(path, stamp))
    }

    pub fn arguments(&self, disk: &dyn Disk, signature: &Signature) -> Result<Vec<Value>, FailureReport> {
        match self {
            Data::Text(text) => data::generate_arguments(text, signature, SEED).map_err(malformed),
            Data::File(..) => data::read_arguments(&self.bytes(disk)?, signature).map_err(malformed),
        }
    }

    pub fn results(&self, disk: &dyn Disk, signature: &Signature) -> Result<Vec<Value>, FailureReport> {
        data::read_results(&self.bytes(disk)?, signature).map_err(malformed)
    }

    pub(crate) fn bytes(&self, disk: &dyn Disk) -> Result<Vec<u8>, FailureReport> {
        match self {
            Data::Text(text) => Ok(text.clone().into_bytes()),
            Data::File(path, _) => disk.read(path).map_err(|error| unreadable(path, &error)),
        }
    }
}

/// A relative path starts in the program's folder.
fn beside(db: &Database, program: File, path: &Path) -> PathBuf {
    program.path(db).parent().unwrap_or(Path::new("")).join(path)
}

pub(crate) fn tuning_path(db: &Database, program: File) -> PathBuf {
    program.path(db).with_added_extension("tuning")
}

/// The `NAME=NUMBER` lines of the file `PROGRAM.tuning`, if there is one.
pub fn tuning_file(db: &Database, program: File) -> Vec<(String, i64)> {
    let text = lens_semantics::Db::read_file(db, &tuning_path(db, program)).unwrap_or_default();
    let setting = |line: &str| {
        let (name, value) = without_mark(line).split_once('=')?;
        Some((name.trim().to_owned(), value.trim().parse().ok()?))
    };
    text.lines().filter_map(setting).collect()
}

pub fn unreadable(path: &Path, error: &std::io::Error) -> FailureReport {
    Fault::Environment.because(format_args!("cannot read {}: {error}", path.display()))
}

fn malformed(error: DataError) -> FailureReport {
    Fault::Program.because(error)
}
