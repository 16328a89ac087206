//! Checks what the passes promise each other: scope, types, the nesting of levels, and that nothing is used once consumed.
//!
//! Types are compared by element and rank, their sizes being only in scope, and consumption is traced only through views, so a
//! complaint is always a fault in a pass.

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::print::Printer;
use crate::{
    Aliases, Atom, Body, CallKind, Function, Level, Listing, LoopForm, MathFn, Op, Operator, Origin, Output, Prim,
    PrimOp, Program, Selector, Soac, Stm, StmId, Subscript, Type, Var, deep, given, taken,
};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{complaint}, in `{function}` at\n{statement}")]
pub struct Invalid {
    pub complaint: String,
    pub function: String,
    pub statement: String,
    pub origin: Origin,
}

pub fn check(program: &Program) -> Result<(), Invalid> {
    program.functions.values().try_for_each(|function| {
        let mut checker = Checker {
            program,
            function,
            aliases: Aliases::new(function, crate::Cancel::NEVER),
            in_scope: SecondaryMap::new(),
            bound: EntitySet::new(),
            consumed: EntitySet::new(),
            consumed_log: Vec::new(),
            repetitions: 0,
            level: function.is_for_threads.then_some(Level::Thread(None)),
            current: None,
        };
        let implied = function.implied_params().into_iter().map(|implied| implied.var);
        let verdict =
            checker.region(&implied.chain(function.params.iter().copied()).collect::<Vec<_>>(), &function.body);
        let verdict = verdict.and_then(|()| checker.in_blocks(&function.params).and(checker.given_back()));
        verdict.map_err(|complaint| checker.invalid(complaint))
    })
}

type Verdict = Result<(), String>;

macro_rules! require {
    ($holds:expr, $($complaint:tt)*) => {
        if !$holds {
            return Err(format!($($complaint)*));
        }
    };
}

// After the macro, which it uses.
mod memory;

struct Checker<'a> {
    program: &'a Program,
    function: &'a Function,
    aliases: Aliases,
    /// For each variable in scope, the repetitions around its binding.
    in_scope: SecondaryMap<Var, Option<u32>>,
    bound: EntitySet<Var>,
    consumed: EntitySet<Var>,
    consumed_log: Vec<Var>,
    repetitions: u32,
    /// Of the innermost SOAC.
    level: Option<Level>,
    current: Option<&'a Stm>,
}

impl<'a> Checker<'a> {
    fn invalid(&self, complaint: String) -> Invalid {
        let mut listing = Listing::default();
        self.current.inspect(|stm| Printer::new(self.program, self.function).stm(&mut listing, stm));
        let statement = listing.text.lines().take(30).collect::<Vec<_>>().join("\n");
        let origin = self.current.map_or(Origin::NONE, |stm| stm.origin);
        Invalid { complaint, function: self.function.name.to_string(), statement, origin }
    }

    fn name(&self, var: Var) -> String {
        crate::Names::new(self.function).of(var).to_string()
    }

    fn region(&mut self, binders: &[Var], body: &'a Body) -> Verdict {
        let owner = self.current;
        let (allocations, rest) = body.stms.split_at(self.function.operand_allocations(binders, body));
        self.stms(allocations)?;
        self.bind(binders)?;
        self.stms(rest)?;
        self.current = owner;
        body.results.iter().try_for_each(|&result| self.usable(result))?;
        let bound = self.function.stms_of(body).flat_map(|stm| &stm.results);
        binders.iter().chain(bound).for_each(|&var| self.in_scope[var] = None);
        Ok(())
    }

    fn stms(&mut self, stms: &[StmId]) -> Verdict {
        stms.iter().try_for_each(|&id| {
            self.current = Some(&self.function[id]);
            deep(|| self.stm(&self.function[id]))
        })
    }

    fn bind(&mut self, vars: &[Var]) -> Verdict {
        for &var in vars {
            let mut missing = None;
            self.function.for_each_describer(var, |it| missing = missing.or(self.in_scope[it].is_none().then_some(it)));
            if let Some(missing) = missing {
                return Err(format!("{} describes {} but is not in scope", self.name(missing), self.name(var)));
            }
            self.all_of(self.function.shape(var), Prim::I64)?;
            self.placed(var)?;
            require!(self.in_scope[var].is_none(), "{} is bound twice", self.name(var));
            self.in_scope[var] = Some(self.repetitions);
        }
        Ok(())
    }

