//! What an entry point can run on: scripts, expressions, files and compound values. Also `eval`.

use expect_test::expect;
use serde_json::json;

use crate::client::Editor;
use crate::{Project, assert_mentions};

const SCRIPTED: &str = "\
module m: {type t val mk: i32 -> t val get: t -> i32} = {type t = i32 def mk (x: t) = x def get (x: t) = x}
local def squares (n: i64) = tabulate n (\\i -> f32.i64 (i * i))
entry positive (n: i64) = filter (> 0) (squares n)
entry pair (n: i64) (x: i32) = {hidden = m.mk x, rows = zip (iota n) (squares n)}
entry unhide (x: m.t) = m.get x
entry length_of (bytes: []u8) = length bytes
entry main [n] (xs: [n]f32) (ys: [n]f32) = f32.sum (map2 (*) xs ys)
";

fn scripted() -> Project {
    let project = Project::new(SCRIPTED);
    project.write("two rows.in", "[1f32, 2] [3f32, 4]");
    project
}

#[test]
fn a_script_is_futharkscript_or_any_expression() {
    let project = scripted();
    let run = |(entry, script): (&str, &str)| {
        let finished = project.run_with(&format!("run main.fut --device cpu -e {entry} --script"), &[script]);
        format!("{} {}\n", finished.status, (finished.stdout + &finished.stderr).lines().next().unwrap())
    };
    let scripts = [
        ("main", "([1, 2], [3, 4e+0]) -- Literals take their parameters' types."),
        ("main", "(positive 3, positive (3))"),
        ("main", "let (a, b) = $loaddata \"two rows.in\" in (b, [a[1], a[0]])"),
        ("main", "$loaddata \"two rows.in\""),
        ("main", "let p = pair (4, -1) let r = p.rows[3] in ([r.1], [(pair 3 0).rows[2].1])"),
        ("main", "(empty([0]f32), positive 1)"),
        ("unhide", "(pair 0 7).hidden"),
        ("length_of", "$loadbytes \"two rows.in\""),
        ("main", "(squares 3, replicate 3 2)"),
        ("main", "let (a, _) = $loaddata \"two rows.in\" in (a, map (+ 1) a)"),
        ("unhide", "m.mk (2 + 3)"),
        ("main", "(positive 3, positive 4)"),
        ("main", "(positive 1 2, [1])"),
        ("main", "(positive 3, 1.5)"),
        ("main", "(positive 3)[2]"),
        ("main", "(iota 3, iota 3)"),
        ("main", "(sqares 3, [1])"),
        ("main", "(positive (-1), [1])"),
        ("main", "$loaddata \"absent.in\""),
    ];
    expect![[r#"
        0 11.0f32
        0 17.0f32
        0 10.0f32
        0 11.0f32
        0 36.0f32
        0 0.0f32
        0 7i32
        0 19i64
        0 10.0f32
        0 8.0f32
        0 5i32
        1 error: An input has an invalid size: it is "[3]f32" and not "[2]f32".
        1 error: in the script of the input, `positive` takes 1 argument, and is given 2
        1 error: in the script of the input, `main` takes ([]f32, []f32), and is given ([2]f32, 1.5)
        1 error: in the script of the input, [2]f32 has no row 2
        1 error: in the script of the input, it gives ([]i64, []i64), where ([]f32, []f32) is wanted
        1 error: unknown name `sqares`; did you mean `squares`?
        1 error: Range 0..1..<-1 is invalid.
        2 error: cannot read absent.in: No such file or directory (os error 2)
    "#]]
    .assert_eq(&scripts.map(run).concat());
}

#[test]
fn script_cases_are_tested_and_timed_with_the_newest_code() {
    let block = "-- ==\n-- script input { (positive 3, positive 3) } output { 17f32 }\n-- script input @ rows.script auto output\n";
    let project = scripted();
    project.write("main.fut", format!("{block}{SCRIPTED}"));
    project.write("rows.script", "$loaddata \"two rows.in\"");
    assert_eq!(project.run("test main.fut --device cpu", "").stdout, "2 passed, 0 failed, 0 skipped\n");
    assert_mentions(
        &project.run("bench main.fut --device cpu -r1", "").stdout,
        &["(positive 3, positive 3)", "rows.script"],
    );

    let mut editor = Editor::open("entry mk = iota 3\nentry main (xs: []i64) = i64.sum xs\n");
    editor.execute("run", json!({ "input": { "script": "mk" } }));
    editor.lenses_with(&["Input: mk", "3i64"]);
    editor.edit(&[(0, 16, 17, "5")]);
    editor.execute("run", json!({}));
    editor.lenses_with(&["10i64"]);
}

#[test]
fn explain_takes_its_numbers_from_any_input_and_from_parameters() {
    let project = Project::new("entry main (xs: []f32) = map (\\x -> replicate (#[param(width)] 2) x) xs");
    project.write("three.in", "[1f32, 2, 3]");
    let explained =
        |options: &str, input| project.run(&format!("explain main.fut --all --device cpu {options}"), input);
    assert_mentions(&explained("--input three.in", "").stdout, &["three.in", "24 B"]);
    assert_mentions(&explained("--input -", "[1f32]").stdout, &["standard input", "8 B"]);
    assert_mentions(&explained("--script [1,2,3,4] --param width=10", "").stdout, &["160 B"]);
    assert_mentions(&explained("--input - --param width=1 --run", "[7f32]").stdout, &["[[7.0f32]]"]);
    assert_mentions(&explained("--param depth=1", "").stderr, &["has no parameter `depth`"]);
    assert_eq!(explained("--input -", "[1i8]").status, 1);
    assert_eq!(project.run("explore main.fut --device cpu --input - --run", "[1f32]").status, 0);
}

#[test]
fn records_and_sums_are_arguments_and_results() {
    let project = Project::new(
        "type shape [n] = #dot | #line [n]f32
entry main [n] (p: {x: f32, y: f32}) (s: shape [n]) (ws: [n]f32) = (s, zip ws (map (const {at = p}) ws))",
    );
    let run = |input| project.run("run main.fut --device cpu", input);
    assert_eq!(run("{y = 2, x = 1} #dot [5]").stdout, "#dot\n[(5.0f32, {at = {x = 1.0f32, y = 2.0f32}})]\n");
    assert!(run("1 2 #line [3] [5]").stdout.starts_with("#line [3.0f32]\n"));
    assert_mentions(&run("{x = 1} #dot [5]").stderr, &["argument 1 of `main` (p: {x: f32, y: f32})", "`y`"]);
}

#[test]
fn run_takes_the_options_of_the_reference_compilers_programs() {
    let project = Project::new("entry f (x: i64) = x * #[param(factor)] 1");
    project.write("values", "factor=6\n");
    let run = |options: &str| project.run(&format!("run main.fut --device cpu --entry-point=f {options}"), "7").stdout;
    assert_eq!(run("--tuning values"), "42i64\n");
    assert_eq!(run("--print-params"), "factor (user)\n");
    assert_eq!(run("--binary-output"), "b\x02\0 i64\x07\0\0\0\0\0\0\0");
    assert_eq!(run("-n -r2 --write-runtime-to times"), "");
    assert_eq!(project.read("times").lines().count(), 2);
}

#[test]
fn eval_prints_the_value_of_an_expression() {
    let project = Project::new("import \"other\"\nlocal def twice (x: i32) = x * 2\ntype opt = #none | #some i32");
    project.write("other.fut", "def seven = 7i32");
    let eval = |expression| project.run_with("eval main.fut --max-elements 2", &[expression]);
    assert_eq!(eval("(#some (twice seven) : opt, iota 3)").stdout, "(#some 14i32, [0i64, 1i64, …])\n");
    assert_eq!(eval("-1 -- A comment.").stdout, "-1i32\n");
    assert_mentions(&eval("twise 1").stderr, &["did you mean `twice`", "<expression>"]);
    assert_mentions(&eval("[1][seven]").stderr, &["out of bounds"]);
    assert_mentions(&eval("twice").stderr, &["this is a function"]);
    assert_eq!(eval("(").status, 1);
}
