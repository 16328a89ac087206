//! Checks of derivatives, and the time of their sweeps.

use serde_json::{Value, json};

use crate::client::{Editor, range};
use crate::{Project, assert_mentions};

/// The custom derivative of `square` is wrong above 2.
const PROGRAM: &str = "\
def square = with_vjp (\\x -> x * x : f64) (\\y y' -> 2 * f64.min 2 (f64.sqrt y) * y')
entry main (xs: []f64) = vjp (\\weights -> f64.sum (map square weights)) xs 1
entry tangents (xs: []f64) = map (\\x -> jvp (\\y -> [square y, f64.abs (y - x)]) x 1) xs
-- ==
-- input { [1.0, 3.0, 0.5] }
";

#[test]
fn a_wrong_derivative_fails_its_check_at_the_worst_component() {
    let project = Project::new(PROGRAM);
    for device in ["cpu", "interpreter"] {
        let check = |more: &str| project.run(&format!("inspect main.fut --derivatives --device {device} {more}"), "");
        let (wrong, right) = (check("-e main"), check("-e main --arguments [1.0,1.5]"));
        assert_eq!((wrong.status, right.status), (1, 0));
        assert_mentions(
            &wrong.stdout,
            &["main.fut:2", "disagrees", "1 of 3 components", "`weights[1]`: 4.0 against 6.0 ±"],
        );
        assert_mentions(&right.stdout, &[" agrees with finite differences in 2 components"]);
        assert_mentions(&check("-e tangents --arguments [3.0]").stdout, &["iteration 0", " agrees", "6.0 against 6.0"]);
    }
}

#[test]
fn the_derivative_of_a_product_is_checked() {
    let project = Project::new(
        "entry main [n] (a: [n][n]f64) = vjp (\\xs -> map (map2 (*) xs >-> f64.sum >-> f64.sin) a |> f64.sum) a[0] 1",
    );
    let ran = project.run("inspect main.fut --derivatives --device cpu --arguments [5][5]f64", "");
    assert_mentions(&ran.stdout, &[" agrees with finite differences in 5 components"]);
}

#[test]
fn a_kink_is_not_a_fault() {
    let project = Project::new("entry main (xs: []f32) = vjp (map (f32.max 0) >-> f32.sum) xs 1");
    let ran = project.run("inspect main.fut --derivatives --device cpu --arguments [0f32,2f32]", "");
    assert_eq!(ran.status, 0);
    assert_mentions(&ran.stdout, &[" agrees", "kink in 1 component"]);
}

#[test]
fn the_editor_checks_a_derivative_without_a_run() {
    let mut editor = Editor::open(PROGRAM);
    editor.execute("checkDerivative", json!({ "at": { "uri": editor.uri, "range": range(1, 25, 76) } }));
    assert_mentions(&editor.expect("window/showMessage", Value::Null).to_string(), &["disagrees", "weights[1]"]);
}

#[test]
fn a_checked_run_takes_derivatives() {
    let project = Project::new("entry main (xs: []f64) = reduce (-) 0 (vjp (map (** 2)) xs xs)");
    assert_mentions(&project.run("run main.fut --checked", "[1.0, 2.0]").stderr, &["neutral"]);
}

#[test]
fn a_line_has_a_share_for_each_sweep() {
    let project = Project::new(
        "-- ==\n-- random input { [200000]f64 }\nentry main (xs: []f64) = vjp (iterate 20 (map f64.sin) >-> f64.sum) xs 1",
    );
    assert_mentions(&project.run("explain main.fut --run --all --device cpu", "").stdout, &["% forward", "% backward"]);
}
