//! Converting expressions, and spelling out their shorthands.

use text_size::TextRange;

use super::Converter;
use super::bodies::{BodyConverter, operator_segments};
use super::cst::{Kind, Role, Syntax};
use crate::{Binding, Expr, ExprId, Index, LoopForm, NameId, PatId, RangeKind, Step};

impl BodyConverter {
    pub fn expr(&mut self, node: Syntax) -> ExprId {
        let converted = self.nested(node, |this| match node.kind() {
            Kind::Parenthesized => this.expr(node.first()),
            Kind::OperatorName => this.operator(node.first()),
            _ => {
                let expr = this.expression(node);
                this.add_expr(expr, node.range())
            }
        });
        converted.unwrap_or_else(|| self.add_expr(Expr::Missing, node.range()))
    }

    fn add_expr(&mut self, expr: Expr, range: TextRange) -> ExprId {
        self.recorder.record(self.exprs.push(expr), range)
    }

    fn all_exprs<'a>(&mut self, nodes: impl Iterator<Item = Syntax<'a>>) -> Box<[ExprId]> {
        nodes.map(|node| self.expr(node)).collect()
    }

    fn optional_expr(&mut self, node: Syntax, role: Role) -> Option<ExprId> {
        node.optional(role).map(|child| self.expr(child))
    }

    fn expression(&mut self, node: Syntax) -> Expr {
        match node.kind() {
            Kind::Identifier => Expr::Var(self.name(node)),
            Kind::Hole => Expr::Hole,
            Kind::String => self.unquote(node).map_or(Expr::Missing, |text| Expr::String(text.as_bytes().into())),
            Kind::Constructor => Expr::Constructor(self.name(node), Box::default()),
            Kind::Tuple => Expr::Tuple(self.all_exprs(node.children())),
            Kind::Array => Expr::Array(self.all_exprs(node.children())),
            Kind::Record => Expr::Record(node.children().map(|field| self.field(field)).collect()),
            Kind::Projection => Expr::Project(self.expr(node.first()), self.name(node.get(Role::Name))),
            Kind::LocalOpen => self.local_open(node),
            Kind::Indexing => {
                let [array, indices] = node.parts();
                Expr::Index(self.expr(array), self.indices(indices))
            }
            Kind::Application if node.first().kind() == Kind::Constructor => {
                Expr::Constructor(self.name(node.first()), self.all_exprs(node.children().skip(1)))
            }
            Kind::Application => Expr::Apply(self.expr(node.first()), self.all_exprs(node.children().skip(1))),
            Kind::Negation => Expr::Negate(self.expr(node.first())),
            Kind::Not => Expr::Not(self.expr(node.first())),
            Kind::Binary => {
                let [left, op, right] = node.parts();
                Expr::Binary { left: self.expr(left), op: self.operator(op), right: self.expr(right) }
            }
            Kind::LeftSection => {
                let [left, op] = node.parts();
                Expr::LeftSection { left: self.expr(left), op: self.operator(op) }
            }
            Kind::RightSection => {
                let [op, right] = node.parts();
                Expr::RightSection { op: self.operator(op), right: self.expr(right) }
            }
            Kind::PathSection => Expr::PathSection(self.steps(node.first())),
            Kind::Range => self.range(node),
            Kind::Update => self.update(node),
            Kind::Lambda => Expr::Lambda {
                params: self.params(node),
                result: node.optional(Role::Result).map(|ty| self.ty(ty)),
                body: self.expr(node.get(Role::Body)),
            },
            Kind::LetExpression => self.let_chain(node),
            Kind::IfExpression => {
                let [cond, then, otherwise] = node.parts().map(|part| self.expr(part));
                Expr::If { cond, then, otherwise }
            }
            Kind::LoopExpression => self.loop_expression(node),
            Kind::MatchExpression => {
                Expr::Match(self.expr(node.first()), node.children().skip(1).map(|case| self.pair(case)).collect())
            }
            Kind::AssertExpression => {
                let [cond, body] = node.parts().map(|part| self.expr(part));
                Expr::Assert { cond, body }
            }
            Kind::Ascription | Kind::Coercion => {
                let [expr, ty] = node.parts();
                let form = if node.kind() == Kind::Coercion { Expr::Coerce } else { Expr::Ascribe };
                form(self.expr(expr), self.ty(ty))
            }
            Kind::AttributedExpression => {
                let [attribute, expr] = node.parts();
                Expr::Attributed(self.attr(attribute.first()), self.expr(expr))
            }
            _ => self.literal(node).map_or(Expr::Missing, Expr::Literal),
        }
    }

    fn field(&mut self, field: Syntax) -> (NameId, ExprId) {
        (self.name(field.first()), self.expr(field.optional(Role::Body).unwrap_or(field.first())))
    }

    /// A node whose children are a pattern and an expression.
    fn pair(&mut self, node: Syntax) -> (PatId, ExprId) {
        let [pat, expr] = node.parts();
        (self.pat(pat), self.expr(expr))
    }

    fn operator(&mut self, node: Syntax) -> ExprId {
        let segments = operator_segments(node);
        let start = segments[0].1;
        let operator = segments.into_iter().fold(None, |module, (text, range)| {
            let name = self.add_name(text, range);
            let expr = module.map_or(Expr::Var(name), |module| Expr::Project(module, name));
            Some(self.add_expr(expr, start.cover(range)))
        });
        operator.expect("an operator has a name")
    }

    fn local_open(&mut self, node: Syntax) -> Expr {
        let [mut module, body] = node.parts();
        let mut segments = Vec::new();
        while module.kind() == Kind::Projection {
            segments.push(module.get(Role::Name));
            module = module.first();
        }
        if module.kind() != Kind::Identifier {
            self.error(node.first().range(), "only the name of a module can come before `.(`");
            return Expr::Missing;
        }
        let path = std::iter::once(module).chain(segments.into_iter().rev());
        Expr::Open(path.map(|segment| self.name(segment)).collect(), self.expr(body))
    }

    fn indices(&mut self, node: Syntax) -> Box<[Index]> {
        let indices = node.children().map(|index| match index.kind() {
            Kind::Slice => {
                let [start, end, stride] = [Role::Start, Role::End, Role::Stride].map(|r| self.optional_expr(index, r));
                Index::Slice { start, end, stride }
            }
            _ => Index::At(self.expr(index)),
        });
        indices.collect()
    }

    fn steps(&mut self, path: Syntax) -> Box<[Step]> {
        let steps = path.children().map(|step| match step.kind() {
            Kind::Indices => Step::Index(self.indices(step)),
            _ => Step::Field(self.name(step)),
        });
        steps.collect()
    }

    fn range(&mut self, node: Syntax) -> Expr {
        Expr::Range {
            start: self.expr(node.get(Role::Start)),
            second: self.optional_expr(node, Role::Second),
            end: self.expr(node.get(Role::End)),
            kind: match node.get(Role::Kind).kind() {
                Kind::UpTo => RangeKind::UpTo,
                Kind::DownTo => RangeKind::DownTo,
                _ => RangeKind::Through,
            },
        }
    }

    fn update(&mut self, node: Syntax) -> Expr {
        let [target, path, value] = node.parts();
        Expr::Update { target: self.expr(target), path: self.steps(path), value: self.expr(value) }
    }

    fn let_chain(&mut self, mut node: Syntax) -> Expr {
        let mut bindings = Vec::new();
        while node.kind() == Kind::LetExpression {
            bindings.extend(node.children().filter_map(|binding| self.binding(binding)));
            node = node.get(Role::Body);
        }
        Expr::Let(bindings.into(), self.expr(node))
    }

    fn binding(&mut self, node: Syntax) -> Option<Binding> {
        Some(match node.kind() {
            Kind::LetValue => Binding::Value {
                sizes: self.sizes(node),
                pat: self.pat(node.get(Role::Pattern)),
                value: self.expr(node.get(Role::Body)),
            },
            Kind::LetFunction => Binding::Function(self.function(node)),
            Kind::LetUpdate => {
                let (pat, update) = (self.pat(node.first()), self.update(node));
                let value = self.add_expr(update, TextRange::new(node.first().range().start(), node.range().end()));
                Binding::Value { sizes: Box::default(), pat, value }
            }
            _ => return None,
        })
    }

    fn loop_expression(&mut self, node: Syntax) -> Expr {
        let (pattern, form) = (node.get(Role::Pattern), node.get(Role::Form));
        let pat = self.pat(pattern);
        let init = self.optional_expr(node, Role::Start).unwrap_or_else(|| self.pattern_as_value(pattern));
        let form = match form.kind() {
            Kind::ForBelow => {
                let (counter, bound) = self.pair(form);
                LoopForm::For { counter, bound }
            }
            Kind::ForIn => {
                let (element, array) = self.pair(form);
                LoopForm::ForIn { element, array }
            }
            _ => LoopForm::While(self.expr(form.first())),
        };
        Expr::Loop { pat, init, form, body: self.expr(node.get(Role::Body)) }
    }

    /// The initial value of a loop that has none: the variables that its pattern names.
    fn pattern_as_value(&mut self, node: Syntax) -> ExprId {
        let converted = self.nested(node, |this| {
            let expr = match node.kind() {
                Kind::ParenthesizedPattern | Kind::AscribedPattern => return this.pattern_as_value(node.first()),
                Kind::AttributedPattern => return this.pattern_as_value(node.parts::<2>()[1]),
                Kind::Identifier => Expr::Var(this.name(node)),
                Kind::TuplePattern => Expr::Tuple(node.children().map(|part| this.pattern_as_value(part)).collect()),
                Kind::RecordPattern => {
                    let fields = node.children().map(|field| {
                        let pattern = field.optional(Role::Body).unwrap_or(field.first());
                        (this.name(field.first()), this.pattern_as_value(pattern))
                    });
                    Expr::Record(fields.collect())
                }
                _ => {
                    this.error(node.range(), "this pattern names no variable, so the loop needs an initial value");
                    Expr::Missing
                }
            };
            this.add_expr(expr, node.range())
        });
        converted.unwrap_or_else(|| self.add_expr(Expr::Missing, node.range()))
    }
}
