//! Files as other editors and systems save them act as clean ones do, or get a message that names the cause.

use crate::{Finished, Project, assert_mentions};

const PROGRAM: &str = r#"-- Größe × 2
-- ==
-- input { [1, 2]
--         3 } output { [4, 5] "é" }
-- input @ "my data.in" output @ results.out
import "a library"
entry main (xs: []i32) (y: i32) =
  (map (add y) xs, "é") -- ✓
"#;
const LIBRARY: &str = "-- | Adds.\ndef add (x: i32) y =\n  x + y\n";
const DATA: &str = "-- Één rij\n[10,\n 20]\n1\n";

fn project(save: impl Fn(&str) -> Vec<u8>) -> Project {
    let project = Project::new("");
    let files = [PROGRAM, LIBRARY, DATA, "[11, 21]\n\"é\"\n"];
    for (name, text) in ["main.fut", "a library.fut", "my data.in", "results.out"].into_iter().zip(files) {
        project.write(name, save(text));
    }
    project
}

fn utf_16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn line_ends_marks_and_tabs_change_nothing() {
    let ways: [fn(&str) -> String; 5] = [
        str::to_owned,
        |text| text.replace('\n', "\r\n"),
        |text| format!("\u{feff}{text}"),
        |text| text.replace("  ", "\t").replace(", ", ",\t").replace("-- in", "--\tin"),
        |text| text.trim_end().to_owned(),
    ];
    for save in ways {
        let Finished { status, stdout, stderr } =
            project(|text| save(text).into()).run("test main.fut --device interpreter", "");
        assert_eq!(status, 0, "{stdout}{stderr}");
        assert_mentions(&stdout, &["2 passed"]);
    }
    assert_eq!(
        project(|text| text.into()).run("run main.fut --device interpreter", &DATA.replace('\n', "\r")).status,
        0
    );
}

#[test]
fn a_program_in_another_encoding_is_named_as_such() {
    let check =
        |save: fn(&str) -> Vec<u8>, pieces| assert_mentions(&project(save).run("check main.fut", "").stderr, pieces);
    check(|text| format!("\u{feff}{text}").into(), &["warning", "byte-order mark"]);
    check(|text| text.replace('\n', "\r").into(), &["bare carriage return", "found 1 error"]);
    check(utf_16, &["UTF-16", "found 1 error"]);
    check(|text| text.chars().map(|it| u8::try_from(it).unwrap_or(b'?')).collect(), &["Latin-1", "found 1 error"]);
}

#[test]
fn data_in_another_encoding_is_named_as_such() {
    let project = project(|text| if text == DATA { utf_16(text) } else { text.into() });
    let Finished { status, stdout, stderr } = project.run("test main.fut --device interpreter", "");
    assert_mentions(&(stdout + &stderr), &["UTF-16"]);
    assert_eq!(status, 1);
}

#[test]
fn a_stray_byte_is_one_error() {
    for stray in [0, 0x1a, 0xa0, b'$', b'"'] {
        let project = Project::new("");
        let uses: String = (0..200).map(|at| format!("def g{at} = f {at}\n")).collect();
        project.write("main.fut", [b"def f (x: i32) = x ", &[stray][..], b"\n", uses.as_bytes()].concat());
        assert_mentions(&project.run("check main.fut", "").stderr, &["found 1 error"]);
    }
}
