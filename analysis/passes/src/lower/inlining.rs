//! Which calls are inlined.
//!
//! Inlining lets constants fold and loops vectorise, so every function starts out that way. One that is large loses that
//! right once its copies have used up a budget: its later calls go to an instance, provided that this is
//! [plain](lens_ir::Function::is_plain), and so can be called from anywhere.

use std::cell::RefCell;

use lens_syntax::ExprId;
use rustc_hash::FxHashMap;

use super::functions::Wanted;
use super::value::{Closure, Code, Value};
use super::{Lowered, Lowerer, UnitId};

/// A function is large if its copies have this many statements on average.
const LARGE: usize = 48;
/// How many statements the copies of one large function may have together.
const BUDGET: usize = 800;

#[derive(Default)]
pub(super) struct Inlined(RefCell<FxHashMap<UnitId, Copies>>);

#[derive(Clone, Copy, Default)]
struct Copies {
    count: usize,
    statements: usize,
    /// An instance was tried, and could not be called from a kernel.
    is_needed: bool,
}

impl Copies {
    fn are_over_budget(self) -> bool {
        !self.is_needed && self.statements >= BUDGET.max(LARGE * self.count)
    }
}

impl<'db> Lowerer<'_, 'db> {
    /// The result of the closure whose frame [`Lowerer::enter`] has just made. `asks_for_call` tells of a
    /// `#[noinline]` on the application.
    pub(super) fn call_or_inline(
        &self,
        closure: &Closure<'db>,
        body: ExprId,
        asks_for_call: bool,
    ) -> Lowered<Value<'db>> {
        let unit = self.unit;
        if !matches!(closure.code, Code::Global(_)) {
            return self.expr(body);
        }
        if unit.is_recursive || unit.is_noinline || asks_for_call && !unit.is_prelude {
            return self.call_instance(closure, Wanted::Any)?.map_or_else(|| self.expr(body), Ok);
        }
        // What a higher-order function comes to depends on its arguments, so an instance would seldom be used twice.
        if unit.is_prelude || closure.args.iter().any(Value::has_function) {
            return self.expr(body);
        }
        let inlined = &self.session.inlined.0;
        let is_over_budget = inlined.borrow().get(&unit.id).is_some_and(|copies| copies.are_over_budget());
        if is_over_budget && let Some(results) = self.call_instance(closure, Wanted::Plain)? {
            return Ok(results);
        }
        let before = self.b.function().stms.len();
        let result = self.expr(body)?;
        let mut inlined = inlined.borrow_mut();
        let copies = inlined.entry(unit.id).or_default();
        copies.count += 1;
        copies.statements += self.b.function().stms.len() - before;
        copies.is_needed |= is_over_budget;
        Ok(result)
    }
}
