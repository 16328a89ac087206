//! Entry points, and what the compiler makes of each.

use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use lens_ir::{Origin, Signature};
use lens_kernels::code::Kernel;
use lens_kernels::{Generated, Options, Processor, Remark, Site, SiteCode, generate_by_sites};
use lens_passes::expand::{ExpandRemark, Expansion};
use lens_passes::{Bulky, Compiled, RemarkKind, Stage, Target, cancellable};
use lens_semantics::{Def, File, ItemRef, Location, Span, Value, entry_points, has_errors, program_files, typed_body};
use lens_spirv::Features;
use lens_syntax::{Expr, Node, NodeId, SmolStr};

use crate::place::operation_span;
use crate::{Database, FailureReport, Fault, Place, contain_panic};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Entry {
    pub file: File,
    pub name: SmolStr,
    pub(crate) def: Def,
    target: Target,
}

/// What an entry point is known by through edits, and whatever its target: its file and its name.
pub type EntryKey = (File, SmolStr);

/// An entry point at one stage, with the way from its code back to the source.
#[derive(Clone, Copy)]
pub struct Code<'db> {
    pub(crate) db: &'db Database,
    /// That of the entry point.
    pub(crate) root: File,
    pub compiled: &'db Compiled,
}

impl Entry {
    pub fn all(db: &Database, file: File) -> Vec<Entry> {
        let entry = |(name, def): &(SmolStr, Def)| Entry { file, name: name.clone(), def: *def, target: Target::Gpu };
        entry_points(db, file).iter().map(entry).collect()
    }

    pub fn named(db: &Database, file: File, name: &str) -> Result<Entry, FailureReport> {
        let entries = Entry::all(db, file);
        entries.iter().find(|entry| entry.name == name).cloned().ok_or_else(|| {
            let others = entries.iter().map(|entry| format!("`{}`", entry.name)).join(", ");
            let others = if others.is_empty() { others } else { format!("; it has {others}") };
            Fault::Environment.because(format_args!("{} has no entry point `{name}`{others}", file.path(db).display()))
        })
    }

    /// A monomorphic definition outside any parametric module, as if it were one.
    pub(crate) fn of_definition(db: &Database, item: ItemRef) -> Entry {
        let def = Def { item, env: lens_semantics::Env::empty(db) };
        Entry { file: item.file, name: item.name(db).clone(), def, target: Target::Gpu }
    }

    /// The one of that name, or else all.
    pub fn select(db: &Database, file: File, name: Option<&str>) -> Result<Vec<Entry>, FailureReport> {
        name.map_or_else(|| Ok(Entry::all(db, file)), |name| Ok(vec![Entry::named(db, file, name)?]))
    }

    pub fn key(&self) -> EntryKey {
        (self.file, self.name.clone())
    }

    /// The same entry point, compiled for that target. It is the GPU at first.
    pub fn on(&self, target: crate::Target) -> Entry {
        Entry { target: target.into(), ..self.clone() }
    }

    pub fn target(&self) -> crate::Target {
        match self.target {
            Target::Gpu => crate::Target::Gpu,
            Target::Multicore => crate::Target::Cpu,
        }
    }

    /// Where its name is written.
    pub fn span(&self, db: &Database) -> Option<Span> {
        self.def.item.at(NodeId::ITEM_NAME).span(db)
    }

    /// The trace of a failure that no expression is known to have caused.
    pub fn trace(&self, db: &Database) -> Vec<Place> {
        Vec::from_iter(self.span(db).map(|name| Place::new(db, name)))
    }

    pub fn code<'db>(&self, db: &'db Database, stage: Stage) -> Result<Code<'db>, FailureReport> {
        self.code_from(db, || lens_passes::compile(db, self.def, self.target, stage))
    }

    /// As it is before any pass, with its promises.
    pub fn lowered<'db>(&self, db: &'db Database) -> Result<Code<'db>, FailureReport> {
        self.code_from(db, || lens_passes::lowered(db, self.def, ()).as_deref())
    }

    fn code_from<'db>(
        &self,
        db: &'db Database,
        compile: impl FnOnce() -> Result<&'db Compiled, &'db lens_passes::Failure>,
    ) -> Result<Code<'db>, FailureReport> {
        let compiled = contain_panic(|| compile().map_err(|it| FailureReport::of_passes(db, it)));
        let compiled = compiled.map_err(|failure| {
            // The passes take a valid program for granted, so what they say of an invalid one means nothing.
            let has_errors = program_files(db, self.file).iter().any(|&file| has_errors(db, file));
            if has_errors && failure.fault == Fault::Compiler {
                Fault::Program.because("the program has errors")
            } else {
                failure
            }
        });
        Ok(Code { db, root: self.file, compiled: compiled? })
    }

    /// Whether any of its code comes from the definition.
    pub fn uses(&self, db: &Database, item: ItemRef) -> bool {
        self.code(db, Stage::Fuse).is_ok_and(|code| code.compiled.sources.contains(item))
    }

    pub fn signature<'db>(&self, db: &'db Database) -> Result<&'db Signature, FailureReport> {
        Ok(&self.code(db, Stage::Fuse)?.compiled.program.signature)
    }

    /// The host program and its kernels. Their origins are those of [`Stage::Expand`].
    pub fn kernels<'db>(&self, db: &'db Database, options: &Options) -> Result<&'db Generated, FailureReport> {
        self.code(db, Stage::Expand)?;
        contain_panic(|| {
            Ok(generate(db, self.def, self.target, options.clone()).as_deref().expect("the passes succeeded"))
        })
    }

    /// The same with default options, but the database keeps none of it.
    pub(crate) fn fresh_kernels(&self, db: &Database) -> Result<Generated, FailureReport> {
        let (code, options) = (self.code(db, Stage::Expand)?, for_target(Options::default(), self.target));
        contain_panic(|| Ok(lens_kernels::generate(&code.compiled.program, &options)))
    }

    /// Why its kernels have the algorithms that they have: all of them, or only those of some sites.
    pub(crate) fn algorithms<'db>(
        &self,
        db: &'db Database,
        mut sites: Option<Vec<SmolStr>>,
    ) -> Result<&'db [Remark], FailureReport> {
        self.code(db, Stage::Expand)?;
        sites.iter_mut().for_each(|names| names.sort_unstable());
        contain_panic(|| Ok(algorithms(db, self.def, self.target, sites).as_slice()))
    }

    /// What its kernels need of a GPU, in all code versions together.
    pub(crate) fn needs<'db>(&self, db: &'db Database, options: &Options) -> Result<&'db Features, FailureReport> {
        self.on(crate::Target::Gpu).kernels(db, options)?;
        contain_panic(|| Ok(needs(db, self.def, options.clone())))
    }
}

