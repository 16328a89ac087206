//! The cases and properties of a file, as an editor lists them.

use std::fmt;

use itertools::Itertools;
use lens_semantics::File;
use lens_syntax::TextRange;
use rustc_hash::FxHashMap;

use crate::{Database, Entry, case_text, format, test_spec};

/// An input is cut off after so many characters.
const LABEL_WIDTH: usize = 60;

/// It prints as `main#2` or `main#property`, which is how `test --only` takes it.
#[derive(Clone, Copy)]
pub struct TestId<'a> {
    pub entry: &'a str,
    /// Among the entry point's own, from 0. A property has none.
    pub case: Option<usize>,
}

pub struct ListedTest<'a> {
    pub id: TestId<'a>,
    pub label: String,
    pub range: TextRange,
}

impl fmt::Display for TestId<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.case {
            Some(case) => write!(f, "{}#{}", self.entry, case + 1),
            None => write!(f, "{}#property", self.entry),
        }
    }
}

/// First the cases, in the order of the [`test_spec`].
pub fn list_tests(db: &Database, file: File) -> Vec<ListedTest<'_>> {
    let spec = test_spec(db, file);
    let mut counts = FxHashMap::<&str, usize>::default();
    let cases = spec.cases.iter().map(|case| {
        let number = *counts.entry(&case.entry).and_modify(|count| *count += 1).or_default();
        let input = Some(case_text(case).trim()).filter(|text| !text.is_empty()).unwrap_or("no arguments");
        ListedTest {
            id: TestId { entry: &case.entry, case: Some(number) },
            label: format::abridge(input, LABEL_WIDTH),
            range: case.range,
        }
    });
    let properties = spec.properties.iter().unique().map(|name| {
        let at = Entry::named(db, file, name).ok().and_then(|entry| entry.span(db));
        let range = at.map(|at| at.range).unwrap_or_default();
        ListedTest { id: TestId { entry: name, case: None }, label: "property".to_owned(), range }
    });
    cases.chain(properties).collect()
}
