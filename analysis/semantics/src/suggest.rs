//! "Did you mean": the known name that is nearest to an unknown one.

use itertools::Itertools;
use lens_syntax::SmolStr;

use crate::{Diagnostic, Fix, Location, Namespace};

/// The error for a name that is not in scope, or not in the module written as `qualifier`.
pub(crate) fn unknown_name<'a>(
    at: Location,
    namespace: Namespace,
    qualifier: Option<&str>,
    name: &str,
    known: impl IntoIterator<Item = &'a SmolStr>,
) -> Diagnostic {
    let kind = match namespace {
        Namespace::Term => "name",
        Namespace::Type => "type",
        Namespace::ModuleType => "module type",
    };
    let qualifier = qualifier.map(|module| format!("{module}.")).unwrap_or_default();
    with_suggestion(Diagnostic::error("unknown-name", at, format!("unknown {kind} `{qualifier}{name}`")), name, known)
}

/// Adds the nearest of the `known` names to a diagnostic that is placed on `name`, if one is near enough.
pub(crate) fn with_suggestion<'a>(
    mut diagnostic: Diagnostic,
    name: &str,
    known: impl IntoIterator<Item = &'a SmolStr>,
) -> Diagnostic {
    let allowed = name.chars().count() / 3;
    let lowercase = name.to_lowercase();
    let letters = |name: &str| name.chars().sorted().collect_vec();
    let alike = known.into_iter().filter(|known| known.len().abs_diff(name.len()) <= allowed);
    let distances = alike.map(|known| (strsim::osa_distance(&lowercase, &known.to_lowercase()), known));
    let near = distances.filter(|&(distance, _)| distance <= allowed);
    // Of two that are as near, the one with the same letters is the likelier.
    if let Some((_, nearest)) = near.min_by_key(|&(distance, known)| (distance, letters(known) != letters(name))) {
        diagnostic.message += &format!("; did you mean `{nearest}`?");
        diagnostic.fixes.push((diagnostic.at, Fix::Rename(nearest.clone())));
    }
    diagnostic
}
