mod editing;
mod errors;
mod test_blocks;
mod trees;

use crate::{Body, ItemId, ParsedFile, SyntaxError};

/// The last item with this name.
fn item(file: &ParsedFile, name: &str) -> ItemId {
    *file.source_map.items().iter().rfind(|&&id| file.items[id].name == name).expect("there is such an item")
}

fn body<'a>(file: &'a ParsedFile, name: &str) -> &'a Body {
    &file.bodies[&item(file, name)]
}

/// A line for each error, with its place and the text that it marks.
fn show_errors(text: &str, errors: &[SyntaxError]) -> String {
    let lines = crate::LineIndex::new(text);
    let shown = errors.iter().map(|error| {
        let start = lines.line_col(error.range.start());
        format!("{}:{} «{}» {}\n", start.line + 1, start.col + 1, &text[error.range], error.message)
    });
    shown.collect()
}
