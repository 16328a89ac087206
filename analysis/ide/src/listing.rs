//! A stage of the compiler as text, with each line linked to the source.

use std::borrow::Borrow;

use indexmap::IndexSet;
use lens_ir::{Listing, Origin};
use lens_kernels::Generated;
use lens_semantics::Span;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::{Code, Database, Entry, FailureReport, Fault, Stage, contain_panic};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct IrText {
    /// The entry points that compile, with a blank line between two.
    pub text: String,
    /// For each line, the position in `sources` of the expression that it comes from.
    pub lines: Vec<Option<usize>>,
    pub sources: IndexSet<Span, FxBuildHasher>,
    /// Of the other entry points.
    pub failures: Vec<(Entry, FailureReport)>,
}

pub fn ir_text(db: &Database, entries: &[Entry], stage: Stage) -> IrText {
    let listings = db.map_in_parallel(entries, |db, entry| {
        let (code, listing) = listing(db, entry, stage)?;
        let mut known = FxHashMap::default();
        let span = |&origin: &Origin| *known.entry(origin).or_insert_with(|| code.span(origin));
        Ok((listing.origins.iter().map(span).collect::<Vec<_>>(), listing.text))
    });
    let mut ir = IrText::default();
    for (entry, listing) in entries.iter().zip(listings) {
        match listing {
            Ok((spans, text)) => ir.append(&text, spans),
            Err(failure) => ir.failures.push((entry.clone(), failure)),
        }
    }
    ir
}

/// Each entry point's text alone, for a caller that asks only once. Its kernels go as soon as they are printed.
pub fn plain_ir_texts(db: &Database, entries: &[Entry], stage: Stage) -> Vec<Result<String, FailureReport>> {
    db.map_in_parallel(entries, |db, entry| {
        let code = code_at(db, entry, stage)?;
        Ok(contain_panic(|| print(code, stage, || entry.fresh_kernels(db)))?.text)
    })
}

pub(crate) fn listing<'db>(
    db: &'db Database,
    entry: &Entry,
    stage: Stage,
) -> Result<(Code<'db>, Listing), FailureReport> {
    let code = code_at(db, entry, stage)?;
    Ok((code, contain_panic(|| print(code, stage, || entry.kernels(db, &Default::default())))?))
}

fn code_at<'db>(db: &'db Database, entry: &Entry, stage: Stage) -> Result<Code<'db>, FailureReport> {
    if !stage.exists_on(entry.target()) {
        return Err(Fault::Environment.because(format_args!("the {} has no stage `{stage}`", entry.target())));
    }
    entry.code(db, stage.of_passes())
}

fn print<G: Borrow<Generated>>(
    code: Code,
    stage: Stage,
    generated: impl FnOnce() -> Result<G, FailureReport>,
) -> Result<Listing, FailureReport> {
    lens_passes::cancellable(code.db, |cancel| {
        Ok(match stage {
            Stage::Kernels => lens_kernels::print(&generated()?.borrow().program, cancel),
            Stage::Spirv => {
                let mut listing = Listing::default();
                for kernel in generated()?.borrow().program.kernels.values() {
                    lens_spirv::disassemble(kernel, &mut listing, cancel);
                }
                listing
            }
            Stage::Pass(_) => lens_ir::print(&code.compiled.program, cancel),
        })
    })
}

impl IrText {
    fn append(&mut self, text: &str, spans: Vec<Option<Span>>) {
        if !self.text.is_empty() {
            self.text.push('\n');
            self.lines.push(None);
        }
        self.text.push_str(text);
        self.lines.extend(spans.into_iter().map(|span| Some(self.sources.insert_full(span?).0)));
    }

    /// The first line that comes from `span`, or else from an expression within it, or the smallest around it. Where
    /// there are kernels, a line of theirs comes before one of the host's.
    pub fn line_of(&self, span: Span) -> Option<usize> {
        let first_kernel = self.text.lines().position(|line| line.starts_with("kernel ")).unwrap_or(0);
        // 0 for the span itself, 1 for an expression within it, and more the larger one around it is.
        let distance = |source: Span| match source.range {
            _ if source.file != span.file => None,
            range if span.range.contains_range(range) => Some(u32::from(range != span.range)),
            range => range.contains_range(span.range).then(|| 1 + u32::from(range.len())),
        };
        let rank = |(line, source): (usize, &Option<usize>)| {
            Some((line < first_kernel, distance(self.sources[(*source)?])?, line))
        };
        self.lines.iter().enumerate().filter_map(rank).min().map(|(.., line)| line)
    }
}
