//! What is said of derivatives: tapes, the finding about a large one, and a derivative that is lost.

use expect_test::expect;

use super::{Fixture, at};
use crate::{Subject, Topic, compiler_diagnostics, derivative_check};

const DECAY: &str = "def decay [n] (steps: i64) (xs: [n]f64) =
  loop ys = xs for _ < steps do
    map (\\y -> y * f64.cos y) ys
entry main (steps: i64) (xs: []f64) = vjp (decay steps >-> f64.sum) xs 1";

fn said_at(source: &str, text: &str) -> String {
    Fixture::with_input("2500i64 [4000]f64", &at(source, text)).notes(Topic::Derivative)
}

#[test]
fn a_hover_gives_the_tape_and_what_is_computed_again() {
    expect![[r#"
        The backward sweep computes values of line 3 again. Its loops keep tapes, with a row for each iteration:
          ys   [max(steps, 0)][n]f64   8·n·max(steps, 0) bytes   76.3 MiB   line 2
        The backward sweep of this loop computes values of line 3 again, from a tape with a row for each iteration:
          ys   [max(steps, 0)][n]f64   8·n·max(steps, 0) bytes   76.3 MiB
    "#]]
    .assert_eq(&(said_at(DECAY, "vjp") + &said_at(DECAY, "loop")));
}

#[test]
fn a_linear_loop_needs_no_tape() {
    expect![[r#"
        Reverse mode needs no tape for this loop. Its backward sweep computes nothing again.
    "#]]
    .assert_eq(&said_at(&DECAY.replace("f64.cos y", "0.5"), "loop"));
}

#[test]
fn a_loop_that_updates_in_place_keeps_only_what_it_overwrites() {
    let source = "def smooth [n] (steps: i64) (xs: [n]f64) =
      loop ys = copy xs for i < steps do ys with [i + 1] = ys[i] * ys[i + 1]
    entry main (steps: i64) (xs: []f64) = vjp (smooth steps >-> f64.sum) xs 1";
    expect![[r#"
        The backward sweep of this loop computes nothing again, from a tape with a row for each iteration:
          ys          [max(steps, 0)]f64   8·max(steps, 0) bytes   19.5 KiB
          subscript   [max(steps, 0)]i64   8·max(steps, 0) bytes   19.5 KiB
    "#]]
    .assert_eq(&said_at(source, "loop"));
}

#[test]
fn a_tape_that_dwarfs_the_input_is_checkpointed() {
    let mut fixture = Fixture::with_input("2500i64 [4000]f64", DECAY);
    expect![[r#"
        main.fut:2 The tape of `loop ys = xs for _ < steps do map (\y -> y …` is 2499× the input: 76.3 MiB.
          Reverse mode keeps the state of every iteration for its backward sweep, which takes 8·n·max(steps, 0) bytes.
          Try: checkpoint the loop with `#[stripmine(2)]`, which keeps about 2·√n states of n, and computes the others again. There is a fix: Checkpoint the loop with `#[stripmine(2)]` (76.4 MiB → 3.4 MiB, and a predicted 1.3× the time).
        main.fut:2 `loop ys = xs for _ < steps do map (\y -> y …` spends its time on launches and tiny kernels: a predicted 30% of the run.
          It launches 2500 kernels of at most 4000 elements, and each launch has a fixed cost.
          Try: give each trip more work: `map` the loop over many inputs at once, or do several steps in one `map`.
    "#]].assert_eq(&fixture.said());
    assert_eq!(fixture.settle(), "  #[stripmine(2)] loop ys = xs for _ < steps do");
}

#[test]
fn only_a_conversion_that_the_derivative_passes_through_is_a_warning() {
    let warned = |body: &str| {
        let fixture = Fixture::new(&format!("entry main (xs: []f32) (y: f32) = jvp (\\x -> {body}) y 1"));
        let diagnostics = compiler_diagnostics(&fixture.db, &fixture.workbench, fixture.root);
        let lost = diagnostics.iter().filter(|it| it.code == "lost-derivative");
        lost.map(|it| fixture.text(it.at).to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(warned("x - f32.i64 (i64.f32 (x / 2))"), ["i64.f32 (x / 2)"]);
    assert!(warned("x * xs[i64.f32 x]").is_empty());
    assert!(warned("x - f32.i64 (i64.f32 (f32.floor x))").is_empty());
    assert!(warned("x - f32.i64 (i64.f32 y)").is_empty());
}

#[test]
fn the_check_is_offered_on_a_derivative_alone() {
    let offered = |text: &str| {
        let Fixture { db, workbench, file, offset, .. } = &Fixture::new(&at(DECAY, text));
        Subject::at(db, *file, *offset).and_then(|subject| derivative_check(db, workbench, &subject)).is_some()
    };
    assert_eq!([offered("vjp"), offered("map")], [true, false]);
}
