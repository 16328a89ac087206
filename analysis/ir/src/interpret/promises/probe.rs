//! Finds operators that break a law, without the program's input.
//!
//! Many an operator is right only on the values that occur, as `max` is with the start value 0. So one counterexample
//! proves nothing. A breach counts only if it shows in every [`Family`] of invented elements, and then again on the
//! elements that the program's own code makes from invented inputs. Whatever else is left to a checked run.

use cranelift_entity::{EntityRef, EntitySet};

use super::element::{Components, Reader, are_equal_floats};
use super::excerpt::{Excerpt, Family, sizes};
use super::laws::{Equation, Subject, open_laws};
use crate::interpret::{Data, Datum, Frame, Machine};
use crate::{Atom, Breach, Cancel, Function, Law, Op, Output, Program, Promises, Scalar, Settings, Soac, StmId, Var};

/// How many statements the interpreter may run for one program, and for one family of one law.
const PROGRAM_FUEL: u64 = 200_000;
const FAMILY_FUEL: u64 = 4_000;
/// The bytes of all arrays at one time.
const MEMORY: u64 = 64 << 10;
/// How many elements of a family are tried.
const SAMPLE: usize = 5;

/// The program has just been lowered.
pub fn find_breaches(program: &Program, promises: &Promises, cancel: Cancel) -> Vec<Breach> {
    let settings = Settings { memory_limit: Some(MEMORY), ..Settings::default() };
    let Ok(mut machine) = Machine::new(program, &settings) else { return Vec::new() };
    let (mut breaches, mut fuel) = (Vec::new(), PROGRAM_FUEL);
    for function in program.functions.values() {
        let mut doubtful = Vec::new();
        function.walk(&function.body, &mut |_, stm| {
            let Op::Soac(soac) = &stm.op else { return };
            let Some(operator) = soac.outputs.first().and_then(Output::operator) else { return };
            doubtful.extend(open_laws(function, operator).into_iter().map(|law| (stm.origin, &**soac, operator, law)));
        });
        if doubtful.is_empty() {
            continue;
        }
        let mut probe = Probe { frame: machine.frame(function), sizes: sizes(function), fuel };
        for (origin, soac, operator, law) in doubtful {
            cancel.poll();
            let element = promises.element(origin, operator.left()).filter(|_| probe.fuel > 0);
            let message = element.and_then(|it| probe.breach(soac, Subject { operator, reader: Reader(&it) }, law));
            breaches.extend(message.map(|message| Breach { law, origin, message }));
        }
        fuel = probe.fuel;
    }
    breaches
}

struct Probe<'m, 'p> {
    frame: Frame<'m, 'p>,
    sizes: EntitySet<Var>,
    fuel: u64,
}

/// What all families say of a law.
enum Verdict {
    /// None gave elements that could tell.
    Open,
    Holds,
    Broken(Box<Equation>),
}

impl<'p> Probe<'_, 'p> {
    fn breach(&mut self, soac: &'p Soac, subject: Subject<'p, '_>, law: Law) -> Option<String> {
        let (function, operator) = (self.frame.function, subject.operator);
        let mut captured = function.free_vars(&operator.body.stms, &operator.body.results);
        captured.retain(|var| !operator.params.contains(var));
        let with_start = [captured.clone(), function.free_vars(&[], &operator.neutral)].concat();
        // A law may hold for just the values that the operator is given from outside.
        let is_known = |vars| Excerpt::of(function, vars).is_some_and(|excerpt| excerpt.is_known(&self.sizes));
        if !is_known(if law == Law::Neutral { with_start.clone() } else { captured }) {
            return None;
        }

        let context = Excerpt::of(function, with_start.clone())?;
        let invented = self.verdict(subject, law, &context, |frame, family| frame.invented_elements(subject, family));
        let Verdict::Broken(on_invented) = invented else { return None };

        let source = Source::of(soac, function);
        let excerpt = source.as_ref().and_then(|it| Excerpt::of(function, [with_start, it.needs(function)].concat()));
        let computed = source.zip(excerpt).map_or(Verdict::Open, |(source, excerpt)| {
            self.verdict(subject, law, &excerpt, |frame, _| frame.computed_elements(subject, &source))
        });
        match computed {
            Verdict::Broken(equation) => Some(subject.describe(&equation)),
            // Invented elements may lack a relation between their components that the real ones have.
            Verdict::Open if operator.neutral.len() == 1 || operator.evidently_commutes(function) => {
                Some(subject.describe(&on_invented))
            }
            Verdict::Open | Verdict::Holds => None,
        }
    }

    /// The law is broken if there is a component that no family clears. To do so, it has to vary that component.
    fn verdict(
        &mut self,
        subject: Subject<'p, '_>,
        law: Law,
        excerpt: &Excerpt,
        elements: impl Fn(&mut Frame<'_, 'p>, Family) -> Option<Vec<Data>>,
    ) -> Verdict {
        use Family::*;
        // Matrices whose entries are all equal commute, and with all flags set a segmented operator hides its inner one.
        let special = if law == Law::Neutral { &[Uniform, Unflagged][..] } else { &[] };
        let (mut cleared, mut counterexamples) = (0, Vec::<Equation>::new());
        for &family in [Positive, Negative, Fractions, Above, Below].iter().chain(special) {
            let allowance = self.fuel.min(FAMILY_FUEL);
            self.frame.machine.fuel = allowance;
            self.frame.accumulators.clear();
            let sample = self.frame.run_excerpt(excerpt, &self.sizes, family).ok();
            let sample = sample.and_then(|()| elements(&mut self.frame, family));
            let outcome = sample.and_then(|sample| self.frame.try_sample(subject, law, &sample));
            self.fuel -= allowance - self.frame.machine.fuel;
            let Some((varied, failures)) = outcome else { continue };
            cleared |= varied & !failures.iter().fold(0, |all, it| all | it.differences);
            counterexamples.extend(failures);
            counterexamples.retain(|it| it.differences & !cleared != 0);
            if counterexamples.is_empty() && cleared != 0 {
                return Verdict::Holds;
            }
        }
        counterexamples.into_iter().next().map_or(Verdict::Open, |first| Verdict::Broken(Box::new(first)))
    }
}

