//! Code actions on a parallel operation: show its code, or choose its version by writing an attribute.
//!
//! An action's title says what it would change, which is found by compiling the edited text. That happens in a database
//! of its own, so a [`VersionChoice`] owns all that it needs, and holds up no edit while it is being weighed.

use std::path::PathBuf;

use itertools::Itertools;
use lens_ir::{Level, Op, Program};
use lens_passes::RemarkKind;
use lens_passes::flatten::{Decision, FlattenRemark};
use lens_semantics::Span;
use lens_syntax::{Attr, Body, Expr, ExprId, TextRange, TextSize};

use crate::comparison::Forecast;
use crate::inventory::{Footprint, Reach, Route, Step};
use crate::place::{line_number, shown_column, source_text};
use crate::subject::parent;
use crate::{
    Baseline, Command, Database, Entry, Stage, Subject, Target, TextEdit, Texts, Variant, Verb, Workbench, format,
    line_index,
};

/// Each attribute, and what it means on a GPU and on the CPU, if anything. The reference compiler has come to say
/// `flattening`, but only the longer name is read by all its versions.
const VERSIONS: [(&str, &str, Option<&str>); 4] = [
    ("sequential_inner", "Run each iteration in one thread", Some("Run each iteration on one core")),
    ("incremental_flattening(only_intra)", "Keep in shared memory", None),
    ("incremental_flattening(only_inner)", "Flatten fully", Some("Flatten fully")),
    ("sequential", "Run sequentially", Some("Run sequentially")),
];

/// An attribute saves enough memory to be a finding's fix if it divides the bytes by this.
const WORTHWHILE_SAVING: u64 = 4;

/// The ways to attribute one operation, for an entry point that runs it.
#[derive(Clone, Debug)]
pub struct VersionChoice {
    pub entry: Entry,
    pub attributions: Vec<Attribution>,
    pub(crate) baseline: Baseline,
    /// Where the operation starts.
    at: Span,
    /// The file that it is in.
    edited: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attribution {
    /// As in `#[sequential]`.
    pub attribute: String,
    /// On the entry point's target, if it has one there.
    pub meaning: Option<&'static str>,
    /// In order of position.
    pub edits: Vec<TextEdit>,
}

/// What tells two compilations of an entry point apart.
#[derive(PartialEq)]
struct CodeSummary {
    cost: Footprint,
    /// Each with whether it is one of thread blocks.
    kernels: Vec<(lens_syntax::SmolStr, Route, bool)>,
    ignored_attributes: usize,
}

/// An action for each stage, which shows the code at the subject.
pub fn stage_actions(db: &Database, workbench: &Workbench, subject: &Subject) -> Vec<Command> {
    let entries = workbench.entries_over(db, subject.span.file);
    let Some(entry) = entries.iter().find(|entry| entry.uses(db, subject.item)) else { return Vec::new() };
    let show = |stage| entry.show_ir(format!("Show IR: {stage}"), stage, subject.code_span(db));
    Stage::all().filter(|stage| stage.exists_on(entry.target())).map(show).collect()
}

impl VersionChoice {
    /// For the first entry point that runs the operation.
    pub fn at(db: &Database, workbench: &Workbench, subject: &Subject) -> Option<VersionChoice> {
        let entries = workbench.entries_over(db, subject.span.file);
        entries.iter().find_map(|entry| VersionChoice::of(db, workbench, entry, subject))
    }

    pub fn of(db: &Database, workbench: &Workbench, entry: &Entry, subject: &Subject) -> Option<VersionChoice> {
        let file = subject.span.file;
        let operation = *subject.operation.last().filter(|_| is_parallel(db, entry, subject))?;
        let body = subject.item.body(db)?;
        let range = |expr| Some(subject.item.at(expr).span(db)?.range);
        let attribution = |&(attribute, on_gpu, on_cpu): &(&str, &'static str, Option<&'static str>)| {
            let meaning = if entry.target() == Target::Gpu { Some(on_gpu) } else { on_cpu };
            let attribute = format!("#[{attribute}]");
            let edits = write_attribute(body, source_text(db, file), operation, range, (&attribute, chooses_version))?;
            Some(Attribution { attribute, meaning, edits })
        };
        Some(VersionChoice {
            attributions: VERSIONS.iter().map(attribution).collect::<Option<_>>()?,
            entry: entry.clone(),
            baseline: Baseline::new(db, workbench, entry),
            at: Span { file, range: range(operation)? },
            edited: file.path(db).to_owned(),
        })
    }

