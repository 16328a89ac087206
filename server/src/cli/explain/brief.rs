//! What `explain` prints by default: as much about each entry point as fits a screen or two.

use itertools::Itertools;
use lens_ide::{CostlyKernel, Explanation, Line, ListedFinding, Paragraph, format};

use super::{HEADING, WARNING, WIDTH, heading};

const ENTRY_LINES: usize = 80;
const FILE_LINES: usize = 150;
const FOOTER: &str = "`--all` lists the source, with the notes on each line.";
/// With the empty one before it.
const FOOTER_LINES: usize = 2;

/// How much is shown of each entry point. The first that fits is taken.
const DETAILS: [Detail; 4] = [
    Detail { findings: 6, rows: 8, paragraphs: usize::MAX },
    Detail { findings: 3, rows: 4, paragraphs: 4 },
    Detail { findings: 2, rows: 2, paragraphs: 2 },
    Detail { findings: 1, rows: 0, paragraphs: 1 },
];

struct Detail {
    /// And warnings.
    findings: usize,
    /// Of each table.
    rows: usize,
    paragraphs: usize,
}

pub(super) fn lines(explanations: &[Explanation]) -> Vec<String> {
    let room = FILE_LINES - FOOTER_LINES;
    let fitting = DETAILS.iter().find_map(|detail| {
        let entries = explanations.iter().map(|explanation| entry(explanation, detail)).collect_vec();
        let fits = entries.iter().all(|lines| lines.len() <= ENTRY_LINES - FOOTER_LINES);
        Some(entries.concat()).filter(|lines| fits && lines.len() <= room)
    });
    let mut lines = fitting.unwrap_or_else(|| one_line_each(explanations, room));
    if !explanations.is_empty() {
        lines.extend([String::new(), FOOTER.to_owned()]);
    }
    lines
}

fn entry(explanation: &Explanation, detail: &Detail) -> Vec<String> {
    let mut lines = vec![String::new(), heading(explanation)];
    lines.extend(findings(explanation, detail.findings));
    let paragraphs =
        warnings(explanation).into_iter().chain(explanation.report.iter().cloned()).chain(kernels(explanation));
    for mut paragraph in paragraphs.take(detail.paragraphs) {
        let left_out = paragraph.rows.len().saturating_sub(detail.rows);
        paragraph.rows.truncate(detail.rows);
        lines.push(String::new());
        lines.extend(paragraph.lines(WIDTH));
        lines.extend((left_out > 0 && detail.rows > 0).then(|| format!("  and {left_out} more")));
    }
    lines
}

pub(super) fn findings(explanation: &Explanation, most: usize) -> Vec<String> {
    let mut lines = Vec::new();
    for (number, finding) in (1..).zip(&explanation.findings).take(most) {
        lines.extend([String::new(), format!("{WARNING}{number}. {}{WARNING:#}", headline(finding))]);
        let fix = finding.fix.as_ref().map(|fix| format!("The editor has a fix: {fix}."));
        for text in [finding.cause.clone(), format!("Try: {}.", finding.advice)].into_iter().chain(fix) {
            lines.extend(Paragraph::new(text).lines(WIDTH - 3).map(|line| format!("   {line}")));
        }
    }
    let left_out = explanation.findings.len().saturating_sub(most);
    lines.extend((left_out > 0).then(|| format!("   `-e {}` shows {left_out} more.", explanation.entry)));
    if let Some(text) = &explanation.summary.all_clear {
        lines.push(String::new());
        lines.extend(Paragraph::new(text).lines(WIDTH));
    }
    lines
}

fn headline(ListedFinding { code, path, line, cost, title, .. }: &ListedFinding) -> String {
    let line = Line { path: path.clone(), number: line - 1 };
    format!("{line}   {cost}   {title} [{}]", <&str>::from(code))
}

/// Those of the compiler, on lines that have no finding.
fn warnings(explanation: &Explanation) -> Option<Paragraph> {
    let lines = explanation.files.iter().flat_map(|file| file.lines.iter().map(move |line| (&file.path, line)));
    let unexplained =
        lines.filter(|(path, line)| !explanation.findings.iter().any(|it| (&it.path, it.line) == (path, line.number)));
    let rows = unexplained.flat_map(|(path, line)| {
        let place = Line { path: path.clone(), number: line.number - 1 };
        line.notes.iter().filter_map(move |note| Some(vec![place.to_string(), note.warning.clone()?]))
    });
    Some(Paragraph::table("Warnings:".to_owned(), rows.unique())).filter(|paragraph| !paragraph.rows.is_empty())
}

/// A run's report has its own table.
fn kernels(Explanation { summary, run, .. }: &Explanation) -> Option<Paragraph> {
    let row = |CostlyKernel { name, line, figures, .. }: &CostlyKernel| {
        [name.clone(), line.iter().join("")].into_iter().chain(figures.iter().cloned()).collect()
    };
    let text = match summary.kernels {
        0 => "It launches no kernel.".to_owned(),
        1 => "It has 1 kernel.".to_owned(),
        count if summary.costly.is_empty() => format!("It has {count} kernels."),
        count if summary.costly[0].figures[0].is_empty() => {
            format!("It has {count} kernels. Not all sizes are known, but these look the slowest:")
        }
        count => format!("It has {count} kernels. These are predicted to be the slowest:"),
    };
    run.is_none().then(|| Paragraph::table(text, summary.costly.iter().map(row)))
}

/// Those with findings come first.
fn one_line_each(explanations: &[Explanation], room: usize) -> Vec<String> {
    let mut listed = explanations.iter().sorted_by_key(|it| it.findings.is_empty());
    let mut lines = Vec::new();
    for Explanation { entry, findings, summary, run, .. } in listed.by_ref().take(room - 1) {
        let time = run.as_ref().map(|run| format!(" · {}", run.time)).unwrap_or_default();
        let verdict = findings.first().map_or("no findings".to_owned(), headline);
        lines.push(format!(
            "{HEADING}{entry}{HEADING:#}: {}{time} · {verdict}",
            format::count(summary.kernels, "kernel")
        ));
    }
    lines.extend((listed.len() > 0).then(|| format!("and {} more entry points", listed.len())));
    lines
}
