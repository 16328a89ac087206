//! Entry points, and what the passes make of each.

use std::path::Path;

use itertools::Itertools;
use lens_ir::Signature;
use lens_passes::{Compiled, Stage};
use lens_semantics::{Def, File, ItemRef, Location, Span, entry_points, has_errors, program_files};
use lens_syntax::{NodeId, SmolStr};

use crate::{Code, Database, FailureReport, Fault, Place, Target, contain_panic};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Entry {
    pub file: File,
    pub name: SmolStr,
    pub(crate) def: Def,
    target: Target,
}

/// What an entry point is known by through edits, and whatever its target: its file and its name.
pub type EntryKey = (File, SmolStr);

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
    pub fn on(&self, target: Target) -> Entry {
        Entry { target, ..self.clone() }
    }

    pub fn target(&self) -> Target {
        self.target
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
        self.code_from(db, || lens_passes::compile(db, self.def, self.target.into(), stage))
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
            if program_has_errors(db, self.file) && failure.fault == Fault::Compiler {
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

    /// The innermost step of a trace that is not in the prelude or a package.
    pub(crate) fn own_step(&self, db: &Database, trace: &[Location]) -> Option<Location> {
        trace.iter().copied().find(|at| !is_library(db, self.file, at.file))
    }
}

/// Whether the file, or any that it imports, has one.
pub(crate) fn program_has_errors(db: &Database, root: File) -> bool {
    program_files(db, root).iter().any(|&file| has_errors(db, file))
}

/// Whether a file is of the prelude or of a package. Packages live in a folder `lib`, which `root` is not in.
#[salsa::tracked(returns(copy))]
pub(crate) fn is_library(db: &dyn lens_semantics::Db, root: File, file: File) -> bool {
    let is_package = |folder: &Path| folder.ends_with("lib") && !root.path(db).starts_with(folder);
    file != root && (file.is_prelude(db) || file.path(db).ancestors().any(is_package))
}
