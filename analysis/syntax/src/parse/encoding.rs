//! Files that are not the plain UTF-8 that the grammar expects. Each gets one message that names the cause.
//!
//! The text has been decoded already, with U+FFFD for each byte that is not UTF-8.

use text_size::{TextRange, TextSize};

use super::{MAX_FILE_SIZE, SyntaxError};

pub(super) const BYTE_ORDER_MARK: char = '\u{feff}';

/// Why the text is not worth parsing, if it is not.
pub(super) fn refusal(text: &str) -> Option<SyntaxError> {
    let message = if text.len() > MAX_FILE_SIZE {
        format!("the file is larger than the limit of {} MiB", MAX_FILE_SIZE >> 20)
    } else if text.bytes().take(32).filter(|&byte| byte == 0).nth(1).is_some() {
        "the file is UTF-16, or is not text; save it as UTF-8".to_owned()
    } else {
        return None;
    };
    Some(SyntaxError::new(TextRange::default(), message))
}

pub(super) fn faults(text: &str) -> impl Iterator<Item = SyntaxError> {
    let at = |offset: usize, character: char| TextRange::at(TextSize::new(offset as u32), TextSize::of(character));
    let warning = |range, message| SyntaxError { is_warning: true, ..SyntaxError::new(range, message) };
    let mark = text.starts_with(BYTE_ORDER_MARK).then(|| {
        warning(at(0, BYTE_ORDER_MARK), "the file starts with a byte-order mark, which the reference compiler rejects")
    });
    let undecoded = text.find(char::REPLACEMENT_CHARACTER).map(|offset| {
        let message = "this is not valid UTF-8; if the file is Latin-1 or the like, save it as UTF-8";
        warning(at(offset, char::REPLACEMENT_CHARACTER), message)
    });
    let swallowing = carriage_return_in_comment(text).map(|offset| {
        let message = "a bare carriage return does not end a comment; save the file with LF or CRLF line ends";
        SyntaxError::new(at(offset, '\r'), message)
    });
    [mark, undecoded, swallowing].into_iter().flatten()
}

/// One that has text after it, which its author will have taken for the next line.
fn carriage_return_in_comment(text: &str) -> Option<usize> {
    let mut next = 0;
    text.contains('\r').then_some(())?;
    text.split_inclusive('\n').find_map(|line| {
        let start = next;
        next += line.len();
        let comment = line.find("--")?;
        Some(start + comment + line[comment..].trim_end().find('\r')?)
    })
}