    fn usable(&self, atom: Atom) -> Verdict {
        let Atom::Var(var) = atom else { return Ok(()) };
        require!(self.in_scope[var].is_some(), "{} is not in scope", self.name(var));
        require!(!self.consumed.contains(self.root(var)), "{} is used after it is consumed", self.name(var));
        Ok(())
    }

    /// The array that this is a view of, through any number of views.
    fn root(&self, mut var: Var) -> Var {
        while self.function.ty(var).is_array()
            && let Some(source) = self.function.def(var).and_then(|stm| stm.op.viewed())
        {
            var = source;
        }
        var
    }

    fn consume(&mut self, var: Var) -> Verdict {
        let root = self.root(var);
        require!(self.in_scope[root] == Some(self.repetitions), "{} is consumed repeatedly", self.name(var));
        let observed = self.function.params.iter().zip(&self.function.consumes).any(|it| it == (&root, &false));
        let global = self.function.def(root).is_some_and(|stm| matches!(stm.op, Op::Global(_)));
        require!(!observed && !global, "{} is not this function's to consume", self.name(var));
        require!(self.consumed.insert(root), "{} is consumed twice", self.name(var));
        self.consumed_log.push(root);
        Ok(())
    }

    fn stm(&mut self, stm: &'a Stm) -> Verdict {
        let mut operands: Vec<Atom> = stm.checks.iter().map(|&check| check.into()).collect();
        self.all_of(&operands, Prim::Bool)?;
        stm.op.for_each_operand(|atom| operands.push(atom));
        operands.into_iter().try_for_each(|atom| self.usable(atom))?;
        self.types(stm)?;
        if let Some(ty) = self.function.result_type(&stm.op) {
            require!(stm.results.len() == 1, "the operation has one result");
            agree(self.function.ty(stm.results[0]), &ty)?;
        }

        let mut consumed = Vec::new();
        self.aliases.for_each_consumed_operand(&stm.op, |var| consumed.push(var));
        consumed.into_iter().try_for_each(|var| self.consume(var))?;
        if let Op::Update { value, .. } = stm.op {
            self.usable(value)?;
        }
        self.regions(&stm.op)?;

        for &result in &stm.results {
            require!(self.bound.insert(result), "{} is bound twice", self.name(result));
            let def = self.function.def(result);
            require!(
                def.is_some_and(|def| std::ptr::eq(def, stm)),
                "{} does not know its statement",
                self.name(result)
            );
        }
        self.bind(&stm.results)?;
        self.memory(stm)
    }

    fn regions(&mut self, op: &'a Op) -> Verdict {
        let (repetitions, level) = (self.repetitions, self.level);
        self.repetitions += u32::from(!matches!(op, Op::Branch(_)));
        if let Op::Soac(soac) = op {
            self.level = Some(soac.level);
        }
        // What one arm consumes, the others may still use.
        let mut by_any = Vec::new();
        for region in op.regions() {
            let before = self.consumed_log.len();
            self.region(&region.binders, region.body)?;
            for var in self.consumed_log.drain(before..) {
                self.consumed.remove(var);
                by_any.push(var);
            }
        }
        self.consumed_log.extend(by_any.into_iter().filter(|&var| self.consumed.insert(var)));
        (self.repetitions, self.level) = (repetitions, level);
        Ok(())
    }

    fn all_of(&self, atoms: &[Atom], prim: Prim) -> Verdict {
        atoms.iter().try_for_each(|&atom| agree(self.function.ty(atom), &Type::Scalar(prim)))
    }

    fn alike<A: Into<Atom> + Copy, B: Into<Atom> + Copy>(&self, found: &[A], wanted: &[B]) -> Verdict {
        require!(found.len() == wanted.len(), "{} values where {} belong", found.len(), wanted.len());
        found.iter().zip(wanted).try_for_each(|(&a, &b)| agree(self.function.ty(a), self.function.ty(b)))
    }

