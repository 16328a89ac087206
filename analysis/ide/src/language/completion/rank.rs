//! The order of completions.

use itertools::Itertools;
use lens_semantics::Referent;
use lens_syntax::SmolStr;
use rustc_hash::FxHashMap;

use super::scope::{Candidate, Candidates};
use crate::language::Kind;
use crate::language::text::{fuzzily_matches, is_name_part};

/// How many words before the cursor count as recent.
const RECENT_WORDS: usize = 2000;

/// What programs take most often from the prelude and its numeric modules.
const STAPLES: &str = "map i32 f32 i64 f64 reduce iota replicate map2 length zip unzip scan transpose tabulate u8 u32 u64 \
                       bool flatten unflatten filter scatter copy concat indices sum max min abs sqrt exp log maximum \
                       minimum reverse reduce_by_index all any";

/// Of names that start alike, which is the likelier.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Likelihood {
    /// These come nearest first already.
    Local,
    /// By how many words ago.
    Recent(usize),
    Staple(usize),
    Keyword,
    Other,
}

/// Those that match what is typed, once each. A finished word comes first, so that accepting changes nothing.
pub(super) fn ranked(candidates: Candidates, typed: &str, preceding: &str) -> Candidates {
    let mut recent = FxHashMap::default();
    let words = preceding.rsplit(|it| !is_name_part(it)).filter(|word| !word.is_empty());
    for (age, word) in words.take(RECENT_WORDS).enumerate() {
        recent.entry(word).or_insert(age);
    }
    let likelihood = |label: &SmolStr, candidate: &Candidate| {
        let staple = || STAPLES.split(' ').position(|staple| staple == label).map(Likelihood::Staple);
        match candidate {
            Candidate::Named(_, Referent::Local(_)) => Likelihood::Local,
            Candidate::Described(it) if it.kind == Kind::Keyword => Likelihood::Keyword,
            Candidate::Described(it) if it.kind == Kind::Field => Likelihood::Local,
            Candidate::Described(_) => Likelihood::Other,
            Candidate::Named(..) => match recent.get(label.as_str()) {
                Some(&age) => Likelihood::Recent(age),
                None => staple().unwrap_or(Likelihood::Other),
            },
        }
    };
    let matching = candidates.into_iter().filter(|(label, _)| !label.is_empty() && fuzzily_matches(label, typed));
    let matching = matching.unique_by(|(label, _)| label.clone());
    matching
        .sorted_by_cached_key(|(label, it)| (label != typed, !label.starts_with(typed), likelihood(label, it)))
        .collect()
}
