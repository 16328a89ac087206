//! The completions that no program declares: keywords and attributes.

use lens_syntax::SmolStr;

use super::scope::Candidate;
use crate::language::{Description, Kind};

pub(super) const DECLARATIONS: &str = "def entry type module import open local val include";
pub(super) const AFTER_TYPES: &str = "let in then else for while do case with";
pub(super) const EXPRESSIONS: &str = "let in if then else loop for while do match case with assert true false";

/// Those that have an effect here.
const ATTRIBUTES: &[(&str, &str)] = &[
    ("blank", "An array of zeros with the shape of the expression"),
    ("incremental_flattening", "Limit the code versions of a parallel operation"),
    ("noinline", "Compile the function once, and call it"),
    ("opaque", "Let no pass look through the value"),
    ("param", "Make an `i64` a tuning parameter"),
    ("scratch", "An uninitialised array with the shape of the expression"),
    ("sequential", "Run sequentially"),
    ("sequential_inner", "Run each iteration in one thread"),
    ("sequential_outer", "Run the outermost level sequentially"),
    ("unroll", "Unroll the loop"),
    ("unsafe", "Leave out all checks in the expression"),
    ("warn", "Warn of what is left to do at run time"),
];

const VERSIONS: &[(&str, &str)] = &[
    ("no_intra", "No version in shared memory"),
    ("no_outer", "No version with one thread for each iteration"),
    ("only_inner", "Flatten fully"),
    ("only_intra", "Keep in shared memory"),
    ("sequentialise_nonuniform", "Run irregular inner parallelism sequentially"),
];

pub(super) fn keywords(list: &str) -> Vec<(SmolStr, Candidate)> {
    list.split(' ').map(|word| (word.into(), Candidate::Described(Description::new(Kind::Keyword, "")))).collect()
}

/// Nothing, unless the word is reserved.
pub(super) fn keyword(word: &str) -> Option<(SmolStr, Candidate)> {
    keywords(DECLARATIONS.split(' ').chain(EXPRESSIONS.split(' ')).find(|keyword| *keyword == word)?).pop()
}

/// What can follow `so_far` in an attribute's brackets.
pub(super) fn attributes(so_far: &str) -> Vec<(SmolStr, Candidate)> {
    let table = match so_far.split_once('(') {
        None => ATTRIBUTES,
        Some((name, _)) if name.ends_with("flattening") => VERSIONS,
        Some(("warn", _)) => &[("safety_checks", "Warn of each check in the expression")],
        Some(_) => &[],
    };
    let described = |doc: &str| Description { doc: Some(doc.to_owned()), ..Description::new(Kind::Keyword, "") };
    table.iter().map(|&(name, doc)| (name.into(), Candidate::Described(described(doc)))).collect()
}
