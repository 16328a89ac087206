//! Derivatives. The function in question becomes one of the IR, with a call that the `ad` stage replaces.

use lens_ir::{Atom, Call, CallKind, Derivative, Function, FunctionId, Mode, Type, Var};

use super::value::Value;
use super::{Lowered, Lowerer, keeping};

/// A closure of one argument, as a function of the IR. That takes what it has captured and the argument's leaves, and
/// returns its result's sizes and leaves.
struct Outlined<'db> {
    function: FunctionId,
    captured: Vec<Atom>,
    /// Only a model: its leaves, and perhaps its sizes, are not in scope.
    result: Value<'db>,
}

impl<'db> Lowerer<'_, 'db> {
    /// The function's result and its derivative. `args` are the function, the point and the seed.
    pub(super) fn derivative(&self, mode: Mode, is_batch: bool, args: &[Value<'db>]) -> Lowered<Value<'db>> {
        let (b, point, seed) = (self.b, self.plain(&args[1]), self.plain(&args[2]));
        // Differentiating would repeat and reorder marks, so the function runs once more, just for those.
        if self.is_marking() {
            self.apply(&args[0], [point.clone()])?;
        }
        let Outlined { function, captured, result } = self.outline(&args[0], &point)?;
        let sizes: Vec<Var> = result.sizes().iter().map(|_| b.declare("", Type::I64)).collect();
        let known_size = |(size, &own): (Atom, &Var)| if b.in_scope(size) { size } else { own.into() };
        let result = self.declare_like(&result.with_sizes(result.sizes().into_iter().zip(&sizes).map(known_size)));

        let count = is_batch.then(|| seed.as_array().0);
        let model = if mode == Mode::Forward { &result } else { &point };
        let derivative = self.declare_like(&Value::arrays(count.as_slice(), model.clone()));
        let value = Value::tuple([result.clone(), derivative]);

        let args = [captured, point.leaves(), seed.leaves(), count.into_iter().collect()].concat();
        let kind = Derivative { mode, inputs: point.leaves().len(), outputs: result.leaves().len(), is_batch };
        let results: Vec<Var> = sizes.into_iter().chain(value.leaves().into_iter().map(Atom::var)).collect();
        self.mark_derivative(function, kind, &args);
        self.call_for_ad(function, args, CallKind::Derivative(kind), &results);
        self.mark_nans_in_derivative(&value.parts()[1].1);
        Ok(value)
    }

    /// `output`, whose adjoint `backward` turns into that of `input`.
    pub(super) fn with_adjoint(
        &self,
        backward: &Value<'db>,
        input: &Value<'db>,
        output: &Value<'db>,
    ) -> Lowered<Value<'db>> {
        let (input, output) = (self.plain(input), self.plain(output));
        let Outlined { function, captured, .. } = self.outline(backward, &output)?;
        let marked = self.declare_like(&output);
        let results: Vec<Var> = marked.leaves().into_iter().map(Atom::var).collect();
        self.call_for_ad(
            function,
            [captured, output.leaves(), input.leaves()].concat(),
            CallKind::CustomAdjoint { inputs: input.leaves().len() },
            &results,
        );
        Ok(marked)
    }

    fn plain(&self, value: &Value<'db>) -> Value<'db> {
        self.fitted(&self.separated(value.clone()))
    }

    fn call_for_ad(&self, function: FunctionId, args: Vec<Atom>, kind: CallKind, results: &[Var]) {
        let (consumes, fresh) = (vec![false; args.len()], vec![false; results.len()]);
        self.b.call(Call { function, args, consumes, fresh, kind }, results);
    }

    /// The closure is lowered where it stands and then cut out, so it knows all the constants and sizes that are known here.
    fn outline(&self, closure: &Value<'db>, argument: &Value<'db>) -> Lowered<Outlined<'db>> {
        let argument = self.declare_like(argument);
        let params: Vec<Var> = argument.leaves().into_iter().map(Atom::var).collect();
        let (body, result) = keeping(
            || Ok(self.plain(&self.without_marks(|| self.apply(closure, [argument.clone()]))?)),
            |build| self.b.point_body(&[], &params, build),
            |result| [result.sizes(), result.leaves()].concat(),
        )?;
        let outer = self.b.function();
        let mut captured = outer.free_vars(&body.stms, &[&body.results[..], &argument.leaves()].concat());
        captured.retain(|var| !params.contains(var));
        let function = Function::of_body(&outer, &[&captured[..], &params].concat(), &body, &self.session.workspace);
        let function = self.session.functions.borrow_mut().push(function);
        Ok(Outlined { function, captured: captured.into_iter().map(Atom::Var).collect(), result })
    }
}
