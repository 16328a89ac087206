//! The `futhark-lens` binary: a command line, a language server, and the worker process in which both run programs.
//!
//! This is the only crate that reads files or speaks LSP. What it shows comes from `lens_ide`, so [`cli`] and [`lsp`]
//! only translate, and [`explorer`] wraps the same answers in a page. An [`engine`] runs an [`executable`] on a device. It
//! lives in a [`worker`] wherever something has to outlast the run, and [`system`] guards the process that holds it.

mod callable;
mod ceilings;
mod cli;
mod codes;
mod compare;
mod dap;
mod disk;
mod engine;
mod excerpt;
mod executable;
mod explorer;
mod inspect;
mod lsp;
mod property;
mod reference;
mod system;
mod worker;

use std::backtrace::{Backtrace, BacktraceStatus};
use std::panic::PanicHookInfo;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    std::panic::set_hook(Box::new(log_panic));
    // This is no subcommand, since completion scripts would offer even a hidden one.
    if std::env::args_os().skip(1).eq([worker::FLAG]) {
        return stacker::grow(lens_ide::STACK_BYTES, worker::serve);
    }
    if std::env::args_os().skip(1).eq([lens_reference::KEEPER_FLAG]) {
        std::process::exit(lens_reference::keep().is_err().into());
    }
    let command = cli::Command::parse();
    stacker::grow(lens_ide::STACK_BYTES, || command.execute_and_exit())
}

/// Whoever catches the panic reports what it cost. This only says where the bug is.
fn log_panic(panic: &PanicHookInfo) {
    let place = panic.location().map(ToString::to_string).unwrap_or_default();
    eprintln!("futhark-lens has a bug at {place}: {}", panic.payload_as_str().unwrap_or_default());
    let backtrace = Backtrace::capture();
    if backtrace.status() == BacktraceStatus::Captured {
        eprintln!("{backtrace}");
    }
}
