//! Follows the lines of a run through the edits since.

use lens_semantics::File;
use similar::{DiffTag, TextDiff};

use crate::place::source_text;
use crate::{Database, Line, Trial};

/// Says where a line that the trial ran is in `file` now. A changed line stays put, and a deleted one is nowhere.
pub(crate) fn follower(db: &Database, trial: &Trial, file: File) -> impl Fn(&Line) -> Option<u32> {
    let path = file.path(db);
    let old = trial.texts.iter().find(|(ran, _)| ran == path).map_or("", |(_, text)| text);
    let changes = TextDiff::from_lines(old, source_text(db, file)).ops().to_vec();
    move |line| {
        let number = line.number as usize;
        let change = changes.get(changes.partition_point(|change| change.old_range().end <= number));
        let change = change.filter(|change| line.path == path && change.old_range().contains(&number))?;
        let (tag, old, new) = change.as_tag_tuple();
        (tag != DiffTag::Delete).then(|| (new.start + number - old.start).min(new.end - 1) as u32)
    }
}
