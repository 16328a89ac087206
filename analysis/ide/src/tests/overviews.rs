//! The answers about a whole file.

use expect_test::expect;
use itertools::Itertools;
use lens_passes::Stage::Soacs;
use lens_semantics::Span;

use super::{Fixture, TABLES};
use crate::place::line_number;
use crate::{DeviceInfo, Entry, Fault, Stage, compiler_diagnostics, compiler_hints, ir_text, lenses};

impl Fixture {
    pub(super) fn findings(&self) -> String {
        let findings = compiler_diagnostics(&self.db, &self.workbench, self.file);
        findings.iter().map(|it| format!("{:?} on `{}`: {}\n", it.severity, self.text(it.at), it.message)).join("")
    }

    pub(super) fn lenses(&self) -> String {
        let lenses = lenses(&self.db, &self.workbench, self.file);
        lenses.iter().map(|(range, command)| format!("{}: {}\n", self.line(range.start()), command.title)).join("")
    }

    pub(super) fn hints(&self) -> String {
        let hints = compiler_hints(&self.db, &self.workbench, self.file);
        hints.iter().map(|hint| format!("{}: {}\n", self.line(hint.offset), hint.label)).join("")
    }

    fn line(&self, offset: lens_syntax::TextSize) -> u32 {
        1 + line_number(&self.db, Span { file: self.file, range: lens_syntax::TextRange::empty(offset) })
    }
}

#[test]
fn an_expansion_that_dwarfs_the_input_is_a_warning() {
    let mut fixture = Fixture::new(TABLES);
    expect![[r#"
        Warning on `replicate m x`: Every thread has its own copy of `t`: 4·m·T bytes is 7.8 MiB, 512× the input (on the GPU)
    "#]]
    .assert_eq(&fixture.findings());
    fixture.edit("500i64", "5i64");
    assert_eq!(fixture.findings(), "");
}

#[test]
fn an_attribute_that_cannot_be_followed_is_a_warning() {
    let source = "def doubled (k: i64) = length (loop xs = [k] for _i < k do xs ++ map (+ xs[0]) xs |> filter (> 1))
                  entry main (ks: []i64) = #[sequential_inner] map doubled ks";
    expect![[r#"
        Warning on `map doubled ks`: `#[sequential_inner]` is ignored, because a kernel cannot allocate, and an array's size is only found out inside a loop or a branch (on the GPU)
    "#]].assert_eq(&Fixture::new(source).findings());
}

#[test]
fn lost_parallelism_is_a_warning() {
    let source = "def compose [n] (p: [n]i64) (q: [n]i64) = map (\\i -> q[i]) p
                  def turns (n: i64) = reduce compose (iota n) (tabulate 9 (\\i -> rotate i (iota n)))
                  entry main (ns: []i64) = map (\\n -> i64.sum (turns n)) ns";
    expect![[r#"
        Warning on `reduce compose (iota n) (tabulate 9 (\i -> rotate i (iota n)))`: Runs as a loop, because its operator makes an array whose size is not known before the kernel starts (on the GPU)
    "#]].assert_eq(&Fixture::new(source).findings());
}

#[test]
fn an_entry_point_that_does_not_compile_costs_only_its_own_answers() {
    let fixture = Fixture::new("entry slope (x: f32) = intrinsics.not x\nentry twice (xs: []f32) = map (* 2) xs");
    let ir = ir_text(&fixture.db, &Entry::all(&fixture.db, fixture.root), Stage::default());
    assert!(ir.text.starts_with("entry twice"), "{}", ir.text);
    let failures = ir.failures.iter().map(|(entry, failure)| (entry.name.as_str(), failure.fault)).collect_vec();
    assert_eq!(failures, [("slope", Fault::Compiler)]);
    expect![[r#"
        Warning on `intrinsics.not x`: futhark-lens cannot compile `slope`: `not` is not supported on `f32`
    "#]]
    .assert_eq(&fixture.findings());
}

#[test]
fn hints_sum_up_each_line() {
    expect![[r#"
        3: GPU · expanded: 7.8 MiB
        4: GPU · main.map#1
    "#]]
    .assert_eq(&Fixture::new(TABLES).hints());
}

#[test]
fn the_lens_names_the_device_unless_it_is_a_gpu() {
    let mut fixture = Fixture::new(TABLES);
    expect![[r#"
        4: Run on GPU
        4: Input: 500i64 [4000]f32
        4: Live: off
        4: Explain: GPU
        4: Show IR
    "#]]
    .assert_eq(&fixture.lenses());
    fixture.workbench.device =
        Some(DeviceInfo { name: "CPU (4 cores)".into(), short_name: "CPU".into(), ..Default::default() });
    assert!(fixture.lenses().starts_with("4: Run on CPU\n"));
}

#[test]
fn each_line_of_every_stage_has_a_link_or_none() {
    let fixture = Fixture::new("entry main (xs: []f32) = map (\\x -> f32.sqrt x) xs\nentry other (x: i32) = x + 1");
    for stage in Stage::all() {
        let ir = ir_text(&fixture.db, &Entry::all(&fixture.db, fixture.root), stage);
        assert_eq!(ir.lines.len(), ir.text.lines().count(), "{stage}");
        assert!(ir.sources.iter().all(|span| span.file == fixture.root), "{stage} links into the prelude");
    }
    let ir = ir_text(&fixture.db, &[fixture.entry("main")], Stage::Pass(Soacs));
    let root = *ir.sources.iter().find(|&&span| fixture.text(span) == "f32.sqrt x").unwrap();
    assert!(ir.text.lines().nth(ir.line_of(root).unwrap()).unwrap().contains("sqrt"));
}

#[test]
fn code_from_a_package_is_attributed_to_the_call() {
    let fixture = Fixture::new(
        "import \"lib/host/tools\"\nentry main (x: f32) = cube x\n\
         -- file: lib/host/tools.fut\ndef cube (x: f32) = x * x * x",
    );
    let ir = ir_text(&fixture.db, &[fixture.entry("main")], Stage::Pass(Soacs));
    assert_eq!(ir.sources.iter().map(|&span| fixture.text(span)).collect_vec(), ["cube x"]);
}

#[test]
fn a_shift_by_a_computed_constant_is_a_warning_and_a_literal_one_is_left_to_checking() {
    let source = "def mask (bits: u32) = (1 << bits) - 1
                  entry main (x: u32) = (x & mask 32, x & mask 8, x >> 32, u32.get_bit 40 x)";
    expect![[r#"
        Warning on `1 << bits`: shifting a value of type `u32` by 32 is undefined: the count must be from 0 to 31
        Warning on `u32.get_bit 40 x`: shifting a value of type `u32` by 40 is undefined: the count must be from 0 to 31
    "#]]
    .assert_eq(&Fixture::new(source).findings());
}
