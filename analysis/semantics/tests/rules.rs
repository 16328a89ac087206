//! The typing rules, as the programs in `rules/*.md`.
//!
//! A comment such as `-- error: size-mismatch` or `-- warning: defaulted-type` lists the diagnostics that start on its
//! line, and no others may appear, apart from unused names. `-- type: f [n] : [n]i32 -> i32` gives the signature of
//! the definition whose name is on its line.

use itertools::Itertools;
use lens_semantics::{ItemRef, Member, Module, Namespace, Printer, Severity};
use lens_semantics::{file_diagnostics, lookup, members, prelude_files, program_files, typed_body};
use lens_syntax::NodeId;

use lens_semantics::Fixture;

/// Each program in `rules/`, with the file and the line where it starts.
pub fn programs() -> Vec<(String, String)> {
    let pages = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/rules")).unwrap();
    let mut programs = Vec::new();
    for path in pages.map(|page| page.unwrap().path()).sorted() {
        let page = std::fs::read_to_string(&path).unwrap();
        let mut lines = page.lines().enumerate();
        while let Some((fence, _)) = lines.find(|line| line.1 == "```futhark") {
            let program = lines.by_ref().map(|line| line.1).take_while(|&line| line != "```").join("\n");
            programs.push((format!("{}:{}", path.file_name().unwrap().display(), fence + 2), program));
        }
    }
    programs
}

/// The lines of a program whose expectations are not met, each with what it should say.
fn surprises(program: &str) -> Vec<String> {
    let db = Fixture::new(program);
    let mut surprises = Vec::new();
    for &file in program_files(&db, db.main()) {
        let diagnostics = file_diagnostics(&db, file).into_iter().filter(|found| found.code != "unused-name");
        let by_line = diagnostics.into_group_map_by(|found| db.line(found.at));
        for (number, line) in file.text(&db).unwrap().lines().enumerate() {
            let found = by_line.get(&number).map_or(&[][..], Vec::as_slice);
            let kind = |severity| if severity == Severity::Error { "error" } else { "warning" };
            let mut actual =
                found.iter().map(|found| format!("{}: {}", kind(found.severity), found.code)).collect_vec();
            if line.contains("-- type: ") {
                let items = file.parsed(&db).source_map.items().iter().map(|&item| file.item(item));
                let is_here = |item: &ItemRef| db.line(item.at(NodeId::ITEM_NAME).span(&db).unwrap()) == number;
                let item =
                    items.filter(|item| item.body(&db).is_some()).find(is_here).expect("a definition on the line");
                actual.push(format!("type: {}", db.signature(item)));
            }
            if line.split(" -- ").skip(1).ne(actual.iter().map(String::as_str)) {
                let messages = found.iter().map(|found| &found.message).join("\n");
                surprises.push(format!("{line}\n  should end in: {}\n{messages}", actual.join(" -- ")));
            }
        }
    }
    surprises
}

#[test]
fn programs_have_the_stated_types_and_diagnostics() {
    let programs = programs();
    assert!(!programs.is_empty());
    let failures = programs
        .iter()
        .flat_map(|(place, program)| surprises(program).into_iter().map(move |line| format!("{place}: {line}")));
    let failures = failures.collect_vec();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn the_whole_prelude_is_free_of_errors() {
    let db = Fixture::new("");
    let errors = prelude_files(&db).flat_map(|file| file_diagnostics(&db, file)).filter(|found| found.is_error());
    assert_eq!(errors.map(|error| error.message).collect_vec(), [""; 0]);
}

#[test]
fn a_declaration_of_the_prelude_is_the_same_on_its_own() {
    let db = Fixture::new("def user = ()");
    let essence = |member: &Member| {
        let item = member.declaration.unwrap();
        let doc = item.file.parsed(&db).source_map.doc(item.item);
        (item.file.path(&db), item.at(NodeId::ITEM).span(&db).unwrap().range, doc, db.signature(item))
    };
    for file in prelude_files(&db) {
        for namespace in [Namespace::Term, Namespace::Type, Namespace::ModuleType] {
            for (name, member) in members(&db, Module::of_file(&db, file), namespace) {
                assert_eq!(lookup(&db, db.item("user"), namespace, name).map(essence), Some(essence(&member)));
            }
        }
    }
}

#[test]
fn the_signatures_of_the_prelude_are_those_that_its_bodies_have() {
    let db = Fixture::new("");
    for item in prelude_files(&db).flat_map(|file| file.items(&db).items.keys().map(move |&item| file.item(item))) {
        let Some(function) = item.body(&db).and_then(|body| body.function()) else { continue };
        let typed = typed_body(&db, item);
        assert_eq!(
            db.signature(item),
            Printer::new(&db, typed).signature(item.name(&db), &typed.functions[&function.name])
        );
    }
}
