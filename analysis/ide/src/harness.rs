//! Entry points for what is none: an expression, or a library's function on some arguments.
//!
//! Each is written into a [harness](File::harness), and is then compiled, explained and run like any other.

use itertools::Itertools;
use lens_ir::SourceType;
use lens_runtime::data::{Guess, guess_types};
use lens_semantics::{File, file_diagnostics};
use lens_syntax::{TextRange, TextSize};

use crate::script::{expression_entry, types_in};
use crate::{Data, Database, Entry, FailureReport, Fault, Input, Place};

/// `entry NAME PARAMETERS = (EXPRESSION) SUFFIX`
#[derive(Clone, Copy, Default)]
pub(crate) struct Harness<'a> {
    pub name: &'a str,
    pub parameters: &'a str,
    pub expression: &'a str,
    pub suffix: &'a str,
}

impl Harness<'_> {
    /// Fails with the first error of the harness's own.
    pub fn entry(self, db: &Database, host: File) -> Result<Entry, FailureReport> {
        let Harness { name, parameters, expression, suffix } = self;
        // The harness needs no import, but the reference compiler does.
        let is_plain = |stem: &&str| stem.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
        let stem = host.path(db).file_name().and_then(|name| name.to_str()?.strip_suffix(".fut")).filter(is_plain);
        let import = stem.map(|stem| format!("import \"{stem}\" ")).unwrap_or_default();
        // On lines of its own, the expression may end in a comment, and is all that an excerpt shows.
        let head = format!("{import}entry {name} {parameters} = (\n");
        let file = host.harness(db, &format!("{head}{expression}\n) {suffix}\n"));
        let written = TextRange::at(TextSize::of(&head), TextSize::of(expression));
        match file_diagnostics(db, file).into_iter().find(|diagnostic| diagnostic.is_error()) {
            None => Entry::named(db, file, name),
            Some(error) if error.code.ends_with("-entry") => {
                let ty = error.message.split_once('\n').map_or("", |(_, ty)| ty).replace(&format!("{name} "), "");
                let advice = match error.code {
                    "higher-order-entry" => "takes or gives a function: apply it to one",
                    _ => "is polymorphic: apply it to any functions that it takes, and give it an input",
                };
                Err(Fault::Program.because(format_args!("`{}` {advice}\n{ty}", expression.trim())))
            }
            Some(error) => {
                let place = written.contains_range(error.at.range).then(|| Place::new(db, error.at));
                Err(FailureReport { trace: Vec::from_iter(place), ..Fault::Program.because(error.message) })
            }
        }
    }
}

impl Entry {
    /// The file that the user knows it by: its own, or else its harness's host.
    pub fn program(&self, db: &Database) -> File {
        self.file.host(db).unwrap_or(self.file)
    }

    /// One without parameters, whose result is the value of an expression in the scope of the file's end.
    pub fn of_expression(db: &Database, file: File, expression: &str) -> Result<Entry, FailureReport> {
        let entry = Harness { name: "expression", expression, ..Harness::default() }.entry(db, file)?;
        match entry.signature(db)?.parameters.is_empty() {
            true => Ok(entry),
            false => Err(FailureReport::lacks_arguments()),
        }
    }

    /// One that calls a function, which any expression may give. What its type leaves open is taken from the input.
    pub fn of_function(
        db: &Database,
        file: File,
        function: &str,
        input: Option<&Input>,
    ) -> Result<Entry, FailureReport> {
        let name = harness_name(function);
        let bare = Harness { name: &name, expression: function, ..Harness::default() };
        let Some(input) = input else { return bare.entry(db, file) };
        let suiting = |harness: Harness| {
            let entry = harness.entry(db, file)?;
            input.validate(db, &entry).map(|()| entry)
        };
        // Without types, an overloaded function would be that of `i32`, whatever a file holds.
        let Some(types) = argument_types(db, file, input)? else { return suiting(bare) };
        let names = (1..=types.len()).map(|number| format!("argument{number}")).collect_vec();
        let typed = |trusts_defaults: bool, star: &str| {
            let parameter = |(name, guess): (&String, &Guess)| match guess.is_certain || trusts_defaults {
                true if guess.ty.starts_with('[') => format!("({name}: {star}{})", guess.ty),
                true => format!("({name}: {})", guess.ty),
                false => name.clone(),
            };
            let parameters = names.iter().zip(&types).map(parameter).join(" ");
            suiting(Harness { parameters: &parameters, suffix: &names.join(" "), ..bare })
        };
        typed(true, "").or_else(|first_failure| {
            // The function may consume an array, or want another type for a number without a suffix.
            let others = [(true, "*"), (false, ""), (false, "*")];
            let other = others.into_iter().find_map(|(trusts_defaults, star)| typed(trusts_defaults, star).ok());
            // A record may also be given as its flat values, which only the function's own type tells.
            other.or_else(|| suiting(bare).ok()).ok_or(first_failure)
        })
    }
}

/// As in `call_vector_dot` for `vector.dot`, after the first name in the expression. With a lambda it is just `call`.
fn harness_name(function: &str) -> String {
    let mut words = function.split(|c: char| !(c.is_ascii_alphanumeric() || "_.".contains(c)));
    match words.find(|word| !word.is_empty()) {
        Some(head) if !function.contains('\\') => format!("call_{}", head.replace('.', "_")),
        _ => "call".to_owned(),
    }
}

/// Nothing if the input does not tell them.
fn argument_types(db: &Database, file: File, input: &Input) -> Result<Option<Vec<Guess>>, FailureReport> {
    let certain = |ty: &SourceType| Guess { ty: ty.to_string(), is_certain: true };
    Ok(match input {
        Input::Case(_) => None,
        Input::Arguments(text) => guess_types(text),
        Input::File(path) => Some(types_in(db, Data::file(db, file, path)?).clone()?.iter().map(certain).collect()),
        Input::Script(text) => {
            let signature = expression_entry(db, file, text, None).and_then(|(entry, _)| entry.signature(db));
            signature.ok().map(|signature| match &signature.result {
                ty @ SourceType::Record(parts) if ty.is_tuple() => parts.iter().map(|part| certain(&part.1)).collect(),
                ty => vec![certain(ty)],
            })
        }
    })
}
