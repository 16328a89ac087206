//! Answers about small programs. In a fixture, `$0` is the cursor and a line `-- file: NAME` starts another file.

mod actions;
mod claims;
mod comparisons;
mod derivatives;
mod explorer;
mod findings;
mod formulas;
mod hovers;
mod kernels;
mod large;
mod overviews;
mod profiles;
mod promises;
mod targets;
mod tiling;
mod why_not;

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use lens_semantics::{File, Span};
use lens_syntax::TextSize;

use crate::{Database, Disk, Entry, Stamp, Workbench};

pub(crate) struct Fixture {
    pub db: Database,
    /// The first file, `main.fut`, is open.
    pub workbench: Workbench,
    pub root: File,
    /// The file with the cursor, or else the first.
    pub file: File,
    pub offset: TextSize,
}

struct Files(HashMap<PathBuf, String>);

impl Fixture {
    pub fn new(source: &str) -> Fixture {
        let source = format!("main.fut\n{source}");
        let files = source.split("-- file: ").map(|file| file.split_once('\n').expect("a name, then a text"));
        let (name, offset) =
            files.clone().find_map(|(name, text)| Some((name, text.find("$0")?))).unwrap_or(("main.fut", 0));
        let db =
            Database::new(Arc::new(Files(files.map(|(name, text)| (name.into(), text.replace("$0", ""))).collect())));
        let (root, file) = (db.file(Path::new("main.fut")), db.file(Path::new(name)));
        let mut workbench = Workbench::default();
        workbench.open_files.push(root);
        Fixture { db, workbench, root, file, offset: TextSize::new(offset as u32) }
    }

    pub fn entry(&self, name: &str) -> Entry {
        Entry::named(&self.db, self.root, name).expect("the fixture has this entry point")
    }

    pub fn text(&self, span: Span) -> &str {
        &span.file.text(&self.db).expect("the file exists")[span.range]
    }

    /// Replaces the first occurrence in `main.fut`.
    pub fn edit(&mut self, old: &str, new: &str) {
        let text = self.root.text(&self.db).expect("the file exists").replacen(old, new, 1);
        self.root.set_text(&mut self.db, Some(&text));
    }
}

impl Disk for Files {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        Ok(self.0.get(path).ok_or(io::ErrorKind::NotFound)?.clone().into_bytes())
    }

    fn stamp(&self, path: &Path) -> io::Result<Stamp> {
        Ok(Stamp { bytes: self.read(path)?.len() as u64, modified: SystemTime::UNIX_EPOCH })
    }

    fn list(&self, folder: &Path) -> Vec<String> {
        let inside = self.0.keys().filter_map(|path| path.strip_prefix(folder).ok()?.to_str());
        inside.filter_map(|path| path.split_inclusive('/').next()).map(str::to_owned).collect()
    }
}

/// Each thread fills a table of `m` prefix sums.
const TABLES: &str = "\
-- ==
-- random input { 500i64 [4000]f32 }
def table (m: i64) (x: f32) = loop t = replicate m x for i < m - 1 do t with [i + 1] = t[i] + x
entry main [n] (m: i64) (xs: [n]f32) : [n]f32 = map (\\x -> (table m x)[i64.f32 x % m]) xs
";

/// A nest that gets all three code versions.
const ROWS: &str = "\
-- ==
-- input { [[1f32, 3], [2f32, 2]] }
-- random input { [100][64]f32 }
entry main [m] [n] (rows: [m][n]f32) : [m][n]f32 =
  map (\\row ->
         let total = f32.sum row
         in scan (+) 0 (map (/ total) row))
      rows
";

/// Puts the cursor at the start of the first `text`.
fn at(source: &str, text: &str) -> String {
    source.replacen(text, &format!("$0{text}"), 1)
}
