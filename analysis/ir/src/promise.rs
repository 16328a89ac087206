//! What a program promises of its parallel operations, and no type can ensure.
//!
//! An operator must obey three *laws*, and a scatter must not write two values to one index. The IR has taken the
//! elements apart into scalars and arrays. To compare two of them, or to print one, takes their type in the source.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::{Origin, SourceType, Var, deep};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Law {
    Neutral,
    Associative,
    Commutative,
}

/// A law that an operator does not obey.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Breach {
    pub law: Law,
    /// That of the SOAC.
    pub origin: Origin,
    /// With a counterexample.
    pub message: String,
}

/// The elements of the SOACs of a program that has just been lowered. A pass renumbers the variables that they name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Promises(FxHashMap<Origin, Vec<(SourceType, Vec<Var>)>>);

impl Promises {
    /// The variables are those of an operator's left operand, or a scatter's destinations: one for each tag and primitive.
    pub fn add(&mut self, soac: Origin, element: SourceType, vars: Vec<Var>) {
        self.0.entry(soac).or_default().push((element, vars));
    }

    /// The type whose flat values are the `live` variables, which are what dead code has left of a SOAC's.
    pub(crate) fn element(&self, soac: Origin, live: &[Var]) -> Option<SourceType> {
        // The instances of a polymorphic function share their origins.
        let (ty, vars) = self.0.get(&soac)?.iter().find(|(_, vars)| live.iter().all(|var| vars.contains(var)))?;
        Some(pruned(ty, &mut vars.iter().map(|var| live.contains(var)))).filter(|ty| ty.width() == live.len())
    }
}

fn pruned(ty: &SourceType, is_live: &mut dyn Iterator<Item = bool>) -> SourceType {
    let unused = || SourceType::Opaque("unused".into());
    deep(|| match ty {
        SourceType::Prim(_) if is_live.next() != Some(true) => unused(),
        SourceType::Prim(_) | SourceType::Opaque(_) => ty.clone(),
        SourceType::Array(rows) => match pruned(rows, is_live) {
            rows if rows.width() == 0 => unused(),
            rows => SourceType::Array(Box::new(rows)),
        },
        SourceType::Record(fields) => {
            SourceType::Record(fields.iter().map(|(name, field)| (name.clone(), pruned(field, is_live))).collect())
        }
        SourceType::Sum(variants) => {
            let has_tag = is_live.next() == Some(true);
            let mut payload = |parts: &[SourceType]| parts.iter().map(|part| pruned(part, is_live)).collect::<Vec<_>>();
            let variants = variants.iter().map(|(name, parts)| (name.clone(), payload(parts)));
            if has_tag { SourceType::Sum(variants.collect()) } else { SourceType::tuple(variants.flat_map(|it| it.1)) }
        }
    })
}
