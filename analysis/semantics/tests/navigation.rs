//! What names refer to, and what is in scope.

use itertools::Itertools;
use lens_semantics::{Entity, Location, Namespace, Referent, implementation, locals_at, names_in_scope, referent_at};
use lens_syntax::{NodeId, TextSize};

use lens_semantics::Fixture;

/// The program, and the name that starts at its `$0`.
fn at_cursor(source: &str) -> (Fixture, Location) {
    let db = Fixture::new(&source.replace("$0", ""));
    let offset = TextSize::new(source.find("$0").unwrap() as u32 + 1);
    let location = db.main().location(db.main().parsed(&db).source_map.sites_at(offset)[0]);
    (db, location)
}

/// The text of the item that declares the name at the cursor.
fn declaration(source: &str) -> String {
    let (db, name) = at_cursor(source);
    let Some(Referent::Global(member)) = referent_at(&db, name) else { panic!("not a global name") };
    db.text(member.declaration.unwrap().at(NodeId::ITEM).span(&db).unwrap()).to_owned()
}

#[test]
fn a_name_leads_to_the_declaration_that_gives_it() {
    assert_eq!(declaration("module m = { def one = 1u8 } open m def x = $0one"), "def one = 1u8");
    assert_eq!(declaration("module f (P: { val one : u8 }) = { def x = P.$0one }"), "val one : u8");
    assert_eq!(declaration("module type empty = {} module m : $0empty = {}"), "module type empty = {}");
}

#[test]
fn a_sealed_value_leads_on_to_its_implementation() {
    let (db, name) = at_cursor("module m : { val one : u8 } = { def one = 1u8 } def x = m.$0one");
    let Some(Referent::Global(member)) = referent_at(&db, name) else { panic!("not a global name") };
    let Entity::Value(value) = member.entity else { panic!("not a value") };
    assert_eq!(db.text(implementation(&db, &value).unwrap().at(NodeId::ITEM).span(&db).unwrap()), "def one = 1u8");
}

#[test]
fn the_scope_has_what_precedes_the_cursor_nearest_first() {
    let (db, name) =
        at_cursor("def early = true def f [n] (xs: [n]u8) = let a = 1u8 let b = $0xs let c = a in c def late = true");
    assert_eq!(
        locals_at(&db, name.item(), name.site.node).into_iter().map(|entry| entry.0).collect_vec(),
        ["a", "xs", "n"]
    );
    let globals = names_in_scope(&db, name.item(), Namespace::Term).into_iter().map(|entry| entry.0).collect_vec();
    assert_eq!(globals[0], "early");
    assert!(globals.contains(&"map".into()) && !globals.contains(&"late".into()));
}

#[test]
fn consumed_expressions_are_listed() {
    let db = Fixture::new("def f (a: *[]i64) (b: []i64) = loop c = scatter a b b for i < 2i64 do c with [i] = 0");
    let consumed = lens_semantics::typed_body(&db, db.item("f")).consumed.iter();
    let consumed: Vec<_> = consumed.map(|&expr| db.text(db.item("f").at(expr).span(&db).unwrap())).collect();
    assert_eq!(consumed, ["a", "scatter a b b", "c"]);
}
