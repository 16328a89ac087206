//! The IR as stable text, which is what the explorer shows and what tests compare.

mod listing;
mod names;

use std::fmt::{self, Display, from_fn};

use itertools::Itertools;

pub use self::listing::Listing;
pub use self::names::Names;
use crate::{
    Atom, Body, Branch, CallKind, Cancel, FlatSlice, Function, Guard, Level, Loop, LoopForm, Op, Operator, Origin,
    Output, Part, Placement, PrimOp, Program, Selector, Soac, Stm, Subscript, Type, Var, deep,
};

/// The most elements of an array constant that are shown.
const CONSTANT_PREVIEW: usize = 32;

pub fn print(program: &Program, cancel: Cancel) -> Listing {
    let mut out = Listing::default();
    for (id, function) in &program.functions {
        Printer { cancel, ..Printer::new(program, function) }
            .function(&mut out, if id == program.entry { "entry" } else { "def" });
    }
    out
}

pub(crate) struct Printer<'a> {
    program: &'a Program,
    function: &'a Function,
    names: Names<'a>,
    cancel: Cancel<'a>,
}

impl<'a> Printer<'a> {
    pub(crate) fn new(program: &'a Program, function: &'a Function) -> Printer<'a> {
        Printer { program, function, names: Names::new(function), cancel: Cancel::NEVER }
    }

    fn function(&self, out: &mut Listing, keyword: &str) {
        let Function { name, params, consumes, body, .. } = self.function;
        let params = params.iter().zip(consumes).format_with(", ", |(&param, &consumed), f| {
            f(&format_args!("{}{}", if consumed { "*" } else { "" }, self.binder(param)))
        });
        out.line(Origin::NONE, format_args!("{keyword} {name} ({params}) {{"));
        self.body(out, body, Origin::NONE, "return");
        out.line(Origin::NONE, "}");
    }

    fn body(&self, out: &mut Listing, body: &Body, origin: Origin, exit: &str) {
        out.indent();
        deep(|| self.function.stms_of(body).for_each(|stm| self.stm(out, stm)));
        out.line(origin, format_args!("{exit} {}", self.atoms(&body.results)));
        out.dedent();
    }

    pub(crate) fn stm(&self, out: &mut Listing, stm: &Stm) {
        self.cancel.poll_at(out.origins.len() as u32);
        let head = from_fn(|f| {
            write!(f, "{} = ", self.binders(&stm.results))?;
            stm.attrs.iter_names().try_for_each(|(name, _)| write!(f, "#[{}] ", name.to_lowercase()))?;
            if stm.checks.is_empty() { Ok(()) } else { write!(f, "after({}) ", self.atoms(&stm.checks)) }
        });
        match &stm.op {
            Op::Branch(branch) => self.branch(out, stm.origin, &head, branch),
            Op::Loop(repeat) => self.repeat(out, stm.origin, &head, repeat),
            Op::Soac(soac) => self.soac(out, stm.origin, &head, soac),
            op => out.line(stm.origin, format_args!("{head}{}", from_fn(|f| self.op(f, op)))),
        }
    }

    fn branch(&self, out: &mut Listing, origin: Origin, head: &dyn Display, branch: &Branch) {
        for (number, arm) in branch.arms.iter().enumerate() {
            let opening: &dyn Display = if number == 0 { head } else { &"} else " };
            match &branch.selector {
                Selector::If(condition) if number == 0 => {
                    out.line(origin, format_args!("{opening}if {} {{", self.names.of(*condition)));
                }
                Selector::If(_) => out.line(origin, "} else {"),
                Selector::Versions(guards) => {
                    out.line(origin, format_args!("{opening}{} {{", self.guard(&guards[number])));
                }
            }
            self.body(out, arm, origin, "yield");
        }
        out.line(origin, "}");
    }

    fn guard(&self, guard: &Guard) -> String {
        let name = |&atom: &Atom| self.names.of(atom);
        let threshold = guard.threshold.iter().map(|(id, size)| format!("{} <= {}", self.param(*id), name(size)));
        let threads = guard.block_sizes.iter().map(|size| format!("{} threads fit", name(size)));
        let bytes = guard.shared_bytes.iter().map(|size| format!("{} shared bytes fit", name(size)));
        match threshold.chain(threads).chain(bytes).join(" && ") {
            conditions if conditions.is_empty() => format!("version {}", guard.version),
            conditions => format!("version {} if {conditions}", guard.version),
        }
    }

    fn repeat(&self, out: &mut Listing, origin: Origin, head: &dyn Display, repeat: &Loop) {
        let params = repeat.params.iter().zip(&repeat.inits).format_with(", ", |(&param, &init), f| {
            f(&format_args!("{} = {}", self.binder(param), self.names.of(init)))
        });
        let form = from_fn(|f| match repeat.form {
            LoopForm::For { index, count } => write!(f, "for {} < {}", self.names.of(index), self.names.of(count)),
            LoopForm::While(position) => write!(f, "while {}", self.names.of(repeat.params[position])),
        });
        out.line(origin, format_args!("{head}loop ({params}) {form} {{"));
        self.body(out, &repeat.body, origin, "yield");
        out.line(origin, "}");
    }

    fn soac(&self, out: &mut Listing, origin: Origin, head: &dyn Display, soac: &Soac) {
        let name = |atom: Atom| self.names.of(atom);
        let level = from_fn(|f| match soac.level {
            Level::Unplaced => Ok(()),
            Level::Thread(None) => f.write_str("threads "),
            Level::Thread(Some(grid)) => write!(f, "threads({} x {}) ", name(grid.blocks), name(grid.block_size)),
            Level::Block(grid) => write!(f, "blocks({} x {}) ", name(grid.blocks), name(grid.block_size)),
            Level::Lane => f.write_str("lanes "),
        });
        let space = soac
            .space
            .iter()
            .format_with(", ", |axis, f| f(&format_args!("{} < {}", name(axis.index.into()), name(axis.width))));
        out.line(origin, format_args!("{head}{level}{} ({space}) {{", soac.kind()));
        self.body(out, &soac.body, origin, "yield");
        let mut closing = self.outputs(out, origin, &soac.outputs);
        if let Some(epilogue) = &soac.epilogue {
            out.line(origin, format_args!("{closing} then ({}) {{", self.binders(&epilogue.params)));
            self.body(out, &epilogue.body, origin, "yield");
            closing = self.outputs(out, origin, &epilogue.outputs);
        }
        out.line(origin, closing);
    }

    /// Each output takes the next of the values yielded; `map` is implied if it is the only kind. Gives the last line,
    /// which an epilogue continues.
    fn outputs(&self, out: &mut Listing, origin: Origin, outputs: &[Output]) -> String {
        if outputs.iter().all(|output| *output == Output::Map) {
            return "}".to_owned();
        }
        let titles = |outputs: &[Output]| {
            let title = |output: &Output| match output {
                Output::Accumulate(it) => {
                    format!("{} {} into ({})", output.name(), self.names.of(it.handle), self.atoms(&it.dests))
                }
                Output::Relay(it) => format!("relay {} to {}", self.names.of(it.handle), self.names.of(it.token)),
                _ => output.name().to_owned(),
            };
            outputs.iter().map(title).join(", ")
        };
        let mut closing = "}".to_owned();
        for group in outputs.split_inclusive(|output| output.operator().is_some()) {
            match group[group.len() - 1].operator() {
                Some(operator) => self.operator(out, origin, &format_args!("}} {}", titles(group)), operator),
                None => closing = format!("}} {}", titles(group)),
            }
        }
        closing
    }

    fn operator(&self, out: &mut Listing, origin: Origin, title: &dyn Display, operator: &Operator) {
        let law = if operator.commutative { " commutative" } else { "" };
        let (left, right) = (self.binders(operator.left()), self.binders(operator.right()));
        out.line(
            origin,
            format_args!("{title}{law} from {} with ({left}) ({right}) {{", self.atoms(&operator.neutral)),
        );
        self.body(out, &operator.body, origin, "yield");
    }

    fn op(&self, f: &mut fmt::Formatter<'_>, op: &Op) -> fmt::Result {
        let (name, var) = (|atom: &Atom| self.names.of(*atom), |var: &Var| self.names.of(*var));
        match op {
            Op::Use(value) => name(value).fmt(f),
            Op::Opaque(value) => write!(f, "opaque({})", name(value)),
            Op::Prim(op, args) => match (op, op.symbol()) {
                (_, Some(symbol)) => write!(f, "{} {symbol} {}", name(&args[0]), name(&args[1])),
                (PrimOp::Convert(to), _) => write!(f, "{to}({})", name(&args[0])),
                _ => write!(f, "{}({})", op.name(), self.atoms(args)),
            },
            Op::Assert(holds, message) => {
                let parts = message.0.iter().format_with("", |part, f| match part {
                    Part::Text(text) => f(&text.escape_debug()),
                    Part::Value(value) => f(&format_args!("{{{}}}", name(value))),
                });
                write!(f, "assert({}, \"{parts}\")", name(holds))
            }
            Op::Param(id, default) => write!(f, "param({}, {})", self.param(*id), name(default)),
            Op::Physical(which) => write!(f, "{which}_number"),
            Op::Mark(mark) => write!(f, "mark({}, {}; {})", mark.site, name(&mark.when), self.atoms(&mark.values)),
            Op::Log(log) => write!(f, "log({}, {}; {})", var(&log.array), log.start, self.atoms(&log.words)),
            Op::Index { array, slice } => write!(f, "{}[{}]", var(array), self.slice(slice)),
            Op::FlatIndex { array, slice } => write!(f, "{}[{}]", var(array), self.flat_slice(slice)),
            Op::Reshape { array, .. } => write!(f, "reshape({})", var(array)),
            Op::Coerce { array, .. } => write!(f, "coerce({})", var(array)),
            Op::Rearrange { array, order } => write!(f, "rearrange({}, {order:?})", var(array)),
            Op::Literal(rows) => write!(f, "[{}]", self.atoms(rows)),
            Op::Constant(value) => {
                write!(
                    f,
                    "constant [{}",
                    value.elements().take(CONSTANT_PREVIEW).map(|it| self.names.of(it)).format(", ")
                )?;
                if value.len() > CONSTANT_PREVIEW {
                    // The digest makes the text change whenever the constant does.
                    write!(f, ", .. #{:016x}", std::hash::BuildHasher::hash_one(&rustc_hash::FxBuildHasher, value))?;
                }
                f.write_str("]")
            }
            Op::Iota { count, start, step } => write!(f, "iota({}, {}, {})", name(count), name(start), name(step)),
            Op::Replicate { shape, value } => write!(f, "replicate({}, {})", self.shape(shape), name(value)),
            Op::Scratch { .. } => f.write_str("scratch"),
            Op::Concat { axis: 0, arrays, .. } => write!(f, "concat({})", self.atoms(arrays)),
            Op::Concat { axis, arrays, .. } => write!(f, "concat({}) along {axis}", self.atoms(arrays)),
            Op::Copy { array, layout: None } => write!(f, "copy({})", var(array)),
            Op::Copy { array, layout: Some(layout) } => write!(f, "manifest({}, {layout:?})", var(array)),
            Op::Update { array, slice, value } => {
                write!(f, "{} with [{}] = {}", var(array), self.slice(slice), name(value))
            }
            Op::FlatUpdate { array, slice, value } => {
                write!(f, "{} with [{}] = {}", var(array), self.flat_slice(slice), var(value))
            }
            Op::Write { token, index, values } => {
                write!(f, "write {}[{}] = {}", var(token), self.atoms(index), self.atoms(values))
            }
            Op::Call(call) => {
                match call.kind {
                    CallKind::Derivative(derivative) => write!(f, "{} ", derivative.name())?,
                    CallKind::CustomAdjoint { .. } => f.write_str("with_vjp ")?,
                    _ => {}
                }
                write!(f, "{}({})", self.program.functions[call.function].name, self.atoms(&call.args))
            }
            Op::Global(function) => write!(f, "global {}", self.program.functions[*function].name),
            Op::Alloc { prim, extents, .. } => write!(f, "alloc {}{prim}", self.shape(extents)),
            Op::Branch(_) | Op::Loop(_) | Op::Soac(_) => unreachable!("printed over several lines"),
        }
    }

    fn param(&self, id: crate::ParamId) -> &str {
        &self.program.tables.params[id].name
    }

    fn atoms<T: Into<Atom> + Copy>(&self, atoms: &[T]) -> impl Display {
        from_fn(move |f| atoms.iter().map(|&atom| self.names.of(atom.into())).format(", ").fmt(f))
    }

    fn shape(&self, shape: &[Atom]) -> impl Display {
        from_fn(move |f| shape.iter().try_for_each(|&size| write!(f, "[{}]", self.names.of(size))))
    }

    /// A range is `start :+ count`, then `* step` unless that is 1.
    fn slice(&self, slice: &[Subscript]) -> impl Display {
        let name = |atom: Atom| self.names.of(atom);
        slice.iter().format_with(", ", move |subscript, f| match *subscript {
            Subscript::Fix(index) => f(&name(index)),
            Subscript::Range { start, count, step } if step == 1.into() => {
                f(&format_args!("{} :+ {}", name(start), name(count)))
            }
            Subscript::Range { start, count, step } => {
                f(&format_args!("{} :+ {} * {}", name(start), name(count), name(step)))
            }
        })
    }

    fn flat_slice(&self, slice: &FlatSlice) -> String {
        let dims = slice.dims.iter().map(|dim| format!("{} * {}", self.names.of(dim.count), self.names.of(dim.stride)));
        format!("{} :+ ({})", self.names.of(slice.offset), dims.format(", "))
    }

    /// The LMAD is left out if it is direct.
    fn placement(&self, array: Var) -> impl Display {
        from_fn(move |f| {
            let Some(Placement { block, lmad }) = self.function.memory.get(array) else { return Ok(()) };
            write!(f, " @ {}", self.names.of(*block))?;
            if lmad.is_direct() { Ok(()) } else { write!(f, " + {}", lmad.display(|var| self.names.of(var))) }
        })
    }

    fn binders(&self, vars: &[Var]) -> impl Display {
        from_fn(move |f| vars.iter().map(|&var| self.binder(var)).format(", ").fmt(f))
    }

    fn binder(&self, var: Var) -> impl Display {
        from_fn(move |f| {
            write!(f, "{}: ", self.names.of(var))?;
            match self.function.ty(var) {
                Type::Scalar(prim) => prim.fmt(f),
                Type::Array(prim, shape) => write!(f, "{}{prim}{}", self.shape(shape), self.placement(var)),
                Type::Token(_) => f.write_str("token"),
                Type::Block(space) => write!(f, "{space} block"),
            }
        })
    }
}

impl PrimOp {
    /// How a listing writes it between its operands, if it does.
    pub fn symbol(self) -> Option<&'static str> {
        Some(match self {
            PrimOp::Add => "+",
            PrimOp::Sub => "-",
            PrimOp::Mul => "*",
            PrimOp::Div => "/",
            PrimOp::Mod => "%",
            PrimOp::Quot => "//",
            PrimOp::Rem => "%%",
            PrimOp::Pow => "**",
            PrimOp::And => "&",
            PrimOp::Or => "|",
            PrimOp::Xor => "^",
            PrimOp::Shl => "<<",
            PrimOp::Shr => ">>",
            PrimOp::Eq => "==",
            PrimOp::Ne => "!=",
            PrimOp::Lt => "<",
            PrimOp::Le => "<=",
            _ => return None,
        })
    }
}
