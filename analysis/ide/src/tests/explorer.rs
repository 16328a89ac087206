use expect_test::expect;
use itertools::Itertools;

use super::{Fixture, ROWS, TABLES};
use crate::{Exploration, ForeignStage, Stage, explore};

fn page(source: &str, foreign: Option<&ForeignStage>) -> Exploration {
    let fixture = Fixture::new(source);
    explore(&fixture.db, &fixture.workbench, &fixture.entry("main"), &[Stage::Pass(lens_passes::Stage::Fuse)], foreign)
}

/// The source that a link covers on its first line.
fn linked(page: &Exploration, link: Option<usize>) -> String {
    let stretch = &page.links[link.expect("a link")];
    let line: Vec<u16> = page.files[stretch.file].text.lines().nth(stretch.start[0]).unwrap().encode_utf16().collect();
    String::from_utf16_lossy(
        &line[stretch.start[1]..if stretch.end[0] == stretch.start[0] { stretch.end[1] } else { line.len() }],
    )
}

#[test]
fn lines_link_into_imported_files_by_utf16_columns() {
    let page =
        page("import \"b\"\nentry main (x: i32) = f x\n-- file: b.fut\ndef f (x: i32) = let _ = \"𝛑\" in x * 3", None);
    let line = page.stages[0].text.lines().position(|line| line.contains("* 3i32")).unwrap();
    assert_eq!(linked(&page, page.stages[0].lines[line]), "x * 3");
}

#[test]
fn the_version_tree_predicts_the_inputs_path() {
    let page = page(ROWS, None);
    let arms = page.versions.iter().flat_map(|node| &node.children);
    expect![[r#"
        outer Avoided if m = 2 reaches main.outer_threshold#1 = 32 768
        block Avoided if n = 2 reaches main.block_threshold#1 = 32, and max(n, 1) = 2 threads fit a block, and 0 bytes fit shared memory
        flat Predicted otherwise
    "#]].assert_eq(&arms.map(|arm| format!("{} {:?} {}\n", arm.label, arm.state, arm.detail)).join(""));
}

#[test]
fn an_expanded_array_comes_first_with_its_users_as_one_letter() {
    let page = page(TABLES, None);
    let layout = &page.layouts[0];
    expect![[r#"t : [m]f32 Some(["thread", "T"]) Name("thread") [[Name("m"), Name("T")]]"#]]
        .assert_eq(&format!("{} {:?} {:?} {:?}", layout.title, layout.users, layout.offset, layout.dims));
    assert_eq!(linked(&page, page.memory.blocks[0].link), "replicate m x");
}

#[test]
fn another_compilers_locations_link_the_statement_under_them() {
    let listing = Ok("\"main.fut:1:23-28->/prelude/math.fut:9:1-2\"\nlet y = x\n\"main.fut:99:1-2\"\n".to_owned());
    let page = page("entry main (x: i32) = x * 3", Some(&ForeignStage { name: "other", listing }));
    assert_eq!(linked(&page, page.stages[1].lines[1]), "x * 3");
    assert_eq!(page.stages[1].lines[2], None);
}
