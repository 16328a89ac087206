//! A flat copy of tree-sitter's tree, made in one walk, with only the nodes that carry meaning.
//!
//! Tree-sitter finds a child by searching its parent each time; here it is a step along an array.

use std::ops::Range;
use std::sync::LazyLock;

use text_size::TextRange;
use tree_sitter::{Language, Tree};

use crate::SyntaxError;
use crate::parse::Patches;

/// The grammar's named nodes, and the few keywords whose presence matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
#[rustfmt::skip]
pub(super) enum Kind {
    SourceFile, DocComment, Local, Entry, Attribute, AttributeTerm, Lifting, SizeParameter, TypeParameter,

    ValueDefinition, TypeDefinition, ModuleDefinition, ModuleTypeDefinition, OpenDeclaration, ImportDeclaration,
    ValueSpec, TypeSpec, ModuleSpec, IncludeSpec,

    ModuleParameter, ModuleBody, ParenthesizedModule, ModuleImport, ModuleApplication, ModuleAscription, ModuleLambda,
    SignatureBody, ParenthesizedSignature, RefinedSignature, Refinement, FunctionSignature,

    FunctionType, NamedType, ExistentialType, TypeApplication, ArrayType, Size, UniqueType, SumType, Variant,
    ParenthesizedType, TupleType, RecordType, FieldType,

    Wildcard, NegativePattern, ConstructorPattern, AscribedPattern, AttributedPattern, ParenthesizedPattern,
    TuplePattern, RecordPattern, FieldPattern,

    Ascription, Coercion, Application, Negation, Not, Binary, Range, Update, AccessPath, Lambda, LetExpression,
    LetValue, LetFunction, LetUpdate, IfExpression, LoopExpression, ForBelow, ForIn, WhileCondition, MatchExpression,
    MatchCase, AssertExpression, AttributedExpression, Hole, Parenthesized, Tuple, Array, Record, Field, Projection,
    LocalOpen, Indexing, Indices, Slice, OperatorName, LeftSection, RightSection, PathSection,
    #[strum(serialize = "...")] Through,
    #[strum(serialize = "..<")] UpTo,
    #[strum(serialize = "..>")] DownTo,

    Path, Identifier, FieldNumber, Constructor, Operator, Boolean, Number, Character, String,
}

impl Kind {
    /// Whether a node of this kind is an item with a body.
    fn is_definition(self) -> bool {
        matches!(self, Kind::ValueDefinition | Kind::TypeDefinition | Kind::ValueSpec | Kind::TypeSpec)
    }

    fn is_item_list(self) -> bool {
        matches!(self, Kind::SourceFile | Kind::ModuleBody | Kind::SignatureBody)
    }
}

/// The grammar's field names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
#[rustfmt::skip]
pub(super) enum Role { Name, Parameter, Result, Body, Path, Type, Pattern, Form, Kind, Start, Second, End, Stride }

/// By tree-sitter's ids for them.
static KINDS: LazyLock<Vec<Option<Kind>>> = LazyLock::new(|| {
    let language = Language::from(tree_sitter_futhark::LANGUAGE);
    (0..language.node_kind_count() as u16).map(|id| language.node_kind_for_id(id)?.parse().ok()).collect()
});
static ROLES: LazyLock<Vec<Option<Role>>> = LazyLock::new(|| {
    let language = Language::from(tree_sitter_futhark::LANGUAGE);
    (0..=language.field_count() as u16).map(|id| language.field_name_for_id(id)?.parse().ok()).collect()
});

struct Entry {
    kind: Kind,
    role: Option<Role>,
    /// In the patched text.
    bytes: Range<u32>,
    /// The index after this node's last descendant.
    end: u32,
}

pub(super) struct Cst<'a> {
    text: &'a str,
    patches: &'a Patches,
    /// Parents before children.
    entries: Vec<Entry>,
    /// Documentation comments, by the index of the item that each describes.
    docs: Vec<(usize, &'a str)>,
}

