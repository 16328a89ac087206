//! Programs that show the values of another. The one that is timed and profiled is never touched.
//!
//! Lowering leaves a [mark](lens_ir::Mark) at each *site* that a [`Watch`] asks for. The interpreter runs that code as it
//! is. For a device, it becomes one of two programs, which go through the passes like any other:
//!
//! - One that [logs](log) the *hits* of the sites, each with the iterations of the loops and SOACs around it.
//! - One that [focuses](focus) on a single hit: it computes only what leads there, and returns the values.
//!
//! A *root* is the function of the entry point or of a constant. Only marks in roots are compiled, so lowering inlines every
//! other function that has any, unless it is recursive.

mod consumed;
mod focus;
mod log;
mod slopes;
mod survey;

use lens_ir::{Activation, Function, FunctionId, Op, Origin, PrimOp, Program, SourceType, Value, Workspace};
use lens_semantics::{Db, Def, Location};
use smol_str::SmolStr;

pub use self::focus::{Focus, UNREACHED};
pub use self::log::{Ledger, Wish};
pub use self::slopes::Slopes;
pub use self::survey::Position;
use crate::{Compiled, Failure, Sources, ad, cancellable, lower};

#[derive(Clone, Copy)]
pub enum Watch<'a> {
    Traces,
    /// By its binder, or by the name of a top-level constant.
    Variable(Location),
    /// The operations that make a NaN of numbers.
    Nans,
    /// The points at which derivatives are taken.
    Derivatives,
    /// The checks of the expressions that pass the test.
    Failure(&'a dyn Fn(Location) -> bool),
    /// All that a debugger needs. It is for the interpreter alone.
    Steps,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    /// Its one variable is named by the tag, if there is one.
    Trace,
    Variable,
    /// Its variables are the operands.
    Nan(PrimOp),
    /// The code of a derivative has no marks, so a NaN is noticed only in its result.
    NanInDerivative,
    /// Of this function. Its variables are the arguments of the call that lowering makes.
    Derivative(FunctionId, lens_ir::Derivative),
    /// This and the rest have all the variables in scope.
    Failure,
    Step,
    Break,
    Call,
}

pub struct Site {
    pub occasion: Occasion,
    /// Never in the prelude.
    pub at: Location,
    /// Those through which it was inlined.
    pub calls: Origin,
    /// Among [`Watch::Steps`], the site of the last such call, and how many there are.
    pub caller: Option<u32>,
    pub depth: u32,
    /// The mark has the flat values of each in turn.
    pub variables: Vec<Variable>,
}

pub struct Variable {
    pub name: SmolStr,
    pub ty: SourceType,
}

/// An entry point with marks.
pub struct Watched {
    pub program: Program,
    pub sources: Sources,
    pub sites: Vec<Site>,
    /// Of each site, unless the entry point does not reach it.
    pub positions: Vec<Option<Position>>,
    /// Those that have marks, the entry point's last. There are none if a function that is called has any.
    pub roots: Option<Vec<FunctionId>>,
    /// If derivatives are watched, the program before they were replaced.
    lowered: Option<Program>,
}

impl Watched {
    pub fn new(db: &dyn Db, entry: Def, watch: Watch) -> Result<Watched, Failure> {
        cancellable(db, |cancel| {
            let (mut lowered, sites) = lower::lower_watching(db, entry, Some(watch), cancel)?;
            let with_derivatives = matches!(watch, Watch::Derivatives).then(|| lowered.program.clone());
            if ad::has_derivatives(&lowered.program) {
                lowered.differentiate(cancel)?;
            }
            let Compiled { mut program, sources, .. } = lowered;
            // The first NaN is not worth the parallelism of every sum.
            if !matches!(watch, Watch::Steps | Watch::Nans) {
                let workspace = Workspace::new(std::mem::take(&mut program.tables), cancel);
                program.functions.values_mut().for_each(|it| survey::sequentialise_operators(it, &workspace));
                program.tables = workspace.into_tables();
            }
            let (positions, roots) = survey::survey(&program, &sites, cancel);
            Ok(Watched { program, sources, sites, positions, roots, lowered: with_derivatives })
        })
    }

    /// The sites that the entry point reaches.
    pub fn placed(&self) -> impl Iterator<Item = (u32, &Position)> {
        (0..).zip(&self.positions).filter_map(|(site, position)| Some((site, position.as_ref()?)))
    }

    pub fn position(&self, site: u32) -> &Position {
        self.positions[site as usize].as_ref().expect("the entry point reaches the site")
    }

    pub fn mark(&self, site: u32) -> &lens_ir::Mark {
        let position = self.position(site);
        let Op::Mark(mark) = &self.program.functions[position.function][position.mark].op else {
            unreachable!("a position is that of a mark")
        };
        mark
    }

    /// The flat values of a variable, given by its site and its number there, with at most so many elements each. The call
    /// has reached that site last, or one that it led to. Gives nothing if the variable has been consumed.
    pub fn read(&self, call: Activation, (site, number): (u32, usize), elements: usize) -> Option<Vec<Value>> {
        if self.position(call.site?).consumed.contains(&(site, number)) {
            return None;
        }
        let variables = &self.sites[site as usize].variables;
        let earlier = variables[..number].iter().map(|variable| variable.ty.width()).sum();
        let atoms = &self.mark(site).values[earlier..][..variables[number].ty.width()];
        atoms.iter().map(|&atom| call.value(atom, elements)).collect()
    }

    /// The program whose entry point is `function`, which stands in for a root and takes `more` parameters than that.
    fn around(
        &self,
        root: FunctionId,
        function: Function,
        workspace: Workspace,
        more: Vec<SourceType>,
        result: SourceType,
    ) -> Compiled {
        let mut program = self.program.clone();
        for other in program.functions.values_mut() {
            erase_marks(other);
            other.remove_dead_code(workspace.cancel);
        }
        let own = if root == program.entry { &program.signature.parameters[..] } else { &[] };
        let parameters = own.iter().cloned().chain(more.into_iter().map(|ty| (SmolStr::default(), ty))).collect();
        program.signature = lens_ir::Signature::new(program.signature.name.clone(), parameters, result);
        program.functions[program.entry] = function;
        program.tables = workspace.into_tables();
        Compiled::new(program, self.sources.clone())
    }
}

fn erase_marks(function: &mut Function) {
    for stm in function.stms.values_mut() {
        if matches!(stm.op, Op::Mark(_)) {
            stm.op = Op::Use(lens_ir::Atom::TRUE);
        }
    }
}
