//! The editor's predictions, the interpreter and the runtime resolve versions and parameters alike.

use lens_ide::{Database, Entry, Input, Workbench, compiler_diagnostics, compiler_hints};
use lens_ir::{Message, Op, Part, Program, Scalar, Selector, Stm, Type, Value, VarData};
use lens_passes::Stage;
use lens_runtime::RunError;
use tempfile::TempDir;

use super::{DeviceKind, Engine, Settings, interpret};
use crate::disk;
use crate::executable::Executable;

const ROWS: &str = "entry main (rows: [][]f32) = map (\\row -> scan (+) 0 (map (/ f32.sum row) row)) rows";

/// Each thread fills a table of its own, so the kernel's grid has parameters.
const TABLES: &str = "\
def table (m: i64) = loop t = replicate m 1i16 for i < m - 1 do t with [i + 1] = 3 * t[i]
entry main (m: i64) (n: i64) = tabulate n (\\i -> (table m)[i % m])";

/// An entry point with a tuning file and an input.
struct Tuned {
    db: Database,
    entry: Entry,
    workbench: Workbench,
    settings: Settings,
    arguments: Vec<Value>,
    _folder: TempDir,
}

impl Tuned {
    fn new(engine: &Engine, source: &str, tuning: &str, arguments: &str) -> Tuned {
        let folder = TempDir::new().unwrap();
        let db = disk::database();
        std::fs::write(folder.path().join("main.fut"), source).unwrap();
        std::fs::write(folder.path().join("main.fut.tuning"), tuning).unwrap();
        let entry = Entry::named(&db, db.file(&folder.path().join("main.fut")), "main").unwrap();
        let mut workbench = Workbench::default();
        workbench.device = Some(engine.info.clone());
        workbench.bench_mut(&entry).setup.input = Some(Input::Arguments(arguments.to_owned()));
        let mut settings = Settings::profiling(DeviceKind::Vulkan.into());
        settings.runtime.profile = true;
        settings.runtime.params = lens_ide::tuning_file(&db, entry.file);
        let arguments = lens_runtime::data::generate_arguments(arguments, entry.signature(&db).unwrap(), 1).unwrap();
        Tuned { db, entry, workbench, settings, arguments, _folder: folder }
    }

    fn hints(&self) -> String {
        compiler_hints(&self.db, &self.workbench, self.entry.file).into_iter().map(|hint| hint.label).collect()
    }

    fn version_that_runs(&self, engine: &mut Engine) -> Result<String, RunError> {
        let (executable, _) = Executable::compile(&self.db, &self.entry, &engine.info, &self.settings).unwrap();
        let profile =
            engine.run(&executable, &self.arguments, &self.settings, &Default::default(), None)?.profile.unwrap();
        Ok(profile.versions[0].version.to_string())
    }

    /// The interpreter keeps no profile, so each version is made to stop with its own name.
    fn interpreter_error(&self) -> String {
        let mut program = self.entry.code(&self.db, Stage::Expand).unwrap().compiled.program.clone();
        stop_in_each_version(&mut program);
        interpret(&program, &self.arguments, &self.settings.runtime).unwrap_err().message
    }
}

fn stop_in_each_version(program: &mut Program) {
    let function = &mut program.functions[program.entry];
    let result = function.vars.push(VarData { ty: Type::Scalar(lens_ir::Prim::Bool), name: "".into(), def: None });
    for id in function.stms.keys() {
        let stm = function[id].clone();
        let Op::Branch(mut branch) = stm.op.clone() else { continue };
        let Selector::Versions(guards) = &branch.selector else { continue };
        for (guard, arm) in guards.iter().zip(&mut branch.arms) {
            let message = Message(vec![Part::Text(guard.version.to_string().into())]);
            let op = Op::Assert(Scalar::FALSE.into(), message.into());
            arm.stms.insert(0, function.stms.push(Stm { op, results: [result][..].into(), ..stm.clone() }));
        }
        function.stms[id].op = Op::Branch(branch);
    }
}

#[test]
fn the_editor_the_interpreter_and_vulkan_choose_the_same_version() {
    let mut engine = Engine::open(&DeviceKind::Vulkan.into()).unwrap();
    for (tuning, arguments, version) in [
        ("", "[3][31]f32", "flat"),
        ("", "[3][32]f32", "block"),
        // A row does not fit a thread block.
        ("", "[3][5000]f32", "flat"),
        ("main.outer_threshold#1=3", "[3][32]f32", "outer"),
        ("main.outer_threshold#1=4", "[3][32]f32", "block"),
        ("main.block_threshold#1=0\nmain.block_threshold#1=33", "[3][32]f32", "flat"),
    ] {
        let tuned = Tuned::new(&engine, ROWS, tuning, arguments);
        assert!(tuned.hints().contains(&format!("{version} version")), "{tuning} {arguments}: {}", tuned.hints());
        assert_eq!(tuned.interpreter_error(), version, "{tuning} {arguments}");
        assert_eq!(tuned.version_that_runs(&mut engine).unwrap(), version, "{tuning} {arguments}");
    }
}

#[test]
fn the_editor_the_interpreter_and_vulkan_refuse_a_bad_value_in_the_same_words() {
    let mut engine = Engine::open(&DeviceKind::Vulkan.into()).unwrap();
    for (name, value) in [("main.block_size#1", 0), ("main.block_size#1", -1), ("main.most_blocks#1", 0)] {
        let tuned = Tuned::new(&engine, TABLES, &format!("{name}={value}"), "5i64 5i64");
        let error = format!("the parameter `{name}` is {value}, but must be at least 1");
        assert_eq!(tuned.version_that_runs(&mut engine).unwrap_err().message, error);
        assert_eq!(tuned.interpreter_error(), error);
        let warnings = compiler_diagnostics(&tuned.db, &tuned.workbench, tuned.entry.file);
        assert_eq!(
            warnings.iter().map(|it| &*it.message).collect::<Vec<_>>(),
            [format!("In the tuning file, {error}")]
        );
    }
    let oversized = Tuned::new(&engine, TABLES, "main.block_size#1=100000", "5i64 5i64");
    for error in [oversized.version_that_runs(&mut engine).unwrap_err().message, oversized.interpreter_error()] {
        assert!(error.starts_with("the parameter `main.block_size#1` is 100000, but must be at most"), "{error}");
    }
}

#[test]
fn the_cpu_runs_with_a_block_size_that_was_meant_for_a_gpu() {
    let mut engine = Engine::open(&DeviceKind::Cpu.into()).unwrap();
    let Tuned { db, entry, settings, arguments, _folder, .. } =
        &Tuned::new(&engine, TABLES, "main.block_size#1=128", "5i64 5i64");
    let (executable, _) = Executable::compile(db, entry, &engine.info, settings).unwrap();
    assert_eq!(
        engine.run(&executable, arguments, settings, &Default::default(), None).unwrap().results[0].get(4).i64(),
        81
    );
}
