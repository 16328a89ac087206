//! Which calls are inlined.
//!
//! Inlining lets constants fold and loops vectorise, so every function starts out that way. One that is large loses that
//! right once its copies have used up a budget: its later calls go to an instance, provided that this is
//! [plain](lens_ir::Function::is_plain), and so can be called from anywhere. A sequential function that makes arrays has a
//! larger budget, since its arrays often fold away once it is inlined.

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
const BUDGET_WITH_ARRAYS: usize = 10_000;

#[derive(Default)]
pub(super) struct Inlined(RefCell<FxHashMap<UnitId, Copies>>);

#[derive(Clone, Copy, Default)]
struct Copies {
    count: usize,
    statements: usize,
    /// The least that an instance was asked to be, and was not.
    refused: Option<Wanted>,
}

impl Copies {
    /// The kind of instance to try, if the copies are over its budget.
    fn replacement(self) -> Option<Wanted> {
        let (wanted, budget) = match self.refused {
            None => (Wanted::Plain, BUDGET),
            Some(Wanted::Plain) => (Wanted::Sequential, BUDGET_WITH_ARRAYS),
            Some(_) => return None,
        };
        (self.statements >= budget.max(LARGE * self.count)).then_some(wanted)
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
        let replacement = || inlined.borrow().get(&unit.id).and_then(|copies| copies.replacement());
        while let Some(wanted) = replacement() {
            if let Some(results) = self.call_instance(closure, wanted)? {
                return Ok(results);
            }
            inlined.borrow_mut().entry(unit.id).or_default().refused = Some(wanted);
        }
        let before = self.b.function().stms.len();
        let result = self.expr(body)?;
        let mut inlined = inlined.borrow_mut();
        let copies = inlined.entry(unit.id).or_default();
        copies.count += 1;
        copies.statements += self.b.function().stms.len() - before;
        Ok(result)
    }
}
