//! What is shown of a run. The runs are made up, so that their times are the same on every machine.

use std::time::Duration;

use expect_test::expect;
use lens_ir::{PrimOp, Scalar};
use lens_kernels::code::{Op, walk};
use lens_passes::Stage;
use lens_runtime::profile::{Activity, Cause, Cost, Work};
use lens_runtime::{Outcome, Profile};

use super::Fixture;
use crate::{
    Comparison, Conditions, Contender, DeviceInfo, Effect, Input, Locator, Measurer, Target, Trial, Variant, Verdict,
};

const SEARCH: &str = "\
-- ==
-- input { [1f32] }
def settle (x: f32) =
  loop x for _i < 1000 do f32.cos x
entry main (xs: []f32) =
  map (\\x -> settle x + 1) xs
";

impl Fixture {
    /// A run in which the one kernel of `main` takes this long.
    fn trial(&self, milliseconds: u64) -> Trial {
        let (entry, time) = (self.entry("main"), Duration::from_millis(milliseconds));
        let program = &entry.kernels(&self.db, &Default::default()).unwrap().program;
        let (id, kernel) = program.kernels.iter().next().unwrap();
        let (name, origin) = (kernel.name.clone(), kernel.origin);
        let (bytes, float_operations, threads, registers) = Default::default();
        let activity = Activity {
            work: Work::Kernel(id),
            name,
            origin,
            launches: 2,
            time,
            bytes,
            float_operations,
            threads,
            registers,
        };
        let mut cosine = Vec::new();
        walk(&kernel.code.function.body, &mut |inst| {
            cosine.extend_from_slice(if matches!(inst.op, Op::Prim(PrimOp::Math(_), _)) {
                kernel.notes.chain(inst.id)
            } else {
                &[]
            });
        });
        let costs = vec![Cost { path: cosine, cause: Cause::Device(0), time, is_estimate: false }];
        let profile = Profile { wall: time, activities: vec![activity], costs, peak_bytes: 2048, ..Profile::default() };
        let outcome = Outcome { results: vec![Scalar::from(7).into()], times: vec![time; 5], profile: Some(profile) };
        let locator = &Locator::new(&entry, entry.code(&self.db, Stage::Expand).unwrap());
        let device = &DeviceInfo { name: "a device".into(), ..Default::default() };
        let result = &lens_ir::SourceType::Prim(lens_ir::Prim::I64);
        let measurer =
            Measurer { device, locator, program: Some(program), arguments: &[], result, options: &Default::default() };
        let outcome = Ok(measurer.measure(&outcome));
        let mut conditions = Conditions::new(&self.db, &entry, &Input::Case(0), String::new());
        conditions.target = Some(Target::Gpu);
        let texts = self.db.texts(self.root);
        Trial { texts, conditions, verdict: Verdict::AsExpected, ..Trial::new(Input::Case(0), outcome) }
    }

    fn record(&mut self, milliseconds: u64) {
        let (entry, trial) = (self.entry("main"), self.trial(milliseconds));
        self.workbench.bench_mut(&entry).record(trial);
    }

    /// The line that takes the most time, and its hint.
    fn hottest_hint(&self) -> String {
        self.hints().lines().max_by_key(|hint| hint.matches('▆').count()).unwrap().to_owned()
    }
}

#[test]
fn time_goes_to_the_line_that_does_the_work() {
    let mut fixture = Fixture::new(SEARCH);
    fixture.record(10);
    expect![[r#"
        5: Run on GPU
        5: Input: [1f32]
        5: Live: off
        5: Explain: GPU
        5: Show IR
        5: ✓ 7i64 · 10.0 ms on GPU · 1 kernel · peak 2.0 KiB
        4: main.map#1 on GPU: 10 ms · 2 launches
    "#]]
    .assert_eq(&fixture.lenses());
    assert!(fixture.hottest_hint().starts_with("4: ▆▆▆▆▆▆▆▆ "), "{}", fixture.hints());
}

#[test]
fn figures_follow_their_lines_through_an_edit_and_are_marked_stale() {
    let mut fixture = Fixture::new(SEARCH);
    fixture.record(10);
    fixture.edit("def settle", "\n\ndef settle");
    fixture.edit("1000", "500");
    let hint = fixture.hottest_hint();
    assert!(hint.starts_with("6: ") && hint.ends_with(" stale (edited)"), "{hint}");
    assert_eq!(fixture.lenses().matches("stale").count(), 2);

    fixture.record(5);
    assert!(fixture.hottest_hint().ends_with(" (-50%)"), "{}", fixture.hints());
}

#[test]
fn the_same_code_has_not_changed_whatever_the_clock_says() {
    let mut fixture = Fixture::new(SEARCH);
    fixture.record(10);
    fixture.edit("def settle", "-- A comment.\ndef settle");
    fixture.record(5);
    assert!(!(fixture.hints() + &fixture.lenses()).contains("%)"), "{}", fixture.hints());
}

#[test]
fn a_variant_wins_only_if_it_is_right_and_clearly_faster() {
    let mut fixture = Fixture::new(SEARCH);
    let written = fixture.trial(100);
    let contender = |label: &str, trial: Trial| Contender {
        variant: Variant { label: label.to_owned(), file: "main.fut".into(), edits: Vec::new(), params: Vec::new() },
        effect: Effect::of(&written, &trial),
        trial: Some(trial),
        serialises: None,
        confirmations: Vec::new(),
    };
    let same_code = contender("a", fixture.trial(40));
    fixture.edit("1000", "500");
    let wrong = Trial { verdict: Verdict::Unexpected("element 0 differs".into()), ..fixture.trial(1) };
    let mut comparison = Comparison {
        written: written.clone(),
        device: "a device".to_owned(),
        contenders: vec![same_code, contender("b", wrong), contender("c", fixture.trial(98))],
        witnesses: Vec::new(),
        why_unconfirmed: None,
    };
    assert!(comparison.winner().is_none());

    // A confirmed gain comes before a greater one that does not carry over.
    for (label, millis, effect) in [("d", 40, Effect::Faster(1.6)), ("e", 20, Effect::WithinNoise)] {
        let confirmations = vec![("futhark opencl".to_owned(), effect)];
        comparison.contenders.push(Contender { confirmations, ..contender(label, fixture.trial(millis)) });
    }
    let report: Vec<_> = comparison.report().iter().flat_map(|paragraph| paragraph.lines(100)).collect();
    expect![[r#"
        On a device, the best is d: 2.5× as fast here · 1.6× with futhark opencl · same result.
        Each on a device, after a warm-up:
          as written   100 ms    1 kernel   peak 2.0 KiB
          a            40.0 ms   1 kernel   peak 2.0 KiB   the same code here
          b            1.00 ms   1 kernel   peak 2.0 KiB   another result here: element 0 differs
          c            98.0 ms   1 kernel   peak 2.0 KiB   no clear change here · same result
          d            40.0 ms   1 kernel   peak 2.0 KiB   2.5× as fast here · 1.6× with futhark opencl · same result
          e            20.0 ms   1 kernel   peak 2.0 KiB   5.0× as fast here · no clear change with futhark opencl · same result"#]]
    .assert_eq(&report.join("\n"));
}
