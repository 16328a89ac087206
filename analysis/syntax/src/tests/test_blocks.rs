//! Reading `-- ==` blocks.

use expect_test::expect;

use super::show_errors;
use crate::*;

const PROGRAM: &str = r#"-- Sums. This input { is } prose.
-- ==
-- tags { slow no_wasm }
-- entry: sum total
-- "two rows" compiled input { [[1, 2],
--   [3, 4]] "}" } output { 10 }
-- structure gpu { SegRed 1 }
-- entry: sum
-- -- A comment.
-- random input { [10]i32 } auto output
-- input @ data/a.in.gz output @ data/a.out
-- notest script input { make 3 }
-- input { } error: out of bounds
def sum = 1

-- ==
-- input { 1 }
"#;

#[test]
fn every_kind_of_case() {
    let spec = test_blocks(PROGRAM);
    assert_eq!((&spec.tags[..], &spec.errors[..]), (&["slow".to_owned(), "no_wasm".to_owned()][..], &[][..]));
    let cases = spec.cases.iter().map(|case| {
        format!("{} {:?} {:?} {:?}\n  {:?}\n", case.entry, case.name, case.tags, case.input, case.expected)
    });
    expect![[r#"
        sum Some("two rows") ["compiled"] Values(Inline(Snippet { text: " [[1, 2],\n     [3, 4]] \"}\" ", range: 115..142 }))
          Values(Inline(Snippet { text: " 10 ", range: 152..156 }))
        total Some("two rows") ["compiled"] Values(Inline(Snippet { text: " [[1, 2],\n     [3, 4]] \"}\" ", range: 115..142 }))
          Values(Inline(Snippet { text: " 10 ", range: 152..156 }))
        sum None [] Random(Snippet { text: " [10]i32 ", range: 236..245 })
          Auto
        sum None [] Values(File(Snippet { text: "data/a.in.gz", range: 270..282 }))
          Values(File(Snippet { text: "data/a.out", range: 292..302 }))
        sum None ["notest"] Script(Inline(Snippet { text: " make 3 ", range: 327..335 }))
          Success
        sum None [] Values(Inline(Snippet { text: " ", range: 347..348 }))
          Error(Snippet { text: "out of bounds", range: 357..370 })
        main None [] Values(Inline(Snippet { text: " 1 ", range: 400..403 }))
          Success
    "#]].assert_eq(&cases.collect::<String>());
    assert_eq!(&PROGRAM[spec.cases[4].range], "notest script input { make 3 }");
}

#[test]
fn what_is_not_a_case_is_kept_too() {
    let spec = test_blocks("-- ==\n-- property: p q\n-- entry: idle\n-- structure gpu { SegMap 1 }\n-- property: r\n");
    assert_eq!((spec.properties.join(" "), spec.entries.join(" ")), ("p q r".to_owned(), "idle".to_owned()));
    assert_eq!(spec.structures[0].text, " SegMap 1 ");
    for nameless in ["-- ==\n-- entry:\n-- input { 1 }", "-- ==\n-- property:"] {
        assert_eq!(test_blocks(nameless).errors.len(), 1);
    }
}

#[test]
fn crlf_and_a_byte_order_mark_change_only_the_ranges() {
    let text = "\u{feff}-- ==\r\n-- error: too big \r\n-- warning: unused\r\n";
    let spec = test_blocks(text);
    let error = spec.compile_error.unwrap();
    assert_eq!([&error.text, &text[error.range], &spec.warnings[0].text], ["too big", "too big", "unused"]);
}

#[test]
fn a_malformed_block_costs_only_its_own_cases() {
    let text = "-- ==\n-- input { 1\n\n-- ==\n-- input 1\n\n-- ==\n-- input { 1 } auto\n\n-- ==\n-- input { 2 }";
    let spec = test_blocks(text);
    expect![[r#"
        2:10 «{» this `{` of a test block is not closed
        5:10 «» expected `{` in this test block
        8:20 «» expected `output` in this test block
    "#]]
    .assert_eq(&show_errors(text, &spec.errors));
    assert_eq!(spec.cases.len(), 1);
}
