//! Converting a definition or spec to a body: its head, names, literals and patterns.

use std::sync::Arc;

use cranelift_entity::PrimaryMap;
use smol_str::SmolStr;
use text_size::{TextRange, TextSize};

use super::cst::{Kind, Role, Syntax};
use super::{Converter, Recorder};
use crate::source_map::NodeRanges;
use crate::{Attr, Body, Expr, ExprId, Function, ItemKind, Lifted, Literal, NameId, Number, Pat, PatId, Root};
use crate::{SyntaxError, TypeExpr, TypeExprId, TypeParam};

/// All that depends only on the text of an item with a body, and not on where it stands.
#[derive(Clone, Debug)]
pub(crate) struct Definition {
    pub name: SmolStr,
    pub local: bool,
    pub kind: ItemKind,
    pub body: Arc<Body>,
    pub ranges: Arc<NodeRanges>,
}

impl Definition {
    pub(super) fn new(node: Syntax, errors: &mut Vec<SyntaxError>) -> Definition {
        let (name, name_range) = declared_name(node);
        let mut converter = BodyConverter {
            exprs: PrimaryMap::new(),
            pats: PrimaryMap::new(),
            types: PrimaryMap::new(),
            names: PrimaryMap::new(),
            recorder: Recorder::new(node.range(), name_range),
            errors: Vec::new(),
            depth: 0,
        };
        let (kind, root) = converter.root(node);
        let BodyConverter { exprs, pats, types, names, recorder, errors: own_errors, .. } = converter;
        let is_broken = node.is_patched() || !own_errors.is_empty();
        errors.extend(own_errors);
        Definition {
            name,
            local: node.of_kind(Kind::Local).next().is_some(),
            kind,
            body: Arc::new(Body { root, exprs, pats, types, names, is_broken }),
            ranges: Arc::new(recorder.ranges),
        }
    }
}

/// The name that an item declares, and where. For an item that declares none, its first character.
pub(super) fn declared_name(item: Syntax) -> (SmolStr, TextRange) {
    let name = item.optional(Role::Name).and_then(|name| match name.kind() {
        Kind::Operator => operator_segments(name).pop(),
        Kind::OperatorName => operator_segments(name.first()).pop(),
        Kind::Path => name.children().last().map(|last| (last.text(), last.range())),
        _ => Some((name.text(), name.range())),
    });
    let (name, range) = name.unwrap_or(("", TextRange::at(item.range().start(), 1.into())));
    (name.into(), range)
}

/// The parts of `M.N.+` or `` `M.f` ``, which the grammar reads as one token.
pub(super) fn operator_segments(operator: Syntax<'_>) -> Vec<(&str, TextRange)> {
    let mut rest = operator.text().trim_matches('`');
    let mut start = operator.range().start() + TextSize::new(operator.text().starts_with('`').into());
    let mut segments = Vec::new();
    while rest.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && let Some((module, after)) = rest.split_once('.')
    {
        segments.push((module, TextRange::at(start, TextSize::of(module))));
        start += TextSize::of(module) + TextSize::of('.');
        rest = after;
    }
    segments.push((rest, TextRange::at(start, TextSize::of(rest))));
    segments
}

pub(super) struct BodyConverter {
    pub exprs: PrimaryMap<ExprId, Expr>,
    pats: PrimaryMap<PatId, Pat>,
    pub types: PrimaryMap<TypeExprId, TypeExpr>,
    names: PrimaryMap<NameId, SmolStr>,
    pub recorder: Recorder,
    errors: Vec<SyntaxError>,
    depth: usize,
}

impl Converter for BodyConverter {
    fn depth(&mut self) -> &mut usize {
        &mut self.depth
    }

    fn errors(&mut self) -> &mut Vec<SyntaxError> {
        &mut self.errors
    }
}

impl BodyConverter {
    fn root(&mut self, node: Syntax) -> (ItemKind, Root) {
        match node.kind() {
            Kind::ValueDefinition => {
                let attrs = node.of_kind(Kind::Attribute).map(|attribute| self.attr(attribute.first())).collect();
                let entry = node.of_kind(Kind::Entry).next().is_some();
                (ItemKind::Value { entry }, Root::Value { attrs, function: self.function(node) })
            }
            Kind::ValueSpec => {
                (ItemKind::ValueSpec, Root::Spec { params: self.type_params(node), ty: self.ty(node.get(Role::Body)) })
            }
            _ => {
                let params = self.type_params(node);
                let definition = node.optional(Role::Body).map(|ty| self.ty(ty));
                (ItemKind::Type, Root::Type { lifted: lifting(node), params, definition })
            }
        }
    }

