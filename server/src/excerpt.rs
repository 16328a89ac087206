//! Errors and warnings with the source that they point at. The text is coloured, so it is printed through `anstream`.

use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Renderer, Snippet};
use anstream::adapter::strip_str;
use itertools::Itertools;
use lens_ide::{Database, FailureReport, line_index, position_text, shown_path, without_mark};
use lens_semantics::{Diagnostic, File, Span};
use lens_syntax::TextRange;

/// A failure deep in a recursion has a long trace, whose start says enough.
const MAX_LABELS: usize = 8;

pub fn diagnostic(db: &Database, diagnostic: &Diagnostic<Span>) -> String {
    let level = if diagnostic.is_error() { Level::ERROR } else { Level::WARNING };
    let (headline, details) = diagnostic.message.split_once('\n').unwrap_or((&diagnostic.message, ""));
    let title = level.primary_title(headline);
    let mut group = Group::with_title(if diagnostic.code.is_empty() { title } else { title.id(diagnostic.code) });

    let related = diagnostic.related.iter().take(MAX_LABELS);
    let related = related.map(|(at, label)| (*at, Some(label.as_str())));
    let labels = std::iter::once((diagnostic.at, None)).chain(related).collect_vec();
    for file in labels.iter().map(|(at, _)| at.file).unique() {
        let in_file = labels.iter().filter(|(at, _)| at.file == file).map(|&(at, label)| (at.range, label));
        group = group.element(snippet(db, file, &in_file.collect_vec()));
    }
    if !details.is_empty() {
        group = group.element(Level::NOTE.no_name().message(details));
    }
    Renderer::styled().render(&[group])
}

/// The place without a label is the primary one. The renderer reads all the text that it is given, so it gets only the
/// lines concerned.
fn snippet<'a>(db: &'a Database, file: File, labels: &[(TextRange, Option<&'a str>)]) -> Snippet<'a, Annotation<'a>> {
    let text = file.text(db).unwrap_or_default();
    let lines = line_index(db, file);
    let all = labels.iter().map(|label| label.0).reduce(TextRange::cover).unwrap_or_default();
    let [first, last] = [all.start(), all.end()].map(|offset| lines.line_col(offset).line);
    let shown =
        [first.saturating_sub(1), last].into_iter().filter_map(|line| lines.line(line)).fold(all, TextRange::cover);
    // A byte-order mark would count as a column.
    let within = |offset| without_mark(&text[TextRange::new(shown.start(), offset)]).len();
    let annotations = labels.iter().map(|&(range, label)| {
        let kind = if label.is_some() { AnnotationKind::Context } else { AnnotationKind::Primary };
        kind.span(within(range.start())..within(range.end())).label(label)
    });
    let snippet = Snippet::source(without_mark(&text[shown])).line_start(first.max(1) as usize);
    snippet.path(shown_path(file.path(db)).to_string_lossy()).annotations(annotations)
}

/// An excerpt has the calls in the order of the text, so they are also listed in the order of the trace.
pub fn failure(db: &Database, failure: &FailureReport) -> String {
    match failure.diagnostic(db, "") {
        Some(located) if located.related.is_empty() => diagnostic(db, &located),
        Some(located) => {
            let trace = failure.trace.iter().map(|place| position_text(db, place.span(db))).join("\nfrom ");
            let (headline, details) =
                located.message.split_at(located.message.find('\n').unwrap_or(located.message.len()));
            diagnostic(db, &Diagnostic { message: format!("{headline}\nat {trace}{details}"), ..located })
        }
        None => Renderer::styled().render(&[Group::with_title(Level::ERROR.primary_title(&failure.message))]),
    }
}

/// As [`failure`], without colours.
pub fn plain_failure(db: &Database, reason: &FailureReport) -> String {
    strip_str(&failure(db, reason)).to_string()
}

/// Whether a test block's pattern occurs in some rendered messages. `heading` is the word with which the reference
/// compiler starts such a message, and is all that many patterns ask for. Fails if the pattern is malformed.
pub fn matches(pattern: &str, heading: &str, messages: &str) -> Result<bool, String> {
    let pattern = pattern.trim();
    let plain = strip_str(messages).to_string();
    let headed = if plain.is_empty() { String::new() } else { format!("{heading}: {plain}") };
    let regex = regex_lite::RegexBuilder::new(pattern).dot_matches_new_line(true).build();
    Ok(regex.map_err(|error| format!("`{pattern}` is not a regular expression: {error}"))?.is_match(&headed))
}

pub fn print_failure(db: &Database, reason: &FailureReport) {
    anstream::eprintln!("{}", failure(db, reason));
}

pub fn print_warning(message: &str) {
    print_line(Level::WARNING, message);
}

pub fn print_note(message: &str) {
    print_line(Level::NOTE, message);
}

fn print_line(level: Level, message: &str) {
    anstream::eprintln!("{}", Renderer::styled().render(&[Group::with_title(level.primary_title(message))]));
}
