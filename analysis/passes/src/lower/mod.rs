//! Lowering: from checked source to the IR, by partial evaluation.
//!
//! We run the entry point on symbolic arguments. Functions, records, sums and types exist only while we do, as
//! [`Value`]s; what is done to scalars and arrays is emitted instead. So every call is inlined, and one walk replaces
//! defunctorisation, monomorphisation and defunctionalisation. Two things become IR functions of their own: an
//! *instance* of a function that is recursive, `#[noinline]` or [large](inlining), and a top-level constant.
//!
//! A *unit* is one definition in one application of its enclosing parametric modules, and a [`Frame`] holds the
//! variables of one activation. Sizes are read off values wherever one is at hand, and types are consulted only where
//! none is: see [`types`].

mod apply;
mod arrays;
mod capture;
mod control;
mod derivatives;
mod entry;
mod expr;
mod frame;
mod functions;
mod inlining;
mod intrinsics;
mod limits;
mod marks;
mod outside;
mod scalars;
mod scopes;
mod sharing;
mod sizes;
mod soacs;
mod streams;
mod sums;
#[cfg(test)]
mod tests;
mod types;
mod value;

use std::cell::RefCell;

use cranelift_entity::{EntitySet, PrimaryMap};
use indexmap::IndexMap;
use lens_ir::{
    Atom, Builder, Cancel, Function, FunctionId, Message, Origin, Program, Promises, Scalar, SourceNode, Tables,
    Workspace,
};
use lens_semantics::{Db, Def, Generic, TYPE_TOO_LARGE, Target, TypedBody, concrete_body, faulty_declaration};
use lens_syntax::{Body, NodeId, Root};
use rustc_hash::{FxBuildHasher, FxHashMap};

use self::frame::{Frame, Frames};
use self::functions::{Constant, Instance, InstanceKey, Results};
use self::inlining::Inlined;
use self::intrinsics::Intrinsic;
use self::limits::{Nest, Tally, Work};
use self::marks::{Marker, Standpoint};
use self::value::Value;
use crate::watch::{Site, Watch};
use crate::{Compiled, Failure, FailureKind, Laws, Sources, UndefinedShift};

/// The failure is boxed because every frame of a deep recursion has room for one.
type Lowered<T> = Result<T, Box<Failure>>;

pub(crate) fn lower(db: &dyn Db, entry: Def, cancel: Cancel) -> Result<Compiled, Failure> {
    lower_watching(db, entry, None, cancel).map(|(compiled, _)| compiled)
}

/// With a watch, the code has marks.
pub(crate) fn lower_watching<'db>(
    db: &'db dyn Db,
    entry: Def,
    watch: Option<Watch<'db>>,
    cancel: Cancel<'db>,
) -> Result<(Compiled, Vec<Site>), Failure> {
    if let Some(item) = faulty_declaration(db, entry.item.file) {
        let message = "a type, a module or an import has errors".to_owned();
        return Err(Failure { kind: FailureKind::Invalid, message, trace: vec![item.at(NodeId::ITEM_NAME)] });
    }
    let session = Session {
        db,
        workspace: Workspace::new(Tables::default(), cancel),
        functions: RefCell::default(),
        units: RefCell::default(),
        frames: Frames::default(),
        constants: RefCell::default(),
        instances: RefCell::default(),
        globals: RefCell::default(),
        intrinsics: RefCell::default(),
        inlined: Inlined::default(),
        writes: Default::default(),
        sequential: RefCell::default(),
        undefined_shifts: RefCell::default(),
        promises: RefCell::default(),
        tally: Tally::default(),
        marker: watch.map(Marker::new),
    };
    let (entry, signature) = entry::lower_entry(&session, entry).map_err(|failure| *failure)?;
    let sources = session.sources();
    let (functions, tables) = (session.functions.into_inner(), session.workspace.into_tables());
    let shift = |(origin, count)| UndefinedShift { trace: sources.trace(&tables.origins, origin), count };
    let undefined_shifts = session.undefined_shifts.into_inner().into_iter().map(shift).collect();
    let program = Program { functions, entry, signature, tables };
    let laws = Laws::Promised(session.promises.into_inner());
    let sites = session.marker.map(|marker| marker.sites.into_inner()).unwrap_or_default();
    Ok((Compiled { undefined_shifts, laws, ..Compiled::new(program, sources) }, sites))
}

