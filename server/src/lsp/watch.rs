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
#[derive(PartialEq)]
struct Sighting {
    root: File,
    path: PathBuf,
    stamp: Option<Stamp>,
    kind: Kind,
}

#[derive(PartialEq)]
enum Kind {
    Source,
    /// By the last run, when it had this stamp.
    Read(Option<Stamp>),
    /// For the next run.
    Selected,
}

impl Server {
    pub(super) fn watch_dependencies(&self) {
        let server = self.clone();
        tokio::spawn(async move {
            let mut known = Vec::new();
            loop {
                tokio::time::sleep(INTERVAL).await;
                let has_benches = server.state().current.workbench.benches().next().is_some();
                if has_benches && let Ok(sightings) = server.read((), look).await {
                    server.follow_changes(&sightings, &known);
                    known = sightings;
                }
            }
        });
    }

    fn follow_changes(&self, sightings: &[Sighting], known: &[Sighting]) {
        let stamps: HashMap<_, _> = known.iter().map(|sighting| (&sighting.path, &sighting.stamp)).collect();
        let mut has_new_source = false;
        let mut roots = Vec::new();
        for sighting @ Sighting { root, path, stamp, kind } in sightings {
            let before = stamps.get(path).copied();
            match kind {
                // Reading it again tells whether one that is seen for the first time has changed.
                Kind::Source => has_new_source |= before != Some(stamp),
                _ if before.is_some_and(|before| before != stamp) => roots.push(*root),
                // It changed while it was not being watched.
                Kind::Read(then) if then != stamp && !known.contains(sighting) => roots.push(*root),
                Kind::Read(_) | Kind::Selected => {}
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
        let read = in_run.iter().map(|file| (file.path.clone(), Kind::Read(file.stamp)));
        for (path, kind) in read.chain(selected.into_iter().map(|file| (file.path, Kind::Selected))) {
            sightings.push(Sighting { root, stamp: FileSystem.stamp(&path).ok(), path, kind });
        }
    }
    Ok(sightings)
}
