//! Types and sizes as a program would write them.

use cranelift_entity::EntityRef;
use itertools::Itertools;
use lens_syntax::{Lifted, Literal, Prim, RangeKind, SmolStr};
use rustc_hash::{FxHashMap, FxHashSet};
use smol_str::format_smolstr;

use super::{Arg, Generic, IndexKind, Param, Scheme, Size, SizeOp, Stars, Type, TypeDef, Var, is_tuple};
use crate::modules::qualifiers;
use crate::{Db, ItemRef, TypedBody, Value};

/// Where the variables of a type get their names.
pub trait VarNames {
    /// Empty if the variable has none.
    fn var_name(&self, var: Var) -> SmolStr;
}

impl VarNames for Scheme {
    fn var_name(&self, var: Var) -> SmolStr {
        self.names.get(var.index()).cloned().unwrap_or_default()
    }
}

impl VarNames for TypedBody {
    fn var_name(&self, var: Var) -> SmolStr {
        self.vars.get(var).map(|info| info.name.clone()).unwrap_or_default()
    }
}

/// Prints types that belong together. Nameless variables become `d₁`, `t₁` and so on as they are met, and of two
/// variables with one name the second gets a subscript.
pub struct Printer<'a> {
    db: &'a dyn Db,
    names: &'a dyn VarNames,
    given: FxHashMap<Var, SmolStr>,
    /// What the top-level values in sizes are called.
    globals: FxHashMap<Value, SmolStr>,
    taken: FxHashSet<SmolStr>,
    /// The item whose scope decides how those are qualified.
    viewpoint: Option<ItemRef>,
    /// For the parameters of the next function type, last first.
    labels: Vec<Option<SmolStr>>,
    out: String,
}

/// How tightly a piece of a type holds together.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Tightness {
    Function,
    Sum,
    Application,
    Array,
    Atom,
}

/// The precedences of a size's parts; those of operators lie between the first two.
const LOOSEST: u8 = 0;
const PREFIX: u8 = 10;
const APPLICATION: u8 = 11;
const ATOM: u8 = 12;

impl<'a> Printer<'a> {
    pub fn new(db: &'a dyn Db, names: &'a dyn VarNames) -> Self {
        let (given, globals, taken, labels, out) = Default::default();
        Printer { db, names, given, globals, taken, viewpoint: None, labels, out }
    }

    /// Names a module's values as the body of `item` would have to.
    pub fn within(self, item: ItemRef) -> Self {
        Printer { viewpoint: Some(item), ..self }
    }

    pub fn ty(&mut self, ty: &Type) -> String {
        self.starred(ty, &Stars::None)
    }

    pub fn starred(&mut self, ty: &Type, stars: &Stars) -> String {
        self.write_type(ty, stars, Tightness::Function);
        std::mem::take(&mut self.out)
    }

    pub fn size(&mut self, size: &Size) -> String {
        self.write_size(size, LOOSEST);
        std::mem::take(&mut self.out)
    }

    /// `name [n] 'a : type`, as in a `val` spec.
    pub fn signature(&mut self, name: &str, generic: &Generic) -> String {
        self.labelled_signature(name, generic, &[])
    }

    /// With these names for the first parameters, unless a size has named one already.
    pub fn labelled_signature(&mut self, name: &str, generic: &Generic, labels: &[Option<&str>]) -> String {
        self.labels = labels.iter().rev().map(|label| label.map(SmolStr::from)).collect();
        self.out += &value_name(name);
        self.write_params(&generic.params);
        self.out += " : ";
        self.write_result(&generic.exists, &generic.ty, &Stars::None);
        std::mem::take(&mut self.out)
    }

    /// `type name [n] 'a = type`; without the right side if that is the abstract type itself.
    pub fn definition(&mut self, name: &str, def: &TypeDef) -> String {
        let generic = &def.scheme.generic;
        self.out += &format!("type{} {name}", lifted_mark(def.lifted));
        self.write_params(&generic.params);
        if !matches!(&generic.ty, Type::Abstract(hidden) if hidden.name == name) {
            self.out += " = ";
            self.write_result(&generic.exists, &generic.ty, &def.stars);
        }
        std::mem::take(&mut self.out)
    }

