//! Errors and warnings with the source that they point at. The text is coloured, so it is printed through `anstream`.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use itertools::Itertools;
use lens_ide::{Database, Failure};
use lens_semantics::{Diagnostic, Span};

/// A failure deep in a recursion has a long trace, whose start says enough.
const MAX_LABELS: usize = 8;

pub fn diagnostic(db: &Database, diagnostic: &Diagnostic<Span>) -> String {
    let level = if diagnostic.is_error() { Level::ERROR } else { Level::WARNING };
    let (headline, details) = diagnostic.message.split_once('\n').unwrap_or((&diagnostic.message, ""));
    let title = level.primary_title(headline);
    let mut group = Group::with_title(if diagnostic.code.is_empty() { title } else { title.id(diagnostic.code) });

    let related = diagnostic.related.iter().take(MAX_LABELS);
    let related = related.map(|(at, label)| (at.file, AnnotationKind::Context.span(at.range.into()).label(label)));
    let primary = (diagnostic.at.file, AnnotationKind::Primary.span(diagnostic.at.range.into()));
    let labels = std::iter::once(primary).chain(related).collect_vec();
    for file in labels.iter().map(|&(file, _)| file).unique() {
        let in_file = labels.iter().filter(|(labelled, _)| *labelled == file).map(|(_, label)| label.clone());
        let snippet = Snippet::source(file.text(db).unwrap_or_default()).path(file.path(db).to_string_lossy());
        group = group.element(snippet.annotations(in_file));
    }
    if !details.is_empty() {
        group = group.element(Level::NOTE.no_name().message(details));
    }
    Renderer::styled().render(&[group])
}

pub fn failure(db: &Database, failure: &Failure) -> String {
    match failure.diagnostic(db, "") {
        Some(located) => diagnostic(db, &located),
        None => Renderer::styled().render(&[Group::with_title(Level::ERROR.primary_title(&failure.message))]),
    }
}

pub fn print_failure(db: &Database, reason: &Failure) {
    anstream::eprintln!("{}", failure(db, reason));
}

pub fn print_warning(message: &str) {
    anstream::eprintln!("{}", Renderer::styled().render(&[Group::with_title(Level::WARNING.primary_title(message))]));
}
