//! What an entry point runs on, and what it should give.
//!
//! The user picks an [`Input`], which stands for a [`Case`]. Its arguments and results are [`Data`], which is read only
//! when it is needed.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use lens_ir::{Signature, Value};
use lens_runtime::data::{self, DataError};
use lens_semantics::{File, signature};
use lens_syntax::{Expected, TestCase, TestInput, Values};
use serde::{Deserialize, Serialize};

use crate::database::DiskDb;
use crate::script::loaded_paths;
use crate::{Database, Disk, Entry, FailureReport, Fault, Script, Stamp, test_spec, without_mark};

/// Random inputs are the same in every run, so that times can be compared.
pub(crate) const SEED: u64 = 1;

/// The characters of an input or a call that fit in a lens.
pub(crate) const LABEL_WIDTH: usize = 48;

/// A larger data file is not read for a hover.
const LARGEST_QUICK_FILE: u64 = 4 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Input {
    /// One of the entry point's own test cases, counted from 0.
    Case(usize),
    File(PathBuf),
    /// Values, and types such as `[100]f32` to fill at random.
    Arguments(String),
    /// FutharkScript, or a Futhark expression, that gives the arguments.
    Script(String),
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
    /// The text of a [`Script`], and the stamps of the files that it loads.
    Script(String, Vec<Stamp>),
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

    /// The first test case that can run, or no arguments if the entry point takes none. A script comes last, since it
    /// gives no numbers until it has run.
    pub fn default_input(&self, db: &Database) -> Option<Input> {
        let cases =
            self.test_cases(db).enumerate().sorted_by_key(|(_, case)| matches!(case.input, TestInput::Script(_)));
        let case = cases.map(|(number, _)| Input::Case(number)).find(|input| input.case(db, self).is_ok());
        let has_no_parameters = self.def.item.body(db)?.function()?.params.is_empty();
        let takes_nothing = || has_no_parameters && signature(db, self.def.item).generic.ty.as_arrow().is_none();
        case.or_else(|| takes_nothing().then(|| Input::Arguments(String::new())))
    }

    /// As in "`main` on `[100]f32`".
    pub(crate) fn with_input_text(&self, db: &Database, input: &Input) -> String {
        format!("`{}` on `{}`", self.name, input.label(db, self).replace('`', "'"))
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
            Input::Script(text) => Data::script(db, entry.file, text).map(unchecked),
            Input::Case(number) => match entry.test_cases(db).nth(*number) {
                Some(case) => Case::of_test(db, entry.file, case),
                None => Err(Fault::Environment.because(format_args!("`{}` has no case {}", entry.name, number + 1))),
            },
        }
    }

    /// The files that hold its arguments and the results that it expects, whether or not they exist.
    pub fn data_paths(&self, db: &Database, entry: &Entry) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        match self {
            Input::Arguments(_) => {}
            Input::File(path) => paths.push(path.clone()),
            Input::Script(text) => paths.extend(loaded_paths(text)),
            Input::Case(number) => {
                let Some(case) = entry.test_cases(db).nth(*number) else { return Vec::new() };
                if let TestInput::Values(Values::File(arguments)) | TestInput::Script(Values::File(arguments)) =
                    &case.input
                {
                    paths.push(PathBuf::from(&arguments.text));
                }
                if let TestInput::Script(script) = &case.input {
                    paths.extend(loaded_paths(&script_text(db, entry.file, script).unwrap_or_default()));
                }
                if let Expected::Values(Values::File(results)) = &case.expected {
                    paths.push(PathBuf::from(&results.text));
                }
            }
        }
        paths.into_iter().map(|path| beside(db, entry.file, &path)).collect()
    }

    /// Fails if the input does not exist, or is typed in and does not suit the entry point.
    pub fn validate(&self, db: &Database, entry: &Entry) -> Result<(), FailureReport> {
        match (self.case(db, entry)?.arguments, entry.signature(db)) {
            (Data::Text(text), Ok(signature)) => {
                data::outline_arguments(&text, signature, SEED).map(drop).map_err(malformed)
            }
            (Data::Script(text, _), Ok(_)) => Script::new(db, entry, &text).map(drop),
            _ => Ok(()),
        }
    }

    /// The arguments or their file's name, on one line and cut short.
    pub fn label(&self, db: &Database, entry: &Entry) -> String {
        let text = match self {
            Input::Arguments(text) if text.trim().is_empty() => "no arguments".into(),
            Input::Arguments(text) | Input::Script(text) => text.into(),
            Input::File(path) => path.file_name().unwrap_or_default().to_string_lossy(),
            Input::Case(number) => entry.test_cases(db).nth(*number).map_or("a case that is gone", case_text).into(),
        };
        crate::format::abridge(&text, LABEL_WIDTH)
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
            TestInput::Script(script) => Data::script(db, program, &script_text(db, program, script)?)?,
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

fn script_text(db: &Database, program: File, script: &Values) -> Result<String, FailureReport> {
    match script {
        Values::Inline(script) => Ok(script.text.clone()),
        Values::File(path) => {
            let bytes = Data::file(db, program, Path::new(&path.text))?.bytes(db.disk())?;
            Ok(without_mark(&String::from_utf8_lossy(&bytes)).to_owned())
        }
    }
}

impl Data {
    pub(crate) fn file(db: &Database, program: File, path: &Path) -> Result<Data, FailureReport> {
        let path = beside(db, program, path);
        Ok(Data::File(path.clone(), stamp(db, &path)?))
    }

    fn script(db: &Database, program: File, text: &str) -> Result<Data, FailureReport> {
        let stamps = loaded_paths(text).map(|path| stamp(db, &beside(db, program, &path)));
        Ok(Data::Script(text.trim().to_owned(), stamps.try_collect()?))
    }

    /// Whether its shapes can be told while the user types. Those of the others are known once they have been run.
    pub(crate) fn is_quick(&self) -> bool {
        match self {
            Data::Text(_) => true,
            Data::File(_, stamp) => stamp.bytes <= LARGEST_QUICK_FILE,
            Data::Script(..) => false,
        }
    }

    /// Those of a script come from [`Script::arguments`].
    pub fn arguments(&self, disk: &dyn Disk, signature: &Signature) -> Result<Vec<Value>, FailureReport> {
        match self {
            Data::Text(text) => data::generate_arguments(text, signature, SEED).map_err(malformed),
            Data::File(..) => data::read_arguments(&self.bytes(disk)?, signature).map_err(malformed),
            Data::Script(..) => Err(Fault::Compiler.because("a script has not been compiled")),
        }
    }

    pub fn results(&self, disk: &dyn Disk, signature: &Signature) -> Result<Vec<Value>, FailureReport> {
        data::read_results(&self.bytes(disk)?, signature).map_err(malformed)
    }

    pub(crate) fn bytes(&self, disk: &dyn Disk) -> Result<Vec<u8>, FailureReport> {
        match self {
            Data::Text(text) | Data::Script(text, _) => Ok(text.clone().into_bytes()),
            Data::File(path, _) => disk.read(path).map_err(|error| unreadable(path, &error)),
        }
    }
}

fn stamp(db: &Database, path: &Path) -> Result<Stamp, FailureReport> {
    db.disk().stamp(path).map_err(|error| unreadable(path, &error))
}

/// A relative path starts in the program's folder.
pub(crate) fn beside(db: &Database, program: File, path: &Path) -> PathBuf {
    program.path(db).parent().unwrap_or(Path::new("")).join(path)
}

pub(crate) fn tuning_path(db: &Database, program: File) -> PathBuf {
    program.path(db).with_added_extension("tuning")
}

/// What the file `PROGRAM.tuning` sets, if there is one.
pub fn tuning_file(db: &Database, program: File) -> Vec<(String, i64)> {
    read_tuning(&lens_semantics::Db::read_file(db, &tuning_path(db, program)).unwrap_or_default())
}

/// The `NAME=NUMBER` lines of a tuning file.
pub fn read_tuning(text: &str) -> Vec<(String, i64)> {
    let setting = |line: &str| {
        let (name, value) = without_mark(line).split_once('=')?;
        Some((name.trim().to_owned(), value.trim().parse().ok()?))
    };
    text.lines().filter_map(setting).collect()
}

pub fn unreadable(path: &Path, error: &std::io::Error) -> FailureReport {
    Fault::Environment.because(format_args!("cannot read {}: {error}", path.display()))
}

pub(crate) fn malformed(error: DataError) -> FailureReport {
    Fault::Program.because(error)
}
