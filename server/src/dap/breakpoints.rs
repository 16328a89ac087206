//! The breakpoints that the user has set, by the sites that they lie on.

use std::collections::HashMap;
use std::path::PathBuf;

use lens_ide::Database;
use lens_ide::debug::Debuggee;
use lens_semantics::File;
use serde::Deserialize;
use serde_json::{Value, json};

use super::wire::{Answer, Request, Wire};

#[derive(Deserialize)]
struct Arguments {
    source: Source,
    #[serde(default)]
    breakpoints: Vec<Wanted>,
}

#[derive(Deserialize)]
struct Source {
    path: PathBuf,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Wanted {
    line: u32,
    column: Option<u32>,
    condition: Option<String>,
    hit_condition: Option<String>,
}

pub struct Breakpoint {
    file: File,
    pub condition: Option<String>,
    /// How many more hits it lets pass.
    pub skips: u64,
}

#[derive(Default)]
pub struct Breakpoints {
    /// By their ids.
    pub all: Vec<Breakpoint>,
    by_site: HashMap<u32, Vec<usize>>,
}

impl Breakpoints {
    /// The ids of those that lie there.
    pub fn at(&self, site: u32) -> &[usize] {
        self.by_site.get(&site).map_or(&[], Vec::as_slice)
    }

    /// Replaces those of one file.
    pub fn set(&mut self, db: &Database, wire: &Wire, debuggee: &Debuggee, request: &Request) -> Answer {
        let Arguments { source, breakpoints } = request.arguments()?;
        let file = db.file(&source.path);
        self.by_site.retain(|_, ids| self.all[ids[0]].file != file);
        let set = |wanted| {
            self.add(db, wire, debuggee, file, wanted)
                .unwrap_or_else(|why| json!({ "verified": false, "message": why }))
        };
        Ok(json!({ "breakpoints": breakpoints.into_iter().map(set).collect::<Vec<_>>() }))
    }

    fn add(
        &mut self,
        db: &Database,
        wire: &Wire,
        debuggee: &Debuggee,
        file: File,
        wanted: Wanted,
    ) -> Result<Value, &'static str> {
        let filled = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
        let first_hit = filled(wanted.hit_condition).map_or(Ok(1), |count| count.trim().parse::<u64>());
        let skips = first_hit.map_err(|_| "The hit count is a number: the first hit to stop at.")?.saturating_sub(1);
        let placed =
            wire.offset(db, file, wanted.line, wanted.column).and_then(|offset| debuggee.breakpoint(file, offset));
        let (span, sites) = placed.ok_or("The entry point runs no code here.")?;
        let id = self.all.len();
        sites.into_iter().for_each(|site| self.by_site.entry(site).or_default().push(id));
        self.all.push(Breakpoint { file, condition: filled(wanted.condition), skips });
        let mut placed = wire.place(db, span);
        (placed["id"], placed["verified"]) = (id.into(), true.into());
        // Editors draw a second marker for a column.
        if wanted.column.is_none()
            && let Some(fields) = placed.as_object_mut()
        {
            fields.remove("column");
        }
        Ok(placed)
    }
}
