//! Finds the matrix products that a kernel computes without tiles, and what stood in the way.
//!
//! A kernel is a nest of *levels*: its axes, then the loops and SOACs in its body. A *product* is a level that folds
//! two reads, of which each changes along an enclosing map that the other does not change along. A dot product or a
//! matrix-vector product has no two such maps.

use itertools::Itertools;
use lens_ir::{Atom, Body, Function, Level, Loop, LoopForm, Op, Origin, Soac, Stm, StmId, Type, Var, deep};
use rustc_hash::FxHashMap;

use super::Job;
use crate::generate::context::Cx;
use crate::generate::options::Tiling;
use crate::generate::remark::{Algorithm, TilingObstacle, Untiled};

/// Along a shorter level of constant length, such as the three coordinates of a point, a tile would save nothing.
const SHORTEST_LEVEL: i64 = 8;

/// One bit for each level, the outermost lowest.
type Levels = u64;

#[derive(Clone, Copy)]
struct NestLevel<'f> {
    stm: &'f Stm,
    length: Atom,
    /// Whether it has a result for each index.
    is_map: bool,
    /// Whether it combines values over its indices.
    is_fold: bool,
}

struct Product<'f> {
    /// From the outermost to the fold.
    levels: Vec<NestLevel<'f>>,
    /// The positions of its two maps, the outer one first.
    maps: [usize; 2],
    reads: [&'f Stm; 2],
    /// The outermost branch or `while` loop around the fold.
    control: Option<&'f Stm>,
    is_length_variant: bool,
}

struct Search<'f> {
    f: &'f Function,
    levels: Vec<NestLevel<'f>>,
    control: Option<&'f Stm>,
    /// The levels along which each of the kernel's variables changes.
    variance: FxHashMap<Var, Levels>,
    products: Vec<Product<'f>>,
}

impl<'b> Job<'b> {
    pub(super) fn remark_on_untiled_products(&self, cx: &Cx<'b>) {
        if cx.processor().runs_tasks() || self.soac.level == Level::Lane || self.is_tiled(cx) {
            return;
        }
        let mut search =
            Search { f: cx.f, levels: Vec::new(), control: None, variance: FxHashMap::default(), products: Vec::new() };
        search.soac(cx.site_statement(), self.soac);
        for product in &search.products {
            let (obstacle, culprit) = self.obstacle(cx, product);
            let (fold, around) = product.levels.split_last().expect("a product has its fold");
            let maps = around[product.maps[0]..].iter().filter(|level| level.is_map).count();
            let untiled = Untiled { obstacle, culprit: culprit.map_or(Origin::NONE, |stm| stm.origin), maps };
            cx.remark_at(fold.stm.origin, Algorithm::Untiled(untiled), obstacle.reason());
        }
    }

    /// The first that applies, with the statement to blame.
    fn obstacle(&self, cx: &Cx<'b>, product: &Product<'b>) -> (TilingObstacle, Option<&'b Stm>) {
        let (f, soac, axes) = (cx.f, self.soac, self.soac.space.len());
        let first = |is_wanted: &dyn Fn(&'b Stm) -> bool| {
            let mut found = None;
            f.walk(&soac.body, &mut |_, stm| found = found.or(is_wanted(stm).then_some(stm)));
            found
        };
        let is_fresh_array = |stm: &Stm| stm.op.viewed().is_none() && stm.results.iter().any(|&it| f.ty(it).is_array());
        let (fold, around) = product.levels.split_last().expect("a product has its fold");
        let fused = product.maps.iter().map(|&map| around[map]).find(|level| level.is_fold);

        if cx.options().tiling == Some(Tiling::Off) {
            (TilingObstacle::Parameter, None)
        } else if matches!(soac.level, Level::Block(_)) {
            (TilingObstacle::BlockVersion, None)
        } else if around.len() < axes {
            (TilingObstacle::ParallelFold, None)
        } else if let Some(level) = fused {
            (TilingObstacle::Fused, Some(level.stm))
        } else if product.maps[1] >= axes {
            (TilingObstacle::RowInThread, None)
        } else if !soac.is_map() || soac.epilogue.is_some() {
            (TilingObstacle::Fused, Some(cx.site_statement()))
        } else if let Some(stm) = product.control.or(around.get(axes).map(|level| level.stm)) {
            (TilingObstacle::Nested, Some(stm))
        } else if product.is_length_variant {
            (TilingObstacle::VariantLength, Some(fold.stm))
        } else if let Some(stm) = first(&|stm| !stm.op.has_regions() && cx.can_fail_at(stm)) {
            (TilingObstacle::Check, Some(stm))
        } else if let Some(stm) = first(&is_fresh_array) {
            (TilingObstacle::Array, Some(stm))
        } else if soac.level != Level::Thread(None) || self.body_gives_arrays(cx) {
            (TilingObstacle::Array, None)
        } else if product.maps != [axes - 2, axes - 1] {
            (TilingObstacle::InnerMap, Some(cx.site_statement()))
        } else {
            (TilingObstacle::ComputedIndex, product.reads.into_iter().find(|read| has_computed_index(f, soac, read)))
        }
    }
}

