//! The kernels of every test program, through the compilers of real drivers. `tests/drivers/run` sets those up.

mod metal;
mod radv;

use indexmap::IndexMap;
use lens_kernels::Options;
use lens_kernels::code::Kernel;
use lens_passes::{Stage, Target};
use lens_semantics::{File, Fixture, entry_points};
use walkdir::WalkDir;

/// Each with a place where it occurs.
type Kernels = IndexMap<Kernel, String>;

/// The algorithms that the generator chooses, and then the others.
const CHOICES: [&[(&str, &str)]; 3] =
    [&[], &[("atomics", "lock"), ("scan", "two-pass")], &[("atomics", "cas"), ("reduce", "chunks"), ("tiling", "on")]];

fn every_test_kernel() -> Kernels {
    let (db, programs) = test_programs();
    let of_program = |program: File| {
        // The other programs have little for a choice to change.
        let is_about_kernels = program.path(&db).parent().is_some_and(|folder| folder.ends_with("kernels"));
        kernels_of(&db, program, None, if is_about_kernels { &CHOICES } else { &CHOICES[..1] })
    };
    programs.into_iter().flat_map(of_program).collect()
}

/// Of one entry point in `tests/programs/kernels/drivers.fut`.
fn kernels_to_inspect(entry: &str) -> Kernels {
    let (db, programs) = test_programs();
    let program = programs.into_iter().find(|program| program.path(&db).ends_with("drivers.fut")).unwrap();
    kernels_of(&db, program, Some(entry), &CHOICES[..1])
}

fn test_programs() -> (Fixture, Vec<File>) {
    let mut db = Fixture::new("");
    let files = WalkDir::new("../../tests/programs").into_iter().chain(WalkDir::new("../../examples"));
    let programs = db.load(files.map(|file| file.unwrap().into_path()));
    (db, programs)
}

/// Those of every code version, as the runtime launches them on blocks of up to 4 GiB.
fn kernels_of(db: &Fixture, program: File, only: Option<&str>, choices: &[&[(&str, &str)]]) -> Kernels {
    let (path, mut kernels) = (program.path(db), Kernels::new());
    for (_, entry) in entry_points(db, program).iter().filter(|(name, _)| only.is_none_or(|only| name == only)) {
        let expanded = lens_passes::compile(db, *entry, Target::Gpu, Stage::Expand);
        let expanded = expanded.unwrap_or_else(|failure| panic!("{}: {}", path.display(), failure.message));
        for choice in choices {
            let mut options = Options::default();
            choice.iter().for_each(|(name, value)| assert_eq!(options.set(name, value), Ok(true)));
            for kernel in lens_kernels::generate(&expanded.program, &options).program.kernels.values() {
                let place = || format!("{}, {} {choice:?}", path.display(), kernel.name);
                kernels.entry(kernel.code.with_narrow_indices()).or_insert_with(place);
            }
        }
    }
    kernels
}
