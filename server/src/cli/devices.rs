//! `devices`: what programs can run on, and why a device is refused.

use std::io::Write;

use itertools::Itertools;
use lens_ide::{FailureReport, format};

use crate::engine::{DeviceKind, Engine};

pub fn execute() -> Result<(), FailureReport> {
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
    super::print(|out| format::columns(&rows).iter().try_for_each(|row| writeln!(out, "{row}")))
}
