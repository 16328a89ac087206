//! Turns the adjoint of a product back into a product.
//!
//! Reverse mode keeps the order of a nest, so for `c[i, j] = Σ a[i, k] · b[k, j]` it adds to `b̄[k, j]` once for each `i`.
//! Where a write's subscripts are just indices of the nest, each element can *gather* its terms instead: a map for each
//! of those indices, around a reduction for each other one. That needs no atomics, and it can be tiled.
//!
//! The gather computes the written value anew. What would cost too much, it reads from arrays that the nest *stores*.

use indexmap::IndexSet;
use itertools::Itertools;
use lens_ir::{
    Accumulator, Atom, Builder, Copier, Function, Op, Output, Rewrite, Soac, Stm, StmId, Subscript, Var, Workspace,
    given, taken,
};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::algebra::{nest, plus, total};

/// With fewer SOACs around it, a write is no matrix product, and reading its operands in order matters more.
const SHALLOWEST_PRODUCT: usize = 3;
/// Of a stored array. This allows for the activations of a batch.
const HIGHEST_STORED_RANK: usize = 2;
/// Past so many stored elements, the run takes the writes after all.
const MOST_STORED: i64 = 1 << 26;

/// None if the function has no adjoint that a SOAC accumulates.
pub(super) fn gather(function: &Function, workspace: &Workspace) -> Option<Function> {
    let accumulates = &mut |stm: &Stm| matches!(&stm.op, Op::Soac(soac) if soac.accumulators().any(|it| it.is_adjoint));
    function.any_stm(&function.body, accumulates).then(|| {
        let builder = Builder::new(workspace);
        if function.has_marks() {
            builder.keep_marks();
        }
        let copier = &Copier::new(function, &builder);
        let results =
            Gatherer { copier, depth: 0, gathered: FxHashSet::default(), stored: FxHashMap::default() }.function();
        builder.finish(function.name.clone(), results)
    })
}

/// A write that every point of a nest makes once.
struct Site<'f> {
    /// Which of the outermost SOAC's results it goes to.
    result: usize,
    /// The SOACs around it, from the accumulator's own inwards, each directly in the one before.
    path: Vec<&'f Stm>,
    write: &'f Stm,
}

/// What computes a site's value, in order, and which stored values that reads.
#[derive(Default)]
struct Recipe {
    stms: IndexSet<StmId, FxBuildHasher>,
    stored: IndexSet<Var, FxBuildHasher>,
}

fn soac_of(stm: &Stm) -> &Soac {
    let Op::Soac(soac) = &stm.op else { unreachable!("a path has only SOACs") };
    soac
}

impl Site<'_> {
    fn index(&self) -> &[Atom] {
        let Op::Write { index, .. } = &self.write.op else { unreachable!("a site is a write") };
        index
    }

    fn values(&self) -> &[Atom] {
        let Op::Write { values, .. } = &self.write.op else { unreachable!("a site is a write") };
        values
    }

    /// Those that the write is under, inside the accumulator's own SOAC.
    fn checks(&self) -> impl Iterator<Item = Var> {
        self.path[1..].iter().chain([&self.write]).flat_map(|stm| &stm.checks).copied()
    }

    fn axes(&self) -> impl Iterator<Item = lens_ir::Axis> {
        self.path.iter().map(|stm| soac_of(stm).space[0])
    }
}

/// Finds the sites of one SOAC, and how each gets its value.
struct Planner<'f> {
    function: &'f Function,
    /// For each variable that the SOAC binds, how many SOACs of a path are around it.
    levels: FxHashMap<Var, usize>,
}