/// What the functions of one program share while they are lowered.
struct Session<'db> {
    db: &'db dyn Db,
    workspace: Workspace<'db>,
    functions: RefCell<PrimaryMap<FunctionId, Function>>,
    units: RefCell<IndexMap<Def, Unit<'db>, FxBuildHasher>>,
    frames: Frames<'db>,
    constants: RefCell<FxHashMap<UnitId, Constant<'db>>>,
    instances: RefCell<FxHashMap<InstanceKey<'db>, Instance>>,
    /// The results of each constant's function.
    globals: RefCell<FxHashMap<FunctionId, Results>>,
    /// What each name has been found to mean.
    intrinsics: RefCell<FxHashMap<&'db str, Option<Intrinsic>>>,
    inlined: Inlined,
    writes: std::cell::Cell<streams::Writes>,
    /// The instances without parallelism or recursion.
    sequential: RefCell<EntitySet<FunctionId>>,
    /// With their counts.
    undefined_shifts: RefCell<IndexMap<Origin, Scalar, FxBuildHasher>>,
    promises: RefCell<Promises>,
    tally: Tally,
    marker: Option<Marker<'db>>,
}

/// Also the unit's [`SourceNode::definition`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct UnitId(u32);

#[derive(Clone, Copy)]
struct Unit<'db> {
    id: UnitId,
    def: Def,
    body: &'db Body,
    typed: &'db TypedBody,
    function: &'db lens_syntax::Function,
    generic: &'db Generic,
    is_prelude: bool,
    is_recursive: bool,
    is_noinline: bool,
}

impl<'db> Session<'db> {
    fn unit(&self, id: UnitId) -> Unit<'db> {
        self.units.borrow()[id.0 as usize]
    }

    /// `user` is the code that needs the definition, in case it is broken.
    fn load(&self, def: Def, user: Origin) -> Lowered<Unit<'db>> {
        if let Some(unit) = self.units.borrow().get(&def) {
            return Ok(*unit);
        }
        let (body, typed) = (def.item.body(self.db).expect("a value has a body"), concrete_body(self.db, def));
        if let Some(error) = typed.diagnostics.iter().find(|it| it.code == TYPE_TOO_LARGE) {
            let (message, trace) = (error.message.clone(), vec![error.at]);
            return Err(Box::new(Failure { kind: FailureKind::Unsupported, message, trace }));
        }
        let (Root::Value { attrs, function }, false) = (&body.root, body.is_broken || typed.has_errors()) else {
            return Err(self.failure(FailureKind::Invalid, user, format!("`{}` has errors", def.item.name(self.db))));
        };
        let itself = Target::Global(lens_semantics::Value::Def(def));
        let unit = Unit {
            id: UnitId(self.units.borrow().len() as u32),
            def,
            body,
            typed,
            function,
            generic: &typed.functions[&function.name],
            is_prelude: def.item.file.is_prelude(self.db),
            is_recursive: typed.uses.values().any(|it| it.target == itself),
            is_noinline: attrs.iter().any(|attr| attr.name == "noinline"),
        };
        self.units.borrow_mut().insert(def, unit);
        Ok(unit)
    }

    /// Starts a function of the IR, whose code is `unit`'s.
    fn lowerer<'a>(&'a self, b: &'a Builder<'a>, unit: Unit<'db>) -> Lowerer<'a, 'db> {
        if self.marker.is_some() {
            b.keep_marks();
        }
        let (frame, caller) = (self.frames.open(None), Origin::NONE);
        let lowerer =
            Lowerer { session: self, b, unit, frame, caller, unchecked: false, noinline: false, standpoint: None };
        lowerer.locate(unit.function.name);
        lowerer
    }

    fn sources(&self) -> Sources {
        Sources(self.units.borrow().keys().map(|def| def.item).collect())
    }

    fn failure(&self, kind: FailureKind, origin: Origin, message: String) -> Box<Failure> {
        let trace = self.sources().trace(&self.workspace.tables().origins, origin);
        Box::new(Failure { kind, message, trace })
    }
}

/// A place in the source, and in the function being emitted. Nested code gets a changed copy.
#[derive(Clone, Copy)]
struct Lowerer<'a, 'db> {
    session: &'a Session<'db>,
    b: &'a Builder<'a>,
    unit: Unit<'db>,
    frame: Frame,
    /// The call through which this code is being inlined.
    caller: Origin,
    /// Under `#[unsafe]`, which reaches into the functions that are called.
    unchecked: bool,
    /// Under `#[noinline]`, which does not.
    noinline: bool,
    /// Only a program that is watched has one.
    standpoint: Option<Standpoint>,
}