    /// ` [n] 'a`
    pub fn params(&mut self, params: &[Param]) -> String {
        self.write_params(params);
        std::mem::take(&mut self.out)
    }

    fn write_params(&mut self, params: &[Param]) {
        for &param in params {
            let text = match param {
                Param::Size(var) => format!(" [{}]", self.name(var, "d")),
                Param::Type(var, lifted) => format!(" '{}{}", lifted_mark(lifted), self.name(var, "t")),
            };
            self.out += &text;
        }
    }

    fn name(&mut self, var: Var, stem: &str) -> SmolStr {
        if let Some(name) = self.given.get(&var) {
            return name.clone();
        }
        let name = self.unique_name(self.names.var_name(var), stem);
        self.given.insert(var, name.clone());
        name
    }

    fn unique_name(&mut self, own: SmolStr, stem: &str) -> SmolStr {
        let (stem, first) = if own.is_empty() { (stem, 1) } else { (own.as_str(), 2) };
        let numbered = (first..).map(|number| format_smolstr!("{stem}{}", subscript(number)));
        let mut candidates = std::iter::once(own.clone()).filter(|own| !own.is_empty()).chain(numbered);
        let name = candidates.find(|name| !self.taken.contains(name)).unwrap_or_default();
        self.taken.insert(name.clone());
        name
    }

    fn write_name(&mut self, var: Var, stem: &str) {
        let name = self.name(var, stem);
        self.out += &name;
    }

