//! Tests each property: an entry point of type `t -> bool` with the attribute `#[prop]`.

use std::time::Duration;

use itertools::Itertools;
use lens_ide::{Entry, FailureReport, Fault, TestId, format};
use lens_ir::{Prim, SourceType};
use lens_semantics::{ItemRef, Type, entry_points, signature};
use lens_syntax::{Attr, Root, TestSpec};

use super::Tester;
use super::report::{Outcome, Subject};
use crate::callable::Callable;
use crate::excerpt;
use crate::property::{Counterexample, Property, can_draw};
use crate::worker::Deadline;

/// Unless `#[prop(size(N))]` gives another.
const DEFAULT_SIZE: u32 = 50;

/// The arguments of `#[prop]`.
struct Options<'a> {
    generator: Option<&'a str>,
    shrinker: Option<&'a str>,
    size: u32,
}

impl<'a> Tester<'a> {
    pub(super) fn properties(&mut self, spec: &TestSpec) {
        let test = self.session.test;
        for name in spec.properties.iter().unique().filter(|entry| test.selects(TestId { entry, case: None })) {
            let outcome = self.property(name).and_then(|property| self.refute(property));
            self.record(Subject::Property { name }, outcome.err().unwrap_or(Outcome::Passed));
        }
    }

    fn refute(&mut self, property: Property) -> Result<(), Outcome> {
        let (db, test) = (self.db, self.session.test);
        let searched = self.worker.refute(property, &Deadline::after(Duration::from_secs(test.timeout)));
        let Some(found) = searched.map_err(|failure| Outcome::of_failure(db, &failure))? else { return Ok(()) };
        let Counterexample { text, number, steps, error, shrinking_failure } = found;
        let shrunk =
            if steps > 0 { format!(", shrunk in {}", format::count(steps as usize, "step")) } else { String::new() };
        let mut lines =
            vec![format!("counterexample: {text}"), format!("It is candidate {number} of seed {}{shrunk}.", test.seed)];
        lines.extend(error.map(|error| excerpt::failure(db, &error)));
        lines.extend(shrinking_failure.map(|failure| {
            excerpt::failure(db, &FailureReport { message: format!("while shrinking: {}", failure.message), ..failure })
        }));
        Err(Outcome::Failed(Fault::Program, lines.join("\n")))
    }

    fn property(&mut self, name: &str) -> Result<Property<'a>, Outcome> {
        let db = self.db;
        let entry = self.entry(name)?;
        let (_, definition) = entry_points(db, self.file).iter().find(|it| it.0 == name).expect("it was just found");
        let parameter = parameter(&signature(db, definition.item).generic.ty)?;
        let Options { generator, shrinker, size } = self.options(name, self.attribute(definition.item)?)?;
        let predicate = self.callable(&entry)?;
        let ty = &predicate.signature().parameters[0].1;
        let word = SourceType::Prim(Prim::U64);
        let generator = generator.map(|name| self.helper("generator", name, [&SourceType::Prim(Prim::I64), &word, ty]));
        let shrinker = shrinker.map(|name| self.helper("shrinker", name, [ty, &word, ty]));
        let (generator, shrinker) = (generator.transpose()?, shrinker.transpose()?);

        let is_transparent = !parameter.contains(|part| matches!(part, Type::Abstract(_)));
        if generator.is_none() && !is_transparent {
            return Err(Outcome::skipped(
                "only its own module can make a value of an abstract type: give it a `gen(…)`",
            ));
        } else if generator.is_none() && !can_draw(predicate.signature()) {
            return Err(Outcome::skipped("an array whose size is computed cannot be generated: give it a `gen(…)`"));
        }
        let seed = self.session.test.seed;
        let device = self.session.settings.device.clone();
        Ok(Property { predicate, generator, shrinker, is_transparent, size, seed, device })
    }

    /// The entry point that an option names, if it has the two parameters and the result of `wanted`.
    fn helper(&mut self, role: &str, name: &str, wanted: [&SourceType; 3]) -> Result<Callable<'a>, Outcome> {
        let missing = |_| malformed(&format!("the {role} `{name}` is not an entry point"));
        let callable = self.callable(&self.entry(name).map_err(missing)?)?;
        let signature = callable.signature();
        let types = signature.parameters.iter().map(|parameter| &parameter.1).chain([&signature.result]).collect_vec();
        if types != wanted {
            let (actual, wanted) = (types.iter().join(" -> "), wanted.iter().join(" -> "));
            return Err(malformed(&format!("the {role} `{name}` has the type {actual}, and should have {wanted}")));
        }
        Ok(callable)
    }

    fn callable(&mut self, entry: &Entry) -> Result<Callable<'a>, Outcome> {
        self.note_device(entry);
        let settings = self.session.settings.tuned(self.db, self.file);
        Callable::compile(self.db, entry, &self.session.device, &settings)
            .map_err(|it| Outcome::of_failure(self.db, &it))
    }

    fn attribute(&self, item: ItemRef) -> Result<&'a Attr, Outcome> {
        let attrs = match item.body(self.db).map(|body| &body.root) {
            Some(Root::Value { attrs, .. }) => &attrs[..],
            _ => &[],
        };
        let found = attrs.iter().find(|attr| attr.name == "prop");
        found.ok_or_else(|| malformed("a property needs the attribute `#[prop]`"))
    }

    /// As in the reference compiler, an unknown option has no effect.
    fn options(&self, property: &str, attribute: &'a Attr) -> Result<Options<'a>, Outcome> {
        let mut options = Options { generator: None, shrinker: None, size: DEFAULT_SIZE };
        for Attr { name, args, .. } in &attribute.args {
            let argument = args.iter().exactly_one().ok().map(|argument| argument.name.as_str());
            let entry = || argument.ok_or_else(|| malformed(&format!("`{name}` takes the name of an entry point")));
            match name.as_str() {
                "gen" => options.generator = Some(entry()?),
                "shrink" => options.shrinker = Some(entry()?),
                "size" => {
                    let size = argument.and_then(|number| number.parse().ok());
                    options.size = size.ok_or_else(|| malformed("`size` takes a number, as in `#[prop(size(10))]`"))?;
                }
                _ => self.session.report.note(&format!(
                    "{}, property {property}: `#[prop]` has no option `{name}`, only `gen`, `shrink` and `size`",
                    self.file.path(self.db).display()
                )),
            }
        }
        Ok(options)
    }
}

fn parameter(ty: &Type) -> Result<&Type, Outcome> {
    let arrow = ty.arrows().exactly_one().ok().filter(|arrow| arrow.result == Type::BOOL);
    arrow.map(|arrow| &arrow.param).ok_or_else(|| malformed("a property takes one argument and returns a `bool`"))
}

fn malformed(why: &str) -> Outcome {
    Outcome::Failed(Fault::Program, why.to_owned())
}