    /// Of each operation on a line of the entry point's file, or of the one at a column. Both are counted from 1.
    pub fn on_line(
        db: &Database,
        workbench: &Workbench,
        entry: &Entry,
        line: u32,
        column: Option<u32>,
    ) -> Vec<VersionChoice> {
        let file = entry.program(db);
        let Some(range) = line_index(db, file).line(line.wrapping_sub(1)) else { return Vec::new() };
        let characters = source_text(db, file)[range].char_indices().zip(1..);
        let wanted = characters.filter(|&(_, own)| column.is_none_or(|column| column == own));
        let offsets = wanted.map(|((offset, _), _)| range.start() + TextSize::new(offset as u32));
        let subjects = offsets.filter_map(|offset| Subject::at(db, file, offset));
        let subjects = subjects.unique_by(|subject| (subject.item, subject.operation.last().copied()));
        let choices = subjects.filter_map(|subject| VersionChoice::of(db, workbench, entry, &subject));
        choices.filter(|choice| column.is_some() || range.contains(choice.at.range.start())).collect()
    }

    pub fn compare_command(&self, subject: &Subject) -> Command {
        Command { at: Some(subject.span), ..self.entry.command(Verb::CompareVersions, "Compare versions") }
    }

    /// A label says where the operation is if there are others to tell it from.
    pub fn variants(&self, db: &Database, is_among_others: bool) -> Vec<Variant> {
        let place = match is_among_others {
            true => format!(" at {}:{}", line_number(db, self.at) + 1, shown_column(db, self.at)),
            false => String::new(),
        };
        let variant = |Attribution { attribute, edits, .. }: &Attribution| {
            Variant::of_edits(db, format!("`{attribute}`{place}"), self.at.file, edits.clone())
        };
        self.attributions.iter().map(variant).collect()
    }

    /// The program, with the edits made.
    pub fn texts(&self, edits: &[TextEdit]) -> Texts {
        self.baseline.edited(&self.edited, edits)
    }

    /// For each attribution that compiles to something new, a title that says what changes. `scratch` is overwritten.
    pub fn titles(&self, scratch: &mut Database) -> Vec<Option<String>> {
        // The program as it is written comes first.
        let mut seen = Vec::from_iter(self.predict(scratch, &[]));
        let title = |Attribution { attribute, meaning, edits }: &Attribution| {
            let meaning = (*meaning)?;
            let before = seen.first()?;
            let after = self.predict(scratch, edits)?;
            let title =
                format!("{meaning}: {attribute} ({}: {})", self.entry.target(), change(before.cost, after.cost));
            let is_useful = !seen.contains(&after) && after.ignored_attributes <= before.ignored_attributes;
            seen.push(after);
            is_useful.then_some(title)
        };
        self.attributions.iter().map(title).collect()
    }

    /// The attribution that takes the least memory, if that is a small part of what is written, and its title. None that
    /// gives up parallelism is among them. `scratch` is overwritten.
    pub(crate) fn leanest(&self, scratch: &mut Database) -> Option<(&Attribution, String)> {
        let before = self.predict(scratch, &[])?;
        let parallel =
            self.attributions.iter().filter(|it| it.meaning.is_some() && !it.attribute.contains("sequential"));
        let predicted = parallel.filter_map(|variant| Some((variant, self.predict(scratch, &variant.edits)?)));
        let heeded = predicted.filter(|(_, after)| after.ignored_attributes <= before.ignored_attributes);
        // A version that does not fit the device is not predicted to be taken.
        let fitting = heeded.filter(|(_, after)| after.kernels.iter().all(|(_, path, _)| path.reach != Reach::Unknown));
        let sized = fitting.filter_map(|(variant, after)| Some((variant, after.cost, after.cost.bytes?)));
        let (variant, cost, bytes) = sized.min_by_key(|&(.., bytes)| bytes)?;
        let limit = if variant.attribute.contains("intra") { ", for rows that fit a thread block" } else { "" };
        let title = format!("{} with `{}`{limit} ({})", variant.meaning?, variant.attribute, change(before.cost, cost));
        (bytes <= before.cost.bytes? / WORTHWHILE_SAVING).then_some((variant, title))
    }

