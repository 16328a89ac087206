//! The ranges that an editor can fold, and those through which a selection grows.

use std::cmp::Reverse;

use itertools::Itertools;
use lens_semantics::{File, ItemRef};
use lens_syntax::{Expr, Node, NodeId, TextRange, TextSize};

use super::name::items;
use super::text::{lines, skip_back, with_parentheses};
use crate::place::source_text;
use crate::{Database, line_index};

/// Lines are counted from 0, and the first stays in view.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fold {
    pub first: u32,
    pub last: u32,
    pub kind: FoldKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FoldKind {
    Code,
    Comment,
    Imports,
}

/// In order of position. Of those that start on one line, only the longest is given.
pub fn folds(db: &Database, file: File) -> Vec<Fold> {
    let (text, index) = (source_text(db, file), line_index(db, file));
    let line = |offset| index.line_col(offset).line;
    let code = items(db, file).flat_map(|item| foldable(db, item)).map(|range| Fold {
        first: line(range.start()),
        last: line(skip_back(text, range.end())),
        kind: FoldKind::Code,
    });
    let plain = lines(text).zip(0..).filter_map(|((_, line), number)| {
        let starts = [("--", FoldKind::Comment), ("import ", FoldKind::Imports)];
        let (_, kind) = starts.into_iter().find(|(start, _)| line.trim_start().starts_with(start))?;
        Some(Fold { first: number, last: number, kind })
    });
    let join = |a: Fold, b: Fold| {
        if a.kind == b.kind && a.last + 1 == b.first { Ok(Fold { last: b.last, ..a }) } else { Err((a, b)) }
    };
    let folds = code.chain(plain.coalesce(join)).filter(|fold| fold.first < fold.last);
    folds.sorted_by_key(|fold| (fold.first, Reverse(fold.last))).dedup_by(|a, b| a.first == b.first).collect()
}

fn foldable(db: &Database, item: ItemRef) -> impl Iterator<Item = TextRange> {
    let body = item.body(db);
    let is_foldable = move |node: NodeId| match (node.unpack(), body) {
        // These start with their first binding or operand, which is what a fold on that line should hide.
        (Node::Expr(expr), Some(body)) => !matches!(body[expr], Expr::Let(..) | Expr::Binary { .. }),
        _ => node == NodeId::ITEM,
    };
    item.file.parsed(db).source_map.nodes(item.item).filter(move |&(node, _)| is_foldable(node)).map(|(_, range)| range)
}

/// The ranges around the offset, from the smallest to the whole file. Each lies inside the next.
pub fn selections(db: &Database, file: File, offset: TextSize) -> Vec<TextRange> {
    let map = &file.parsed(db).source_map;
    let text = source_text(db, file);
    let tree = file.items(db);
    let around = std::iter::successors(map.item_at(offset), |&item| tree[item].parent);
    let nodes = around.flat_map(|item| map.nodes(item)).filter(|(_, range)| range.contains_inclusive(offset));
    let ranges = nodes.flat_map(|(_, range)| [range, with_parentheses(text, range)]);
    let ranges = ranges.chain([TextRange::up_to(TextSize::of(text))]);
    let mut chain = Vec::<TextRange>::new();
    for range in ranges.sorted_by_key(|it| (it.len(), it.end() == offset)) {
        if chain.last().is_none_or(|&last| last != range && range.contains_range(last)) {
            chain.push(range);
        }
    }
    chain
}