    fn slice(&self, array: Var, slice: &[Subscript]) -> Verdict {
        require!(slice.len() == self.function.ty(array).rank() && !slice.is_empty(), "the subscripts miss the rank");
        slice.iter().try_for_each(|subscript| match *subscript {
            Subscript::Fix(index) => self.all_of(&[index], Prim::I64),
            Subscript::Range { start, count, step } => self.all_of(&[start, count, step], Prim::I64),
        })
    }

    fn types(&self, stm: &Stm) -> Verdict {
        let f = self.function;
        match &stm.op {
            Op::Prim(op, args) => self.prim(*op, args)?,
            Op::Assert(holds, _) => self.all_of(&[*holds], Prim::Bool)?,
            Op::Param(_, default) => self.all_of(&[*default], Prim::I64)?,
            Op::Index { array, slice } => self.slice(*array, slice)?,
            Op::FlatIndex { array, .. } | Op::FlatUpdate { array, .. } => {
                require!(f.ty(*array).rank() == 1, "not flat")
            }
            Op::Coerce { array, shape } => require!(f.ty(*array).rank() == shape.len(), "a coercion changes the rank"),
            Op::Rearrange { array, order } | Op::Copy { array, layout: Some(order) } => {
                let rank = f.ty(*array).rank();
                require!(order.len() == rank && (0..rank).all(|it| order.contains(&it)), "not a permutation");
            }
            Op::Literal(rows) => rows.iter().try_for_each(|&row| agree(f.ty(row), f.ty(rows[0])))?,
            Op::Iota { start, step, .. } => self.alike(&[*step], &[*start])?,
            Op::Concat { arrays, .. } => arrays.iter().try_for_each(|&array| agree(f.ty(array), f.ty(arrays[0])))?,
            Op::Update { array, slice, value } => {
                self.slice(*array, slice)?;
                agree(f.ty(*value), &Type::of(f.ty(*array).prim(), slice.iter().filter_map(|it| it.count())))?;
            }
            Op::Write { token, index, .. } => {
                require!(matches!(f.ty(*token), Type::Token(_)), "a write needs a token");
                self.all_of(index, Prim::I64)?;
            }
            Op::Branch(branch) => {
                match &branch.selector {
                    Selector::If(condition) => self.all_of(&[*condition], Prim::Bool)?,
                    Selector::Versions(guards) => require!(guards.len() == branch.arms.len(), "an arm has no guard"),
                }
                branch.arms.iter().try_for_each(|arm| self.alike(&arm.results, &stm.results))?;
            }
            Op::Loop(repeat) => {
                self.alike(&repeat.inits, &repeat.params)?;
                self.alike(&repeat.body.results, &repeat.params)?;
                self.alike(&stm.results, &repeat.params)?;
                match repeat.form {
                    LoopForm::For { index, count } => self.alike(&[index], &[count])?,
                    LoopForm::While(position) => self.all_of(&[repeat.inits[position]], Prim::Bool)?,
                }
            }
            Op::Soac(soac) => self.soac(soac, &stm.results)?,
            Op::Call(call) => {
                require!(
                    call.consumes.len() == call.args.len() && call.fresh.len() == stm.results.len(),
                    "stale flags"
                );
                let callee = &self.program.functions[call.function];
                let is_in_thread = matches!(self.level, Some(Level::Thread(_)));
                let is_possible = match call.kind {
                    CallKind::Host => !callee.is_for_threads && matches!(self.level, None | Some(Level::Unplaced)),
                    CallKind::Plain => callee.is_plain(),
                    CallKind::Thread { .. } => callee.is_for_threads && is_in_thread,
                    // What they pass and give is not what the function takes and returns.
                    CallKind::Derivative(_) | CallKind::CustomAdjoint { .. } => return Ok(()),
                };
                require!(is_possible, "`{}` cannot be called so from here", callee.name);
                self.call(callee, &call.args, &stm.results)?;
            }
            Op::Global(function) => self.call(&self.program.functions[*function], &[], &stm.results)?,
            _ => {}
        }
        Ok(())
    }

