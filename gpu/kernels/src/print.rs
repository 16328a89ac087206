//! The host program and its kernels as text.
//!
//! A nameless value that is used once, before the next effect, is written where it is used. So lines read as formulas.

use std::fmt::Display;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use itertools::Itertools;
use lens_ir::{Cancel, Listing, Message, Origin, Part, PrimOp, deep};
use rustc_hash::FxHashMap;

use crate::Notes;
use crate::code::*;
use crate::host::{Guard, HostOp, NamedKernel, Program};

/// A longer expression gets a line of its own.
const LONGEST_INLINE: usize = 48;

pub fn print(program: &Program, cancel: Cancel) -> Listing {
    let mut out = Listing::default();
    // The host's form of a function that only threads call gives nothing.
    for (id, function) in
        program.functions.iter().filter(|(id, it)| *id == program.entry || !it.code.results.is_empty())
    {
        let title = format!("{} {}", if id == program.entry { "entry" } else { "def" }, function.name);
        let around = Surroundings { program, callees: &[], cancel };
        Printer::new(around, &function.code, &function.notes, Origin::NONE, &mut out).function(&title);
    }
    for NamedKernel { name, code, notes, origin, .. } in program.kernels.values() {
        let around = Surroundings { program, callees: &distinct(notes.callees.values().map(|it| &*it.name)), cancel };
        out.line(Origin::NONE, "");
        Printer::new(around, &code.function, notes, *origin, &mut out).function(&format!("kernel {name}"));
        for (id, callee) in &code.function.callees {
            let title = format!("def {} of {name}", around.callees[id.index()]);
            Printer::new(around, callee, &notes.callees[id].notes, *origin, &mut out).function(&title);
        }
    }
    out
}

/// Numbers the namesakes, and the nameless by their position.
fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut namesakes = FxHashMap::<&str, u32>::default();
    let name = |(position, name): (usize, &'a str)| {
        if name.is_empty() {
            return format!("%{position}");
        }
        match *namesakes.entry(name).and_modify(|count| *count += 1).or_default() {
            0 => name.to_owned(),
            earlier => format!("{name}%{earlier}"),
        }
    };
    names.enumerate().map(name).collect()
}

#[derive(Clone, Copy)]
struct Surroundings<'a> {
    program: &'a Program,
    /// The names of the kernel's callees.
    callees: &'a [String],
    cancel: Cancel<'a>,
}

struct Printer<'a> {
    around: Surroundings<'a>,
    function: &'a Function,
    notes: &'a Notes,
    names: PrimaryMap<Reg, String>,
    uses: SecondaryMap<Reg, u32>,
    /// The values that wait for their use, each with whether it needs parentheses as an operand.
    waiting: FxHashMap<Reg, (String, bool)>,
    /// Of the instruction that is being printed.
    origin: Origin,
    out: &'a mut Listing,
}

impl<'a> Printer<'a> {
    fn new(
        around: Surroundings<'a>,
        function: &'a Function,
        notes: &'a Notes,
        origin: Origin,
        out: &'a mut Listing,
    ) -> Self {
        let mut uses = SecondaryMap::new();
        walk(&function.body, &mut |inst| inst.op.for_each_reg(|reg| uses[reg] += 1));
        let names = distinct(function.regs.keys().map(|reg| notes.name(reg))).into_iter().collect();
        Printer { around, function, notes, names, uses, waiting: FxHashMap::default(), origin, out }
    }

    fn function(mut self, title: &str) {
        let (function, origin) = (self.function, self.origin);
        self.line(format!("{title} ({}) {{", self.binders(&function.params)));
        self.out.indent();
        for (id, ArrayData { prim, storage }) in &function.arrays {
            let length = |length: &Length| match length {
                Length::Fixed(length) => length.to_string(),
                Length::Constant(number) => format!("constant({number})"),
            };
            self.line(match storage {
                Storage::Shared(count) => format!("shared {id}: [{}]{prim}", length(count)),
                Storage::Private(count) => format!("private {id}: [{}]{prim}", length(count)),
                Storage::Table(elements) => format!("table {id} = [{}]", elements.iter().format(", ")),
            });
        }
        self.out.dedent();
        self.body(&function.body);
        self.out.line(origin, "}");
    }

    fn body(&mut self, body: &[Inst]) {
        self.out.indent();
        deep(|| body.iter().for_each(|inst| self.inst(inst)));
        self.flush();
        self.out.dedent();
    }