impl<'f> Planner<'f> {
    fn sites(&mut self, owner: &'f Stm) -> Vec<Site<'f>> {
        let soac = soac_of(owner);
        let mut sites = Vec::new();
        let mut result = 0;
        self.enter(soac, 1);
        for (output, values) in taken(&soac.outputs, &soac.body.results) {
            if let Output::Accumulate(Accumulator { is_adjoint: true, .. }) = output {
                self.follow(values[0], result, &[owner], &mut sites);
            }
            result += output.gives();
        }
        sites.retain(|site| self.is_regular(site));
        sites
    }

    fn enter(&mut self, soac: &Soac, level: usize) {
        let bound = self.function.stms_of(&soac.body).flat_map(|stm| &stm.results);
        self.levels.extend(bound.chain([&soac.space[0].index]).map(|&var| (var, level)));
    }

    /// Goes back from a body's last token, until its first or until a loop or a branch.
    fn follow(&mut self, mut token: Atom, result: usize, path: &[&'f Stm], sites: &mut Vec<Site<'f>>) {
        while let Some(stm) = self.function.def(token) {
            token = match &stm.op {
                Op::Use(earlier) => *earlier,
                Op::Write { token, .. } => {
                    sites.push(Site { result, path: path.to_vec(), write: stm });
                    (*token).into()
                }
                Op::Soac(inner) => {
                    let mut shares =
                        taken(&inner.outputs, &inner.body.results).zip(given(&inner.outputs, &stm.results));
                    let Some(((Output::Relay(relay), last), _)) =
                        shares.find(|(_, (_, results))| token == results[0].into())
                    else {
                        unreachable!("a token comes from a relay")
                    };
                    self.enter(inner, path.len() + 1);
                    self.follow(last[0], result, &[path, &[stm]].concat(), sites);
                    relay.token.into()
                }
                _ => return,
            };
        }
    }

    fn is_outside(&self, atom: Atom) -> bool {
        atom.as_var().is_none_or(|var| !self.levels.contains_key(&var))
    }

    fn is_regular(&self, site: &Site) -> bool {
        let is_axis = |&subscript: &Atom| site.axes().any(|axis| subscript == axis.index.into());
        site.axes().all(|axis| self.is_outside(axis.width))
            && site.index().iter().all(is_axis)
            && site.index().iter().all_unique()
    }

    /// `may_store` says which values the nest may be asked to store.
    fn recipe(&self, site: &Site, may_store: &dyn Fn(Var) -> bool) -> Option<Recipe> {
        let mut recipe = Recipe::default();
        let mut wanted = site.values().iter().filter_map(|value| value.as_var()).chain(site.checks());
        wanted.all(|var| self.need(var, site.path.len(), may_store, &mut recipe)).then_some(recipe)
    }

    fn need(&self, var: Var, innermost: usize, may_store: &dyn Fn(Var) -> bool, recipe: &mut Recipe) -> bool {
        let function = self.function;
        let (Some(&level), Some(id)) = (self.levels.get(&var), function[var].def) else { return true };
        if recipe.stms.contains(&id) || recipe.stored.contains(&var) {
            return true;
        }
        let (stms_before, stored_before) = (recipe.stms.len(), recipe.stored.len());
        let mut is_cheap = match &function[id].op {
            Op::Prim(op, _) => op.is_cheap(),
            op => matches!(op, Op::Use(_) | Op::Assert(..)) || op.viewed().is_some(),
        };
        if is_cheap {
            function.for_each_mention(id, &mut |used| {
                is_cheap = is_cheap && lens_ir::deep(|| self.need(used, innermost, may_store, recipe))
            });
        }
        // Of the values that depend on a stored one, the last before the innermost SOAC is the one to store.
        let is_better_stored = recipe.stored.len() > stored_before && level < innermost && function.ty(var).is_scalar();
        let fits = level + function.ty(var).rank() <= HIGHEST_STORED_RANK
            && function.shape(var).iter().all(|&size| self.is_outside(size));
        if (!is_cheap || is_better_stored) && fits && !matches!(function[id].op, Op::Assert(..)) && may_store(var) {
            recipe.stms.truncate(stms_before);
            recipe.stored.truncate(stored_before);
            recipe.stored.insert(var);
            return true;
        }
        recipe.stms.insert(id);
        is_cheap
    }
}

struct Gatherer<'c> {
    copier: &'c Copier<'c>,
    /// How many SOACs are around the current statement.
    depth: usize,
    /// The results of the writes that are left out.
    gathered: FxHashSet<Var>,
    /// The values to store, each with its array over the SOACs that have been emitted around it.
    stored: FxHashMap<Var, Option<Atom>>,
}

impl<'c> Rewrite<'c> for Gatherer<'c> {
    fn copier(&self) -> &'c Copier<'c> {
        self.copier
    }

    fn stm(&mut self, stm: &'c Stm) -> Vec<Atom> {
        match &stm.op {
            Op::Write { token, .. } if self.gathered.contains(&stm.results[0]) => vec![self.copier.atom(*token)],
            Op::Soac(soac) if soac.epilogue.is_none() && soac.accumulators().any(|it| it.is_adjoint) => self.owner(stm),
            Op::Soac(soac) if soac.epilogue.is_none() => self.soac(soac),
            _ => self.copy(stm),
        }
    }
}

impl<'c> Gatherer<'c> {
    fn owner(&mut self, stm: &'c Stm) -> Vec<Atom> {
        let (copier, b) = (self.copier, self.copier.builder);
        let mut planner = Planner { function: copier.old, levels: FxHashMap::default() };
        let is_product = |site: &Site| self.depth + site.path.len() >= SHALLOWEST_PRODUCT && !site.index().is_empty();
        let (products, others): (Vec<Site>, Vec<Site>) = planner.sites(stm).into_iter().partition(is_product);

        // Inside another SOAC, each of its points would store as much.
        let with_recipe =
            |site: Site<'c>, may_store: &dyn Fn(Var) -> bool| planner.recipe(&site, may_store).map(|it| (site, it));
        let mut plan: Vec<(Site, Recipe)> =
            products.into_iter().filter_map(|site| with_recipe(site, &|_| self.depth == 0)).collect();
        let stored: Vec<Var> = plan.iter().flat_map(|(_, recipe)| &recipe.stored).copied().unique().collect();
        if !plan.is_empty() {
            plan.extend(others.into_iter().filter_map(|site| with_recipe(site, &|var| stored.contains(&var))));
        }
        let elements = |&var: &Var| {
            let (site, _) = plan.iter().find(|(_, recipe)| recipe.stored.contains(&var)).expect("a recipe");
            let widths = site.axes().take(planner.levels[&var]).map(|axis| copier.atom(axis.width));
            b.product(&widths.chain(copier.shape(var)).collect::<Vec<_>>())
        };
        let fits = b.le(stored.iter().map(elements).fold(0.into(), |sum, count| b.add(sum, count)), MOST_STORED);

        b.choose(lens_ir::Selector::If(fits), |arm| {
            let build = |this: &mut Self| {
                if arm == 0 { this.with_gathers(stm, &plan, &stored, &planner.levels) } else { this.soac(soac_of(stm)) }
            };
            b.with_attrs(stm.attrs, || build(self))
        })
    }

