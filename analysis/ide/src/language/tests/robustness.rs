use std::sync::mpsc;
use std::sync::{Arc, Mutex};

use lens_semantics::file_diagnostics;
use salsa::EventKind;

use crate::language::*;
use crate::tests::Fixture;
use crate::{Database, compiler_diagnostics};

const SAMPLE: &str = "\u{feff}import \"other\"\r
-- | Größe.\r
module type s = { type t val (+^) : t -> t -> t }
module m (P: s with t = i32) = { def g {x, y = z} = x P.+^ z }
def f [n] (a: *[n]f32) (k: #on f32 | #off) : []f32 =
  let a[0] = f32.(sqrt 2) let é = \"å\" in
  #[unsafe] match k case #on v -> loop a for i < n do a with [i] = v
";

#[test]
fn every_prefix_of_a_program_gets_every_answer() {
    let mut fixture = Fixture::new("");
    let mut suggestions = 0;
    for (end, _) in SAMPLE.char_indices() {
        fixture.db.set_text("main.fut".as_ref(), &SAMPLE[..end]);
        fixture.offset = fixture.everything().end();
        let Fixture { db, file, offset, .. } = &fixture;
        suggestions += completions(db, *file, *offset).items.len();
        _ = (signature_help(db, *file, *offset), describe_at(db, *file, *offset), definitions(db, *file, *offset));
        _ = renamable(db, *file, *offset).map(|name| rename(db, fixture.project(), &name, "fresh"));
        _ = (quick_fixes(db, fixture.cursor()), type_hints(db, *file, fixture.everything()), folds(db, *file));
        assert!(tokens(db, *file).is_sorted_by(|a, b| a.range.end() <= b.range.start()), "{}", fixture.source());
        assert!(selections(db, *file, *offset).is_sorted_by(|a, b| b.contains_range(*a)));
        assert!(document_symbols(db, *file).iter().all(|it| it.whole.contains_range(it.span.range)));
    }
    assert!(suggestions > SAMPLE.len());
}

/// The pass stands still until the answers are in, so an answer that needed it would never come.
#[test]
fn a_pass_that_never_ends_delays_neither_diagnostics_nor_completion() {
    let fixture = Fixture::new("entry main (xs: []i32) = map (+ 1) x$0s");
    let ((has_begun, beginning), (go_on, permission)) = (mpsc::channel(), mpsc::channel::<()>());
    let permission = Mutex::new(permission);
    let db = Database::observed(Arc::clone(&fixture.db.disk), move |event| {
        if matches!(event.kind, EventKind::WillExecute { database_key } if format!("{database_key:?}").starts_with("fused"))
        {
            _ = has_begun.send(());
            _ = permission.lock().unwrap().recv();
        }
    });
    let (file, snapshot) = (db.file("main.fut".as_ref()), db.clone());
    let compiling = std::thread::spawn(move || compiler_diagnostics(&snapshot, &Default::default(), file));
    beginning.recv_timeout(std::time::Duration::from_secs(120)).expect("the pass starts");

    assert_eq!(file_diagnostics(&db, file), []);
    assert_eq!(completions(&db, file, fixture.offset).items[0].label, "xs");
    assert!(!compiling.is_finished());
    drop(go_on);
    assert_eq!(compiling.join().unwrap(), []);
}
