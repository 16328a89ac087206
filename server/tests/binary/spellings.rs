//! Other line ends, tabs, a byte-order mark, non-ASCII text, markup and escapes in a URI change no answer.

use serde_json::{Value, json};

use crate::client::Editor;
use crate::random_edits::{answers, start};
use crate::{Project, assert_mentions};

const MAIN: &str = "\
import \"shapes\"
-- ==
-- input { [[1f32, 2]] 0i64 } output { [6f32] }
-- input { [[1f32, 2]] 5i64 } error: main.fut:8:13
entry main (a: [][]f32) (i: i64) =
 let (_, rows) = (\"....\", map (\\r -> f32.sum r * factor) a)
 let j = i + 0
 in map (* (rows[j] / rows[0])) rows
";

const SHAPES: &str = "def factor = 2f32\n-- | ....\ndef other = factor\n";

/// A way to write a text that moves nothing in an editor.
type Spelling = fn(&str) -> String;

const SPELLINGS: [Spelling; 4] = [
    |text| text.replace('\n', "\r\n"),
    |text| text.replace("\n ", "\n\t"),
    |text| text.replace("\"....\"", "\"å€😀\""),
    |text| text.trim_end().to_owned(),
];

fn marked(text: &str) -> String {
    format!("\u{feff}{text}")
}

#[test]
fn an_editor_gets_the_same_answers_and_edits() {
    let everything = |main: &str, shapes: &str| {
        let mut editor = start(main, shapes);
        let mut answers = answers(&mut editor, &[(5, 10), (5, 27), (5, 51), (7, 13)]);
        // The widest selection is the whole text, with any final newline.
        answers.retain(|answer| !answer.starts_with("selectionRange"));
        let page = editor.request("futharkLens/explore", json!({ "uri": editor.uri, "stages": ["expand"] }));
        answers.extend(["links", "stages", "notes"].map(|part| page["exploration"][part].to_string()));
        answers
    };
    let clean = everything(MAIN, SHAPES);
    // An editor drops the mark of a document that it opens.
    let others = SPELLINGS.iter().map(|spell| (spell(MAIN), spell(SHAPES))).chain([(MAIN.to_owned(), marked(SHAPES))]);
    for (main, shapes) in others {
        for (found, expected) in everything(&main, &shapes).iter().zip(&clean) {
            assert_eq!(found, expected, "in {main:?} and {shapes:?}");
        }
    }
}

#[test]
fn the_commands_give_the_same_results_and_places() {
    let everything = SPELLINGS.iter().fold(marked(MAIN), |text, spell| spell(&text));
    let project = Project::new("");
    project.write("shapes.fut", marked(SHAPES));
    project.write("main.fut", &everything);
    assert_eq!(project.run("test main.fut --device cpu", "").stdout, "2 passed, 0 failed, 0 skipped\n");
    assert_eq!(project.run("run main.fut --device cpu", &marked("[[1,\t2]] -- å\r\n0")).stdout, "[6.0f32]\n");
    assert_mentions(&project.run("check main.fut", "").stderr, &["warning", "byte-order mark"]);

    project.write("main.fut", marked("def x = (\"😀\", oops)"));
    assert_mentions(&project.run("check main.fut", "").stderr, &["main.fut:1:15"]);
}

#[test]
fn a_carriage_return_alone_ends_a_line() {
    let mut editor = Editor::open("def a = 1i32\rdef b = a");
    editor.edit(&[(1, 8, 9, "oops")]);
    assert_eq!(editor.diagnostics()[0]["range"], crate::client::range(1, 8, 12));
}

#[test]
fn an_imported_file_keeps_its_errors_when_it_is_opened_under_another_spelling_of_its_uri() {
    let (project, broken) = (Project::new("import \"c++/broken\""), "def x = nowhere");
    std::fs::create_dir(project.path("c++")).unwrap();
    project.write("c++/broken.fut", broken);
    let mut editor = Editor::with(project, json!({}), json!({}));
    let next_report = |editor: &mut Editor| {
        let is_of_broken = |params: &Value| params["uri"].as_str().is_some_and(|uri| uri.ends_with("broken.fut"));
        let report = editor.wait(|it| it["method"] == "textDocument/publishDiagnostics" && is_of_broken(&it["params"]));
        let folder = report["params"]["uri"].as_str().unwrap().rsplit('/').nth(1).unwrap().to_owned();
        (folder, report["params"]["diagnostics"].as_array().unwrap().len())
    };
    assert_eq!(next_report(&mut editor), ("c++".to_owned(), 1));

    // VS Code escapes `+`, as it does the colon after a drive letter.
    editor.open_file("c%2B%2B/broken.fut", broken);
    assert_eq!(next_report(&mut editor), ("c%2B%2B".to_owned(), 1));
    // The findings of the passes end a round, so whatever would erase the errors has been sent once they arrive.
    editor.edit(&[(0, 0, 19, "entry main (x: f32) = intrinsics.not x")]);
    while editor.diagnostics() == json!([]) {}
    editor.notify("textDocument/didClose", json!({ "textDocument": { "uri": editor.uri_of("c%2B%2B/broken.fut") } }));
    assert_eq!(next_report(&mut editor), ("c%2B%2B".to_owned(), 0));
}

#[test]
fn markup_in_a_comment_a_string_or_a_file_name_stays_text_in_a_hover() {
    const MARKUP: &str = "![a](b) <i> `` [c](command:d)";
    let project = Project::new(&format!(
        "import \"[e](f) <i>\"\n\
         -- ==\n\
         -- \"{MARKUP}\" input {{ [1] }}\n\
         -- | {MARKUP}\n\
         entry main (xs: []i32) = map (+ total (map (+ i32.u8 \"`<i>\"[xs[0]]) xs)) xs"
    ));
    project.write("[e](f) <i>.fut", "def total (xs: []i32) = i32.sum xs");
    let mut editor = Editor::with(project, json!({}), json!({ "device": "cpu" }));
    editor.execute("run", json!({}));
    editor.lenses_with(&["→", "Run on"]);
    let hovers = [(0, 10), (4, 7), (4, 26), (4, 33), (4, 40)].map(|(line, column)| editor.hover(line, column));
    assert_mentions(&hovers.concat(), &["\\<i\\>", "took"]);
    for hover in hovers {
        let outside = |text: &str, quote: &str| text.split(quote).step_by(2).collect::<String>();
        let prose = outside(&outside(&hover, "```").replace("\\`", ""), "`").replace("\\<", "").replace("\\[", "");
        assert!(!prose.contains(['<', '[']), "{hover}");
    }
}
