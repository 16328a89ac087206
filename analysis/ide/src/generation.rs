//! The queries that generate an entry point's kernels.
//!
//! Each statement that launches kernels is a [`Site`]. Sites and kernels are keyed by content, so an edit generates only
//! those whose code it changes.

use std::sync::Arc;

use lens_kernels::code::Kernel;
use lens_kernels::{Generated, Options, Remark, Site, SiteCode, generate_by_sites};
use lens_passes::{Bulky, Stage, cancellable};
use lens_semantics::{Db, Def};
use lens_spirv::Features;
use lens_syntax::SmolStr;

use crate::{Database, Entry, FailureReport, Target, contain_panic};

impl Entry {
    /// The host program and its kernels. Their origins are those of [`Stage::Expand`].
    pub fn kernels<'db>(&self, db: &'db Database, options: &Options) -> Result<&'db Generated, FailureReport> {
        self.code(db, Stage::Expand)?;
        contain_panic(|| {
            Ok(generate(db, self.def, self.target(), options.clone()).as_deref().expect("the passes succeeded"))
        })
    }

    /// The same with default options, but the database keeps none of it.
    pub(crate) fn fresh_kernels(&self, db: &Database) -> Result<Generated, FailureReport> {
        let code = self.code(db, Stage::Expand)?;
        let options = self.target().adapt(Options::default());
        contain_panic(|| Ok(lens_kernels::generate(&code.compiled.program, &options)))
    }

    /// Why its kernels have the algorithms that they have: all of them, or only those of some sites.
    pub(crate) fn algorithms<'db>(
        &self,
        db: &'db Database,
        mut sites: Option<Vec<SmolStr>>,
    ) -> Result<&'db [Remark], FailureReport> {
        self.code(db, Stage::Expand)?;
        // They are the query's key, so their order must not matter.
        if let Some(names) = &mut sites {
            names.sort_unstable();
        }
        contain_panic(|| Ok(algorithms(db, self.def, self.target(), sites).as_slice()))
    }

    /// What its kernels need of a GPU, in all code versions together.
    pub(crate) fn needs<'db>(&self, db: &'db Database, options: &Options) -> Result<&'db Features, FailureReport> {
        self.on(Target::Gpu).kernels(db, options)?;
        contain_panic(|| Ok(needs(db, self.def, options.clone())))
    }
}

#[salsa::tracked]
fn generate(db: &dyn Db, entry: Def, target: Target, options: Options) -> Option<Bulky<Generated>> {
    let expanded = lens_passes::compile(db, entry, target.into(), Stage::Expand).ok()?;
    let options = target.adapt(options);
    let remembered = |site| generated_site(db, Arc::new(site), ()).clone();
    Some(Bulky::new(cancellable(db, |cancel| generate_by_sites(&expanded.program, &options, cancel, &remembered))))
}

#[salsa::tracked]
fn algorithms(db: &dyn Db, entry: Def, target: Target, sites: Option<Vec<SmolStr>>) -> Vec<Remark> {
    let Ok(expanded) = lens_passes::compile(db, entry, target.into(), Stage::Expand) else { return Vec::new() };
    let options = target.adapt(Options::default());
    let remembered = |site| generated_site(db, Arc::new(site), ()).clone();
    cancellable(db, |cancel| lens_kernels::remarks(&expanded.program, &options, sites.as_deref(), cancel, &remembered))
}

/// Salsa interns a query's arguments only if there are several, hence the `()`.
#[salsa::tracked(no_eq)]
fn generated_site(db: &dyn Db, site: Arc<Site>, (): ()) -> Arc<SiteCode> {
    cancellable(db, |cancel| Arc::new(site.generate(cancel)))
}

#[salsa::tracked]
fn needs(db: &dyn Db, entry: Def, options: Options) -> Features {
    let kernels = generate(db, entry, Target::Gpu, options).iter().flat_map(|it| it.program.kernels.values());
    kernels.flat_map(|kernel| kernel_needs(db, kernel.code.clone(), ())).copied().collect()
}

#[salsa::tracked]
fn kernel_needs(db: &dyn Db, kernel: Arc<Kernel>, (): ()) -> Features {
    cancellable(db, |cancel| lens_spirv::needs(&kernel, cancel))
}