    fn with_gathers(
        &mut self,
        stm: &'c Stm,
        plan: &[(Site<'c>, Recipe)],
        stored: &[Var],
        levels: &FxHashMap<Var, usize>,
    ) -> Vec<Atom> {
        self.gathered.extend(plan.iter().map(|(site, _)| site.write.results[0]));
        self.stored.extend(stored.iter().map(|&var| (var, None)));
        let mut results = self.soac(soac_of(stm));
        for (site, recipe) in plan {
            self.gathered.remove(&site.write.results[0]);
            results[site.result] =
                self.copier.builder.at(site.write.origin, || self.gather(site, recipe, levels, results[site.result]));
        }
        stored.iter().for_each(|var| _ = self.stored.remove(var));
        results
    }

    /// With an output for each value to store in it, and without those that nothing writes through any more.
    fn soac(&mut self, old: &'c Soac) -> Vec<Atom> {
        let (copier, b) = (self.copier, self.copier.builder);
        self.depth += 1;
        let mut soac = self.copy_soac(old);
        self.depth -= 1;
        let unwritten = |(output, values): (&Output, &[Atom])| match output {
            Output::Relay(relay) if values[0] == relay.handle.into() => vec![Some(relay.token)],
            Output::Accumulate(it) if values[0] == it.handle.into() => it.dests.iter().copied().map(Some).collect(),
            _ => vec![None; output.gives()],
        };
        let unchanged: Vec<Option<Var>> = taken(&soac.outputs, &soac.body.results).flat_map(unwritten).collect();

        let mut inside = Vec::new();
        if !self.stored.is_empty() {
            copier.old.walk(&old.body, &mut |_, stm| {
                inside.extend(stm.results.iter().filter(|var| self.stored.contains_key(var)))
            });
        }
        let value = |&var: &Var| self.stored[&var].unwrap_or_else(|| copier.atom(var));
        soac.body.results.extend(inside.iter().map(value));
        soac.outputs.extend(inside.iter().map(|_| Output::Map));
        let mut results = b.soac(soac);
        self.stored.extend(inside.into_iter().zip(results.split_off(unchanged.len()).into_iter().map(Some)));
        results.into_iter().zip(unchanged).map(|(result, unchanged)| unchanged.map_or(result, Atom::Var)).collect()
    }

    /// The destination with the site's terms added.
    fn gather(&self, site: &Site<'c>, recipe: &Recipe, levels: &FxHashMap<Var, usize>, dest: Atom) -> Atom {
        let (copier, b) = (self.copier, self.copier.builder);
        let sizes = b.shape(dest);
        let axis_of = |&subscript: &Atom| site.axes().find(|axis| subscript == axis.index.into()).expect("an axis");
        let kept: Vec<_> = site.index().iter().map(axis_of).collect();
        let summed: Vec<_> = site.axes().filter(|axis| !kept.contains(axis)).collect();
        // A nest that is wider than the destination has made no write at all.
        let shape: Vec<Atom> =
            kept.iter().zip(&sizes).map(|(axis, &size)| b.min(copier.atom(axis.width), size)).collect();
        let slice = || shape.iter().map(|&size| Subscript::whole(size));

        let term = |element: &[Atom], rest: &[Atom]| {
            kept.iter()
                .chain(&summed)
                .zip(element.iter().chain(rest))
                .for_each(|(axis, &i)| copier.bind(axis.index, i));
            for &var in &recipe.stored {
                let point: Vec<Atom> = site.axes().take(levels[&var]).map(|axis| copier.atom(axis.index)).collect();
                copier.bind(var, b.read(self.stored[&var].expect("a stored array"), &point));
            }
            let mut plain = copier;
            recipe.stms.iter().for_each(|&id| copier.in_place_of(&copier.old[id], || plain.copy(&copier.old[id])));
            let checks = copier.atoms(&site.checks().collect_vec());
            b.checked(&checks, || copier.atom(site.values()[0]))
        };
        let widths: Vec<Atom> = summed.iter().map(|axis| copier.atom(axis.width)).collect();
        let sums = nest(b, &shape, &mut |element| {
            vec![plus(b, b.read(dest, element), total(b, b.prim_of(dest), &widths, &|rest| term(element, rest)))]
        });
        if shape == sizes[..] { sums[0] } else { b.update(dest, slice(), sums[0]) }
    }
}
