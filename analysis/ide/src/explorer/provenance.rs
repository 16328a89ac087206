//! The way from code back to the source, in tables that the page can search.
//!
//! A *link* is a stretch of source. A *trace* is a link, with the trace of the call through which it was reached. An *origin*
//! is the traces of all the expressions that were fused or shared into some code. Each is a position in its table. Code of
//! the prelude and of libraries counts as the user's call.

use std::cell::RefCell;

use indexmap::IndexSet;
use itertools::Itertools;
use lens_ir::Origin;
use lens_semantics::{File, Location, Span, program_files};
use lens_syntax::TextSize;
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::Serialize;

use crate::entry::is_library;
use crate::place::{operation_span, text_before};
use crate::{Code, Database, line_index};

pub type Link = Option<usize>;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Provenance {
    pub links: Vec<Stretch>,
    /// A caller comes before what it calls.
    pub traces: Vec<(usize, Option<usize>)>,
    /// In each, the primary trace comes first.
    pub origins: Vec<Vec<usize>>,
}

/// Each end is a line and a UTF-16 column, counted from 0.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Stretch {
    /// A position in [`files`].
    pub file: usize,
    pub start: [usize; 2],
    pub end: [usize; 2],
}

/// Fills the tables, for the origins of one [`Code`].
#[derive(Default)]
pub(super) struct Linker {
    links: RefCell<IndexSet<Span, FxBuildHasher>>,
    traces: RefCell<IndexSet<(usize, Option<usize>), FxBuildHasher>>,
    origins: RefCell<IndexSet<Vec<usize>, FxBuildHasher>>,
    known_links: RefCell<FxHashMap<Location, Link>>,
    known_traces: RefCell<FxHashMap<Origin, Option<usize>>>,
}

/// Those of the program, with the root first.
pub(super) fn files(db: &Database, root: File) -> IndexSet<File> {
    let imported = program_files(db, root).iter().rev().copied();
    std::iter::once(root).chain(imported.filter(|file| !file.is_prelude(db))).collect()
}

impl Linker {
    pub fn link(&self, span: Option<Span>) -> Link {
        Some(self.links.borrow_mut().insert_full(span?).0)
    }

    /// One origin for all of these together.
    pub fn origin(&self, code: Code, origins: impl IntoIterator<Item = Origin>) -> Option<usize> {
        let table = &code.compiled.program.tables.origins;
        let traces = origins.into_iter().unique().flat_map(|origin| table.traces(origin));
        self.unite(traces.filter_map(|trace| self.trace(code, trace)).unique().collect())
    }

    /// The origin of an expression that is given after the calls that lead to it.
    pub fn origin_at(&self, chain: impl Iterator<Item = Span>) -> Option<usize> {
        self.unite(Vec::from_iter(self.chain(chain.filter_map(|span| self.link(Some(span))))))
    }

    pub fn finish(&self, db: &Database, root: File) -> Provenance {
        let files = files(db, root);
        let stretch = |span: Span| {
            db.poll();
            let point = |offset: TextSize| {
                let line = line_index(db, span.file).line_col(offset).line;
                [line as usize, text_before(db, span.file, offset).encode_utf16().count()]
            };
            let file = files.get_index_of(&span.file).expect("no link leads to the prelude");
            Stretch { file, start: point(span.range.start()), end: point(span.range.end()) }
        };
        Provenance {
            links: self.links.take().into_iter().map(stretch).collect(),
            traces: self.traces.take().into_iter().collect(),
            origins: self.origins.take().into_iter().collect(),
        }
    }

    fn trace(&self, code: Code, trace: Origin) -> Option<usize> {
        let link = |at: Location| {
            *self.known_links.borrow_mut().entry(at).or_insert_with(|| {
                self.link(operation_span(code.db, at).filter(|_| !is_library(code.db, code.root, at.file)))
            })
        };
        let outermost_first = || code.stack(trace).filter_map(link).collect_vec().into_iter().rev();
        *self.known_traces.borrow_mut().entry(trace).or_insert_with(|| self.chain(outermost_first()))
    }

    /// The trace of the last link, each being called by the one before.
    fn chain(&self, links: impl Iterator<Item = usize>) -> Option<usize> {
        let mut caller = None;
        for link in links.dedup() {
            caller = Some(self.traces.borrow_mut().insert_full((link, caller)).0);
        }
        caller
    }

    fn unite(&self, traces: Vec<usize>) -> Option<usize> {
        (!traces.is_empty()).then(|| self.origins.borrow_mut().insert_full(traces).0)
    }
}
