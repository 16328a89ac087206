//! The explorer page, and the one stage of it that another program writes.
//!
//! The page's script is built from `editors/vscode/explorer` by `npm run explorer` there.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use lens_ide::{Database, Exploration, ForeignStage, Target};
use lens_semantics::{File, program_files};

pub const REFERENCE_STAGE: &str = "futhark dev";

/// A page that holds these explorations. Without any, it expects an editor to send them.
pub fn page(explorations: &[Exploration]) -> String {
    // No text of the user's may end the element that holds it.
    let data = serde_json::to_string(explorations).expect("plain data").replace('<', "\\u003c");
    let (style, script) = (include_str!("../explorer/page.css"), include_str!("../explorer/page.js"));
    format!(include_str!("../explorer/page.html"), style = style, data = data, script = script)
}

/// Whether the reference compiler is installed.
pub fn has_reference(futhark: &Path) -> bool {
    let paths = std::env::var_os("PATH").unwrap_or_default();
    let is_program = |path: PathBuf| path.is_file() || path.with_extension(std::env::consts::EXE_EXTENSION).is_file();
    std::env::split_paths(&paths).map(|folder| folder.join(futhark)).any(is_program)
}

/// The command that lists the program as the reference compiler has it, or why it would list another text.
pub fn reference_command(futhark: &Path, db: &Database, file: File, target: Target) -> Result<Command, String> {
    let is_saved = |file: &File| std::fs::read_to_string(file.path(db)).ok().as_deref() == file.text(db);
    if !program_files(db, file).iter().filter(|file| !file.is_prelude(db)).all(is_saved) {
        return Err("`futhark` reads the files on disk: save them to see its IR.".to_owned());
    }
    let (path, mut command) = (file.path(db), Command::new(futhark));
    let pipeline = if target == Target::Gpu { "--gpu-mem" } else { "--mc-mem" };
    command.args(["dev", pipeline, "--"]).args(path.file_name()).stdin(Stdio::null());
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).map(|folder| command.current_dir(folder));
    Ok(command)
}

/// Takes seconds, so it must not hold up the database.
pub fn reference_stage(command: Result<Command, String>) -> ForeignStage {
    let listing = command.and_then(|mut command| match command.output() {
        Ok(output) if output.status.success() => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        Ok(output) => Err(String::from_utf8_lossy(&output.stderr).into_owned()),
        Err(error) => Err(format!("cannot run `futhark`: {error}")),
    });
    ForeignStage { name: REFERENCE_STAGE, listing }
}