    fn write_list<T>(
        &mut self,
        [open, separator, close]: [&str; 3],
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T),
    ) {
        self.out += open;
        for (index, item) in items.into_iter().enumerate() {
            self.out += if index == 0 { "" } else { separator };
            write(self, item);
        }
        self.out += close;
    }

    fn write_result(&mut self, exists: &[Var], ty: &Type, stars: &Stars) {
        if !exists.is_empty() {
            self.write_list(["?[", "][", "]."], exists, |printer, &var| printer.write_name(var, "d"));
        }
        self.write_type(ty, stars, Tightness::Function);
    }

    fn write_type(&mut self, ty: &Type, stars: &Stars, needed: Tightness) {
        let tightness = match ty {
            Type::Function(_) => Tightness::Function,
            Type::Sum(_) => Tightness::Sum,
            Type::Abstract(hidden) if !hidden.args.is_empty() => Tightness::Application,
            Type::Array(..) => Tightness::Array,
            _ => Tightness::Atom,
        };
        let (stars, needed) = if *stars == Stars::All {
            self.out += "*";
            (&Stars::None, Tightness::Application)
        } else {
            (stars, needed)
        };
        self.out += if tightness < needed { "(" } else { "" };
        crate::with_stack(|| self.write_bare_type(ty, stars));
        self.out += if tightness < needed { ")" } else { "" };
    }

    fn write_bare_type(&mut self, ty: &Type, stars: &Stars) {
        match ty {
            Type::Error => self.out += "_",
            Type::Prim(prim) => self.out += prim.into(),
            Type::Var(var) => self.write_name(*var, "t"),
            Type::Array(size, element) => {
                self.write_list(["[", "", "]"], [size], |printer, size| printer.write_size(size, LOOSEST));
                self.write_type(element, &Stars::None, Tightness::Array);
            }
            Type::Record(fields) => {
                let is_tuple = is_tuple(fields.iter().map(|field| &field.0));
                let marks = if is_tuple { ["(", ", ", ")"] } else { ["{", ", ", "}"] };
                self.write_list(marks, fields.iter().enumerate(), |printer, (position, (name, field))| {
                    if !is_tuple {
                        printer.out += &format!("{name}: ");
                    }
                    printer.write_type(field, stars.part(position), Tightness::Function);
                });
            }
            Type::Sum(variants) => {
                let mut positions = 0..;
                self.write_list(["#", " | #", ""], variants.iter(), |printer, (name, payload)| {
                    printer.out += name;
                    for (part, position) in payload.iter().zip(&mut positions) {
                        printer.out += " ";
                        printer.write_type(part, stars.part(position), Tightness::Atom);
                    }
                });
            }
            Type::Function(arrow) => {
                let mut labels = std::mem::take(&mut self.labels);
                let label = labels.pop().flatten();
                match arrow.name.filter(|&name| arrow.result.mentions(name)).map(|it| self.name(it, "x")).or(label) {
                    Some(name) => self.write_list([&format!("({name}: "), "", ")"], [arrow], |printer, arrow| {
                        printer.write_type(&arrow.param, &arrow.consumed, Tightness::Function);
                    }),
                    None => self.write_type(&arrow.param, &arrow.consumed, Tightness::Application),
                }
                self.labels = labels;
                self.out += " -> ";
                self.write_result(&arrow.exists, &arrow.result, &arrow.fresh);
            }
            Type::Abstract(hidden) => {
                self.out += &hidden.module.path(self.db).iter().chain([&hidden.name]).join(".");
                for arg in &hidden.args {
                    self.out += " ";
                    match arg {
                        Arg::Size(size) => {
                            self.write_list(["[", "", "]"], [size], |printer, size| printer.write_size(size, LOOSEST))
                        }
                        Arg::Type(ty) => self.write_type(ty, &Stars::None, Tightness::Atom),
                    }
                }
            }
        }
    }

    fn write_size(&mut self, size: &Size, needed: u8) {
        match size {
            Size::Any => {}
            Size::Const(value) => self.out += &value.to_string(),
            Size::Var(var) => self.write_name(*var, "d"),
            Size::Expr(expr) => {
                let start = self.out.len();
                if self.write_operation(&expr.op, &expr.args) < needed {
                    self.out.insert(start, '(');
                    self.out += ")";
                }
            }
        }
    }

    fn write_sizes(&mut self, marks: [&str; 3], sizes: &[Size], needed: u8) {
        self.write_list(marks, sizes, |printer, size| printer.write_size(size, needed));
    }

    /// Returns the precedence of what it wrote.
    fn write_operation(&mut self, op: &SizeOp, args: &[Size]) -> u8 {
        match (op, args) {
            (SizeOp::Call(value, _), _) => return self.write_call(value, args),
            (SizeOp::Apply, _) => {
                self.write_sizes(["", " ", ""], args, ATOM);
                return APPLICATION;
            }
            (SizeOp::Lambda(level), _) => {
                self.write_sizes([&format!("(\\{} -> ", parameter(*level)), "", ")"], args, LOOSEST)
            }
            (SizeOp::Bound(level), _) => self.out += &parameter(*level),
            (SizeOp::Constructor(name, _), []) => self.out += &format!("#{name}"),
            (SizeOp::Constructor(name, _), _) => self.write_sizes([&format!("(#{name} "), " ", ")"], args, ATOM),
            (SizeOp::Is(name), _) => self.write_sizes(["(", "", &format!(" is #{name})")], args, ATOM),
            (SizeOp::Literal(Literal::Bool(value), _), _) => self.out += &value.to_string(),
            (SizeOp::Literal(Literal::Number(number), prim), _) => {
                let digits =
                    number.to_integer().map_or_else(|| format!("{:?}", number.to_f64()), |value| value.to_string());
                self.out += &if let Prim::I32 | Prim::F64 = prim { digits } else { format!("{digits}{prim}") };
            }
            (SizeOp::Negate | SizeOp::Not, _) => {
                self.write_sizes([if *op == SizeOp::Not { "!" } else { "-" }, "", ""], args, APPLICATION);
                return PREFIX;
            }
            (SizeOp::If, _) => {
                for (word, part) in ["if ", " then ", " else "].into_iter().zip(args) {
                    self.out += word;
                    self.write_size(part, LOOSEST);
                }
                return LOOSEST;
            }
            (SizeOp::Field(name), _) => self.write_sizes(["", "", &format!(".{name}")], args, ATOM),
            (SizeOp::Record(names), _) if is_tuple(names.iter()) => self.write_sizes(["(", ", ", ")"], args, LOOSEST),
            (SizeOp::Record(names), _) => {
                self.write_list(["{", ", ", "}"], names.iter().zip(args), |printer, (name, field)| {
                    printer.out += &format!("{name} = ");
                    printer.write_size(field, LOOSEST);
                })
            }
            (SizeOp::Array, _) => self.write_sizes(["[", ", ", "]"], args, LOOSEST),
            (SizeOp::Range(kind), _) => {
                let last = match kind {
                    RangeKind::Through => "...",
                    RangeKind::UpTo => "..<",
                    RangeKind::DownTo => "..>",
                };
                let (starts, end) = args.split_at(args.len() - 1);
                self.write_sizes(["(", "..", last], starts, LOOSEST + 1);
                self.write_sizes(["", "", ")"], end, LOOSEST + 1);
            }
            (SizeOp::Index(kinds), _) => self.write_index(kinds, args),
            (SizeOp::Extent(_), _) => self.write_sizes(["size of ", "", ""], args, ATOM),
        }
        ATOM
    }

    fn write_call(&mut self, value: &Value, args: &[Size]) -> u8 {
        let (module, name) = match value {
            Value::Def(def) => {
                let module = self.viewpoint.and_then(|item| qualifiers(self.db, item, *def));
                (module.unwrap_or_default(), def.item.name(self.db).as_str())
            }
            Value::Member(module, name) => (module.path(self.db), name.as_str()),
            Value::Builtin(op) => (Vec::new(), op.symbol()),
            Value::Intrinsic(name) => (vec![crate::prelude::INTRINSICS.into()], name.as_str()),
        };
        let path = module.iter().map(SmolStr::as_str).chain([name]).join(".");
        match (precedence(name), args) {
            (Some(precedence), [left, right]) => {
                self.write_size(left, precedence);
                self.out += &format!(" {path} ");
                self.write_size(right, precedence + 1);
                return precedence;
            }
            (Some(_), _) => self.out += &format!("({path})"),
            (None, _) => {
                let name = self.globals.get(value).cloned().unwrap_or_else(|| self.unique_name(path.into(), ""));
                self.out += &name;
                self.globals.insert(value.clone(), name);
            }
        }
        if args.is_empty() {
            return ATOM;
        }
        self.write_sizes([" ", " ", ""], args, ATOM);
        APPLICATION
    }

    fn write_index(&mut self, kinds: &[IndexKind], args: &[Size]) {
        self.write_size(&args[0], ATOM);
        let mut operands = args[1..].iter();
        self.write_list(["[", ", ", "]"], kinds, |printer, &kind| {
            let parts = match kind {
                IndexKind::At => vec![true],
                IndexKind::Slice { start, end, stride } => {
                    [start, end].into_iter().chain(stride.then_some(true)).collect()
                }
            };
            printer.write_list(["", ":", ""], parts, |printer, present| {
                if let Some(operand) = present.then(|| operands.next()).flatten() {
                    printer.write_size(operand, LOOSEST + 1);
                }
            });
        });
    }
}

