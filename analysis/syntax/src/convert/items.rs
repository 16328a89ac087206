//! Converting declarations, specs, module expressions and module types.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use cranelift_entity::EntityRef;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smol_str::SmolStr;
use text_size::TextRange;
use tree_sitter::Tree;

use super::bodies::{Definition, declared_name};
use super::cst::{Cst, Kind, Role, Syntax};
use super::{Converter, Recorder};
use crate::parse::Patches;
use crate::source_map::{ItemSource, NodeRanges};
use crate::{Body, Ident, Item, ItemId, ItemKind, ItemTree, ModExpr, ModExprKind, ModPath, NodeId, ParsedFile, PartId};
use crate::{SigExpr, SigExprKind, Site, SourceMap, SyntaxError};

/// The faultless definitions of a file, by their text.
pub(crate) type Definitions = FxHashMap<Arc<str>, Definition>;

/// Converts the tree of a patched text. Definitions that are `known` are not converted again.
pub(crate) fn file(tree: &Tree, text: &str, patches: &Patches, known: &Definitions) -> (ParsedFile, Definitions) {
    let mut errors = Vec::new();
    let cst = Cst::new(tree, text, patches, |text| known.contains_key(text), &mut errors);
    let mut converter = ItemConverter {
        known,
        definitions: Definitions::default(),
        items: BTreeMap::new(),
        bodies: FxHashMap::default(),
        source_map: SourceMap::default(),
        namesakes: FxHashMap::default(),
        errors,
        depth: 0,
    };
    let top = converter.items(cst.root(), None);
    let ItemConverter { definitions, items, bodies, source_map, errors, .. } = converter;
    (
        ParsedFile { items: Arc::new(ItemTree { top, items }), bodies, source_map: Arc::new(source_map), errors },
        definitions,
    )
}

struct ItemConverter<'a> {
    known: &'a Definitions,
    definitions: Definitions,
    items: BTreeMap<ItemId, Item>,
    bodies: FxHashMap<ItemId, Arc<Body>>,
    source_map: SourceMap,
    /// How many items have had each hash of parent, kind and name.
    namesakes: FxHashMap<u64, u32>,
    errors: Vec<SyntaxError>,
    depth: usize,
}

/// The item whose module expression or module type is being converted.
struct Owner {
    id: ItemId,
    recorder: Recorder,
}

impl Owner {
    fn site(&mut self, range: TextRange) -> Site {
        let part = PartId::new(self.recorder.ranges[NodeId::ITEM.kind()].len());
        self.id.site(self.recorder.record(part, range))
    }

    fn path(&mut self, path: Syntax) -> ModPath {
        path.children().map(|name| Ident { text: name.text().into(), site: self.site(name.range()) }).collect()
    }
}

impl Converter for ItemConverter<'_> {
    fn depth(&mut self) -> &mut usize {
        &mut self.depth
    }

    fn errors(&mut self) -> &mut Vec<SyntaxError> {
        &mut self.errors
    }
}