#[salsa::tracked]
fn needs(db: &dyn lens_semantics::Db, entry: Def, options: Options) -> Features {
    let kernels = generate(db, entry, Target::Gpu, options).iter().flat_map(|it| it.program.kernels.values());
    kernels.flat_map(|kernel| kernel_needs(db, kernel.code.clone(), ())).copied().collect()
}

#[salsa::tracked]
fn kernel_needs(db: &dyn lens_semantics::Db, kernel: Arc<Kernel>, (): ()) -> Features {
    cancellable(db, |cancel| lens_spirv::needs(&kernel, cancel))
}

#[salsa::tracked]
fn generate(db: &dyn lens_semantics::Db, entry: Def, target: Target, options: Options) -> Option<Bulky<Generated>> {
    let expanded = lens_passes::compile(db, entry, target, Stage::Expand).ok()?;
    let (options, remembered) = (for_target(options, target), |site| generated_site(db, Arc::new(site), ()).clone());
    Some(Bulky::new(cancellable(db, |cancel| generate_by_sites(&expanded.program, &options, cancel, &remembered))))
}

#[salsa::tracked]
fn algorithms(db: &dyn lens_semantics::Db, entry: Def, target: Target, sites: Option<Vec<SmolStr>>) -> Vec<Remark> {
    let Ok(expanded) = lens_passes::compile(db, entry, target, Stage::Expand) else { return Vec::new() };
    let (options, remembered) =
        (for_target(Options::default(), target), |site| generated_site(db, Arc::new(site), ()).clone());
    cancellable(db, |cancel| lens_kernels::remarks(&expanded.program, &options, sites.as_deref(), cancel, &remembered))
}

pub(crate) fn for_target(mut options: Options, target: Target) -> Options {
    options.processor = match target {
        Target::Gpu => Processor::GPU,
        Target::Multicore => Processor::CPU,
    };
    options
}

/// Keyed by content, so an edit generates only the kernels whose code it changes.
#[salsa::tracked(no_eq)]
fn generated_site(db: &dyn lens_semantics::Db, site: Arc<Site>, (): ()) -> Arc<SiteCode> {
    cancellable(db, |cancel| Arc::new(site.generate(cancel)))
}

impl<'db> Code<'db> {
    /// The expression that is to answer for the origin: prelude and library code is attributed to the user's call.
    pub fn span(self, origin: Origin) -> Option<Span> {
        operation_span(self.db, self.stack(origin).find(|at| !is_library(self.db, self.root, at.file))?)
    }

    pub(crate) fn expansions(self) -> impl Iterator<Item = &'db Expansion> {
        self.compiled.remarks.iter().filter_map(|remark| match &remark.kind {
            RemarkKind::Expand(ExpandRemark::Expanded(expansion)) => Some(&**expansion),
            _ => None,
        })
    }

    /// The name of the intrinsic, such as `map`, that the origin's primary contributor applies.
    pub(crate) fn intrinsic(self, origin: Origin) -> Option<&'db SmolStr> {
        let at = self.stack(origin).next()?;
        let Node::Expr(expr) = at.site.node.unpack() else { return None };
        let Expr::Apply(function, _) = at.item().body(self.db)?[expr] else { return None };
        match &typed_body(self.db, at.item()).uses.get(&function)?.target {
            lens_semantics::Target::Global(Value::Intrinsic(name)) => Some(name),
            _ => None,
        }
    }

    /// The expression of the origin's primary contributor, then each call that led to it.
    pub(crate) fn stack(self, origin: Origin) -> impl Iterator<Item = Location> {
        self.db.poll();
        self.compiled.program.tables.origins.stack(origin).map(|node| self.compiled.sources.location(node))
    }
}

/// Whether a file is of the prelude or of a package. Packages live in a folder `lib`, which `root` is not in.
#[salsa::tracked(returns(copy))]
pub(crate) fn is_library(db: &dyn lens_semantics::Db, root: File, file: File) -> bool {
    let is_package = |folder: &Path| folder.ends_with("lib") && !root.path(db).starts_with(folder);
    file != root && (file.is_prelude(db) || file.path(db).ancestors().any(is_package))
}
