//! The program that computes one hit of one site, and nothing that comes after it.
//!
//! It takes the hit's iteration as further arguments. Of a SOAC around the site it runs that one point, of a loop the earlier
//! iterations and the start of that one, and of a branch the one arm. So its time is at most that of the run.

use lens_ir::{
    Atom, Body, Builder, Cancel, Copier, Loop, LoopForm, Message, Op, Prim, Rewrite, Selector, Soac, SourceType, StmId,
    Type, Value, Workspace, deep,
};

use super::survey::Enclosure;
use super::{Watched, erase_marks};
use crate::Compiled;

/// The error of the program if that iteration does not get to the site.
pub const UNREACHED: &str = "the site is not reached";

pub struct Focus {
    /// For whoever compiles it further to take.
    pub compiled: Option<Compiled>,
    /// How many flat values it gives for each of the site's variables: none for one that has been consumed.
    widths: Vec<Option<usize>>,
    repetitions: usize,
}

impl Focus {
    /// Takes its results apart: how many iterations each repetition has, if that is known, and each variable's flat values.
    pub fn decode(&self, results: Vec<Value>) -> (Vec<Option<i64>>, Vec<Option<Vec<Value>>>) {
        let mut results = results.into_iter();
        let counts = results.by_ref().take(self.repetitions).map(|count| count.get(0).i64());
        let counts = counts.map(|count| (count >= 0).then_some(count)).collect();
        (counts, self.widths.iter().map(|width| Some(results.by_ref().take((*width)?).collect())).collect())
    }
}

impl Watched {
    /// The site is in a root, and in no operator.
    pub fn focus(&self, site: u32, cancel: Cancel) -> Focus {
        let (position, mark) = (self.position(site), self.mark(site));
        let mut old = self.program.functions[position.function].clone();
        erase_marks(&mut old);
        let workspace = Workspace::new(self.program.tables.clone(), cancel);
        let b = Builder::new(&workspace);
        let copier = Copier::new(&old, &b);
        copier.copy_params();
        let repetitions = position.repetitions().count();
        let iteration: Vec<Atom> = (0..repetitions).map(|_| b.param("", Type::I64, false).into()).collect();

        let (mut types, mut widths) = (vec![SourceType::Prim(Prim::I64); repetitions], Vec::new());
        let (mut rest, mut wanted) = (&mark.values[..], Vec::new());
        for (number, variable) in self.sites[site as usize].variables.iter().enumerate() {
            let flat = rest.split_off(..variable.ty.width()).expect("the flat values of each variable");
            let is_intact = !position.consumed.contains(&(site, number));
            widths.push(is_intact.then_some(flat.len()));
            if is_intact {
                types.push(variable.ty.clone());
                wanted.extend(flat);
            }
        }
        let descent = Descent { copier: &copier, mark: position.mark, when: mark.when, wanted };
        let values = descent.body(&old.body, &position.path, &iteration);
        let results = values.into_iter().flat_map(|value| b.shape(value).into_iter().chain([value])).collect();
        let function = b.finish(old.name.clone(), results);
        let more = vec![SourceType::Prim(Prim::I64); repetitions];
        let compiled = self.around(position.function, function, workspace, more, SourceType::tuple(types));
        Focus { compiled: Some(compiled), widths, repetitions }
    }
}

struct Descent<'c> {
    copier: &'c Copier<'c>,
    mark: StmId,
    when: Atom,
    wanted: Vec<Atom>,
}

impl<'c> Descent<'c> {
    /// Gives the count of each repetition from here on, and then the wanted values.
    fn body(&self, body: &'c Body, path: &[Enclosure], iteration: &[Atom]) -> Vec<Atom> {
        let (copier, b) = (self.copier, self.copier.builder);
        let next = path.first().map_or(self.mark, |enclosure| enclosure.stm);
        for &id in body.stms.iter().take_while(|&&id| id != next) {
            copier.in_place_of(&copier.old[id], || Rewrite::stm(&mut { copier }, &copier.old[id]));
        }
        let stm = &copier.old[next];
        b.set_origin(stm.origin);
        b.checked_all(&copier.atoms(&stm.checks), || match &stm.op {
            Op::Branch(branch) => {
                let Selector::If(condition) = copier.selector(&branch.selector) else { unreachable!("a code version") };
                let arm = path[0].region;
                let is_taken = if arm == 0 { condition } else { b.not(condition) };
                self.provided(is_taken, || self.body(&branch.arms[arm], &path[1..], iteration))
            }
            Op::Loop(repeat) => self.repeat(repeat, path, iteration),
            Op::Soac(soac) => self.point(soac, path, iteration),
            _ => self.provided(copier.atom(self.when), || copier.atoms(&self.wanted)),
        })
    }

    fn provided(&self, is_reached: Atom, build: impl FnOnce() -> Vec<Atom>) -> Vec<Atom> {
        let b = self.copier.builder;
        b.checked_all(&[b.assert(is_reached, Message::text(UNREACHED))], || deep(build))
    }

    fn point(&self, soac: &'c Soac, path: &[Enclosure], iteration: &[Atom]) -> Vec<Atom> {
        let (copier, b) = (self.copier, self.copier.builder);
        let width = copier.atom(soac.space[0].width);
        self.provided(b.in_bounds(iteration[0], width), || {
            // Nothing needs the writes, so they go with the dead code.
            soac.accumulators().for_each(|accumulator| _ = Rewrite::copy_accumulator(&mut { copier }, accumulator));
            copier.bind(soac.space[0].index, iteration[0]);
            [vec![width], self.body(&soac.body, &path[1..], &iteration[1..])].concat()
        })
    }

    fn repeat(&self, repeat: &'c Loop, path: &[Enclosure], iteration: &[Atom]) -> Vec<Atom> {
        let (copier, b) = (self.copier, self.copier.builder);
        let (earlier, inits) = (iteration[0], copier.atoms(&repeat.inits));
        let step = || Rewrite::body(&mut { copier }, &repeat.body);
        let enter = |count: Atom| [vec![count], self.body(&repeat.body, &path[1..], &iteration[1..])].concat();
        match repeat.form {
            LoopForm::For { index, count } => {
                let (count, prim) = (b.convert(copier.atom(count), Prim::I64), copier.old.ty(index).prim());
                self.provided(b.and(b.le(0, earlier), b.lt(earlier, count)), || {
                    let form = LoopForm::For { count: b.convert(earlier, prim), index: copier.declare(index) };
                    let state = b.repeat(copier.declare_all(&repeat.params), &inits, form, step);
                    copier.bind_all(&repeat.params, &state);
                    copier.bind(index, b.convert(earlier, prim));
                    enter(count)
                })
            }
            LoopForm::While(running) => {
                let (goes_on, done) = (b.declare("", Type::BOOL), b.declare("", Type::I64));
                let counted = |done: Atom, state: Vec<Atom>| {
                    [vec![b.and(state[running], b.lt(done, earlier)), done], state].concat()
                };
                let params = [vec![goes_on, done], copier.declare_all(&repeat.params)].concat();
                let inits = counted(0.into(), inits);
                let last = b.repeat(params, &inits, LoopForm::While(0), || counted(b.add(done, 1), step()));
                copier.bind_all(&repeat.params, &last[2..]);
                self.provided(b.and(last[2 + running], b.eq(last[1], earlier)), || enter((-1).into()))
            }
        }
    }
}