    fn inst(&mut self, Inst { id, results, op }: &Inst) {
        self.around.cancel.poll_at(id.as_u32());
        self.origin = self.notes.origin(*id);
        let text = self.op(op, results);
        let origin = self.origin;
        match results[..] {
            _ if op.bodies().next().is_some() => {
                self.line(format!("{text} {{"));
                for (arm, body) in op.bodies().enumerate().filter(|(arm, body)| *arm == 0 || !body.is_empty()) {
                    if arm > 0 {
                        self.out.line(origin, "} else {");
                    }
                    self.body(body);
                }
                self.out.line(origin, "}");
            }
            [] => self.line(text),
            [result]
                if op.is_pure()
                    && self.uses[result] == 1
                    && self.is_nameless(result)
                    && text.len() <= LONGEST_INLINE =>
            {
                let is_infix = matches!(op, Op::Prim(op, _) if op.symbol().is_some());
                self.waiting.insert(result, (text, is_infix));
            }
            _ if op.is_pure() => self.out.line(origin, format_args!("{} = {text}", self.binders(results))),
            _ => self.line(format!("{} = {text}", self.binders(results))),
        }
    }

    fn op(&mut self, op: &Op, results: &[Reg]) -> String {
        match op {
            Op::Prim(op, args) => match (op, op.symbol()) {
                (_, Some(symbol)) => format!("{} {symbol} {}", self.factor(args[0]), self.factor(args[1])),
                (PrimOp::Not, _) => format!("!{}", self.factor(args[0])),
                (PrimOp::Convert(to), _) => format!("{to}({})", self.list(args)),
                (PrimOp::Bitcast(to), _) => format!("bitcast_{to}({})", self.list(args)),
                _ => format!("{}({})", op.name(), self.list(args)),
            },
            Op::Get(cell) => self.names[*cell].clone(),
            Op::Set(cell, value) => format!("{} := {}", self.reg(*cell), self.operand(*value)),
            Op::Load(place, access) => self.place(place, *access),
            Op::Store(place, value, access) => format!("{} := {}", self.place(place, *access), self.operand(*value)),
            Op::If(condition, ..) => format!("if {}", self.operand(*condition)),
            Op::Loop(_) => "loop".to_owned(),
            Op::For(range) => {
                let [from, to, step] = [range.from, range.to, range.step].map(|bound| self.operand(bound));
                let step = if step == "1" { String::new() } else { format!(" step {step}") };
                let unroll = if range.unroll { "unrolled " } else { "" };
                format!("{unroll}for {} from {from} to {to}{step}", self.binders(results))
            }
            Op::Break => "break".to_owned(),
            Op::Return(values) => format!("return {}", self.list(values)).trim_end().to_owned(),
            Op::Call(callee, args) => format!("{}({})", self.around.callees[callee.index()], self.list(args)),
            Op::Device(op) => self.device_op(op),
            Op::Host(op) => self.host_op(op),
        }
    }

    fn device_op(&mut self, op: &DeviceOp) -> String {
        match op {
            DeviceOp::Id(id) => format!("{id}()"),
            DeviceOp::Constant(number) => format!("constant({number})"),
            DeviceOp::Barrier(fence) => format!("barrier({fence})"),
            DeviceOp::Shuffle { value, from } => format!("shuffle({})", self.list(&[*value, *from])),
            DeviceOp::All(condition) => format!("all({})", self.list(&[*condition])),
            DeviceOp::Elect => "elect()".to_owned(),
            DeviceOp::Clock => "clock()".to_owned(),
            DeviceOp::Scratch { block, bytes, .. } => {
                format!("scratch({})", self.list(&[Operand::Reg(*block), *bytes]))
            }
            DeviceOp::Atomic { op, place, args, order } => {
                let name = match op {
                    Atomic::Load => "load",
                    Atomic::Store => "store",
                    Atomic::CompareExchange => "compare_exchange",
                    Atomic::Apply(op) => op.name(),
                };
                let place = self.place(place, Access::Plain);
                format!(
                    "atomic_{name}({place}{}, {order})",
                    args.iter().map(|&arg| format!(", {}", self.operand(arg))).join("")
                )
            }
        }
    }

