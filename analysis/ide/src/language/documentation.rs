//! Documentation comments, as Markdown.

use itertools::Itertools;
use lens_semantics::{ItemRef, counterparts};

use crate::Database;
use crate::paragraph::{code_block, markdown_text};

/// Of a comment's markup, only paragraphs, list items and code take effect: a hover's links can run commands.
pub(super) fn documentation(db: &Database, item: ItemRef) -> Option<String> {
    let prose = |text: &str| {
        let lists = without_link_marks(text).replace("\n* ", "\n- ");
        let paragraphs = lists.split("\n\n").filter(|paragraph| !paragraph.trim().is_empty());
        let items = |paragraph: &str| format!("\n{paragraph}").split("\n- ").map(markdown_text).join("\n- ");
        paragraphs.map(|paragraph| items(paragraph).trim_start().to_owned()).join("\n\n")
    };
    let code = |block: &str| code_block("futhark", block.split_once('\n').map_or(block, |it| it.1).trim_end());
    let pieces = comment(db, item)?.split("```").enumerate();
    let pieces = pieces.map(|(number, piece)| if number % 2 == 0 { prose(piece) } else { code(piece) });
    Some(pieces.filter(|piece| !piece.is_empty()).join("\n\n"))
}

/// Its own, or else that of a spec which it meets.
fn comment(db: &Database, item: ItemRef) -> Option<&str> {
    let own = |item: ItemRef| item.file.parsed(db).source_map.doc(item.item);
    let is_member = item.file.items(db).items.get(&item.item)?.parent.is_some() && !item.file.is_prelude(db);
    let pairs = if is_member { counterparts(db, item.file) } else { &[] };
    own(item).or_else(|| pairs.iter().filter(|[_, given]| *given == item).find_map(|[spec, _]| own(*spec)))
}

/// For `futhark doc`, `` `name`@term `` and `` `name`@type@"file" `` are links.
fn without_link_marks(text: &str) -> String {
    let mut pieces = text.split("`@");
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let Some(rest) = ["term", "type", "mtype"].iter().find_map(|namespace| piece.strip_prefix(namespace)) else {
            plain.extend(["`@", piece]);
            continue;
        };
        let after_file = rest.strip_prefix("@\"").and_then(|file| file.split_once('"')).map(|(_, after)| after);
        plain.extend(["`", after_file.unwrap_or(rest)]);
    }
    plain
}
