//! After any sequence of edits, every answer equals that of a server which has just started on the same text.

use fastrand::Rng;
use regex_lite::Regex;
use serde_json::{Value, json};

use crate::Project;
use crate::client::Editor;

const MAIN: &str = "\
import \"shapes\"
module type sized = { type t val size : t -> f32 }
module total (S: sized) = { def of [n] (xs: [n]S.t) = f32.sum (map S.size xs) }
module areas = total { type t = shape def size = area }
def grow (xs: *[]f32) {by: f32} =
  let xs[0] = xs[1] * by
  in loop xs for i < 2 do xs with [i] = unit
entry main [n] (rs: [n]f32) =
  let shapes = map (\\r -> #circle r : shape) rs
  in (areas.of shapes, grow (copy rs) {by = 2})
";

const SHAPES: &str = "\
-- | Round or not.
type shape = #circle f32 | #square f32
def unit = 1f32
def area (s: shape) = match s case #circle r -> 3 * r * r case #square a -> a * a
";

const INSERTIONS: [&str; 14] =
    ["", "", " ", "\n", ".", "(", ")", "xs", "unit", " + 1", "#", "let y = 2 in ", "\ndef unit = 2f32\n", "-- "];

const METHODS: [&str; 15] = [
    "completion",
    "signatureHelp",
    "hover",
    "definition",
    "implementation",
    "references",
    "documentHighlight",
    "prepareRename",
    "rename",
    "codeAction",
    "selectionRange",
    "documentSymbol",
    "semanticTokens/full",
    "foldingRange",
    "inlayHint",
];

pub fn start(main: &str, shapes: &str) -> Editor {
    let project = Project::new(main);
    project.write("shapes.fut", shapes);
    Editor::with(project, json!({}), json!({ "trusted": false }))
}

fn random_position(rng: &mut Rng, text: &str) -> (u32, u32) {
    let before = &text[..rng.usize(..=text.len())];
    (before.matches('\n').count() as u32, before.rsplit('\n').next().unwrap().len() as u32)
}

/// Replaces a few characters of one line, and gives the change as an editor would.
fn mutate(rng: &mut Rng, text: &mut String) -> (u32, u32, u32, &'static str) {
    let ((line, from), new) = (random_position(rng, text), rng.choice(INSERTIONS).unwrap());
    let start = text.split_inclusive('\n').take(line as usize).map(str::len).sum::<usize>() + from as usize;
    let length = text[start..].chars().take(rng.usize(..4)).take_while(|&it| it != '\n').count();
    text.replace_range(start..start + length, new);
    (line, from, from + length as u32, new)
}

/// Without the names of temporary folders.
pub fn answers(editor: &mut Editor, positions: &[(u32, u32)]) -> Vec<String> {
    let folder = Regex::new(r"(prov(%20| )|futhark-lens-)\w+").unwrap();
    let everything = json!({ "start": { "line": 0, "character": 0 }, "end": { "line": 99, "character": 0 } });
    let mut answers = vec![
        ("diagnostics", editor.diagnostics()),
        ("symbol", editor.request("workspace/symbol", json!({ "query": "" }))),
    ];
    for (&position, method) in positions.iter().flat_map(|position| METHODS.map(|method| (position, method))) {
        let further = if method == "inlayHint" { json!({ "range": everything }) } else { json!({ "newName": "unit" }) };
        answers.push((method, editor.request_at(method, position, further)));
    }
    let version = Regex::new(r#""version":\d+"#).unwrap();
    let plain = |(method, answer): (&str, Value)| {
        assert_ne!(answer["code"], -32603, "{method} gave {answer}");
        format!("{method}: {}", version.replace_all(&folder.replace_all(&answer.to_string(), ""), ""))
    };
    answers.into_iter().map(plain).collect()
}

#[test]
fn every_answer_equals_that_of_a_fresh_server() {
    for seed in 0..3 {
        let (mut rng, mut main, mut shapes) = (Rng::with_seed(seed), MAIN.to_owned(), SHAPES.to_owned());
        let mut editor = start(&main, &shapes);
        for round in 0..6 {
            if round % 3 == 2 {
                // Back to a valid program, so that the errors do not pile up.
                main = MAIN.to_owned();
                let whole = json!({ "textDocument": { "uri": editor.uri, "version": 0 }, "contentChanges": [{ "text": MAIN }] });
                editor.notify("textDocument/didChange", whole);
                mutate(&mut rng, &mut shapes);
                editor.project.write("shapes.fut", &shapes);
                editor.notify("workspace/didChangeWatchedFiles", json!({ "changes": [] }));
            }
            for _ in 0..rng.usize(1..3) {
                editor.edit(&[mutate(&mut rng, &mut main)]);
            }
            let positions = [(); 3].map(|()| random_position(&mut rng, &main));
            let expected = answers(&mut start(&main, &shapes), &positions);
            for (found, expected) in answers(&mut editor, &positions).into_iter().zip(expected) {
                assert_eq!(found, expected, "with seed {seed}, at one of {positions:?} in:\n{main}\n{shapes}");
            }
        }
    }
}
