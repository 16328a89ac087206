//! Looks for a counterexample to each property: an entry point of type `t -> bool` with the attribute `#[prop]`.

use itertools::Itertools;
use lens_ide::{Fault, Input};
use lens_semantics::{ItemRef, Type, entry_points, signature};
use lens_syntax::{Attr, Root, TestSpec};

use super::Tester;
use super::candidates::Candidates;
use super::report::{Outcome, Subject};
use crate::excerpt;

/// How many candidates a property must hold for.
const TRIES: u64 = 100;
/// The size of the last candidate, unless `#[prop(size(N))]` gives another.
const DEFAULT_SIZE: u32 = 50;

impl Tester<'_> {
    pub(super) fn properties(&mut self, spec: &TestSpec) {
        for name in &spec.properties {
            let outcome = self.property(name).err().unwrap_or(Outcome::Passed);
            self.record(Subject::Property { name }, outcome);
        }
    }

    fn property(&mut self, name: &str) -> Result<(), Outcome> {
        let (db, entry, seed) = (self.db, self.entry(name)?, self.session.test.seed);
        let (_, definition) = entry_points(db, self.file).iter().find(|it| it.0 == name).expect("it was just found");
        let parameter = parameter(&signature(db, definition.item).generic.ty)?;
        let size = largest_size(self.attribute(definition.item)?)?;
        let ports = entry.signature(db).map_err(|failure| Outcome::of_failure(db, &failure))?;
        let mut candidates = Candidates::new(parameter, ports, seed).map_err(Outcome::skipped)?;

        for number in 1..=TRIES {
            // Sizes grow, so that the first counterexample is a small one.
            let candidate = candidates.draw((u64::from(size) * number).div_ceil(TRIES));
            let candidate = candidate.map_err(|error| Outcome::Failed(Fault::Program, error.to_string()))?;
            let found = |what: &str| format!("{what} on candidate {number} of seed {seed}: {candidate}");
            match self.run(&entry, Input::Arguments(candidate.clone())).outcome {
                Ok(run) if run.results.iter().map(|(_, value)| value).eq(["true"]) => {}
                Ok(_) => return Err(Outcome::Failed(Fault::Program, found("found a counterexample"))),
                Err(failure) => {
                    let why = format!("{}\n{}", found("failed"), excerpt::failure(db, &failure));
                    return Err(Outcome::Failed(failure.fault, why));
                }
            }
        }
        Ok(())
    }

    fn attribute(&self, item: ItemRef) -> Result<&Attr, Outcome> {
        let attrs = match item.body(self.db).map(|body| &body.root) {
            Some(Root::Value { attrs, .. }) => &attrs[..],
            _ => &[],
        };
        attrs
            .iter()
            .find(|attr| attr.name == "prop")
            .ok_or_else(|| malformed("a property needs the attribute `#[prop]`"))
    }
}

fn parameter(ty: &Type) -> Result<&Type, Outcome> {
    let arrow = ty.arrows().exactly_one().ok().filter(|arrow| arrow.result == Type::BOOL);
    arrow.map(|arrow| &arrow.param).ok_or_else(|| malformed("a property takes one argument and returns a `bool`"))
}

fn largest_size(attribute: &Attr) -> Result<u32, Outcome> {
    let mut size = DEFAULT_SIZE;
    for option in &attribute.args {
        match option.name.as_str() {
            "gen" => return Err(Outcome::skipped("a custom generator is not supported")),
            "shrink" => return Err(Outcome::skipped("a custom shrinker is not supported")),
            "size" => {
                let number = option.args.iter().exactly_one().ok().and_then(|number| number.name.parse().ok());
                size = number.ok_or_else(|| malformed("`size` takes a number, as in `#[prop(size(10))]`"))?;
            }
            other => return Err(Outcome::skipped(format_args!("`#[prop]` has no option `{other}`"))),
        }
    }
    Ok(size)
}

fn malformed(why: &str) -> Outcome {
    Outcome::Failed(Fault::Program, why.to_owned())
}
