//! Converting type expressions.

use super::Converter;
use super::bodies::BodyConverter;
use super::cst::{Kind, Role, Syntax};
use crate::{ExprId, NameId, TypeArg, TypeExpr, TypeExprId};

impl BodyConverter {
    pub fn ty(&mut self, node: Syntax) -> TypeExprId {
        let converted = self.nested(node, |this| match node.kind() {
            Kind::ParenthesizedType => this.ty(node.first()),
            _ => {
                let ty = this.type_expr(node);
                this.add_type(ty, node)
            }
        });
        converted.unwrap_or_else(|| self.add_type(TypeExpr::Missing, node))
    }

    fn add_type(&mut self, ty: TypeExpr, node: Syntax) -> TypeExprId {
        self.recorder.record(self.types.push(ty), node.range())
    }

    fn type_expr(&mut self, node: Syntax) -> TypeExpr {
        match node.kind() {
            Kind::TypeApplication => self.named_type(node.first(), node.children().skip(1)),
            Kind::ArrayType => {
                let [size, element] = node.parts();
                TypeExpr::Array(self.size(size), self.ty(element))
            }
            Kind::TupleType => TypeExpr::Tuple(node.children().map(|part| self.ty(part)).collect()),
            Kind::RecordType => TypeExpr::Record(node.children().map(|field| self.labelled_type(field)).collect()),
            Kind::SumType => TypeExpr::Sum(node.children().map(|variant| self.variant(variant)).collect()),
            Kind::FunctionType => {
                let [param, result] = node.parts();
                let (name, param) = if param.kind() == Kind::NamedType {
                    let (name, param) = self.labelled_type(param);
                    (Some(name), param)
                } else {
                    (None, self.ty(param))
                };
                TypeExpr::Arrow { name, param, result: self.ty(result) }
            }
            Kind::UniqueType => TypeExpr::Unique(self.ty(node.first())),
            Kind::ExistentialType => TypeExpr::Exists(self.sizes(node), self.ty(node.get(Role::Body))),
            _ => self.named_type(node, std::iter::empty()),
        }
    }

    fn named_type<'a>(&mut self, path: Syntax, args: impl Iterator<Item = Syntax<'a>>) -> TypeExpr {
        let path = path.children().map(|segment| self.name(segment)).collect();
        let args = args.map(|arg| match arg.kind() {
            Kind::Size => TypeArg::Size(self.size(arg)),
            _ => TypeArg::Type(self.ty(arg)),
        });
        TypeExpr::Named(path, args.collect())
    }

    fn size(&mut self, size: Syntax) -> Option<ExprId> {
        size.children().next().map(|expr| self.expr(expr))
    }

    fn labelled_type(&mut self, node: Syntax) -> (NameId, TypeExprId) {
        (self.name(node.get(Role::Name)), self.ty(node.get(Role::Body)))
    }

    fn variant(&mut self, variant: Syntax) -> (NameId, Box<[TypeExprId]>) {
        (self.name(variant.first()), variant.children().skip(1).map(|ty| self.ty(ty)).collect())
    }
}
