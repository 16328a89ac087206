//! Why a matrix product is not tiled. Each cause is checked by taking it away.

use expect_test::expect;
use itertools::Itertools;
use lens_kernels::TilingObstacle;
use lens_passes::Stage;

use super::{Fixture, at};
use crate::Topic;
use crate::notes::tiling::UntiledProduct;

const PRELUDE: &str = "\
-- ==
-- random input { [1024][64]f32 [1024][64]f32 }
def dot [d] (a: [d]f32) (b: [d]f32) = f32.sum (map2 (*) a b)
def product [d] (a: [][d]f32) (b: [][d]f32) = map (\\r -> map (dot r) b) a
entry main [n] [d] (a: [n][d]f32) (b: [n][d]f32) =
";

fn fixture(body: &str) -> Fixture {
    Fixture::new(&format!("{PRELUDE}{body}"))
}

fn tiled_kernels(fixture: &Fixture) -> usize {
    let generated = fixture.entry("main").kernels(&fixture.db, &Default::default()).unwrap();
    let tiled = generated.program.kernels.values().filter(|kernel| kernel.name.ends_with(".tiled"));
    // A transposition has tiles too.
    tiled.filter(|kernel| !kernel.name.contains("copy")).count()
}

/// Each obstacle with its culprit and the outermost map, apart from the `flat` version that every product has.
fn obstacles(fixture: &Fixture) -> Vec<(TilingObstacle, &str, &str)> {
    let entry = fixture.entry("main");
    let code = entry.code(&fixture.db, Stage::Expand).unwrap();
    let text = |origin: Option<_>| origin.and_then(|it| code.span(it)).map_or("", |span| fixture.text(span));
    let products = UntiledProduct::all(&fixture.db, &entry).into_iter();
    let products = products.filter(|it| it.obstacle != TilingObstacle::ParallelFold);
    products.map(|it| (it.obstacle, text(it.culprit), text(it.outer_map))).collect_vec()
}

#[test]
fn a_fused_reduction_is_blamed_and_opaque_around_the_outer_map_brings_the_tiles_back() {
    let mut fixture = fixture("map f32.maximum (map (map (* 2)) (product a b))");
    let outer_map = "map (\\r -> map (dot r) b) a";
    assert!(
        obstacles(&fixture).contains(&(
            TilingObstacle::Fused,
            "map f32.maximum (map (map (* 2)) (product a b))",
            outer_map
        )),
        "{:?}",
        obstacles(&fixture)
    );
    assert_eq!(tiled_kernels(&fixture), 0);
    fixture.edit(outer_map, &format!("opaque ({outer_map})"));
    assert_eq!((obstacles(&fixture), tiled_kernels(&fixture)), (vec![], 1));
}

#[test]
fn each_obstacle_names_its_expression() {
    let sums = |term: &str, count: &str| {
        format!("tabulate_2d n n (\\i j -> loop s = 0 for k < {count} do s + {term} * #[unsafe] b[j, k])")
    };
    let cases = [
        (sums("a[(i * i) % n + 1, k]", "d"), TilingObstacle::Check, "a[(i * i) % n + 1, k]"),
        (sums("(#[unsafe] a[i, k])", "i"), TilingObstacle::VariantLength, "loop s"),
        (
            "tabulate_2d n n (\\i j -> if i < j then 0 else #[sequential] dot a[i] b[j])".to_owned(),
            TilingObstacle::Nested,
            "if i < j",
        ),
    ];
    for (body, obstacle, culprit) in cases {
        let fixture = fixture(&body);
        let found = obstacles(&fixture);
        let is_expected = |it: &(_, &str, &str)| it.0 == obstacle && it.2.starts_with("tabulate_2d");
        assert!(
            found.iter().any(|it| is_expected(it) && (it.1.starts_with(culprit) || culprit.contains(it.1))),
            "{body}: {found:?}"
        );
        assert_eq!(tiled_kernels(&fixture), 0, "{body}");
    }
    let fixture = fixture(&sums("(#[unsafe] a[i, k])", "d"));
    assert_eq!((obstacles(&fixture), tiled_kernels(&fixture)), (vec![], 1));
}

#[test]
fn nothing_is_said_of_what_is_no_matrix_product() {
    let bodies = ["dot a[0] b[0]", "map (dot b[0]) a", "map2 dot a b", "map (\\r -> f32.maximum (map2 (+) r b[0])) a"];
    for body in bodies {
        let fixture = fixture(body);
        assert_eq!(UntiledProduct::all(&fixture.db, &fixture.entry("main")), [], "{body}");
    }
    let batched = Fixture::new(
        "entry main [n] [d] (ms: [n][][d]f32) (vs: [n][d]f32) = map2 (\\m v -> map (\\r -> f32.sum (map2 (*) r v)) m) ms vs",
    );
    assert_eq!(UntiledProduct::all(&batched.db, &batched.entry("main")), []);
}

#[test]
fn the_hover_says_why_only_of_the_version_taken() {
    let hover = |body: &str| Fixture::new(&at(&format!("{PRELUDE}{body}"), "map (\\r")).notes(Topic::Kernels);
    assert!(!hover("product a b").contains("not tiled"));
    let notes = hover("map (\\row -> f32.maximum row) (product a b)");
    expect![[r#"The product `map (\r -> map (dot r) b) a` (line 4) is not tiled in `main.dot_reduce#3`, because `f32.maximum row` (line 6) is fused into it."#]].assert_eq(&notes.lines().take(2).join(" "));
}