    fn host_op(&mut self, op: &HostOp) -> String {
        let program = self.around.program;
        match op {
            HostOp::Param(param, default) => {
                format!("param({}, {})", program.params[*param].name, self.operand(*default))
            }
            HostOp::Limit(limit) => format!("device.{limit}"),
            HostOp::Status => "device.status".to_owned(),
            HostOp::Alloc { factors, .. } => {
                format!("alloc({})", factors.iter().map(|&it| self.factor(it)).join(" * "))
            }
            HostOp::Constant(value) => format!("constant [{}]{}", value.shape.iter().format("]["), value.prim),
            HostOp::Release(block) => format!("release {}", self.reg(*block)),
            HostOp::Clear(block) => format!("clear {}", self.reg(*block)),
            HostOp::Copy(copy) => {
                let from = format!("{} + {}", self.reg(copy.from), self.factor(copy.from_offset));
                let to = format!("{} + {}", self.reg(copy.to), self.factor(copy.to_offset));
                format!("copy {} bytes from {from} to {to}", self.factor(copy.bytes))
            }
            HostOp::Launch(launch) => {
                let kernel = &program.kernels[launch.kernel];
                let (blocks, constants) = (self.operand(launch.blocks), self.list(&launch.constants));
                let args = self.list(&launch.args);
                format!("launch {}<{constants}>({args}) on {blocks} blocks", kernel.name)
            }
            HostOp::Choose { guards, .. } => format!("choose({})", guards.iter().map(|it| self.guard(it)).join("; ")),
            HostOp::Call(function, args) => format!("{}({})", program.functions[*function].name, self.list(args)),
            HostOp::Global(function) => format!("global {}", program.functions[*function].name),
            HostOp::Fail { message, .. } => {
                format!("fail \"{}\"", self.message(message))
            }
        }
    }

    fn guard(&mut self, guard: &Guard) -> String {
        let mut conditions = Vec::new();
        if let Some((param, parallelism)) = guard.threshold {
            conditions.push(format!("{} <= {}", self.around.program.params[param].name, self.factor(parallelism)));
        }
        conditions.extend(guard.block_sizes.iter().map(|&size| format!("{} threads fit", self.factor(size))));
        conditions.extend(guard.shared_bytes.iter().map(|&size| format!("{} shared bytes fit", self.factor(size))));
        format!("{}{}{}", guard.version, if conditions.is_empty() { "" } else { " if " }, conditions.join(" && "))
    }

    fn message(&mut self, message: &Message<Operand>) -> String {
        let parts = message.0.iter().map(|part| match part {
            Part::Text(text) => text.escape_debug().to_string(),
            Part::Value(value) => format!("{{{}}}", self.operand(*value)),
        });
        parts.collect()
    }

    fn place(&mut self, place: &Place, access: Access) -> String {
        let base = match place.base {
            Base::Block(block) => format!("{}.{}", self.reg(block), place.prim),
            Base::Array(array) => array.to_string(),
        };
        format!("{}{base}[{}]", if access == Access::Coherent { "coherent " } else { "" }, self.operand(place.index))
    }

    fn list(&mut self, operands: &[Operand]) -> String {
        operands.iter().map(|&operand| self.operand(operand)).join(", ")
    }

    /// An operand of an operator.
    fn factor(&mut self, operand: Operand) -> String {
        let is_infix = operand.as_reg().and_then(|reg| self.waiting.get(&reg)).is_some_and(|(_, is_infix)| *is_infix);
        if is_infix { format!("({})", self.operand(operand)) } else { self.operand(operand) }
    }

    fn operand(&mut self, operand: Operand) -> String {
        match operand {
            Operand::Const(value) if value.prim().is_integer() => value.int().to_string(),
            Operand::Const(value) => value.to_string(),
            Operand::Reg(reg) => self.reg(reg),
        }
    }

    fn reg(&mut self, reg: Reg) -> String {
        self.waiting.remove(&reg).map_or_else(|| self.names[reg].clone(), |(text, _)| text)
    }

    fn binders(&self, regs: &[Reg]) -> String {
        let binder = |&reg: &Reg| match self.function.regs[reg].ty {
            Type::Scalar(prim) => format!("{}: {prim}", self.names[reg]),
            Type::Block => format!("{}: block", self.names[reg]),
        };
        regs.iter().map(binder).join(", ")
    }

    fn is_nameless(&self, reg: Reg) -> bool {
        self.notes.name(reg).is_empty()
    }

    /// Prints a line with an effect, which no waiting value may pass.
    fn line(&mut self, text: impl Display) {
        self.flush();
        self.out.line(self.origin, text);
    }

    fn flush(&mut self) {
        for (reg, (text, _)) in std::mem::take(&mut self.waiting).into_iter().sorted_by_key(|(reg, _)| *reg) {
            self.out.line(self.notes.origin_of(reg), format_args!("{} = {text}", self.binders(&[reg])));
        }
    }
}
