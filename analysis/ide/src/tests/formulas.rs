//! Formulas are in the user's names, and simplified.

use itertools::Itertools;
use lens_ir::{Op, Size};
use lens_passes::flatten::Decision;
use lens_passes::{RemarkKind, Stage};

use super::Fixture;
use super::targets::check_every_program;
use crate::{Database, Entry, Wanted, notes};

/// All that a formula may have besides the program's own names and the prelude's `f32.sqrt` and the like.
const DEFINED: [&str; 15] =
    ["length", "Σ", "min", "max", "round_up", "if", "then", "else", "i", "j", "k", "l", "thread", "block", "lane"];
const TYPES: [&str; 12] = ["i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f16", "f32", "f64", "bool"];

fn names(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|it: char| !(it.is_alphanumeric() || "_'.".contains(it)));
    // A field's name need not be written, as that of a tuple's is not.
    words.filter_map(|word| word.split('.').next()).filter(|word| word.starts_with(|it: char| !it.is_numeric()))
}

/// Of every shape, width and allocation, and those in flattening's remarks.
fn formulas(db: &Database, entry: &Entry) -> Option<Vec<String>> {
    let (compiled, mut formulas) = (entry.code(db, Stage::Expand).ok()?.compiled, Vec::new());
    for function in compiled.program.functions.values() {
        function.walk(&function.body, &mut |_, stm| {
            let mut sizes = stm.results.iter().flat_map(|&it| function.shape(it)).copied().collect_vec();
            match &stm.op {
                Op::Soac(soac) => sizes.extend(soac.widths()),
                Op::Alloc { extents, .. } => sizes.extend(extents),
                _ => {}
            }
            formulas.extend(sizes.into_iter().map(|size| function.formula(&Size::from(size)).to_string()));
        });
    }
    for remark in &compiled.remarks {
        let RemarkKind::Flatten(remark) = &remark.kind else { continue };
        let sizes = match &remark.decision {
            Decision::Lifted { segments, irregular, .. } => segments.iter().chain(irregular).collect_vec(),
            Decision::Versions { offered, .. } => {
                offered.iter().flat_map(|it| it.threshold.iter().map(|it| &it.2).chain(&it.block_size)).collect()
            }
            _ => Vec::new(),
        };
        formulas.extend(sizes.into_iter().map(ToString::to_string));
    }
    Some(formulas)
}

#[test]
fn every_formula_has_only_the_programs_names() {
    check_every_program(|db, entry| {
        let files = lens_semantics::program_files(db, entry.file).iter().filter(|file| !file.is_prelude(db));
        let code = files.filter_map(|file| file.text(db)).flat_map(str::lines);
        let code = code.filter_map(|line| line.split("--").next()).join("\n");
        let known = code.split(|it: char| !(it.is_alphanumeric() || "_'".contains(it))).chain(DEFINED).chain(TYPES);
        let known: std::collections::HashSet<_> = known.collect();
        let is_sound = |formula: &str| {
            let outside_words = formula.split(['⟨', '⟩']).step_by(2).join(" ");
            names(&outside_words).all(|name| known.contains(name))
                && !["…", "+ -"].iter().any(|it| formula.contains(it))
        };
        Some(formulas(db, entry)?.into_iter().unique().filter(|formula| !is_sound(formula)).collect())
    });
}

fn overview(source: &str) -> String {
    let fixture = Fixture::new(source);
    let notes = notes(&fixture.db, &fixture.workbench, &fixture.entry("main"), fixture.root, Wanted::Overview);
    notes.iter().flat_map(|note| note.paragraph.lines(usize::MAX)).join("\n")
}

#[test]
fn a_size_reads_as_the_user_would_write_it() {
    let cases = [
        ("(ages: []i32) = let kept = filter (>= 10) ages in i32.maximum kept", "length(kept) elements"),
        ("(ages: []i32) = i32.maximum (filter (>= 10) ages)", "⟨a size that depends on ages⟩ elements"),
        (
            "(xs: []f32) = map (\\x -> f32.sum (scan (+) 0 (replicate (i64.f32 (x * 100)) x))) xs",
            "Σ(i64.f32 (x * 100)) elements",
        ),
        ("(n: i64) (m: i64) = tabulate ((n - 1) * (m - 1)) (+ 1)", "(n - 1)·(m - 1) elements"),
        ("(n: i64) (m: i64) = tabulate (-1 - n + m) (+ 1)", "m - n - 1 elements"),
        ("(n: i64) = tabulate (n >> 3) (+ 1)", "Allocates 8·(n / 8) bytes"),
        ("(n: i64) = tabulate (n / 3 + 2) (+ 1)", "n / 3 + 2 elements"),
        ("(xss: [][]i32) = map (map (+ 1)) xss", "length(xss) × length(xss[0]) elements"),
        // The user's `total` is not the one that flattening makes.
        ("(total: []i64) = map (\\n -> i64.sum (scan (+) 0 (iota n))) total", "Σ(n) elements"),
        (
            "(steps: []i64) = map (\\s -> last (loop bits = [0i64] for _i < s do bits ++ map (+ 1) bits)) steps",
            "Σ(length(bits)) elements",
        ),
    ];
    for (source, expected) in cases {
        let overview = overview(&format!("entry main {source}"));
        assert!(overview.contains(expected), "{source}: no `{expected}` in\n{overview}");
    }
}

#[test]
fn a_callees_name_for_a_size_does_not_pass_for_the_entry_points() {
    let overview = overview("def f [n] (a: [n]i32) = map (+ 1) a\nentry main (n: i32) (xs: []i32) = (n, f xs)");
    assert!(overview.contains("length(xs) elements"), "{overview}");
}
