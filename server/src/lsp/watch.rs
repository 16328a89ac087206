//! Notices changes to the files that runs depend on: data, tuning, and source that no editor holds.
//!
//! It polls. Few editors watch the disk, none outside the workspace, and the files are few.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use itertools::Itertools;
use lens_ide::{Disk, Entry, FailureReport, Stamp};
use lens_semantics::{File, program_files};

use super::{Server, Snapshot};
use crate::disk::FileSystem;

const INTERVAL: Duration = Duration::from_millis(500);

/// A file that an entry point in `root` depends on.
struct Sighting {
    root: File,
    path: PathBuf,
    stamp: Option<Stamp>,
    kind: Kind,
}

enum Kind {
    Source,
    /// With its stamp in the last run, or else the present one.
    Data(Option<Stamp>),
}

impl Server {
    pub(super) fn watch_dependencies(&self) {
        let server = self.clone();
        tokio::spawn(async move {
            let mut known = HashMap::new();
            loop {
                tokio::time::sleep(INTERVAL).await;
                let has_benches = server.state().current.workbench.benches().next().is_some();
                if has_benches && let Ok(sightings) = server.read((), look).await {
                    server.follow_changes(&sightings, &known);
                    known = sightings.into_iter().map(|sighting| (sighting.path, sighting.stamp)).collect();
                }
            }
        });
    }

    fn follow_changes(&self, sightings: &[Sighting], known: &HashMap<PathBuf, Option<Stamp>>) {
        let (mut has_new_source, mut roots) = (false, Vec::new());
        for Sighting { root, path, stamp, kind } in sightings {
            match kind {
                // Reading it again tells whether one that is seen for the first time has changed.
                Kind::Source => has_new_source |= known.get(path) != Some(stamp),
                Kind::Data(in_run) => roots.extend((known.get(path).unwrap_or(in_run) != stamp).then_some(*root)),
            }
        }
        if has_new_source {
            self.reload();
        }
        if !roots.is_empty() {
            self.refresh_workbench();
            self.run_live_entries(roots.into_iter().unique().collect());
        }
    }
}

/// The dependencies of each entry point that is live or has run.
fn look(Snapshot { db, workbench, documents, .. }: &Snapshot, (): ()) -> Result<Vec<Sighting>, FailureReport> {
    let mut sightings = Vec::new();
    for (&(root, ref name), bench) in
        workbench.benches().filter(|(_, bench)| bench.setup.is_live || bench.last().is_some())
    {
        let Ok(entry) = Entry::named(db, root, name) else { continue };
        for source in program_files(db, root).iter().filter(|it| !it.is_prelude(db) && !documents.contains_key(*it)) {
            let path = source.path(db).to_owned();
            sightings.push(Sighting { root, stamp: FileSystem.stamp(&path).ok(), path, kind: Kind::Source });
        }
        let in_run = bench.last().map_or(&[][..], |trial| &trial.conditions.files);
        let selected = workbench.input(db, &entry).map(|input| entry.dependencies(db, &input)).unwrap_or_default();
        for file in in_run.iter().chain(&selected).unique_by(|file| &file.path) {
            let (path, kind) = (file.path.clone(), Kind::Data(file.stamp));
            sightings.push(Sighting { root, stamp: FileSystem.stamp(&path).ok(), path, kind });
        }
    }
    Ok(sightings)
}