fn lifted_mark(lifted: Lifted) -> &'static str {
    ["", "~", "^"][lifted as usize]
}

/// The name of a [`SizeOp::Bound`].
fn parameter(level: u32) -> String {
    format!("x{}", subscript(level as usize + 1))
}

fn subscript(number: usize) -> String {
    number.to_string().bytes().filter_map(|digit| char::from_u32('₀' as u32 + u32::from(digit - b'0'))).collect()
}

/// An operator needs parentheses to stand as a name.
fn value_name(name: &str) -> String {
    if precedence(name).is_some() { format!("({name})") } else { name.to_owned() }
}

/// How tightly an operator binds, which its first characters decide; `None` for any other name.
pub fn precedence(name: &str) -> Option<u8> {
    const PREFIXES: [(&[&str], u8); 9] = [
        (&["||"], 1),
        (&["&&"], 2),
        (&["<<", ">>"], 5),
        (&["|>", "<|"], 8),
        (&["**"], 9),
        (&["<", ">", "=", "!"], 3),
        (&["&", "^", "|"], 4),
        (&["+", "-"], 6),
        (&["*", "/", "%"], 7),
    ];
    PREFIXES.iter().find(|(prefixes, _)| prefixes.iter().any(|prefix| name.starts_with(prefix))).map(|entry| entry.1)
}