    pub fn function(&mut self, node: Syntax) -> Function {
        Function {
            name: self.name(node.get(Role::Name)),
            type_params: self.type_params(node),
            params: self.params(node),
            result: node.optional(Role::Result).map(|ty| self.ty(ty)),
            body: self.expr(node.get(Role::Body)),
        }
    }

    fn type_params(&mut self, node: Syntax) -> Box<[TypeParam]> {
        let params = node.children().filter_map(|param| match param.kind() {
            Kind::SizeParameter => Some(TypeParam::Size(self.name(param.first()))),
            Kind::TypeParameter => Some(TypeParam::Type(self.name(param.get(Role::Name)), lifting(param))),
            _ => None,
        });
        params.collect()
    }

    pub fn sizes(&mut self, node: Syntax) -> Box<[NameId]> {
        node.of_kind(Kind::SizeParameter).map(|size| self.name(size.first())).collect()
    }

    pub fn params(&mut self, node: Syntax) -> Box<[PatId]> {
        node.all(Role::Parameter).map(|param| self.pat(param)).collect()
    }

    pub fn attr(&mut self, term: Syntax) -> Attr {
        let args = self.nested(term, |this| term.of_kind(Kind::AttributeTerm).map(|arg| this.attr(arg)).collect());
        Attr { name: term.first().text().into(), args: args.unwrap_or_default() }
    }

    pub fn add_name(&mut self, text: &str, range: TextRange) -> NameId {
        self.recorder.record(self.names.push(text.into()), range)
    }

    pub fn name(&mut self, node: Syntax) -> NameId {
        let text = match node.kind() {
            Kind::OperatorName => return self.name(node.first()),
            Kind::Operator => {
                let segments = operator_segments(node);
                if segments.len() > 1 {
                    self.error(node.range(), "a name that is being defined cannot be qualified");
                }
                let (text, range) = segments[segments.len() - 1];
                return self.add_name(text, range);
            }
            Kind::Constructor => node.text().trim_start_matches('#'),
            // `x.01` is `x.1`.
            Kind::FieldNumber => {
                Some(node.text().trim_start_matches('0')).filter(|rest| !rest.is_empty()).unwrap_or("0")
            }
            _ => node.text(),
        };
        self.add_name(text, node.range())
    }

    pub fn literal(&mut self, node: Syntax) -> Option<Literal> {
        let number = match node.kind() {
            Kind::Boolean => return Some(Literal::Bool(node.text() == "true")),
            Kind::NegativePattern => Number::parse(node.first().text()).map(Number::negated),
            Kind::Number => Number::parse(node.text()),
            _ => self.unquote(node)?.parse::<char>().ok().map(Number::from),
        };
        if number.is_none() {
            self.error(node.range(), "this literal is malformed");
        }
        number.map(Literal::Number)
    }

    pub fn add_pat(&mut self, pat: Pat, range: TextRange) -> PatId {
        self.recorder.record(self.pats.push(pat), range)
    }

    pub fn pat(&mut self, node: Syntax) -> PatId {
        let converted = self.nested(node, |this| {
            let pat = match node.kind() {
                Kind::ParenthesizedPattern => return this.pat(node.first()),
                Kind::AttributedPattern => return this.pat(node.parts::<2>()[1]),
                Kind::Wildcard => Pat::Wildcard,
                Kind::Identifier | Kind::OperatorName => Pat::Name(this.name(node)),
                Kind::Constructor => Pat::Constructor(this.name(node), Box::default()),
                Kind::ConstructorPattern => {
                    Pat::Constructor(this.name(node.first()), node.children().skip(1).map(|p| this.pat(p)).collect())
                }
                Kind::TuplePattern => Pat::Tuple(node.children().map(|part| this.pat(part)).collect()),
                Kind::RecordPattern => Pat::Record(node.children().map(|field| this.field_pat(field)).collect()),
                Kind::AscribedPattern => {
                    let [pat, ty] = node.parts();
                    Pat::Ascribe(this.pat(pat), this.ty(ty))
                }
                _ => this.literal(node).map_or(Pat::Missing, Pat::Literal),
            };
            this.add_pat(pat, node.range())
        });
        converted.unwrap_or_else(|| self.add_pat(Pat::Missing, node.range()))
    }

    fn field_pat(&mut self, field: Syntax) -> (NameId, PatId) {
        let name = self.name(field.first());
        let pat = self.pat(field.optional(Role::Body).unwrap_or(field.first()));
        let Some(ty) = field.optional(Role::Type) else { return (name, pat) };
        let ascribed = Pat::Ascribe(pat, self.ty(ty));
        (name, self.add_pat(ascribed, field.range()))
    }
}

fn lifting(node: Syntax) -> Lifted {
    match node.of_kind(Kind::Lifting).next().map(Syntax::text) {
        None => Lifted::No,
        Some("~") => Lifted::Size,
        Some(_) => Lifted::Fully,
    }
}
