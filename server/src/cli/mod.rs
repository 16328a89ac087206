//! The command line. Each command has a file, with its options and its `execute`.

mod bench;
mod check;
mod compare;
mod devices;
mod eval;
mod explain;
mod explore;
mod input;
mod inspect;
mod ir;
mod options;
mod run;
mod runner;
mod study;
mod test;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::CommandFactory;
use lens_ide::{Database, Entry, FailureReport, Fault, contain_panic};
use lens_semantics::File;

use crate::disk::open;
use crate::{codes, dap, disk, excerpt, lsp, system};

/// See the kernels, allocations and run times of Futhark code on its lines.
#[derive(clap::Parser)]
#[command(name = "futhark-lens", version, after_help = EXIT_STATUSES)]
pub enum Command {
    /// Annotate the source with its kernels, versions and allocations
    Explain(explain::Explain),
    /// Write the IR explorer as one self-contained page
    Explore(explore::Explore),
    /// Report every error and warning
    Check(check::Check),
    /// Print a stage of the compiler
    Ir(ir::Ir),
    /// Run an entry point on the arguments on standard input
    Run(run::Run),
    /// Print the value of an expression, which may use all that a file declares
    Eval(eval::Eval),
    /// Show a variable from inside a run, its traces or its first NaN, or check its derivatives
    Inspect(inspect::Inspect),
    /// Run the cases in `-- ==` test blocks
    Test(test::Test),
    /// Time the cases in `-- ==` test blocks
    Bench(bench::Bench),
    /// Check and time changes to a program, or compare it with the reference compiler's build
    Compare(compare::Compare),
    /// Say what a finding, a warning or an error means, with an example
    Code { code: String },
    /// List the devices, and why one is refused
    Devices(devices::Devices),
    /// Serve the Language Server Protocol on standard input and output
    Lsp {
        /// Changes nothing: some editors pass it
        #[arg(long)]
        stdio: bool,
    },
    /// Serve the Debug Adapter Protocol on standard input and output
    Dap,
    /// Print a script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
}

const EXIT_STATUSES: &str = "\
Exit status:
  0  success, perhaps with warnings
  1  the Futhark program or its input is at fault
  2  wrong usage, an unreadable file, a missing device or a time limit
  3  an internal error, or a feature that futhark-lens lacks";

impl Command {
    /// Exits without freeing the database, which would take a good part of a short command's time.
    pub fn execute_and_exit(self) -> ! {
        system::exit_on_faults();
        let db = disk::database();
        let Err(failure) = contain_panic(|| self.execute(&db)) else { std::process::exit(0) };
        excerpt::print_failure(&db, &failure);
        std::process::exit(failure.fault as i32)
    }

    fn execute(self, db: &Database) -> Result<(), FailureReport> {
        match self {
            Command::Explain(explain) => explain.execute(db),
            Command::Explore(explore) => explore.execute(db),
            Command::Check(check) => check.execute(db),
            Command::Ir(ir) => ir.execute(db),
            Command::Run(run) => run.execute(db),
            Command::Eval(eval) => eval.execute(db),
            Command::Inspect(inspect) => inspect.execute(db),
            Command::Dap => dap::serve(db),
            Command::Test(test) => test.execute(),
            Command::Bench(bench) => bench.execute(db),
            Command::Compare(compare) => compare.execute(db),
            Command::Code { code } => {
                let entry = codes::entry(&code)
                    .ok_or_else(|| Fault::Environment.because(format_args!("there is no code `{code}`")))?;
                print(|out| out.write_all(entry.as_bytes()))
            }
            Command::Devices(devices) => devices.execute(),
            Command::Lsp { .. } => std::process::exit(lsp::serve().map_err(|error| Fault::Environment.because(error))?),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Command::command(), "futhark-lens", &mut script);
                // For bash, clap_complete 4.6 spells a name with a hyphen in two ways, and then finds no subcommand.
                let script = String::from_utf8_lossy(&script).replace("futhark__subcmd__lens", "futhark__lens");
                print(|out| out.write_all(script.as_bytes()))
            }
        }
    }
}

/// The `.fut` files in each folder, and any other path as it is. Never empty.
fn find_programs(paths: &[PathBuf]) -> Result<Vec<PathBuf>, FailureReport> {
    let mut programs = Vec::new();
    for path in paths {
        if !path.is_dir() {
            programs.push(path.clone());
            continue;
        }
        for entry in walkdir::WalkDir::new(path).sort_by_file_name() {
            let found = entry.map_err(|error| Fault::Environment.because(error))?.into_path();
            programs.extend((disk::is_program(&found) && found.is_file()).then_some(found));
        }
    }
    if programs.is_empty() { Err(Fault::Environment.because("found no .fut files")) } else { Ok(programs) }
}

/// A program that has no errors.
fn open_valid(db: &Database, path: &Path) -> Result<File, FailureReport> {
    let file = open(db, path)?;
    let mut errors = lens_ide::cold_program_diagnostics(db, file);
    errors.retain(|diagnostic| diagnostic.is_error());
    check::report(db, &errors).map(|()| file)
}

/// The named entry point, or all of them, of a program that has no errors.
fn entries(db: &Database, path: &Path, name: Option<&str>) -> Result<Vec<Entry>, FailureReport> {
    let entries = Entry::select(db, open_valid(db, path)?, name)?;
    if entries.is_empty() {
        let advice =
            "write `entry` in place of `def`, name a file that imports this one, or give `explain` a `--function`";
        excerpt::print_warning(&format!("{} has no entry point: {advice}", path.display()));
    }
    Ok(entries)
}

/// Reports each failure, and fails as the worst does.
fn report_all(db: &Database, mut failures: Vec<FailureReport>) -> Result<(), FailureReport> {
    failures.sort_by_key(|failure| failure.fault);
    let worst = failures.pop();
    failures.iter().for_each(|failure| excerpt::print_failure(db, failure));
    worst.map_or(Ok(()), Err)
}

/// Writes to standard output. A reader that stops early, as `head` does, is no error.
fn print(write: impl FnOnce(&mut io::BufWriter<io::StdoutLock>) -> io::Result<()>) -> Result<(), FailureReport> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Fault::Environment.because(format_args!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}

fn write_file(path: &Path, contents: &str) -> Result<(), FailureReport> {
    let unwritable = |error| Fault::Environment.because(format_args!("cannot write {}: {error}", path.display()));
    std::fs::write(path, contents).map_err(unwritable)
}
