//! The two programs with which a derivative is checked: its function, and the derivative itself.

use lens_ir::{
    Atom, Builder, Call, CallKind, Cancel, Copier, Derivative, Mode, Rewrite, Signature, SourceType, Type, Var,
    Workspace,
};
use smol_str::SmolStr;

use super::{Occasion, Watched, erase_marks};
use crate::{Compiled, Failure};

/// Both take a site's variables: the function's arguments, and then the seeds.
pub struct Slopes {
    pub derivative: Derivative,
    /// Of the inputs, where the source has one.
    pub names: Vec<SmolStr>,
    /// Gives the outputs.
    pub function: Compiled,
    /// Gives what the mode does, for the first seed if there is a batch.
    pub slopes: Compiled,
}

impl Watched {
    /// For a site of [`Watch::Derivatives`](super::Watch::Derivatives), whose batch is not empty.
    pub fn slopes(&self, site: u32, cancel: Cancel) -> Result<Slopes, Failure> {
        let Occasion::Derivative(id, derivative) = self.sites[site as usize].occasion else {
            unreachable!("a site of a derivative")
        };
        let function = &self.lowered.as_ref().expect("derivatives are watched").functions[id];
        let inputs = &function.params[function.params.len() - derivative.inputs..];
        let of_function = |b: &Builder, args: &[Atom]| {
            let mut copier = &Copier::new(function, b);
            copier.bind_all(&function.params, &args[..function.params.len()]);
            copier.body(&function.body)
        };
        let outputs = |results: &[Atom]| results[results.len() - derivative.outputs..].to_vec();
        let of_derivative = |b: &Builder, args: &[Atom]| {
            let (values, (args, seeds)) = (of_function(b, args), args.split_at(function.params.len()));
            let first = |&seed: &Atom| if derivative.is_batch { b.read(seed, &[0.into()]) } else { seed };
            let seeds = seeds[..seeds.len() - usize::from(derivative.is_batch)].iter().map(first);
            let models = if derivative.mode == Mode::Forward {
                outputs(&values)
            } else {
                args[args.len() - inputs.len()..].to_vec()
            };
            let results: Vec<Var> = values.iter().chain(&models).map(|&model| b.declare("", b.ty(model))).collect();
            let args: Vec<Atom> = args.iter().copied().chain(seeds).collect();
            let (consumes, fresh) = (vec![false; args.len()], vec![false; results.len()]);
            let kind = CallKind::Derivative(Derivative { is_batch: false, ..derivative });
            b.call(Call { function: id, args, consumes, fresh, kind }, &results).split_off(values.len())
        };
        Ok(Slopes {
            derivative,
            names: inputs.iter().map(|&input| function[input].name.in_source().into()).collect(),
            function: self.on_variables(site, &|b, args| outputs(&of_function(b, args)), cancel)?,
            slopes: self.on_variables(site, &of_derivative, cancel)?,
        })
    }

    /// A program whose entry point takes the site's variables, each of which is one flat value.
    fn on_variables(
        &self,
        site: u32,
        body: &dyn Fn(&Builder, &[Atom]) -> Vec<Atom>,
        cancel: Cancel,
    ) -> Result<Compiled, Failure> {
        let mut program = self.lowered.clone().expect("derivatives are watched");
        program.functions.values_mut().for_each(erase_marks);
        let (workspace, variables) =
            (Workspace::new(std::mem::take(&mut program.tables), cancel), &self.sites[site as usize].variables);
        let b = Builder::new(&workspace);
        let param = |port: lens_ir::Port| {
            let sizes = (0..port.rank).map(|_| b.param("", Type::I64, false).into());
            b.param("", Type::of(port.prim, sizes), false).into()
        };
        let args: Vec<Atom> = variables.iter().flat_map(|variable| variable.ty.ports()).map(param).collect();
        let values = body(&b, &args);
        let result =
            SourceType::tuple(values.iter().map(|&value| SourceType::plain(b.prim_of(value), b.shape(value).len())));
        let results = values.iter().flat_map(|&value| b.shape(value).into_iter().chain([value])).collect();
        let entry = b.finish(program.signature.name.clone(), results);

        let parameters = variables.iter().map(|variable| (SmolStr::default(), variable.ty.clone())).collect();
        program.signature = Signature::new(program.signature.name.clone(), parameters, result);
        program.functions[program.entry] = entry;
        program.tables = workspace.into_tables();
        let mut compiled = Compiled::new(program, self.sources.clone());
        compiled.differentiate(cancel).map(|()| compiled)
    }
}
