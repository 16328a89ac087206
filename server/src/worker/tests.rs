//! What the worker is sent is enough to run a program, and to say where it failed.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use lens_ide::{Database, Entry, Input, Verdict};
use lens_ir::{Prim, Value};
use lens_kernels::host::HostOp;

use super::messages::{self, Request};
use super::process::Warm;
use super::{Deadline, Job};
use crate::disk;
use crate::engine::{DeviceKind, Engine, Settings};

const PICK: &str = "\
-- ==
-- input { [1, 0] } auto output
-- input { [0, 7] }
def pick (xs: []i32) (i: i32) = xs[i] -- only in the source
entry main (xs: []i32) = map (\\x -> pick xs x + 10) xs
";

/// The text is on no disk.
fn database() -> (Database, Entry) {
    let mut db = disk::database();
    let path = Path::new("unsaved.fut");
    db.set_text(path, PICK);
    let entry = Entry::named(&db, db.file(path), "main").unwrap();
    (db, entry)
}

#[test]
fn a_worker_runs_compiled_code_and_never_sees_the_source() {
    let (db, entry) = database();
    let expanded = Some(lens_ide::Stage::Pass(lens_passes::Stage::Expand));
    for (kind, stage) in [(DeviceKind::Cpu, None), (DeviceKind::Interpreter, expanded)] {
        let run = |case| {
            let settings = Settings { stage, ..Settings::profiling(kind.into()) };
            let device = Engine::open(&settings.device).unwrap().info;
            let mut job = Job::new(&db, &entry, Input::Case(case), settings);
            let sent = job.compile(&db, &device, &Deadline::after(Duration::MAX)).unwrap().0;
            assert!(!String::from_utf8_lossy(&sent).contains("only in the source"));
            let Some(Request::Run(received)) = messages::read_all(&sent[..]).next() else { panic!("no job") };
            Warm::default().run(&received, &Default::default(), &drop).unwrap()
        };
        let passed = run(0);
        assert_eq!(passed.verdict, Verdict::AsExpected);
        assert_eq!(passed.outcome.unwrap().results[0].1, "[10i32, 11i32]");

        let trace = run(1).outcome.unwrap_err().trace;
        let texts: Vec<_> = trace.iter().map(|place| &PICK[place.span(&db).range]).collect();
        assert_eq!(texts[..2], ["xs[i]", "pick xs x"]);
    }
}

#[test]
fn a_constant_is_sent_once_however_often_it_is_used() {
    let [large, small] =
        [1000, 1].map(|count| Arc::new(Value { prim: Prim::U8, shape: vec![count], bytes: vec![7; count as usize] }));
    let uses = [&small, &large, &large, &small].map(|value| HostOp::Constant(value.clone()));
    let sent = messages::encode(&uses, &|| {}).unwrap().0;
    assert!(sent.len() < 1100, "{} bytes", sent.len());
    let received: [HostOp; 4] = messages::read_all(&sent[..]).next().unwrap();
    assert_eq!(received, uses);
    assert!(
        matches!(&received, [_, HostOp::Constant(first), HostOp::Constant(second), _] if Arc::ptr_eq(first, second))
    );
}

#[test]
fn cancelling_a_run_stops_its_compilation_and_leaves_the_database_usable() {
    let (db, entry) = database();
    let is_cancelled = Arc::new(AtomicBool::new(false));
    let stopped: Result<(), _> = Deadline::after(Duration::MAX).or_when(is_cancelled.clone()).enforce(&db, |db| {
        is_cancelled.store(true, std::sync::atomic::Ordering::Relaxed);
        loop {
            db.poll();
        }
    });
    assert_eq!(stopped.unwrap_err().message, "the run was cancelled");
    assert_eq!(entry.signature(&db).unwrap().inputs.len(), 1);
}

/// The kernel keeps `outer` and `inner` as functions, and `inner` spends its time in the maths library.
fn time_is_found_inside_the_functions_that_a_kernel_calls(kind: DeviceKind) {
    let source = "#[noinline] def inner (n: i64) (x: f64) =\n loop x for _i < n do f64.sin x + 0.5
        #[noinline] def outer (n: i64) (x: f64) =\n inner 1 x +\n inner n x
        entry main (n: i64) = tabulate 2000 (\\i -> outer 1 (f64.i64 i) +\n outer n (f64.i64 i))";
    let mut db = disk::database();
    let path = Path::new("unsaved.fut");
    db.set_text(path, source);
    let entry = Entry::named(&db, db.file(path), "main").unwrap();
    let mut settings = Settings::profiling(kind.into());
    assert!(settings.algorithms.set("inlining", "off").unwrap());
    let device = Engine::open(&settings.device).unwrap().info;
    let mut job = Job::new(&db, &entry, Input::Arguments("500".into()), settings);
    let sent = job.compile(&db, &device, &Deadline::after(Duration::MAX)).unwrap().0;
    let Some(Request::Run(received)) = messages::read_all(&sent[..]).next() else { panic!("no job") };
    let program = received.executable.host_program().unwrap();
    assert!(program.kernels.values().any(|kernel| kernel.code.function.callees.len() == 2));

    let measured = Warm::default().run(&received, &Default::default(), &drop).unwrap().outcome.unwrap();
    let lines = |spent| measured.stack(spent).map(|frame| frame.line.number + 1).collect::<Vec<_>>();
    let hot = measured.spent.iter().filter(|spent| lines(spent) == [2, 5, 7, 6]).map(|spent| spent.time).sum();
    assert!(measured.share(hot) > 0.6, "{:#?}", measured.spent);
}

#[test]
fn time_is_found_inside_the_functions_that_a_kernel_calls_on_the_cpu() {
    time_is_found_inside_the_functions_that_a_kernel_calls(DeviceKind::Cpu);
}

#[test]
fn time_is_found_inside_the_functions_that_a_kernel_calls_on_vulkan() {
    time_is_found_inside_the_functions_that_a_kernel_calls(DeviceKind::Vulkan);
}
