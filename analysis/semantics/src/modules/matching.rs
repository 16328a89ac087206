//! Whether a module has a module type.
//!
//! Each spec is read as describing the module at hand, so that its abstract types are that module's types, and is
//! then compared with the member of its name.

use lens_syntax::{NodeId, SmolStr};

use super::eval::{apply, parameter_sig};
use super::signature::{Sig, Spec, describe};
use super::specialize::{def_scheme, spec_definition};
use super::{Application, Def, Entity, Module, ModuleKind, Namespace, module_member, type_def, value_scheme};
use crate::infer::{signature, subsumes, type_signature};
use crate::{Db, Diagnostic, Generic, ItemRef, Member, Param, Printer, Scheme, Severity, Type, TypeDef, Value};

/// How deeply modules and parameters may nest in a module type, and how many members they may have in all.
const MAX_DEPTH: usize = 64;
const MAX_MEMBERS: usize = 100_000;

/// A spec, and the declaration that a module offers for it or the spec that shadows it. The two must have one name.
pub type Counterparts = [ItemRef; 2];

/// The ways in which `module` fails to have the type `sig`, reported at `site`, and what was compared with what.
pub(super) fn compare(
    db: &dyn Db,
    module: Module,
    sig: &Sig,
    site: Application,
) -> (Vec<Diagnostic>, Vec<Counterparts>) {
    let mut matcher = Matcher { db, site, path: Vec::new(), members: 0, errors: Vec::new(), compared: Vec::new() };
    matcher.module(module, sig);
    if matcher.members > MAX_MEMBERS {
        let message =
            format!("the module type has more than the limit of {MAX_MEMBERS} members, or of {MAX_DEPTH} levels");
        return (vec![Diagnostic::error("module-too-large", site.at, message)], Vec::new());
    }
    (matcher.errors, matcher.compared)
}

struct Matcher<'db> {
    db: &'db dyn Db,
    site: Application,
    /// The submodule that is being compared.
    path: Vec<SmolStr>,
    /// How many have been compared.
    members: usize,
    errors: Vec<Diagnostic>,
    compared: Vec<Counterparts>,
}