    fn prim(&self, op: PrimOp, args: &[Atom]) -> Verdict {
        require!(args.len() == op.arity(), "{} has the wrong number of operands", op.name());
        let Type::Scalar(prim) = *self.function.ty(args[op.typed_operand()]) else { return Err("not a scalar".into()) };
        args.iter().enumerate().try_for_each(|(position, &arg)| match (op, position) {
            (PrimOp::Select, 0) => self.all_of(&[arg], Prim::Bool),
            (PrimOp::Math(MathFn::Ldexp), 1) => self.all_of(&[arg], Prim::I32),
            _ => self.all_of(&[arg], prim),
        })
    }

    fn call(&self, callee: &Function, args: &[Atom], results: &[Var]) -> Verdict {
        require!(args.len() == callee.params.len() && results.len() == callee.body.results.len(), "the wrong arity");
        let theirs = callee.params.iter().map(|&param| param.into()).chain(callee.body.results.iter().copied());
        let ours = args.iter().copied().chain(results.iter().map(|&result| result.into()));
        ours.zip(theirs).try_for_each(|(ours, theirs)| agree(self.function.ty(ours), callee.ty(theirs)))
    }

    fn soac(&self, soac: &Soac, results: &[Var]) -> Verdict {
        let nests = match (self.level, soac.level) {
            (None, level) => level != Level::Lane,
            (Some(Level::Unplaced), Level::Unplaced) | (Some(Level::Block(_)), Level::Lane) => true,
            _ => false,
        };
        require!(nests, "a SOAC at {:?} cannot be inside {:?}", soac.level, self.level);
        require!(!soac.space.is_empty(), "a SOAC has no axis");
        self.all_of(&soac.widths(), Prim::I64)?;
        let Some(epilogue) = &soac.epilogue else { return self.outputs(soac, &soac.outputs, &soac.body, results) };
        require!(
            soac.outputs.iter().all(|it| matches!(it, Output::Map | Output::Scan(_))),
            "an epilogue needs elements"
        );
        soac.outputs.iter().filter_map(Output::operator).try_for_each(|operator| self.operator(operator))?;
        self.alike(&soac.body.results, &epilogue.params)?;
        self.outputs(soac, &epilogue.outputs, &epilogue.body, results)
    }

    fn outputs(&self, soac: &Soac, outputs: &[Output], body: &Body, results: &[Var]) -> Verdict {
        let (f, widths) = (self.function, soac.widths());
        require!(outputs.iter().map(Output::takes).sum::<usize>() == body.results.len(), "the body misses the outputs");
        require!(outputs.iter().map(Output::gives).sum::<usize>() == results.len(), "the results miss the outputs");
        for ((output, values), (_, results)) in taken(outputs, &body.results).zip(given(outputs, results)) {
            output.operator().into_iter().try_for_each(|operator| self.operator(operator))?;
            let stored = |outer: &[Atom]| {
                results
                    .iter()
                    .zip(values)
                    .try_for_each(|(&result, &value)| agree(f.ty(result), &f.ty(value).inside(outer)))
            };
            match output {
                Output::Map => stored(&widths)?,
                Output::Scan(operator) => self.alike(values, &operator.neutral).and(stored(&widths))?,
                Output::Reduce(operator) => {
                    self.alike(values, &operator.neutral).and(stored(&widths[..widths.len() - 1]))?
                }
                Output::Accumulate(accumulator) => {
                    require!(*f.ty(values[0]) == Type::Token(accumulator.handle), "the wrong token is returned");
                    self.alike(results, &accumulator.dests)?;
                }
                Output::Relay(relay) => {
                    require!(soac.level == Level::Unplaced, "a relay is left");
                    self.alike(&[relay.handle.into(), values[0], results[0].into()], &[relay.token; 3])?;
                }
                Output::Concat(_) => require!(soac.level == Level::Unplaced, "a flatmap is left"),
            }
        }
        Ok(())
    }

    fn operator(&self, operator: &Operator) -> Verdict {
        self.alike(&operator.params, &operator.neutral.repeat(2))?;
        self.alike(&operator.body.results, &operator.neutral)
    }
}

/// Sizes are left out: even two constants may differ, in code that an assertion never lets run.
fn agree(found: &Type, wanted: &Type) -> Verdict {
    let same = match (found, wanted) {
        (Type::Array(a, _), Type::Array(b, _)) => a == b && found.rank() == wanted.rank(),
        _ => found == wanted,
    };
    require!(same, "found {found:?} where {wanted:?} belongs");
    Ok(())
}
