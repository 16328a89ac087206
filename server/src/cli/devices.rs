//! `devices`: what programs can run on, and why a device is refused.

use std::io::Write;

use lens_ide::{Failure, format};

use crate::engine::{DeviceChoice, Engine};

pub fn execute() -> Result<(), Failure> {
    let mut rows = Vec::new();
    for adapter in lens_vulkan::adapters() {
        let kind = if adapter.is_gpu { "GPU" } else { "software" };
        let status = adapter.refusal.map_or(kind.to_owned(), |refusal| format!("refused: {refusal}"));
        rows.push(["vulkan".to_owned(), format!("{}, {}", adapter.name, adapter.driver), status]);
    }
    if rows.is_empty() {
        rows.push(["vulkan", "no driver found", ""].map(String::from));
    }
    rows.push(match Engine::open(DeviceChoice::Cpu) {
        Ok(cpu) => ["cpu".to_owned(), cpu.info.name, String::new()],
        Err(failure) => ["cpu".to_owned(), String::new(), format!("refused: {}", failure.message)],
    });
    rows.push(["interpreter", "the IR interpreter", ""].map(String::from));
    let default = Engine::open(DeviceChoice::Auto)?;
    rows.push(["auto", &default.info.name, ""].map(String::from));
    super::print(|out| format::columns(&rows).iter().try_for_each(|row| writeln!(out, "{row}")))
}