/// The code that makes an element of a SOAC.
struct Source<'p> {
    soac: &'p Soac,
    stms: &'p [StmId],
    values: &'p [Atom],
}

impl<'p> Source<'p> {
    /// Of a histogram, only if its body ends in its one write.
    fn of(soac: &'p Soac, function: &'p Function) -> Option<Source<'p>> {
        if soac.accumulators().next().is_none() {
            return Some(Source { soac, stms: &soac.body.stms, values: &soac.body.results });
        }
        let (&last, stms) = soac.body.stms.split_last()?;
        let Op::Write { values, .. } = &function[last].op else { return None };
        Some(Source { soac, stms, values })
    }

    fn needs(&self, function: &Function) -> Vec<Var> {
        let axis = self.soac.space[0];
        let mut needs = function.free_vars(self.stms, &[self.values, &[axis.width]].concat());
        needs.retain(|&var| var != axis.index);
        needs
    }
}

impl<'p> Frame<'_, 'p> {
    fn invented_elements(
        &mut self,
        Subject { operator, reader }: Subject<'p, '_>,
        family: Family,
    ) -> Option<Vec<Data>> {
        let ports = reader.0.ports();
        let component = |number: usize, component: usize| {
            let start = operator.neutral[component];
            let ty = self.function.ty(start);
            let start = ty.is_scalar().then(|| self.scalar(start));
            let value = |position: usize| match ports[component].constructors {
                // Each comes twice in a row, so that payloads meet.
                Some(count) => Scalar::from_int(ty.prim(), ((number / 2 + position + 1) % count) as i128),
                None => family.value(ty.prim(), start, number, component + position),
            };
            self.invent(ty, value).ok()
        };
        (0..SAMPLE).map(|number| (0..ports.len()).map(|it| component(number, it)).collect()).collect()
    }

    fn computed_elements(&mut self, subject: Subject<'p, '_>, source: &Source<'p>) -> Option<Vec<Data>> {
        let (axis, mut elements) = (source.soac.space[0], Vec::new());
        for index in 0..self.int(axis.width).min(SAMPLE as i64) {
            self.values[axis.index.index()] = Datum::Scalar(index.into());
            self.stms(source.stms).ok()?;
            elements.push(self.all(source.values));
        }
        elements.iter().all(|element| subject.reader.is_valid(element)).then_some(elements)
    }

    /// Tries the law on all neighbours. Gives the components that the sample varies, and the equations that fail.
    fn try_sample(
        &mut self,
        subject: Subject<'p, '_>,
        law: Law,
        sample: &[Data],
    ) -> Option<(Components, Vec<Equation>)> {
        let sample: Vec<&[Datum]> = sample.iter().map(|element| &element[..]).collect();
        let start = self.all(&subject.operator.neutral);
        let base = if law == Law::Neutral { &start[..] } else { sample.get(law.arity() - 1)? };
        let varied = sample.iter().fold(0, |all, it| all | subject.reader.differences(base, it, are_equal_floats));
        let equations = sample.windows(law.arity()).map(|elements| self.try_law(subject, law, elements));
        let equations = equations.collect::<Option<Vec<_>>>()?;
        Some((varied, equations.into_iter().filter(|it| it.differences != 0).collect()))
    }
}