impl<'db> Lowerer<'_, 'db> {
    /// For a branch or a loop body, whose variables do not outlive it.
    fn nested(&self) -> Self {
        let frame = self.session.frames.open(Some(self.frame));
        Lowerer { frame, standpoint: self.standpoint_within(frame), ..*self }
    }

    /// Attributes the next statements to a node of this unit.
    fn locate(&self, node: impl Into<NodeId>) {
        let node = SourceNode { definition: self.unit.id.0, node: node.into().0 };
        let origin = self.b.tables().origins.node(node, self.caller);
        self.b.set_origin(origin);
    }

    fn refusal(&self, message: impl Into<String>) -> Box<Failure> {
        self.session.failure(FailureKind::Unsupported, self.b.origin(), message.into())
    }

    /// For a name or a type that an error elsewhere has taken, which checking does not report twice.
    fn unresolved(&self) -> Box<Failure> {
        self.session.failure(FailureKind::Invalid, self.b.origin(), "this depends on code that has errors".to_owned())
    }

    /// For what checking should have ruled out. It cannot where a broken definition is used, so one that we have yet to
    /// reach is blamed first.
    fn bug(&self, message: &str) -> Box<Failure> {
        let units: Vec<Unit<'db>> = self.session.units.borrow().values().copied().collect();
        for used in units.iter().flat_map(|unit| unit.body.exprs.keys().filter_map(|expr| unit.typed.uses.get(&expr))) {
            if let Target::Global(lens_semantics::Value::Def(def)) = used.target
                && let Err(broken) = self.session.load(def, self.b.origin())
            {
                return broken;
            }
        }
        self.session.failure(FailureKind::Internal, self.b.origin(), format!("lowering met {message}"))
    }

    /// Asserts the condition, unless checks are off, and gives the check for [`Lowerer::under`].
    fn check(&self, holds: impl FnOnce() -> Atom, message: impl FnOnce() -> Message<Atom>) -> Atom {
        match if self.unchecked { Atom::TRUE } else { holds() } {
            Atom::TRUE => Atom::TRUE,
            holds if self.standpoint.is_none() => self.b.assert(holds, message()),
            holds => {
                let marked = self.mark_failure(holds);
                self.b.checked(&[marked], || self.b.assert(holds, message()))
            }
        }
    }

    /// Makes the code built, and every use of its value, depend on a check.
    fn under(&self, check: Atom, build: impl FnOnce() -> Lowered<Value<'db>>) -> Lowered<Value<'db>> {
        if check.as_var().is_none() {
            return build();
        }
        let (leaves, value) = keeping(build, |leaves| self.b.checked_all(&[check], leaves), Value::leaves)?;
        Ok(value.with_leaves(leaves).map_functions(|function| value::Closure::checked(check, function)))
    }
}

/// Hands `build` to one of the builder's methods, which takes only the `atoms` of a value, and keeps the value too. The
/// method must do without any if `build` fails.
fn keeping<T, R>(
    build: impl FnOnce() -> Lowered<T>,
    method: impl FnOnce(&mut dyn FnMut() -> Vec<Atom>) -> R,
    atoms: impl Fn(&T) -> Vec<Atom>,
) -> Lowered<(R, T)> {
    let (mut build, mut kept) = (Some(build), None);
    let result = method(&mut || {
        let built = kept.insert(build.take().expect("a body is built once")());
        built.as_ref().map_or_else(|_| Vec::new(), &atoms)
    });
    Ok((result, kept.expect("a body is built once")?))
}

/// Takes a failure past a method of the builder whose closure has to give atoms of the right types.
#[derive(Default)]
struct Postponed(Option<Box<Failure>>);

impl Postponed {
    fn atoms_or(&mut self, built: Lowered<Vec<Atom>>, stand_ins: &[Atom]) -> Vec<Atom> {
        built.unwrap_or_else(|failure| {
            self.0 = Some(failure);
            stand_ins.to_vec()
        })
    }

    fn or_ok<T>(self, result: T) -> Lowered<T> {
        self.0.map_or(Ok(result), Err)
    }
}

/// A run-time error's message, from text and atoms: `message!["index ", i]`.
macro_rules! message {
    ($($part:expr),*) => { lens_ir::Message(vec![$($crate::lower::IntoPart::into_part($part)),*]) };
}
use message;

trait IntoPart {
    fn into_part(self) -> lens_ir::Part<Atom>;
}

impl IntoPart for &str {
    fn into_part(self) -> lens_ir::Part<Atom> {
        lens_ir::Part::Text(self.into())
    }
}

impl IntoPart for Atom {
    fn into_part(self) -> lens_ir::Part<Atom> {
        lens_ir::Part::Value(self)
    }
}
