//! A program that the reference compiler has built.

use std::hash::{BuildHasher, Hash, Hasher};
use std::process::Stdio;
use std::time::Duration;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHasher};

use crate::position::RANGE;
use crate::server::Server;
use crate::workspace::Workspace;
use crate::{Backend, Compiler, Error, Sources};

/// Its name in the workspace.
pub(crate) const EXECUTABLE: &str = "program";
/// Parts of the names of OpenCL devices that are a CPU, since the log does not give a device's kind.
const SOFTWARE_DEVICES: [&str; 6] = ["pthread", "basic-", "cpu", "llvmpipe", "processor", "oclgrind"];

pub struct Build {
    pub(crate) workspace: Workspace,
    pub backend: Backend,
    /// The name of the device that a back end for GPUs takes.
    pub device: Option<String>,
    /// The names of the tuning parameters.
    pub params: Vec<String>,
    fingerprint: u64,
    /// What every server is started with.
    pub(crate) arguments: Vec<String>,
    /// Before 0.26.1, an entry point that returns a tuple has an output for each part.
    pub(crate) unpacks_tuples: bool,
}

impl Compiler {
    /// It has no time limit. `entry` is any entry point, and `gpu` a part of the name of the device to take.
    pub fn build(&self, backend: Backend, sources: &Sources, entry: &str, gpu: Option<&str>) -> Result<Build, Error> {
        let workspace = Workspace::new()?;
        let executable = workspace.folder.join(EXECUTABLE);
        let arguments = [&backend.to_string(), "--server", "-w", "-o", &executable.to_string_lossy()];
        self.output_in(&workspace, &arguments, sources, Duration::MAX)?;
        let code = std::fs::read(executable.with_extension("c"))?;

        let listing = workspace.command(&executable)?.arg("--print-params").stdout(Stdio::piped()).output()?.stdout;
        let listing = String::from_utf8_lossy(&listing);
        let params = listing.lines().filter_map(|line| line.split(' ').next()).map(str::to_owned).collect();

        let arguments = Vec::from_iter(gpu.filter(|_| backend.is_for_gpu()).map(|gpu| format!("--device={gpu}")));
        let mut server = Server::start(&workspace, &[&arguments[..], &["--log".to_owned()]].concat())?;
        let named = |line: &str| Some(line.strip_prefix("Using device")?.split_once(": ")?.1.to_owned());
        let device = workspace.standard_error().lines().find_map(named);
        // A server ends at a command that it does not know, so this one is asked nothing else.
        let unpacks_tuples = server.ask(&["outputs", entry]).is_ok();
        drop(server);

        let fingerprint = fingerprint(&String::from_utf8_lossy(&code));
        Ok(Build { workspace, backend, device, params, fingerprint, arguments, unpacks_tuples })
    }
}

impl Build {
    /// Runs with the same one have the same code and parameters.
    pub fn fingerprint_with(&self, params: &[(String, i64)]) -> u64 {
        let known: Vec<_> = params.iter().filter(|(name, _)| self.params.contains(name)).collect();
        FxBuildHasher.hash_one((self.fingerprint, known))
    }

    /// Whether it runs on a real GPU, and not on a software driver.
    pub fn is_on_gpu(&self) -> bool {
        let is_software = |name: String| SOFTWARE_DEVICES.iter().any(|part| name.contains(part));
        match self.backend {
            Backend::Opencl => !self.device.as_deref().map(str::to_lowercase).is_none_or(is_software),
            backend => backend.is_for_gpu(),
        }
    }
}

/// Of generated C, apart from what any edit changes: source positions, and the numbers that make names unique.
fn fingerprint(code: &str) -> u64 {
    let mut hasher = FxHasher::default();
    let mut numbers = IndexSet::new();
    for line in code.lines() {
        let line = if line.contains(".fut:") { RANGE.replace_all(line, "") } else { line.into() };
        for piece in line.split('_') {
            let rest = piece.trim_start_matches(|it: char| it.is_ascii_digit());
            let number = piece[..piece.len() - rest.len()].parse::<u64>().ok();
            let order_of_appearance = number.map(|number| numbers.insert_full(number).0);
            (order_of_appearance, rest).hash(&mut hasher);
        }
    }
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::fingerprint;

    #[test]
    fn code_is_the_same_whatever_its_positions_and_names() {
        let code = fingerprint("x_10 = y_11 + 2; at(\"a.fut:1:2-9\");");
        assert_eq!(code, fingerprint("x_31 = y_35 + 2; at(\"a.fut:1:16-2:3\");"));
        assert_ne!(code, fingerprint("x_10 = y_10 + 2; at(\"a.fut:1:2-9\");"));
        assert_ne!(code, fingerprint("x_10 = y_11 + 3; at(\"a.fut:1:2-9\");"));
    }
}
