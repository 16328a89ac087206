//! What the compiler is told of a body once its modules are seen through.

use expect_test::{Expect, expect};
use itertools::Itertools;
use lens_semantics::{Arg, Def, Printer, Target, Value, concrete_body, entry_points};

use lens_semantics::Fixture;

/// Lists the global names in `main` and in the user's definitions that it reaches, with their instances and types.
#[track_caller]
fn check(source: &str, expected: Expect) {
    let db = Fixture::new(source);
    assert_eq!(
        db.diagnostics().into_iter().filter(|found| found.is_error()).map(|error| error.message).collect_vec(),
        [""; 0]
    );
    let (mut pending, mut text): (Vec<Def>, _) = (vec![entry_points(&db, db.main())[0].1], String::new());
    while let Some(def) = pending.pop() {
        let typed = concrete_body(&db, def);
        let mut printer = Printer::new(&db, typed);
        for (&expr, used) in typed.uses.iter().sorted_by_key(|entry| entry.0) {
            let name = match &used.target {
                Target::Global(Value::Def(callee)) => {
                    pending.extend((!callee.item.file.is_prelude(&db) && *callee != def).then_some(*callee));
                    callee.item.name(&db).to_string()
                }
                Target::Global(Value::Intrinsic(name)) => format!("intrinsics.{name}"),
                Target::Global(Value::Member(_, name)) => panic!("`{name}` is not resolved"),
                Target::Global(Value::Builtin(_)) | Target::Local(_) => continue,
            };
            let instance = used.instance.iter().map(|arg| match arg {
                Arg::Size(size) => format!(" [{}]", printer.size(size)),
                Arg::Type(ty) => format!(" ({})", printer.ty(ty)),
            });
            let instance: String = instance.collect();
            text += &format!("{}: {name}{instance} : {}\n", def.item.name(&db), printer.ty(&typed.exprs[expr]));
        }
    }
    expected.assert_eq(&text);
}

#[test]
fn an_instance_is_for_the_definition_and_not_for_its_spec() {
    check(
        "module m : { type t val first [n] : [n]t -> t val make : [2]t } = {
           type t = (u8, bool)
           def first 'a [k] (xs: [k]a) = xs[0]
           def make = [(1u8, true), (2, false)]
         }
         def main = m.first m.make",
        expect![[r#"
            main: first ((u8, bool)) [2] : [2](u8, bool) -> (u8, bool)
            main: make : [2](u8, bool)
        "#]],
    );
}

#[test]
fn a_parametric_body_is_specialised_to_each_argument() {
    check(
        "module pad (P: { type t val n : i64 val zero : t }) = { def zeros () = replicate P.n P.zero }
         module a = pad { type t = u8 def n = 2i64 def zero = 0u8 }
         module b = pad { type t = [1]bool def n = 3i64 def zero = [false] }
         def main = (a.zeros (), b.zeros ())",
        expect![[r#"
            main: zeros : () -> *[n]u8
            main: zeros : () -> *[n₂][1]bool
            zeros: replicate ([1]bool) : (n: i64) -> [1]bool -> *[n][1]bool
            zeros: n : i64
            zeros: zero : [1]bool
            zeros: replicate (u8) : (n: i64) -> u8 -> *[n]u8
            zeros: n : i64
            zeros: zero : u8
        "#]],
    );
}

#[test]
fn sizes_that_an_abstract_type_hides_are_left_to_the_values() {
    check(
        "module bag : { type~ t val make : i64 -> t val size : t -> i64 } = {
           type~ t = []i64
           def make n = 0..<n : []i64
           def size [n] (_: [n]i64) = n
         }
         def main = bag.size (bag.make 3)",
        expect![[r#"
            main: size [] : []i64 -> i64
            main: make : i64 -> []i64
        "#]],
    );
}

#[test]
fn a_recursive_call_has_its_own_sizes_and_the_callers_types() {
    check(
        "def last [n] 'a (xs: [n]a) : a = if n == 1 then xs[0] else last xs[1:]
         def main = last [true]",
        expect![[r#"
            main: last [1] (bool) : [1]bool -> bool
            last: last [n - 1] (a) : [n - 1]a -> a
        "#]],
    );
}
