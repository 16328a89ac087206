//! `devices`: what programs can run on, and why a device is refused.

use std::io::Write;
use std::path::PathBuf;

use clap::ValueEnum;
use itertools::Itertools;
use lens_ide::{FailureReport, STACK_BYTES, format};

use crate::engine::{DeviceChoice, DeviceKind, Engine};
use crate::reference;
use crate::worker::{Deadline, PROBE_LIMIT, Worker};

#[derive(clap::Args)]
pub struct Devices {
    /// The reference compiler [default: futhark]
    #[arg(long, value_name = "PROGRAM")]
    futhark: Option<PathBuf>,
}

impl Devices {
    pub fn execute(self) -> Result<(), FailureReport> {
        let mut rows = own_rows()?;
        rows.extend(reference_rows(&DeviceChoice { futhark: self.futhark, ..DeviceChoice::default() }));
        super::print(|out| format::columns(&rows).iter().try_for_each(|row| writeln!(out, "{row}")))
    }
}

/// Each back end builds and runs a small program, all at once.
fn reference_rows(choice: &DeviceChoice) -> Vec<[String; 3]> {
    if let Err(failure) = reference::find(choice.futhark()) {
        return vec![["futhark:…".to_owned(), failure.message, String::new()]];
    }
    let row = |backend| {
        let choice = choice.reference(backend);
        match Worker::default().probe(&choice, &Deadline::after(PROBE_LIMIT)) {
            Ok(device) => [choice.kind.to_string(), device, String::new()],
            Err(failure) => {
                [choice.kind.to_string(), format!("refused: {}", format::gist(&failure.message)), String::new()]
            }
        }
    };
    let backends = DeviceKind::value_variants().iter().filter_map(|kind| kind.backend());
    std::thread::scope(|scope| {
        let probes =
            backends.map(|backend| scope.spawn(move || stacker::grow(STACK_BYTES, || row(backend)))).collect_vec();
        probes.into_iter().filter_map(|probe| probe.join().ok()).collect()
    })
}

fn own_rows() -> Result<Vec<[String; 3]>, FailureReport> {
    let mut rows = Vec::new();
    for (adapter, number) in lens_vulkan::adapters().into_iter().zip(1..) {
        let kind = if adapter.is_gpu { "GPU" } else { "software" };
        let status = match adapter.refusal {
            Some(refusal) => format!("refused: {refusal}"),
            None if adapter.lacks.is_empty() => kind.to_owned(),
            None => format!("{kind}, without {}", adapter.lacks.iter().join(", ")),
        };
        rows.push([format!("vulkan {number}"), format!("{}, {}", adapter.name, adapter.driver), status]);
    }
    if rows.is_empty() {
        rows.push(["vulkan", "no driver found", ""].map(String::from));
    }
    rows.push(match Engine::open(&DeviceKind::Cpu.into()) {
        Ok(cpu) => ["cpu".to_owned(), cpu.info.name, String::new()],
        Err(failure) => ["cpu".to_owned(), String::new(), format!("refused: {}", failure.message)],
    });
    rows.push(["interpreter", "the IR interpreter", ""].map(String::from));
    let default = Engine::open(&DeviceKind::Auto.into())?.info;
    rows.push(["auto".to_owned(), default.name, default.why_not_gpu.unwrap_or_default()]);
    Ok(rows)
}
