//! Finds out whether a back end of the reference compiler works here, which takes its C compiler and its driver too.

use std::path::Path;
use std::time::Duration;

use lens_ide::{Entry, FailureReport, Fault, Input, Verdict};

use super::{Deadline, Job, Worker};
use crate::disk;
use crate::engine::{DeviceChoice, Settings};

pub const PROBE_LIMIT: Duration = Duration::from_secs(60);
const PROGRAM: &str = "-- ==\n-- input { [1, 2] } output { [2, 3] }\nentry main (xs: []i32) = map (+ 1) xs\n";

impl Worker {
    /// Gives the name of the device that it ran on.
    pub fn probe(&mut self, device: &DeviceChoice, deadline: &Deadline) -> Result<String, FailureReport> {
        let mut db = disk::database();
        let path = Path::new("probe.fut");
        db.set_text(path, PROGRAM);
        let entry = Entry::named(&db, db.file(path), "main")?;
        let job = Job::new(&db, &entry, Input::Case(0), Settings { device: device.clone(), ..Settings::default() });
        let trial = self.compile_and_run(&db, job, deadline);
        match trial.verdict {
            Verdict::Unexpected(why) => Err(Fault::Environment.because(format_args!("it computes wrongly: {why}"))),
            _ => Ok(trial.outcome?.device),
        }
    }
}
