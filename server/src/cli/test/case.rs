//! Runs the cases of a program, each of which is an input and what it should give.

use std::collections::HashSet;

use lens_ide::{Entry, Fault, Input, Verdict, case_text, list_tests};
use lens_runtime::data::outline_arguments;
use lens_syntax::{Expected, TestCase, TestInput, TestSpec};

use super::Tester;
use super::report::{Outcome, Subject};
use crate::engine::DeviceKind;
use crate::excerpt;

impl Tester<'_> {
    pub(super) fn cases(&mut self, spec: &TestSpec) {
        let mut tried = HashSet::new();
        for (number, case) in self.numbered_cases(spec) {
            let is_wanted =
                !self.session.test.first_case || case.expected != Expected::Success && !tried.contains(&case.entry);
            let outcome = match self.entry(&case.entry) {
                Ok(_) if !is_wanted => Outcome::skipped("`--first-case` leaves it out"),
                Ok(entry) => self.obstacle(&entry, case, number).unwrap_or_else(|| self.case(&entry, case, number)),
                Err(missing) => missing,
            };
            if !matches!(outcome, Outcome::Skipped(_)) {
                tried.insert(&case.entry);
            }
            self.record(Subject::of_case(case, number), outcome);
        }
    }

    /// Those that are asked for, each with its number among its entry point's.
    pub(super) fn numbered_cases<'s>(
        &self,
        spec: &'s TestSpec,
    ) -> impl Iterator<Item = (usize, &'s TestCase)> + use<'s> {
        let selected = list_tests(self.db, self.file)
            .into_iter()
            .map(|it| it.id.case.filter(|_| self.session.test.selects(it.id)));
        Vec::from_iter(selected).into_iter().zip(&spec.cases).filter_map(|(number, case)| Some((number?, case)))
    }

    /// Why the case is skipped, if it is.
    fn obstacle(&self, entry: &Entry, case: &TestCase, number: usize) -> Option<Outcome> {
        let test = self.session.test;
        let is_interpreted = self.session.settings.device.kind == DeviceKind::Interpreter;
        if let Some(skipped) = test.exclusion(&case.tags) {
            Some(skipped)
        } else if is_interpreted && case.tags.iter().any(|tag| tag == "compiled") {
            Some(Outcome::skipped("a `compiled` case is not for the interpreter"))
        } else if test.skip_missing_data && Input::Case(number).data_paths(self.db, entry).iter().any(|it| !it.exists())
        {
            Some(Outcome::skipped("its data file is missing"))
        } else {
            let limit = test.max_elements.filter(|&limit| self.random_elements(entry, case) > Some(limit))?;
            Some(Outcome::skipped(format_args!("its random input has more than {limit} elements")))
        }
    }

    /// Nothing if the input is not random, or is at fault, which running it reports.
    fn random_elements(&self, entry: &Entry, case: &TestCase) -> Option<u64> {
        let TestInput::Random(types) = &case.input else { return None };
        let arguments = outline_arguments(&types.text, entry.signature(self.db).ok()?, 0).ok()?;
        let counts = arguments.iter().map(|value| value.shape.iter().copied().fold(1, u64::saturating_mul));
        Some(counts.fold(0, u64::saturating_add))
    }

    fn case(&mut self, entry: &Entry, case: &TestCase, number: usize) -> Outcome {
        let trial = self.run(entry, Input::Case(number));
        // A case whose check did not end has not passed.
        let outcome = trial.cut_short.map_or(trial.outcome, Err);
        match (trial.verdict, outcome, &case.expected) {
            // The verdict may rest on the message, which `--any-message` ignores and a failure shows in full.
            (Verdict::AsExpected | Verdict::Unexpected(_), Err(failure), Expected::Error(pattern)) => {
                self.session.test.matches(pattern, "Error", &excerpt::failure(self.db, &failure))
            }
            (Verdict::Unexpected(why), ..) => match trial.sides {
                Some(sides) => Outcome::Differed(why, sides),
                None => Outcome::Failed(Fault::Program, why),
            },
            (_, Err(failure), _) => Outcome::of_failure(self.db, &failure),
            (Verdict::AsExpected, Ok(_), _) | (Verdict::Unchecked, Ok(_), Expected::Success) => Outcome::Passed,
            (Verdict::Unchecked | Verdict::Unverified, Ok(_), _) => {
                Outcome::skipped("it ran, but `auto output` would compare the interpreter with itself")
            }
        }
    }
}

impl<'a> Subject<'a> {
    pub(super) fn of_case(case: &'a TestCase, number: usize) -> Subject<'a> {
        Subject::Case { entry: &case.entry, number, input: case_text(case) }
    }
}