impl<'f> Search<'f> {
    fn soac(&mut self, stm: &'f Stm, soac: &'f Soac) {
        let depth = self.levels.len();
        let is_fold = soac.outputs.iter().any(|output| output.accumulator().is_none() && output.operator().is_some());
        for (position, axis) in soac.space.iter().enumerate() {
            let is_fold = is_fold && position + 1 == soac.space.len();
            self.enter(axis.index, NestLevel { stm, length: axis.width, is_map: true, is_fold });
        }
        self.level_body(&soac.body);
        self.levels.truncate(depth);
    }

    fn repeat(&mut self, stm: &'f Stm, repeat: &'f Loop, index: Var, length: Atom) {
        let f = self.f;
        let fills_array = f.stms_of(&repeat.body).any(|stm| match &stm.op {
            Op::Update { slice, .. } => slice.first().and_then(|it| it.as_fixed()) == Some(index.into()),
            _ => false,
        });
        let is_map = fills_array || stm.attrs.contains(lens_ir::Attrs::INDEPENDENT);
        let is_fold = repeat.params.iter().any(|&param| matches!(f.ty(param), Type::Scalar(_)));
        self.enter(index, NestLevel { stm, length, is_map, is_fold });
        let all = self.all_levels();
        self.variance.extend(repeat.params.iter().map(|&param| (param, all)));
        self.level_body(&repeat.body);
        self.levels.pop();
    }

    fn enter(&mut self, index: Var, level: NestLevel<'f>) {
        self.variance.insert(index, bit(self.levels.len()));
        self.levels.push(level);
    }

    fn level_body(&mut self, body: &'f Body) {
        self.body(body);
        let product = self.product(&body.stms);
        self.products.extend(product);
    }

    fn body(&mut self, body: &'f Body) {
        for stm in self.f.stms_of(body) {
            let mut variance = 0;
            stm.op.for_each_operand(|operand| variance |= self.variance_of(operand));
            if stm.op.has_regions() {
                deep(|| self.regions(stm));
                let results = stm.op.regions().into_iter().flat_map(|region| &region.body.results);
                variance |= results.fold(0, |all, &result| all | self.variance_of(result)) & self.all_levels();
            }
            self.variance.extend(stm.results.iter().map(|&result| (result, variance)));
        }
    }

    fn regions(&mut self, stm: &'f Stm) {
        match &stm.op {
            Op::Soac(soac) => self.soac(stm, soac),
            Op::Loop(repeat) if let LoopForm::For { index, count } = repeat.form => {
                self.repeat(stm, repeat, index, count);
            }
            op => {
                let (outer, all) = (self.control, self.all_levels());
                self.control = outer.or(Some(stm));
                for region in op.regions() {
                    self.variance.extend(region.binders.iter().map(|&binder| (binder, all)));
                    self.body(region.body);
                }
                self.control = outer;
            }
        }
    }

    /// That of the innermost level, whose body has these statements.
    fn product(&self, stms: &[StmId]) -> Option<Product<'f>> {
        let (f, (fold, around)) = (self.f, self.levels.split_last()?);
        let is_long = |level: &NestLevel| level.length.as_const().is_none_or(|it| it.i64() >= SHORTEST_LEVEL);
        if !fold.is_fold || !is_long(fold) {
            return None;
        }
        let maps = around.iter().positions(|level| level.is_map && is_long(level)).fold(0, |all, at| all | bit(at));
        let is_read = |stm: &&Stm| matches!(stm.op, Op::Index { .. }) && f.ty(stm.results[0]).is_scalar();
        let reads = stms.iter().map(|&id| &f[id]).filter(is_read).map(|read| (read, self.variance[&read.results[0]]));
        let operands = reads.filter(|(_, variance)| variance & bit(around.len()) != 0).unique_by(|(_, it)| *it);
        let innermost_of_its_own = |own: Levels, other: Levels| Some((own & !other & maps).checked_ilog2()? as usize);
        operands.collect_vec().into_iter().array_combinations().find_map(|[(left, of_left), (right, of_right)]| {
            let (row, column) = (innermost_of_its_own(of_left, of_right)?, innermost_of_its_own(of_right, of_left)?);
            Some(Product {
                levels: self.levels.clone(),
                maps: [row.min(column), row.max(column)],
                reads: [left, right],
                control: self.control,
                is_length_variant: self.variance_of(fold.length) != 0,
            })
        })
    }

    fn variance_of(&self, atom: Atom) -> Levels {
        atom.as_var().and_then(|var| self.variance.get(&var).copied()).unwrap_or(0)
    }

    fn all_levels(&self) -> Levels {
        bit(self.levels.len()).wrapping_sub(1)
    }
}

/// Levels that are deeper than there are bits go unseen.
fn bit(position: usize) -> Levels {
    Levels::checked_shl(1, position as u32).unwrap_or(0)
}

/// Whether the kernel itself computes a part of the address.
fn has_computed_index(f: &Function, kernel: &Soac, read: &Stm) -> bool {
    let Op::Index { array, slice } = &read.op else { return false };
    let address = f.placement(*array).lmad.address(slice.iter().filter_map(|subscript| subscript.as_fixed()));
    let computed = address.vars().collect_vec();
    f.any_stm(&kernel.body, &mut |stm| stm.results.iter().any(|result| computed.contains(result)))
}
