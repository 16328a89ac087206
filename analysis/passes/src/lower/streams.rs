//! `scatter_stream` and `hist_stream`, whose function is handed an accumulator.
//!
//! That is a token, which cannot cross a call. So if the function passes it to a recursive one, it gets a *log* instead:
//! an array of indices and values, to which a write appends. Each point makes the writes of its log afterwards.

use lens_ir::Atom;

use super::soacs::Monoid;
use super::value::Value;
use super::{Lowered, Lowerer};

/// What an accumulator is in the code that is being lowered.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Writes {
    #[default]
    ByToken,
    /// Lowering has just failed for lack of a log.
    NeedLog,
    ByLog,
}

/// A model of the log for an array like this one.
pub(super) fn log_of<'db>(dest: &Value<'db>) -> Value<'db> {
    Value::array(0.into(), Value::tuple([Atom::from(0).into(), dest.as_array().1.clone()]))
}

impl<'db> Lowerer<'_, 'db> {
    pub(super) fn stream(
        &self,
        dest: &Value<'db>,
        monoid: Option<Monoid<'_, 'db>>,
        function: &Value<'db>,
        array: &Value<'db>,
    ) -> Lowered<Value<'db>> {
        let (writes, arrays) = (&self.session.writes, std::slice::from_ref(array));
        if writes.get() == Writes::ByToken {
            let direct = self.accumulate(dest, 1, monoid, arrays, |token, element| {
                self.apply(function, [token, element[0].clone()])
            });
            if writes.get() == Writes::ByToken {
                return direct;
            }
            writes.set(Writes::ByLog);
            let logged = self.stream(dest, monoid, function, array);
            writes.set(Writes::ByToken);
            return logged;
        }
        self.accumulate(dest, 1, monoid, arrays, |token, element| {
            let log = self.apply(function, [self.scratch_like(&log_of(dest)), element[0].clone()])?;
            let replay = |position: Atom, token: &[Atom]| {
                let entry = self.element(&log, position);
                self.write(&token[0].into(), &entry.parts()[0].1, &entry.parts()[1].1).leaves()
            };
            Ok(self.b.for_loop(log.as_array().0, &[token.atom()], replay)[0].into())
        })
    }

    pub(super) fn write_or_log(
        &self,
        accumulator: &Value<'db>,
        index: &Value<'db>,
        value: &Value<'db>,
    ) -> Lowered<Value<'db>> {
        if let Value::Leaf(_) = accumulator {
            return Ok(self.write(accumulator, index, value));
        }
        let entry = self.separated(Value::tuple([index.clone(), value.clone()]));
        self.concat(
            accumulator,
            &Value::array(1.into(), entry.map_leaves(|leaf, _| self.b.replicate(&[1.into()], leaf))),
        )
    }
}