impl Matcher<'_> {
    fn module(&mut self, module: Module, sig: &Sig) {
        let db = self.db;
        if self.path.len() > MAX_DEPTH {
            self.members += MAX_MEMBERS;
        }
        if module.is_error(db) || sig.is_error() || self.members > MAX_MEMBERS {
            return;
        }
        match (parameter_sig(db, module), sig.arrow(db)) {
            (Some(needed), Some((param, _))) => {
                let argument = Module::new(db, ModuleKind::Param(param));
                self.inside(param.item.name(db), argument, &needed);
                if let Some(result) = sig.result(db, argument, self.site).filter(|_| self.errors.is_empty()) {
                    self.inside(&SmolStr::default(), apply(db, module, argument, self.site), &result);
                }
            }
            (None, None) => {
                let before = self.errors.len();
                sig.names(db, Namespace::Type).for_each(|name| self.member(module, sig, Namespace::Type, name));
                // With a wrong type, every value that mentions it would be wrong too.
                if self.errors.len() == before && !shown_by(db, module).has_values_of(db, sig) {
                    sig.names(db, Namespace::Term).for_each(|name| self.member(module, sig, Namespace::Term, name));
                }
            }
            (given, _) => {
                let subject =
                    if self.path.is_empty() { "this module".into() } else { format!("`{}`", self.qualified("")) };
                let (is, must) = if given.is_some() { ("", " not") } else { (" not", "") };
                let message = format!("{subject} is{is} parametric, but its module type says that it is{must}");
                self.errors.push(Diagnostic::error("module-mismatch", self.site.at, message));
            }
        }
    }

    fn inside(&mut self, name: &SmolStr, module: Module, sig: &Sig) {
        self.path.push(name.clone());
        self.module(module, sig);
        self.path.pop();
    }

    fn qualified(&self, name: &str) -> String {
        let segments = self.path.iter().map(SmolStr::as_str).chain([name]);
        itertools::join(segments.filter(|segment| !segment.is_empty()), ".")
    }

    fn member(&mut self, module: Module, sig: &Sig, namespace: Namespace, name: &SmolStr) {
        self.members += 1;
        let (db, full_name) = (self.db, self.qualified(name));
        let Some(found) = sig.find(db, module, false, namespace, name) else { return };
        let member = module_member(db, module, namespace, name.clone());
        self.compared.extend(member.and_then(|member| Some([found.item()?, member.declaration?])));
        let mut severity = Severity::Error;
        let (spec, problem) = match (found, member.map(|member| &member.entity)) {
            (Spec::Unknown, _) | (_, Some(Entity::Error)) => return,
            (Spec::Module(_, sig), Some(&Entity::Module(inner))) => return self.inside(name, inner, &sig),
            (Spec::Value(spec), Some(Entity::Value(value))) => {
                (spec, self.value(&full_name, spec, value, &mut severity))
            }
            (Spec::Type(spec, refinement), Some(Entity::Type(given))) => {
                let given = type_def(db, given);
                let problem = match spec_definition(db, spec, refinement) {
                    Some(defined) => self.defined_type(&full_name, &defined, given),
                    None => self.abstract_type(&full_name, &type_signature(db, spec.item).def, given),
                };
                (refinement.unwrap_or(spec), problem)
            }
            (Spec::Value(spec), _) => (spec, Some(format!("the module lacks the value `{full_name}`"))),
            (Spec::Type(spec, _), _) => (spec, Some(format!("the module lacks the type `{full_name}`"))),
            (Spec::Module(spec, _), _) => (spec, Some(format!("the module lacks the module `{full_name}`"))),
        };
        let Some(problem) = problem else { return };
        let mut error = Diagnostic { severity, ..Diagnostic::error("module-mismatch", self.site.at, problem) };
        if let Some(&Member { declaration: Some(declaration), .. }) = member {
            error = error.with_related(declaration.at(NodeId::ITEM_NAME), "it is defined here");
        }
        self.errors.push(error.with_related(spec.item.at(NodeId::ITEM_NAME), "the module type requires this"));
    }

    fn value(&self, name: &str, spec: Def, value: &Value, severity: &mut Severity) -> Option<String> {
        let (db, required, given) = (self.db, &def_scheme(self.db, spec), value_scheme(self.db, value));
        if required.generic.exists.len() > signature(db, spec.item).generic.exists.len() {
            return Some(format!(
                "`{name}` cannot be a constant, since its abstract type hides sizes; make it a function"
            ));
        }
        let misfit = subsumes(db, required, given).err()?;
        if misfit.is_tolerated {
            *severity = Severity::Warning;
        }
        let reason = misfit.reason.map(|reason| format!("\n{reason}")).unwrap_or_default();
        let [required, given] =
            [required, given].map(|scheme| Printer::new(db, scheme).signature(name, &scheme.generic));
        Some(format!(
            "`{name}` does not have the type that the module type requires\nrequired `{required}`\n   found `{given}`{reason}"
        ))
    }

    fn defined_type(&self, name: &str, required: &TypeDef, given: &TypeDef) -> Option<String> {
        if takes_same_arguments(required, given) && is_same_type(self.db, &required.scheme, &given.scheme) {
            return None;
        }
        let [required, given] = [required, given].map(|def| Printer::new(self.db, &def.scheme).definition(name, def));
        Some(format!(
            "the type `{name}` is not what the module type requires\nrequired `{required}`\n   found `{given}`"
        ))
    }

    fn abstract_type(&self, name: &str, required: &TypeDef, given: &TypeDef) -> Option<String> {
        let Generic { params, ty, .. } = &given.scheme.generic;
        let mut printer = Printer::new(self.db, &given.scheme);
        let is_unreadable = |param: &&Param| matches!(**param, Param::Size(size) if !ty.witnesses(size));
        let problem = if *ty == Type::Error {
            return None;
        } else if !takes_same_arguments(required, given) {
            let params = Printer::new(self.db, &required.scheme).params(&required.scheme.generic.params);
            format!("must have the parameters of `{name}{params}`")
        } else if given.lifted > required.lifted {
            "is more lifted than the module type allows".into()
        } else {
            let size = printer.params(std::slice::from_ref(params.iter().find(is_unreadable)?));
            format!("is abstract, so its parameter `{}` must be the length of an array in it", size.trim())
        };
        Some(format!("the type `{name}` {problem}\nfound `{}`", printer.definition(name, given)))
    }
}

/// The module type that is all that can be seen of an opaque module. That of any other has no contents.
fn shown_by(db: &dyn Db, module: Module) -> &Sig {
    describe(db, if let ModuleKind::Narrowed { like, .. } = *module.kind(db) { like } else { module })
}

/// Whether `given` takes every list of arguments that `required` does.
pub(super) fn takes_same_arguments(required: &TypeDef, given: &TypeDef) -> bool {
    let (required, given) = (&required.scheme.generic.params, &given.scheme.generic.params);
    required.len() == given.len()
        && required.iter().zip(given).all(|pair| match pair {
            (Param::Size(_), Param::Size(_)) => true,
            (Param::Type(_, required), Param::Type(_, given)) => required <= given,
            _ => false,
        })
}

/// Compares two definitions with like parameters, as the results of functions that take those in order.
fn is_same_type(db: &dyn Db, required: &Scheme, given: &Scheme) -> bool {
    let as_function = |scheme: &Scheme| {
        let Generic { params, exists, ty } = scheme.generic.clone();
        let arguments = required.generic.params.iter().zip(&params).map(|(_, param)| match *param {
            Param::Size(size) => Type::array(crate::Size::Var(size), Type::BOOL),
            Param::Type(var, _) => Type::Var(var),
        });
        let ty = crate::Arrow { exists, ..crate::Arrow::new(Type::tuple(arguments), ty) }.into();
        let generic = Generic { params: required.generic.params.clone(), exists: Box::default(), ty };
        Scheme { generic, names: scheme.names.clone() }
    };
    let (required, given) = (as_function(required), as_function(given));
    subsumes(db, &required, &given).is_ok() && subsumes(db, &given, &required).is_ok()
}