impl ItemConverter<'_> {
    fn items(&mut self, list: Syntax, parent: Option<ItemId>) -> Box<[ItemId]> {
        let items: Box<[ItemId]> = list.children().map(|node| self.item(node, parent)).collect();
        for (node, item) in list.children().zip(&items) {
            if list.kind() == Kind::SignatureBody && self.items[item].local {
                self.error(node.range(), "a spec in a module type cannot be `local`");
            }
        }
        items
    }

    fn item(&mut self, node: Syntax, parent: Option<ItemId>) -> ItemId {
        let body = || node.get(Role::Body);
        match node.kind() {
            Kind::ModuleDefinition => self.module_item(node, parent, |this, owner| {
                let params: Vec<_> = node.of_kind(Kind::ModuleParameter).collect();
                ItemKind::Module(this.function(&params, node, owner))
            }),
            Kind::ModuleTypeDefinition => {
                self.module_item(node, parent, |this, owner| ItemKind::ModuleType(this.signature(body(), owner)))
            }
            Kind::ModuleSpec | Kind::ModuleParameter => {
                self.module_item(node, parent, |this, owner| ItemKind::ModuleSpec(this.signature(body(), owner)))
            }
            Kind::IncludeSpec => {
                self.module_item(node, parent, |this, owner| ItemKind::Include(this.signature(body(), owner)))
            }
            Kind::OpenDeclaration => {
                self.module_item(node, parent, |this, owner| ItemKind::Open(this.module(body(), owner)))
            }
            Kind::ImportDeclaration => self.module_item(node, parent, |this, owner| {
                let path = node.get(Role::Path);
                ItemKind::Open(ModExpr { site: owner.site(path.range()), kind: this.import(path) })
            }),
            _ => self.definition(node, parent),
        }
    }

    /// An item that has a body.
    fn definition(&mut self, node: Syntax, parent: Option<ItemId>) -> ItemId {
        let known = self.known.get_key_value(node.text()).filter(|_| !node.is_patched());
        let (text, definition) = match known {
            Some((text, definition)) => (Some(Arc::clone(text)), definition.clone()),
            None => {
                let definition = Definition::new(node, &mut self.errors);
                // Documentation comments inside a definition are dealt with in the walk that reuse would skip.
                let is_reusable = !definition.body.is_broken && !node.text().contains("-- |");
                (is_reusable.then(|| node.text().into()), definition)
            }
        };
        self.definitions.extend(text.map(|text| (text, definition.clone())));
        let Definition { name, local, kind, body, ranges } = definition;
        let id = self.reserve(node, parent, &name);
        self.bodies.insert(id, body);
        self.finish(id, node, Item { parent, name, local, kind }, ranges)
    }

    /// An item that has a module expression or a module type.
    fn module_item(
        &mut self,
        node: Syntax,
        parent: Option<ItemId>,
        kind: impl FnOnce(&mut Self, &mut Owner) -> ItemKind,
    ) -> ItemId {
        let (name, name_range) = declared_name(node);
        let local = node.kind() == Kind::ImportDeclaration || node.of_kind(Kind::Local).next().is_some();
        let mut owner =
            Owner { id: self.reserve(node, parent, &name), recorder: Recorder::new(node.range(), name_range) };
        let item = Item { parent, name, local, kind: kind(self, &mut owner) };
        self.finish(owner.id, node, item, Arc::new(owner.recorder.ranges))
    }

    fn reserve(&mut self, node: Syntax, parent: Option<ItemId>, name: &SmolStr) -> ItemId {
        // Counting by hash keeps the ids apart even if two hashes collide.
        let hash = FxBuildHasher.hash_one((parent, node.kind() as u8, name)) << 24;
        let namesakes = self.namesakes.entry(hash).or_default();
        let id = ItemId(hash | u64::from(*namesakes));
        *namesakes += 1;
        self.source_map.order.push(id);
        id
    }

    fn finish(&mut self, id: ItemId, node: Syntax, item: Item, ranges: Arc<NodeRanges>) -> ItemId {
        let source = ItemSource { origin: node.range().start(), ranges, doc: node.doc().map(Arc::from) };
        self.source_map.items.insert(id, source);
        self.items.insert(id, item);
        id
    }

    /// The body of a module definition or lambda, under `params` and any ascription.
    fn function(&mut self, params: &[Syntax], node: Syntax, owner: &mut Owner) -> ModExpr {
        let body = node.get(Role::Body);
        if let [param, rest @ ..] = params {
            let kind = self.nested(*param, |this| {
                let param = this.item(*param, Some(owner.id));
                ModExprKind::Lambda { param, body: Box::new(this.function(rest, node, owner)) }
            });
            return ModExpr {
                site: owner.site(param.range().cover(body.range())),
                kind: kind.unwrap_or(ModExprKind::Missing),
            };
        }
        let Some(result) = node.optional(Role::Result) else { return self.module(body, owner) };
        let signature = Box::new(self.signature(result, owner));
        let kind = ModExprKind::Ascribe(Box::new(self.module(body, owner)), signature);
        ModExpr { site: owner.site(result.range().cover(body.range())), kind }
    }

    fn module(&mut self, node: Syntax, owner: &mut Owner) -> ModExpr {
        let converted = self.nested(node, |this| {
            let kind = match node.kind() {
                Kind::ParenthesizedModule => return this.module(node.first(), owner),
                Kind::ModuleLambda => return this.function(&[node.first()], node, owner),
                Kind::ModuleImport => this.import(node.first()),
                Kind::ModuleBody => ModExprKind::Decs(this.items(node, Some(owner.id))),
                Kind::ModuleApplication => {
                    let [function, argument] = node.parts().map(|part| Box::new(this.module(part, owner)));
                    ModExprKind::Apply(function, argument)
                }
                Kind::ModuleAscription => {
                    let [module, signature] = node.parts();
                    ModExprKind::Ascribe(this.module(module, owner).into(), this.signature(signature, owner).into())
                }
                _ if node.is_patched() => ModExprKind::Missing,
                _ => ModExprKind::Path(owner.path(node)),
            };
            ModExpr { site: owner.site(node.range()), kind }
        });
        converted.unwrap_or_else(|| ModExpr { site: owner.site(node.range()), kind: ModExprKind::Missing })
    }

    fn import(&mut self, path: Syntax) -> ModExprKind {
        let path = self.nested(path, |this| this.unquote(path)).flatten();
        path.map_or(ModExprKind::Missing, |path| ModExprKind::Import(path.into()))
    }

    fn signature(&mut self, node: Syntax, owner: &mut Owner) -> SigExpr {
        let converted = self.nested(node, |this| {
            let kind = match node.kind() {
                Kind::ParenthesizedSignature => return this.signature(node.first(), owner),
                Kind::SignatureBody => SigExprKind::Specs(this.items(node, Some(owner.id))),
                Kind::RefinedSignature => {
                    let [base, refinement] = node.parts();
                    SigExprKind::With {
                        base: Box::new(this.signature(base, owner)),
                        path: owner.path(refinement.get(Role::Name)),
                        definition: this.definition(refinement, Some(owner.id)),
                    }
                }
                Kind::FunctionSignature => {
                    let [param, result] = node.parts();
                    let param = this.signature_parameter(param, owner.id);
                    SigExprKind::Arrow { param, result: Box::new(this.signature(result, owner)) }
                }
                _ if node.is_patched() => SigExprKind::Missing,
                _ => SigExprKind::Path(owner.path(node)),
            };
            SigExpr { site: owner.site(node.range()), kind }
        });
        converted.unwrap_or_else(|| SigExpr { site: owner.site(node.range()), kind: SigExprKind::Missing })
    }

    fn signature_parameter(&mut self, node: Syntax, parent: ItemId) -> ItemId {
        match node.kind() {
            Kind::ModuleParameter => self.item(node, Some(parent)),
            _ => self.module_item(node, Some(parent), |this, owner| ItemKind::ModuleSpec(this.signature(node, owner))),
        }
    }
}
