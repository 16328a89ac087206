//! Distinct, readable names for a function's variables.

use std::fmt;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::{Atom, Function, Prim, Var};

/// The first `xs` to be bound is `xs` and the second `xs.2`; the nameless are `%1`, `%2` and so on.
pub struct Names<'a> {
    function: &'a Function,
    numbers: SecondaryMap<Var, u32>,
}

impl<'a> Names<'a> {
    pub fn new(function: &'a Function) -> Names<'a> {
        let (mut numbers, mut counts) = (SecondaryMap::with_capacity(function.vars.len()), FxHashMap::default());
        let mut number = |&var: &Var| {
            // The regions of a SOAC bind the same indices.
            if numbers[var] == 0 {
                numbers[var] = *counts.entry(function[var].name.as_str()).and_modify(|count| *count += 1).or_insert(1);
            }
        };
        function.params.iter().for_each(&mut number);
        function.implied_params().iter().for_each(|implied| number(&implied.var));
        function.walk(&function.body, &mut |_, stm| {
            stm.results.iter().for_each(&mut number);
            stm.op.regions().iter().flat_map(|region| &region.binders).for_each(&mut number);
        });
        Names { function, numbers }
    }

    /// An `i64` constant has no suffix.
    pub fn of(&self, atom: impl Into<Atom>) -> impl fmt::Display + Copy {
        Name { names: self, atom: atom.into() }
    }
}

#[derive(Clone, Copy)]
struct Name<'a> {
    names: &'a Names<'a>,
    atom: Atom,
}

impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.atom {
            Atom::Const(value) if value.prim() == Prim::I64 => value.i64().fmt(f),
            Atom::Const(value) => value.fmt(f),
            Atom::Var(var) => match (self.names.function[var].name.as_str(), self.names.numbers[var]) {
                ("", 0) => write!(f, "unbound({var})"),
                (name, 0) => f.write_str(name),
                ("", number) => write!(f, "%{number}"),
                (name, 1) => f.write_str(name),
                (name, number) => write!(f, "{name}.{number}"),
            },
        }
    }
}
