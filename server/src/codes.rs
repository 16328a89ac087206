//! What each finding, warning and error means.

const PAGE: &str = include_str!("../codes.md");

/// Its heading and text, in Markdown.
pub fn entry(code: &str) -> Option<&'static str> {
    let rest = &PAGE[PAGE.find(&format!("\n### {code}\n"))? + 1..];
    Some(rest.find("\n#").map_or(rest, |end| &rest[..end]))
}
