//! Takes a transposed array straight from the code version that made it so.
//!
//! The result of a choice of versions is row-major, so a version whose threads write transposed rows has to copy them.
//! If the reader wants them transposed, the choice gets another result in that layout: this version has it already,
//! and the others transpose in the reader's stead.

use lens_ir::{Atom, Function, Op, Permutation, Selector, Var};

use super::Chooser;
use crate::edit::{Edit, take_op};

impl Chooser<'_> {
    /// The array as a new result of the choice that binds it, if some version has it in this order.
    pub(super) fn result_in_order(&mut self, array: Var, order: &Permutation) -> Option<Var> {
        let function = &*self.editor.function;
        let id = function[array].def?;
        let Op::Branch(choice) = &function[id].op else { return None };
        let position = function[id].results.iter().position(|&result| result == array)?;
        let is_at_hand = choice.arms.iter().any(|arm| is_copied_as(function, arm.results[position], order));
        if !is_at_hand || !matches!(choice.selector, Selector::Versions(_)) {
            return None;
        }

        let mut op = take_op(self.editor.function, id);
        for arm in op.bodies_mut() {
            self.append(arm, |chooser, results| {
                let (value, editor) = (results[position], &mut chooser.editor);
                results.push(match is_copied_as(editor.function, value, order) {
                    true => value,
                    false => {
                        let name = editor.function[array].name.clone();
                        editor.emit(name, Op::Copy { array: value.var(), layout: Some(order.clone()) }).into()
                    }
                });
            });
        }
        let result = self.editor.declare_like(array);
        self.editor.function.vars[result].def = Some(id);
        self.editor.function.stms[id].results.push(result);
        self.editor.function.stms[id].op = op;
        self.may_have_dead_results = true;
        Some(result)
    }
}

pub(crate) fn is_copied_as(function: &Function, value: Atom, order: &Permutation) -> bool {
    function.def(value).is_some_and(|stm| matches!(&stm.op, Op::Copy { layout: Some(layout), .. } if layout == order))
}