    fn predict(&self, db: &mut Database, edits: &[TextEdit]) -> Option<CodeSummary> {
        let Forecast { compiled, scenario, inventory } =
            self.baseline.forecast(db, &self.texts(edits), &[], self.entry.target())?;
        let is_ignored = |kind: &RemarkKind| {
            matches!(kind, RemarkKind::Flatten(FlattenRemark { decision: Decision::Overridden { .. }, .. }))
        };
        let kernel = |(name, step): (_, Step)| {
            let op = &compiled.program.functions[step.function][step.stm].op;
            (name, step.path, matches!(op, Op::Soac(soac) if matches!(soac.level, Level::Block(_))))
        };
        Some(CodeSummary {
            cost: inventory.cost(&scenario),
            kernels: inventory.kernels.into_iter().map(kernel).collect(),
            ignored_attributes: compiled.remarks.iter().filter(|remark| is_ignored(&remark.kind)).count(),
        })
    }
}

/// As in `3 kernels → 1, 78.1 MiB → 39.1 KiB`.
fn change(before: Footprint, after: Footprint) -> String {
    let kernels = format!("{} → {}", format::count(before.kernels, "kernel"), after.kernels);
    let bytes = before.bytes.zip(after.bytes).map(|bytes| <[u64; 2]>::from(bytes).map(format::bytes).join(" → "));
    std::iter::once(kernels).chain(bytes).join(", ")
}

fn is_parallel(db: &Database, entry: &Entry, subject: &Subject) -> bool {
    let Ok(code) = entry.code(db, lens_passes::Stage::Soacs) else { return false };
    let Program { functions, tables, .. } = &code.compiled.program;
    let sites = |origin| code.compiled.sources.sites_in(subject.span.file, &tables.origins, origin);
    functions.values().any(|function| {
        function.any_stm(&function.body, &mut |stm| {
            db.poll();
            matches!(stm.op, Op::Soac(_)) && sites(stm.origin).into_iter().any(|at| subject.is_operation(at))
        })
    })
}

/// Replaces the operation's attribute if that passes the test, or else writes one in front of it.
pub(crate) fn write_attribute(
    body: &Body,
    text: &str,
    operation: ExprId,
    range: impl Fn(ExprId) -> Option<TextRange>,
    (attribute, is_replaced): (&str, fn(&Attr) -> bool),
) -> Option<Vec<TextEdit>> {
    let operand = range(operation)?;
    match parent(body, operation).map(|around| (around, &body[around])) {
        Some((around, Expr::Attributed(old, _))) if is_replaced(old) => {
            let start = range(around)?.start();
            let length = text[start.into()..].find(']')? + 1;
            Some(vec![TextEdit::replace(TextRange::at(start, (length as u32).into()), attribute)])
        }
        // An attribute reaches as far to the right as it can, so within a larger expression it needs parentheses.
        Some((_, around)) if !is_delimited(around) && !is_parenthesised(text, operand) => Some(vec![
            TextEdit::insert(operand.start(), format!("({attribute} ")),
            TextEdit::insert(operand.end(), ")"),
        ]),
        _ => Some(vec![TextEdit::insert(operand.start(), format!("{attribute} "))]),
    }
}

fn chooses_version(attribute: &Attr) -> bool {
    attribute.name.starts_with("sequential") || attribute.name.ends_with("flattening")
}

/// Whether each subexpression ends at a keyword or a bracket.
fn is_delimited(expr: &Expr) -> bool {
    use Expr::*;
    matches!(
        expr,
        Let(..)
            | Lambda { .. }
            | If { .. }
            | Loop { .. }
            | Match(..)
            | Tuple(_)
            | Array(_)
            | Record(_)
            | Attributed(..)
    )
}

fn is_parenthesised(text: &str, range: TextRange) -> bool {
    text[..range.start().into()].ends_with('(') && text[range.end().into()..].starts_with(')')
}
