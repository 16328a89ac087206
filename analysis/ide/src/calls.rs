//! A library's functions, each of which the user may have explained and run through an entry point that calls it: a
//! [harness](Entry::of_function), or one of the library's tests.

use itertools::Itertools;
use lens_semantics::{File, ItemRef, program_files};
use lens_syntax::{ItemId, ItemKind, ItemTree, ModExprKind, NodeId, SmolStr, TextRange};

use crate::input::LABEL_WIDTH;
use crate::{Database, Entry, Workbench, format};

/// A function that is no entry point.
#[derive(Clone, Debug)]
pub struct Callee {
    pub item: ItemRef,
    /// Of its name.
    pub range: TextRange,
}

/// What the user has chosen to stand for a function.
#[derive(Clone, Debug)]
pub struct Call {
    pub callee: ItemRef,
    /// The file and the name of the entry point.
    pub root: File,
    pub entry: SmolStr,
    /// What the user typed, unless it is a test.
    pub expression: Option<String>,
}

impl Callee {
    /// In the order of the text.
    pub fn all(db: &Database, file: File) -> Vec<Callee> {
        let tree = file.items(db);
        let callee = |&id: &ItemId| {
            let item = file.item(id);
            let summary = tree.items.get(&id)?;
            let is_entry = summary.name == "main" && summary.parent.is_none();
            let is_function = !item.body(db)?.function()?.params.is_empty();
            let range = item.at(NodeId::ITEM_NAME).span(db)?.range;
            let is_callee = summary.kind == ItemKind::Value { entry: false } && !is_entry && !summary.name.is_empty();
            (is_callee && is_function).then_some(Callee { item, range })
        };
        file.parsed(db).source_map.items().iter().filter_map(callee).collect()
    }

    /// What names it at the end of its file, as `vector.dot` does. Nothing does inside a parametric module.
    pub fn expression(&self, db: &Database) -> Option<String> {
        let tree: &ItemTree = self.item.file.items(db);
        let name = tree[self.item.item].name.to_string();
        let name = if name.starts_with(|c: char| c.is_alphabetic() || c == '_') { name } else { format!("({name})") };
        let mut modules = std::iter::successors(tree[self.item.item].parent, |&module| tree[module].parent);
        modules.try_fold(name, |inner, module| match &tree[module].kind {
            ItemKind::Module(expr) if !matches!(expr.kind, ModExprKind::Lambda { .. }) => {
                Some(format!("{}.{inner}", tree[module].name))
            }
            ItemKind::Open(_) => Some(inner),
            _ => None,
        })
    }

    /// The entry points among these files that have test cases, and some of whose code is the function's.
    pub fn tests(&self, db: &Database, files: &[File]) -> Vec<Entry> {
        let importers = files.iter().filter(|&&root| program_files(db, root).contains(&self.item.file));
        let entries = importers.flat_map(|&root| Entry::all(db, root));
        let tested = entries.filter(|entry| entry.test_cases(db).next().is_some()).collect_vec();
        let uses = db.map_in_parallel(&tested, |db, entry| entry.uses(db, self.item));
        tested.into_iter().zip(uses).filter_map(|(entry, uses)| uses.then_some(entry)).collect()
    }
}

impl Call {
    pub fn entry(&self, db: &Database) -> Option<Entry> {
        Entry::named(db, self.root, &self.entry).ok()
    }

    pub fn label(&self) -> String {
        format::abridge(self.expression.as_deref().unwrap_or(&self.entry), LABEL_WIDTH)
    }
}

impl Workbench {
    pub fn call_of(&self, callee: ItemRef) -> Option<&Call> {
        self.calls.iter().find(|call| call.callee == callee)
    }

    /// In place of any earlier choice for the function.
    pub fn set_call(&mut self, callee: ItemRef, call: Option<Call>) {
        self.calls.retain(|earlier| earlier.callee != callee);
        self.calls.extend(call);
    }

    /// Those whose functions are in open files.
    pub(crate) fn open_calls(&self) -> impl Iterator<Item = &Call> {
        self.calls.iter().filter(|call| self.open_files.contains(&call.callee.file))
    }

    /// Whether the entry point has lenses in an open file.
    pub fn shows(&self, root: File, entry: &str) -> bool {
        self.open_files.contains(&root) || self.open_calls().any(|call| call.root == root && call.entry == entry)
    }
}
