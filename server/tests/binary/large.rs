//! Programs past a limit get a located refusal, and those within the limits an answer, under a cap on memory.

use std::process::Command;

use itertools::Itertools;

use crate::client::Editor;
use crate::{Project, assert_mentions};

/// `first`, then `next` for each number up to `count`, in which `N` is the number and `M` the one before, then `last`.
fn chain(first: &str, count: usize, next: &str, last: &str) -> String {
    let line = |line: &str, at: usize| line.replace('N', &at.to_string()).replace('M', &(at - 1).to_string());
    format!("{first}\n{}\n{}\n", (1..=count).map(|at| line(next, at)).join("\n"), line(last, count))
}

/// The exit status and what it printed. The input is a 1.
fn capped(project: &Project, arguments: &str) -> (Option<i32>, String) {
    let script = format!("ulimit -d 3000000 -t 300; echo 1 | \"$0\" {arguments} main.fut 2>&1");
    let mut shell = Command::new("bash");
    shell.args(["-c", &script, env!("CARGO_BIN_EXE_futhark-lens")]).current_dir(project.path("")).env("NO_COLOR", "1");
    let output = shell.output().unwrap();
    (output.status.code(), String::from_utf8_lossy(&output.stdout).into_owned())
}

#[track_caller]
fn check_refused(program: &str, arguments: &str, status: i32, reason: &str) {
    let (actual, output) = capped(&Project::new(program), arguments);
    assert_mentions(&output, &[reason, "main.fut:"]);
    assert_eq!(actual, Some(status), "{output}");
}

fn doubling_pairs() -> String {
    chain("entry main (x0: i32) =", 60, "let xN = (xM, xM)", "in xN")
}

#[test]
fn a_file_past_a_limit_is_refused() {
    check_refused(&" ".repeat(9 << 20), "check", 1, "limit of 8 MiB");
    check_refused(&format!("def x = {}1{}", "(".repeat(50_000), ")".repeat(50_000)), "check", 1, "2000 levels");
    check_refused(&format!("def x = {}1", "1 + ".repeat(50_000)), "check", 1, "2000 levels");
    check_refused(&chain("", 2000, "def fN = gN", ""), "check", 1, "found 101 errors");
}

#[test]
fn types_that_double_are_refused() {
    let functor = "module twice (x: {type t}) = {type t = (x.t, x.t)} module m0 = {type t = i32}";
    for program in [
        doubling_pairs(),
        chain("type t0 = i32", 20, "type tN = (tM, tM)", "entry main (x: tN) = x"),
        chain("def f0 x = (x, x)", 8, "def fN x = fM (fM x)", "entry main (x: i32) = fN x"),
        chain(functor, 30, "module mN = twice mM", "entry main (x: mN.t) = x"),
        format!("entry main (x: i32) = {}x", "id ".repeat(60)),
    ] {
        check_refused(&program, "check", 1, "types in this definition are too large");
    }
}

#[test]
fn modules_that_double_are_refused() {
    let functor = "module type T = {type t} module F0 (x: T) : T = x";
    check_refused(&chain(functor, 60, "module FN (x: T) : T = FM (FM x)", ""), "check", 1, "10000 applications");
    check_refused(&chain(functor, 300, "module FN (x: T) = FM x", ""), "check", 1, "256 levels");
    let nested = "module type TN = {module a: TM module b: TM} module mN = {module a = mM module b = mM}";
    let program = chain("module type T0 = {} module m0 = {}", 40, nested, "module m: TN = mN");
    check_refused(&program, "check", 1, "100000 members");
}

#[test]
fn code_that_doubles_is_refused() {
    let scans = chain("def f0 (x: []i32) = scan (+) 0 x", 60, "def fN x = fM (fM x)", "entry main x = fN [x]");
    check_refused(&scans, "run --device cpu", 3, "20000 loops and parallel operations");
    let values = chain("def f0 't (_: t) = 1i32", 60, "def fN 't (x: t) = fM (x, x)", "entry main (x: i32) = fN x");
    check_refused(&values, "ir --stage spirv", 3, "100000 parts");
    let closures = chain("def f0 = (+ 1i32)", 60, "def fN = fM >-> fM", "entry main x = fN x");
    check_refused(&closures, "ir", 3, "200000 closures");
    let sealed = "module twice (x: {type t}) : {type t} = {type t = (x.t, x.t)} module m0 = {type t = i32}";
    let hidden = chain(sealed, 30, "module mN = twice mM", "entry main (x: mN.t) = x");
    check_refused(&hidden, "ir", 3, "types in this definition are too large");
}

#[test]
fn code_that_nests_without_end_is_refused() {
    let wrapped = chain("def w0 (f: i32 -> i32) = f >-> (+ 1)", 15, "def wN f = wM (wM f)", "entry main x = wN id x");
    check_refused(&wrapped, "ir", 3, "20000 calls");
    check_refused(
        &chain("entry main (x: i32) = match x", 6000, "case N -> x * N", "case _ -> 0"),
        "ir",
        3,
        "5000 branches",
    );
    let loops = chain("def f0 (x: i32) = x", 300, "def fN (x: i32) = loop x for _ < x do fM x", "entry main = fN");
    check_refused(&loops, "run --device cpu", 3, "200 loops");
}

#[test]
fn the_server_refuses_and_goes_on() {
    let mut editor = Editor::open(&doubling_pairs());
    assert_eq!(editor.diagnostics()[0]["code"], "type-too-large");
    editor.hover(30, 5);
    editor.edit(&[(0, 0, 0, "def fine = 1i32 ")]);
    assert_mentions(&editor.hover(0, 5), &["fine : i32"]);
}

#[test]
fn long_and_deep_programs_run() {
    let opens = "module mN = {def fN (x: i32) = fM x + 1} open mN";
    let includes = "module type TN = {include TM include TM}";
    for (program, result) in [
        (chain("def f0 (x: i32) = x", 300, opens, "entry main x = f0 (f77 (fN x))"), "378i32"),
        (chain("module type T0 = {val x: i32}", 60, includes, "module m: TN = {def x = 2i32} def main y = m.x + y"), "3i32"),
        (chain("def f0 (x: i32) = x", 500, "def fN x = if x == N then 0 else fM (x ^ 1024)", "def main x = fN x"), "1i32"),
        ("def main (x: i32) = #[unroll] loop x for _ < 300 do #[unroll] loop x for _ < 300 do #[unroll] loop x for _ < 300 do x".into(), "1i32"),
    ] {
        assert_eq!(capped(&Project::new(&program), "run --device interpreter"), (Some(0), format!("{result}\n")));
    }
}

#[test]
fn long_chains_of_imports_run() {
    let project = Project::new("import \"f500\"\ndef main x = f500 x");
    project.write("f0.fut", "def f0 (x: i32) = x");
    for at in 1..=500 {
        project.write(&format!("f{at}.fut"), format!("open import \"f{0}\"\ndef f{at} x = f{0} x + 1", at - 1));
    }
    assert_eq!(capped(&project, "run --device interpreter"), (Some(0), "501i32\n".into()));
}
