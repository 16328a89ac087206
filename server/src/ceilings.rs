//! Keeps what has been measured of each device's limits in the user's cache folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use lens_runtime::Device;
use lens_runtime::profile::Ceilings;
use serde::{Deserialize, Serialize};

/// A busy machine gives low figures, so the first few processes each measure, and the best figures stay.
const OCCASIONS: u32 = 3;

/// By the device's name.
type Known = BTreeMap<String, Best>;

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Best {
    ceilings: Ceilings,
    occasions: u32,
}

/// A cache that cannot be read or written only costs the time to measure again.
pub fn of(device: &mut dyn Device, before_measuring: impl FnOnce()) -> Option<Ceilings> {
    let path = path();
    let mut known = path.as_deref().and_then(read).unwrap_or_default();
    let earlier = known.get(device.name()).copied();
    if let Some(best) = earlier.filter(|best| best.occasions >= OCCASIONS) {
        return Some(best.ceilings);
    }
    before_measuring();
    let best = improve(earlier, Ceilings::measure(device).ok()?);
    known.insert(device.name().to_owned(), best);
    if let Some(path) = path {
        _ = write(&path, &known);
    }
    Some(best.ceilings)
}

/// The arithmetic that a device reaches depends on our code too, so each version has its own file.
fn path() -> Option<PathBuf> {
    Some(dirs::cache_dir()?.join(env!("CARGO_PKG_NAME")).join(concat!("limits-", env!("CARGO_PKG_VERSION"), ".json")))
}

fn read(path: &Path) -> Option<Known> {
    serde_json::from_slice(&std::fs::read(path).ok()?).ok()
}

fn write(path: &Path, known: &Known) -> std::io::Result<()> {
    let folder = path.parent().expect("the file is in a folder");
    std::fs::create_dir_all(folder)?;
    let file = tempfile::NamedTempFile::new_in(folder)?;
    serde_json::to_writer_pretty(&file, known)?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}

fn improve(earlier: Option<Best>, new: Ceilings) -> Best {
    let Some(Best { ceilings: old, occasions }) = earlier else { return Best { ceilings: new, occasions: 1 } };
    let float_operations = [0, 1].map(|width| old.float_operations[width].max(new.float_operations[width]));
    let (bytes, launch) = (old.bytes.max(new.bytes), old.launch.min(new.launch));
    Best { ceilings: Ceilings { bytes, float_operations, launch }, occasions: occasions + 1 }
}

#[test]
fn the_best_of_each_figure_is_kept() {
    let ceilings = |bytes, single, micros| Ceilings {
        bytes,
        float_operations: [Some(single), None],
        launch: std::time::Duration::from_micros(micros),
    };
    let second = improve(Some(improve(None, ceilings(5, 9, 4))), ceilings(7, 3, 6));
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("cache/limits.json");
    write(&path, &Known::from([("a device".to_owned(), second)])).unwrap();
    let kept = read(&path).unwrap()["a device"];
    assert_eq!((kept.ceilings, kept.occasions), (ceilings(7, 9, 4), 2));
}
