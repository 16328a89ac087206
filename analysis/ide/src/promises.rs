//! Warnings about what a program asks for and the compiler cannot give: lawful operators, and code without checks.

use itertools::Itertools;
use lens_ir::{FunctionId, Law, Op, Origin, Part, Program, Stm};
use lens_passes::{BrokenLaw, Stage};
use lens_semantics::{Diagnostic, File, Location, Span, program_files};
use lens_syntax::Expr;
use rustc_hash::FxHashSet;

use crate::diagnostics::first_line;
use crate::entry::is_library;
use crate::place::{expr_at, operation_span, source_text};
use crate::{Code, Database, Entry};

const SAFETY_CHECKS: &str = "safety_checks";

/// One of each kind for an expression, however many calls and entry points reach it.
pub fn promise_diagnostics(db: &Database, entries: &[Entry], file: File) -> Vec<Diagnostic<Span>> {
    let codes = entries.iter().filter_map(|entry| entry.code(db, Stage::Fuse).ok());
    let warnings = codes.flat_map(|code| broken_laws(code).into_iter().chain(safety_checks(code)));
    warnings.filter(|it| it.at.file == file).unique_by(|it| (it.code, it.at)).collect()
}

fn broken_laws(code: Code) -> Vec<Diagnostic<Span>> {
    let warn = |BrokenLaw { law, message, trace }: &BrokenLaw| {
        let name = match law {
            Law::Neutral => "not-neutral",
            Law::Associative => "not-associative",
            Law::Commutative => "not-commutative",
        };
        warning(code, name, message, trace)
    };
    code.compiled.broken_laws().iter().filter_map(warn).collect()
}

/// On the innermost step of the trace that is the user's own. The steps in packages, and the callers, are related to it.
fn warning(
    Code { db, root, .. }: Code,
    name: &'static str,
    message: &str,
    trace: &[Location],
) -> Option<Diagnostic<Span>> {
    let steps = trace.iter().filter(|at| !at.file.is_prelude(db)).filter_map(|&at| operation_span(db, at));
    let steps = steps.map(|span| first_line(db, span)).dedup().collect_vec();
    let own = steps.iter().position(|span| !is_library(db, root, span.file))?;
    let in_package = steps[..own].first().map(|&span| (span, "it is here, in a package".to_owned()));
    let callers = steps[own + 1..].iter().map(|&span| (span, "reached from here".to_owned()));
    let related = in_package.into_iter().chain(callers).collect();
    Some(Diagnostic { related, ..Diagnostic::warning(name, steps[own], message) })
}

/// The checks that are left under a `#[warn(safety_checks)]`, and in the functions that are called from there.
fn safety_checks(code: Code) -> Vec<Diagnostic<Span>> {
    let db = code.db;
    let program = &code.compiled.program;
    if !program_files(db, code.root).iter().any(|&file| source_text(db, file).contains(SAFETY_CHECKS)) {
        return Vec::new();
    }
    let trace = |origin: Origin| code.stack(origin).collect_vec();
    let mut warnings = Vec::new();
    for function in program.functions.values() {
        function.walk(&function.body, &mut |_, stm| {
            if !matches!(stm.op, Op::Assert(..) | Op::Call(_)) {
                return;
            }
            let traces = program.tables.origins.traces(stm.origin).into_iter().map(trace);
            for outer in traces.filter(|trace| trace.iter().any(|&at| is_marked(db, at))) {
                for check in checks_of(program, stm, &mut FxHashSet::default()) {
                    let inner = if std::ptr::eq(check, stm) { Vec::new() } else { trace(check.origin) };
                    warnings.extend(warning(code, "safety-check", &describe(check), &[&inner[..], &outer].concat()));
                }
            }
        });
    }
    warnings
}

/// The statement if it is an assertion, or those that it calls.
fn checks_of<'p>(program: &'p Program, stm: &'p Stm, seen: &mut FxHashSet<FunctionId>) -> Vec<&'p Stm> {
    let mut checks = Vec::new();
    match &stm.op {
        Op::Assert(..) => checks.push(stm),
        Op::Call(call) if seen.insert(call.function) => {
            let callee = &program.functions[call.function];
            lens_ir::deep(|| callee.walk(&callee.body, &mut |_, inner| checks.extend(checks_of(program, inner, seen))));
        }
        _ => {}
    }
    checks
}

/// Whether the node is inside an expression with the attribute.
fn is_marked(db: &Database, at: Location) -> bool {
    let (Some((body, _)), Some(span)) = (expr_at(db, at), at.span(db)) else { return false };
    body.exprs.iter().any(|(id, expr)| {
        let Expr::Attributed(attr, _) = expr else { return false };
        let asks = attr.name == "warn" && attr.args.iter().any(|arg| arg.name == SAFETY_CHECKS);
        asks && at.item().at(id).span(db).is_some_and(|marked| marked.range.contains_range(span.range))
    })
}

fn describe(check: &Stm) -> String {
    let parts = if let Op::Assert(_, message) = &check.op { &message.0[..] } else { &[] };
    let failure = parts.iter().map(|part| if let Part::Text(text) = part { text.as_str() } else { "…" }).join("");
    // Test blocks look for these first words, which are those of the reference compiler.
    format!("Safety check required at run time, under `#[warn(safety_checks)]`\nIf it fails, it says: {failure}")
}
