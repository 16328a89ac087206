//! The usual edit, which stays inside one definition: only that is parsed again, and spliced into the last version.
//!
//! A definition ends where the next token cannot continue it, whatever it holds. So if its new text is on its own one
//! faultless definition of the same name, then the file's items are as they were.

use std::sync::Arc;

use text_size::{TextRange, TextSize};

use super::tree::{TextTree, common_prefix};
use super::{Parse, ParsedFile, Patches, encoding};
use crate::convert::{self, Definitions};
use crate::{Item, ItemId, ItemKind, NodeId};

/// The first edit to a definition parses it from scratch. For a longer one, the file's tree gives the answer sooner.
const MAX_LENGTH: usize = 16 << 10;

impl Parse {
    /// `None` if the edit is of another kind.
    pub(super) fn spliced(&self, text: &str) -> Option<Parse> {
        let (id, old, new) = self.edited_definition(text)?;
        let similar = self.last_edited.as_ref().filter(|last| last.0 == id).map(|last| &last.1);
        let tree = TextTree::without_errors(&text[new], similar)?;
        let (alone, _) = convert::file(&tree.tree, &tree.text, &Patches::default(), &Definitions::default());
        let [own_id] = *alone.items.top else { return None };
        let is_same_item = alone.items[own_id] == Item { parent: None, ..self.file.items[id].clone() };
        // A comment at its end would take in the rest of the line.
        let fills_text = alone.source_map.range(own_id.site(NodeId::ITEM)) == Some(TextRange::up_to(new.len()));
        if !is_same_item || !fills_text || !alone.errors.is_empty() || encoding::faults(text).next().is_some() {
            return None;
        }

        let mut file = self.file.clone();
        file.bodies.insert(id, Arc::clone(&alone.bodies[&own_id]));
        move_ranges(&mut file, id, old.end(), new.end());
        let source = Arc::make_mut(&mut file.source_map).items.get_mut(&id)?;
        source.ranges = Arc::clone(&alone.source_map.items[&own_id].ranges);
        let (whole, definitions) = (self.tree.clone(), Arc::clone(&self.definitions));
        Some(Parse { file, text: text.into(), tree: whole, definitions, last_edited: Some((id, tree)) })
    }

    /// The value after whose name all of the change is, with its range before and after.
    fn edited_definition(&self, text: &str) -> Option<(ItemId, TextRange, TextRange)> {
        let ParsedFile { items, source_map, errors, .. } = &self.file;
        let changed_at = TextSize::new(common_prefix(&self.text, text) as u32);
        let id = source_map.item_at(changed_at).filter(|&id| matches!(items[id].kind, ItemKind::Value { .. }))?;
        let (old, name) = (source_map.range(id.site(NodeId::ITEM))?, source_map.range(id.site(NodeId::ITEM_NAME))?);
        let rest = &self.text[usize::from(old.end())..];
        let new_end = TextSize::of(text.strip_suffix(rest).filter(|_| name.end() < changed_at)?);
        let new = TextRange::new(old.start(), Some(new_end).filter(|&end| end > name.end())?);

        // Its last token must not run on into the next, and a documentation comment belongs to the file's walk.
        let ends_clearly = rest.is_empty() || rest.starts_with([' ', '\t', '\r', '\n', '}']);
        let has_doc = self.text[old].contains("-- |") || text[new].contains("-- |");
        (errors.is_empty() && ends_clearly && !has_doc && usize::from(new.len()) <= MAX_LENGTH)
            .then_some((id, old, new))
    }
}

/// Moves all that is at or after the end of the `edited` item. The items around that one grow or shrink.
fn move_ranges(file: &mut ParsedFile, edited: ItemId, old_end: TextSize, new_end: TextSize) {
    if old_end == new_end {
        return;
    }
    let moved = |offset: TextSize| if offset < old_end { offset } else { offset - old_end + new_end };
    let sources = &mut Arc::make_mut(&mut file.source_map).items;
    for around in std::iter::successors(file.items[edited].parent, |&item| file.items[item].parent) {
        let Some(source) = sources.get_mut(&around) else { continue };
        for range in Arc::make_mut(&mut source.ranges).iter_mut().flatten() {
            let in_file = *range + source.origin;
            *range = TextRange::new(moved(in_file.start()), moved(in_file.end())) - source.origin;
        }
    }
    sources.values_mut().for_each(|source| source.origin = moved(source.origin));
}
