//! A value as it is seen from outside the program: its [`SourceType`], and the flat values that go with that.

use lens_ir::{Atom, SourceType};

use super::Lowerer;
use super::value::Value;

impl<'db> Lowerer<'_, 'db> {
    /// It emits no code. For that of a type, give it the type's [skeleton](Lowerer::skeleton).
    pub(super) fn source_type(&self, value: &Value<'db>) -> SourceType {
        lens_ir::deep(|| match value {
            Value::Leaf(leaf) if self.is_token(*leaf) => SourceType::Opaque("accumulator".into()),
            Value::Leaf(leaf) => SourceType::Prim(self.b.prim_of(*leaf)),
            Value::Array(_, rows) => SourceType::Array(Box::new(self.source_type(rows))),
            Value::Parts(parts) if value.is_sum() => {
                let payload = |payload: &Value<'db>| payload.components().map(|part| self.source_type(part)).collect();
                SourceType::Sum(parts[1..].iter().map(|(name, tuple)| (name.clone(), payload(tuple))).collect())
            }
            Value::Parts(fields) => {
                SourceType::Record(fields.iter().map(|(name, field)| (name.clone(), self.source_type(field))).collect())
            }
            Value::Function(_) => SourceType::Opaque("function".into()),
        })
    }

    /// Its leaves without the tokens, and with an array of `bool`s for each array that would have no flat value.
    pub(super) fn flat_values(&self, value: &Value<'db>) -> Vec<Atom> {
        let mut flat = Vec::new();
        self.visit_flat_values(value, &mut Vec::new(), &mut |leaf, shape| {
            flat.push(leaf.unwrap_or_else(|| self.b.replicate(shape, Atom::FALSE)));
        });
        flat
    }

    /// Gives `visit` the leaf of each, if it has one, and the sizes around it. Tells whether there was any.
    pub(super) fn visit_flat_values(
        &self,
        value: &Value<'db>,
        around: &mut Vec<Atom>,
        visit: &mut dyn FnMut(Option<Atom>, &[Atom]),
    ) -> bool {
        lens_ir::deep(|| match value {
            Value::Leaf(leaf) if !self.is_token(*leaf) => {
                visit(Some(*leaf), around);
                true
            }
            Value::Array(length, rows) => {
                around.push(*length);
                if !self.visit_flat_values(rows, around, visit) {
                    visit(None, around);
                }
                around.pop();
                true
            }
            Value::Parts(parts) => {
                parts.iter().fold(false, |any, it| self.visit_flat_values(&it.1, around, visit) | any)
            }
            Value::Leaf(_) | Value::Function(_) => false,
        })
    }
}
