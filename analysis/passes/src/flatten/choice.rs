//! Which [code versions](super::versions) a SOAC gets.

use itertools::Itertools;
use lens_ir::{Atom, Attrs, Body, Op, Soac, StmId, Var, Version};
use rustc_hash::FxHashSet;

use super::Target;
use super::limits::{bodies, is_fold};
use super::plan::Planner;
use super::remark::Hindrance;

/// The versions to build, in order, and why the others are not.
pub(super) struct Choice {
    pub offered: Vec<Version>,
    pub omitted: Vec<(Version, Hindrance)>,
    /// An attribute that asks for a version which cannot be built.
    pub overridden: Option<(&'static str, Hindrance)>,
}

/// The inner widths that differ between the points of a SOAC, and the statements of its body that compute them.
pub(super) struct Load {
    pub widths: Vec<Atom>,
    pub stms: Vec<StmId>,
}

impl Planner<'_> {
    pub(super) fn choose(&self, soac: &Soac, attrs: Attrs) -> Choice {
        let (is_in_block, target) = (self.is_in_block, self.target);
        let alone = |version| Choice { offered: vec![version], omitted: Vec::new(), overridden: None };
        let is_nested = bodies(soac).any(|body| self.variance.has_parallelism(body));
        let no_blocks = (target == Target::Multicore).then_some(Hindrance::Target);
        let variant_width = self.is_variant(soac.space[0].width).then_some(Hindrance::VariantWidth);

        let demand = if attrs.contains(Attrs::SEQUENTIAL_INNER) {
            Some((Version::Outer, "sequential_inner", self.hindrance_to_outer(soac)))
        } else if attrs.contains(Attrs::ONLY_INTRA) && is_nested && !is_in_block && no_blocks.is_none() {
            Some((Version::Block, "flattening(only_intra)", variant_width.or_else(|| self.hindrance_to_block(soac))))
        } else {
            None
        };
        match demand {
            Some((version, _, None)) if !is_in_block => return alone(version),
            Some((_, _, None)) | None if is_in_block => return self.inside_block(attrs),
            Some((_, attribute, Some(because))) => {
                return Choice { overridden: Some((attribute, because)), ..alone(Version::Flat) };
            }
            _ if !is_nested => return alone(Version::Flat),
            _ => {}
        }

        let unless = |is_fine: bool, hindrance: Hindrance| (!is_fine).then_some(hindrance);
        let pays = target == Target::Multicore || is_fold(soac) || bodies(soac).any(|body| self.outer_score(body) > 1);
        let outer = unless(!attrs.contains(Attrs::NO_OUTER), Hindrance::Attribute)
            .or(variant_width)
            .or_else(|| self.hindrance_to_outer(soac))
            .or(unless(pays, Hindrance::TooLittleWork));
        let block = unless(!attrs.contains(Attrs::NO_INTRA), Hindrance::Attribute)
            .or(no_blocks)
            .or(variant_width)
            .or_else(|| self.hindrance_to_block(soac))
            .or_else(|| unless(self.block_score(&soac.body) > 1, Hindrance::TooLittleWork));
        let all = [(Version::Outer, outer), (Version::Block, block), (Version::Flat, None)];
        Choice {
            offered: all.iter().filter(|it| it.1.is_none()).map(|it| it.0).collect(),
            omitted: all.iter().filter_map(|&(version, hindrance)| Some((version, hindrance?))).collect(),
            overridden: None,
        }
    }

    /// Nothing inside a block is versioned again.
    fn inside_block(&self, attrs: Attrs) -> Choice {
        let version = if attrs.contains(Attrs::SEQUENTIAL_INNER) { Version::Outer } else { Version::Flat };
        Choice { offered: vec![version], omitted: Vec::new(), overridden: None }
    }

    /// None if every thread would do as much as any other, or if it takes real work to find out how much.
    pub(super) fn uneven_load(&self, body: &Body) -> Option<Load> {
        let old = self.old;
        let mut widths: Vec<Atom> = self.inner_spaces(body).iter().map(|space| space[0]).unique().collect();
        widths.retain(|&width| self.is_variant(width));
        if widths.is_empty() || self.target == Target::Multicore {
            return None;
        }
        let mut needed: FxHashSet<Var> = widths.iter().map(|width| width.var()).collect();
        let mut stms = Vec::new();
        for &id in body.stms.iter().rev() {
            if old[id].results.iter().any(|result| needed.contains(result)) {
                needed.extend(self.variance.free_vars(id));
                stms.push(id);
            }
        }
        stms.reverse();
        let is_simple = |op: &Op| matches!(op, Op::Prim(..) | Op::Use(_) | Op::Assert(..)) || op.viewed().is_some();
        let mut visible: FxHashSet<Var> = old.free_vars(&body.stms, &[]).into_iter().collect();
        visible.extend(stms.iter().flat_map(|&id| &old[id].results));
        let is_cheap =
            stms.iter().all(|&id| is_simple(&old[id].op)) && widths.iter().all(|it| visible.contains(&it.var()));
        is_cheap.then_some(Load { widths, stms })
    }
}
