use expect_test::{Expect, expect};
use itertools::Itertools;

use crate::language::{Name, definitions, document_symbols, implementations, references, workspace_symbols};
use crate::tests::Fixture;

fn check_definitions(sources: &[&str], expected: Expect) {
    let found = sources.iter().map(|source| Fixture::new(source));
    expected.assert_eq(&found.map(|it| it.marked(definitions(&it.db, it.file, it.offset))).join(""));
}

fn check_references(source: &str, expected: Expect) {
    let fixture = Fixture::new(source);
    let name = Name::at(&fixture.db, fixture.file, fixture.offset).unwrap();
    expected.assert_eq(&fixture.marked(references(&fixture.db, fixture.project(), &name).iter().map(|it| it.span)));
}

const SHAPES: &str = "\
module type shape = { val area : f32 }
module square : shape = { def area = 4f32 }
module circle = { def area = 3f32 }
module unrelated = { def area = 0f32 }
module twice (S: shape) = { def total = 2 * S.area }
module circles = twice circle
def sum = square.$0area + circle.area + unrelated.area
";

#[test]
fn a_name_leads_to_its_definition() {
    check_definitions(
        &[
            "def f (x: i32) = let x = x + 1 in $0x",
            "def f [n] (xs: [$0n]i32) = xs",
            "import \"other\"\ndef f : $0t = 1\n-- file: other.fut\ntype t = i32",
            "module a = { module b = {} }\nopen a.$0b",
            "def f = $0reduce_comm (+) 0 [1] +",
            "import \"ot$0her\"\n-- file: other.fut\ndef x = 1",
            "type point = {x: f32}\ndef f (p: point) = p.$0x",
            "type answer = #yes | #no\ndef f : answer = #n$0o",
            SHAPES,
        ],
        expect![[r#"
            main.fut: def f (x: i32) = let «x» = x + 1 in x
            main.fut: def f [«n»] (xs: [n]i32) = xs
            other.fut: type «t» = i32
            main.fut: module a = { module «b» = {} }
            /prelude/soacs.fut: def «reduce_comm» [n] 'a (op: a -> a -> a) (ne: a) (as: [n]a) : a = intrinsics.reduce_comm op ne as
            other.fut: «»def x = 1
            main.fut: type point = {«x»: f32}
            main.fut: type answer = #yes | «#no»
            main.fut: module type shape = { val «area» : f32 }
        "#]],
    );
}

#[test]
fn references_cross_files_and_skip_namesakes() {
    check_references(
        "import \"a\"\nmodule b = import \"b\"\ndef f = scale + b.g\ndef h scale = scale + 1i32\n\
         -- file: a.fut\ndef $0scale = 2i32\n-- file: b.fut\nmodule a = import \"a\"\ndef g = a.scale",
        expect![[r#"
            a.fut: def «scale» = 2i32
            b.fut: def g = a.«scale»
            main.fut: def f = «scale» + b.g
        "#]],
    );
}

#[test]
fn references_follow_a_variable_through_updates() {
    check_references(
        "def f ($0a: *[]i32) =\n  let a[0] = 1\n  let a = loop a for i < 2 do a with [i] = 2\n  in a",
        expect![[r#"
            main.fut: def f («a»: *[]i32) =
            main.fut: let «a»[0] = 1
            main.fut: let a = loop «a» for i < 2 do a with [i] = 2
            main.fut: let a = loop a for i < 2 do «a» with [i] = 2
        "#]],
    );
}

#[test]
fn a_spec_and_the_definitions_that_match_it_are_one() {
    check_references(
        SHAPES,
        expect![[r#"
        main.fut: module type shape = { val «area» : f32 }
        main.fut: module square : shape = { def «area» = 4f32 }
        main.fut: module circle = { def «area» = 3f32 }
        main.fut: module twice (S: shape) = { def total = 2 * S.«area» }
        main.fut: def sum = square.«area» + circle.area + unrelated.area
        main.fut: def sum = square.area + circle.«area» + unrelated.area
    "#]],
    );
}

#[test]
fn implementations_are_found_behind_a_spec() {
    let found = [SHAPES.to_owned(), SHAPES.replace("$0", "").replace("val ", "val $0")].map(|source| {
        let fixture = Fixture::new(&source);
        let name = Name::at(&fixture.db, fixture.file, fixture.offset).unwrap();
        fixture.marked(implementations(&fixture.db, fixture.project(), &name))
    });
    expect![[r#"
        main.fut: module square : shape = { def «area» = 4f32 }

        main.fut: module square : shape = { def «area» = 4f32 }
        main.fut: module circle = { def «area» = 3f32 }
    "#]]
    .assert_eq(&found.join("\n"));
}

#[test]
fn the_outline_survives_a_broken_definition() {
    let fixture = Fixture::new(
        "module m (P: {type t}) = { def f x = (x type u = P.t }\nmodule type s = { val v : i32 }\ndef c =",
    );
    let outline = document_symbols(&fixture.db, fixture.file).into_iter();
    let outline = outline.map(|it| format!("{}{} {:?}\n", "  ".repeat(it.depth), it.name, it.kind));
    expect![[r#"
        m Module
          P Module
            t Type
          f Function
          u Type
        s ModuleType
          v Constant
        c Constant
    "#]]
    .assert_eq(&outline.collect::<String>());
}

#[test]
fn the_closest_workspace_symbols_come_first() {
    let fixture = Fixture::new(
        "import \"a\"\ndef short_route = 1\ndef other = 2\n-- file: a.fut\ndef radix_sort = 1\ndef sorted = 2",
    );
    let found = workspace_symbols(&fixture.db, fixture.project(), "sort");
    assert_eq!(found.iter().map(|it| &it.name).join(" "), "sorted radix_sort short_route");
}