impl<'a> Cst<'a> {
    /// Leaves out the insides of the definitions whose text `is_known`, unless they were patched.
    pub fn new(
        tree: &Tree,
        text: &'a str,
        patches: &'a Patches,
        is_known: impl Fn(&str) -> bool,
        errors: &mut Vec<SyntaxError>,
    ) -> Cst<'a> {
        let mut cst = Cst { text, patches, entries: Vec::new(), docs: Vec::new() };
        let (mut cursor, mut parents, mut doc) = (tree.walk(), Vec::new(), None);
        loop {
            let node = cursor.node();
            let kind = KINDS[usize::from(node.kind_id())];
            if doc.is_some() && (kind.is_some() || !node.is_extra()) {
                errors.extend(doc.take().and_then(|doc| cst.attach(doc, kind, parents.last().copied())));
            }
            match kind {
                None => {}
                Some(Kind::DocComment) => doc = Some(node.byte_range()),
                Some(kind) => {
                    let (index, bytes) = (cst.entries.len(), node.byte_range());
                    let role = cursor.field_id().and_then(|id| ROLES[usize::from(id.get())]);
                    let end = index as u32 + 1;
                    cst.entries.push(Entry { kind, role, bytes: bytes.start as u32..bytes.end as u32, end });
                    let is_skipped =
                        kind.is_definition() && is_known(&text[bytes]) && !Syntax { cst: &cst, index }.is_patched();
                    if !is_skipped && cursor.goto_first_child() {
                        parents.push(index);
                        continue;
                    }
                }
            }
            while !cursor.goto_next_sibling() {
                let Some(parent) = parents.pop() else {
                    errors.extend(doc.and_then(|doc| cst.attach(doc, None, None)));
                    return cst;
                };
                cst.entries[parent].end = cst.entries.len() as u32;
                cursor.goto_parent();
            }
        }
    }

    pub fn root(&self) -> Syntax<'_> {
        Syntax { cst: self, index: 0 }
    }

    /// Gives a documentation comment to the item that it precedes, or says that there is none.
    fn attach(&mut self, doc: Range<usize>, next: Option<Kind>, parent: Option<usize>) -> Option<SyntaxError> {
        let is_in_list = parent.is_some_and(|parent| self.entries[parent].kind.is_item_list());
        let follows_local = self.entries.last().is_some_and(|entry| entry.kind == Kind::Local);
        let describes_file = self.entries.len() == 1;
        match parent {
            _ if is_in_list && next.is_some_and(|kind| kind != Kind::DocComment) => {
                self.docs.push((self.entries.len(), &self.text[doc]));
            }
            Some(item) if follows_local => self.docs.push((item, &self.text[doc])),
            _ if describes_file => {}
            _ => {
                let message = "a documentation comment (`-- |`) must come directly before a declaration";
                return Some(SyntaxError::new(self.patches.original(doc.start..doc.start + "-- |".len()), message));
            }
        }
        None
    }
}

/// A node of a [`Cst`]. The tree has no errors, so each node has the children that the grammar promises.
#[derive(Clone, Copy)]
pub(super) struct Syntax<'a> {
    cst: &'a Cst<'a>,
    index: usize,
}

impl<'a> Syntax<'a> {
    fn entry(self) -> &'a Entry {
        &self.cst.entries[self.index]
    }

    fn bytes(self) -> Range<usize> {
        self.entry().bytes.start as usize..self.entry().bytes.end as usize
    }

    pub fn kind(self) -> Kind {
        self.entry().kind
    }

    /// Where the node is in the file.
    pub fn range(self) -> TextRange {
        self.cst.patches.original(self.bytes())
    }

    /// Empty for a placeholder.
    pub fn text(self) -> &'a str {
        if self.is_missing() { "" } else { &self.cst.text[self.bytes()] }
    }

    /// Whether the node was put in to repair a syntax error.
    pub fn is_missing(self) -> bool {
        self.cst.patches.is_inserted(self.bytes().start)
    }

    pub fn is_patched(self) -> bool {
        self.cst.patches.affect(self.range())
    }

    /// The documentation comment of an item, without its comment marks.
    pub fn doc(self) -> Option<String> {
        let found = self.cst.docs.binary_search_by_key(&self.index, |doc| doc.0).ok()?;
        let lines = self.cst.docs[found].1.lines().enumerate().map(|(number, line)| {
            let line = &line.trim()[if number == 0 { "-- |".len() } else { "--".len() }..];
            line.strip_prefix(' ').unwrap_or(line)
        });
        Some(lines.collect::<Vec<_>>().join("\n").trim().to_owned())
    }

    pub fn children(self) -> impl Iterator<Item = Syntax<'a>> {
        let child = move |index: usize| (index < self.entry().end as usize).then_some(Syntax { index, ..self });
        std::iter::successors(child(self.index + 1), move |previous| child(previous.entry().end as usize))
    }

    /// The first `N` children.
    pub fn parts<const N: usize>(self) -> [Syntax<'a>; N] {
        let mut children = self.children();
        std::array::from_fn(|_| children.next().expect("the grammar gives this node more children"))
    }

    pub fn first(self) -> Syntax<'a> {
        self.parts::<1>()[0]
    }

    pub fn of_kind(self, kind: Kind) -> impl Iterator<Item = Syntax<'a>> {
        self.children().filter(move |child| child.kind() == kind)
    }

    pub fn all(self, role: Role) -> impl Iterator<Item = Syntax<'a>> {
        self.children().filter(move |child| child.entry().role == Some(role))
    }

    pub fn optional(self, role: Role) -> Option<Syntax<'a>> {
        self.all(role).next()
    }

    pub fn get(self, role: Role) -> Syntax<'a> {
        self.optional(role).expect("the grammar gives this node such a child")
    }
}
