//! The tests of a program as a whole: its errors, its warnings, and whether it compiles.

use itertools::Itertools;
use lens_ide::{Entry, Fault, Stage, Workbench, plain_ir_texts, test_spec};
use lens_syntax::TestSpec;

use super::Tester;
use super::report::{Outcome, Subject};
use crate::engine::Tuning;
use crate::excerpt;

impl Tester<'_> {
    pub(super) fn program(&mut self) {
        let test = self.session.test;
        let spec = test_spec(self.db, self.file);
        let warnings = match self.check(spec) {
            Ok(warnings) => warnings,
            Err(outcome) => return self.record(Subject::Program, outcome),
        };
        if test.compile_only {
            return self.record(Subject::Program, self.compile());
        }
        if test.is_selective() && !test.check_only {
            self.cases(spec);
            return self.properties(spec);
        }
        let has_nothing_else = spec.cases.is_empty() && spec.properties.is_empty() && spec.warnings.is_empty();
        if test.check_only {
            self.record(Subject::Program, Outcome::Passed);
        } else if has_nothing_else {
            self.record(Subject::Program, Outcome::skipped("it type-checks, but has nothing to run"));
        }
        for pattern in &spec.warnings {
            let outcome = match test.any_message {
                true => Outcome::skipped("`--any-message` ignores its pattern"),
                false => test.matches(pattern, "Warning", &warnings),
            };
            self.record(Subject::Warning { pattern: &pattern.text }, outcome);
        }
        if !test.check_only {
            self.warn_of_foreign_tuning();
            self.entries_without_cases(spec);
            self.cases(spec);
            self.properties(spec);
            for counts in &spec.structures {
                let reason = "it counts operations of the reference compiler's IR";
                self.record(Subject::Structure { counts: &counts.text }, Outcome::skipped(reason));
            }
        }
    }

    /// The warnings of a program that is valid and should be, or else the one outcome that stands for all its tests.
    fn check(&self, spec: &TestSpec) -> Result<String, Outcome> {
        let (test, db) = (self.session.test, self.db);
        if let Some(skipped) = test.exclusion(&spec.tags) {
            return Err(skipped);
        }
        if let Some(unreadable) = lens_ide::test_block_diagnostics(db, self.file).first() {
            return Err(Outcome::Failed(Fault::Program, excerpt::diagnostic(db, unreadable)));
        }
        let mut diagnostics = lens_ide::program_diagnostics(db, self.file);
        if !spec.warnings.is_empty() {
            diagnostics.extend(lens_ide::promise_diagnostics(db, &Entry::all(db, self.file), self.file));
        }
        let [errors, warnings] = [true, false].map(|is_error| {
            diagnostics.iter().filter(|it| it.is_error() == is_error).map(|it| excerpt::diagnostic(db, it)).join("\n")
        });
        match &spec.compile_error {
            None if errors.is_empty() => Ok(warnings),
            None => Err(Outcome::Failed(Fault::Program, errors)),
            Some(_) if errors.is_empty() => Err(Outcome::Failed(Fault::Program, "expected an error".to_owned())),
            Some(_) if test.compile_only => Err(Outcome::skipped("it is meant to be rejected")),
            Some(pattern) => {
                self.skip_the_rest(spec);
                Err(test.matches(pattern, "Error", &errors))
            }
        }
    }

    /// The program passes by being rejected, which must not pass for the other things that it asks for.
    fn skip_the_rest(&self, spec: &TestSpec) {
        let warnings = spec.warnings.iter().map(|pattern| Subject::Warning { pattern: &pattern.text });
        let properties = spec.properties.iter().map(|name| Subject::Property { name });
        let structures = spec.structures.iter().map(|counts| Subject::Structure { counts: &counts.text });
        let cases = self.numbered_cases(spec).map(|(number, case)| Subject::of_case(case, number));
        for subject in warnings.chain(cases).chain(properties).chain(structures) {
            self.record(subject, Outcome::skipped("the program is meant to be rejected"));
        }
    }

    fn compile(&self) -> Outcome {
        let entries = Entry::all(self.db, self.file);
        let texts = plain_ir_texts(self.db, &entries, Stage::Spirv);
        match texts.iter().filter_map(|text| text.as_ref().err()).max_by_key(|failure| failure.fault) {
            Some(worst) => Outcome::of_failure(self.db, worst),
            None if entries.is_empty() => Outcome::skipped("it has no entry point"),
            None => Outcome::Passed,
        }
    }

    fn warn_of_foreign_tuning(&self) {
        if self.session.settings.tuning != Tuning::Usual {
            return;
        }
        let mut workbench = Workbench::default();
        workbench.settings.is_reference = self.session.settings.device.kind.backend().is_some();
        if let Some(warning) = workbench.foreign_tuning(self.db, self.file) {
            self.session.report.warn(&excerpt::diagnostic(self.db, &warning));
        }
    }

    /// A misspelt name would otherwise go unnoticed, since no case fails for it.
    fn entries_without_cases(&self, spec: &TestSpec) {
        let idle = spec.entries.iter().unique().filter(|&name| spec.cases.iter().all(|case| case.entry != *name));
        for missing in idle.filter_map(|name| self.entry(name).err()) {
            self.record(Subject::Program, missing);
        }
    }
}
