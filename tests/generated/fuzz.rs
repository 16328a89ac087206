//! Mutation fuzzers for all that reads a user's bytes: programs, test blocks and values.
//!
//! Each starts from the programs under `tests/programs`, or under the folder `FUZZ_FOLDER`, and does a few rounds, or goes
//! on for `FUZZ_SECONDS` from the round `GENERATED_FROM`. The input in hand is kept in Cargo's folder for temporary test
//! files, so a hang or an abort leaves it behind. One that panics is kept there under the number of its round.

use std::io::{Seek, Write};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::time::Instant;

use fastrand::Rng;
use lens_ir::{Prim, Signature, SourceType};
use lens_passes::{FailureKind, Stage, Target};
use lens_runtime::data;
use lens_semantics::{Fixture, entry_points};
use lens_syntax::{Expected, Node, TestInput, Values, parse, test_blocks};

use crate::number;

const MUTANTS_PER_ROUND: usize = 12;

const PROGRAM_WORDS: &str = r#"( ) [ ] { } , . : :> = -> \ _ * ? ' " ` - ! ??? #a #[unsafe] #[noinline] 0 1 -1 1.5 9223372036854775807
    let in if then else loop for while do match case with assert def entry type type~ type^ module open include local val
    [n] [] 'a '~a '^a i64 bool () ..< ... |> ++ == && copy id map iota replicate flatten unflatten zip length é"#;
const BLOCK_WORDS: &str =
    r#"-- == { } " \ @ input output auto random script compiled entry: error: warning: tags structure é"#;
const VALUE_WORDS: &str =
    r#"[ ] ( ) , " \ - _ . -- e p 0x 0b 0 1e999 18446744073709551616 i8 u64 f16 f32.nan empty empty([0]i8) true b"#;

#[test]
fn programs_are_compiled_or_blamed() {
    let mut db = Fixture::new("");
    fuzz("program", &programs(), 40, mutate_program, |input, is_first| {
        if is_first {
            db = Fixture::new("");
        }
        db.write("main.fut", Some(&String::from_utf8_lossy(input)));
        let diagnostics = db.diagnostics();
        // Slicing checks that a range is inside the text.
        diagnostics.iter().for_each(|diagnostic| _ = db.text(diagnostic.at));
        let is_valid = !diagnostics.iter().any(|diagnostic| diagnostic.is_error());
        for &(_, entry) in entry_points(&db, db.main()).iter().filter(|_| is_valid) {
            let failure = lens_passes::compile(&db, entry, Target::Gpu, Stage::Expand).err();
            assert!(failure.is_none_or(|failure| failure.kind == FailureKind::Unsupported), "{failure:?}");
        }
        is_valid
    });
}

#[test]
fn test_blocks_are_read_or_blamed() {
    let comments = |program: Vec<u8>| {
        let lines = program.split_inclusive(|&byte| byte == b'\n');
        lines.filter(|line| line.starts_with(b"--")).take(40).flatten().copied().collect()
    };
    let seeds: Vec<_> = programs().into_iter().map(comments).collect();
    fuzz(
        "block",
        &seeds,
        300,
        |input, rng| mutate_bytes(input, BLOCK_WORDS, rng),
        |input, _| {
            let text = String::from_utf8_lossy(input);
            let spec = test_blocks(&text);
            let ranges = spec.errors.iter().map(|error| error.range).chain(spec.cases.iter().map(|case| case.range));
            ranges.for_each(|range| _ = &text[range]);
            spec.errors.is_empty()
        },
    );
}

#[test]
fn values_are_read_or_blamed() {
    fuzz(
        "values",
        &value_seeds(),
        300,
        |input, rng| mutate_bytes(input, VALUE_WORDS, rng),
        |input, _| {
            let plain = |rank| SourceType::plain(Prim::ALL[input.len() % Prim::ALL.len()], rank);
            let sum = SourceType::Sum(vec![("a".into(), vec![plain(1)]), ("b".into(), Vec::new())]);
            let types = [plain(1), plain(0), SourceType::Array(Box::new(SourceType::tuple([plain(0), sum])))];
            let signature = Signature::new("main".into(), types.map(|ty| ("".into(), ty)).into(), plain(0));
            _ = data::read_arguments(input, &signature);
            _ = data::outline_arguments(&String::from_utf8_lossy(input), &signature, 0);
            let Ok(values) = data::read_values(input) else { return false };
            let printed: String = values.iter().map(|value| format!("{}\n", data::Text(value))).collect();
            let again = data::read_values(printed.as_bytes()).expect("printed values read back");
            data::compare(&again, &values).expect("printed values read back the same");
            true
        },
    );
}

/// `check` is told whether the input is the first of its round, and tells whether it was valid.
fn fuzz(
    name: &str,
    seeds: &[Vec<u8>],
    quick_rounds: u64,
    mutate: impl Fn(&mut Vec<u8>, &mut Rng),
    mut check: impl FnMut(&[u8], bool) -> bool,
) {
    let path = |suffix: &str| Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("fuzzed-{name}{suffix}"));
    let mut in_hand = std::fs::File::create(path("")).expect("a writable folder");
    let (first, seconds, began) = (number("GENERATED_FROM").unwrap_or(0), number("FUZZ_SECONDS"), Instant::now());
    let goes_on =
        |round: &u64| seconds.map_or(*round < first + quick_rounds, |limit| began.elapsed().as_secs() < limit);
    let (mut tried, mut valid, mut failed) = (0u64, 0u64, Vec::new());
    for round in (first..).take_while(goes_on) {
        let rng = &mut Rng::with_seed(round);
        let mut base = rng.choice(seeds).expect("some seed").clone();
        for mutant in 0..MUTANTS_PER_ROUND {
            let mut input = base.clone();
            (0..1 + rng.u8(..5) / 4).for_each(|_| mutate(&mut input, rng));
            let kept = in_hand.rewind().and_then(|()| in_hand.write_all(&input));
            kept.and_then(|()| in_hand.set_len(input.len() as u64)).expect("a writable file");
            tried += 1;
            let Ok(is_valid) = catch_unwind(AssertUnwindSafe(|| check(&input, mutant == 0))) else {
                println!("round {round} failed");
                std::fs::write(path(&format!("-{round}")), input).expect("a writable folder");
                failed.push(round);
                break;
            };
            valid += u64::from(is_valid);
            // Valid mutants go deepest, so most changes pile up on those.
            if is_valid || rng.u8(..32) == 0 {
                base = input;
            }
        }
    }
    println!("{name}: {tried} inputs, of which {valid} valid");
    assert!(failed.is_empty() && valid > 0, "these rounds failed: {failed:?}");
}

fn programs() -> Vec<Vec<u8>> {
    let ours = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../programs");
    let entries = walkdir::WalkDir::new(std::env::var_os("FUZZ_FOLDER").map_or_else(ours, PathBuf::from));
    let paths = entries.sort_by_file_name().into_iter().map(|entry| entry.expect("a readable folder").into_path());
    let programs = paths.filter(|path| path.extension().is_some_and(|extension| extension == "fut"));
    programs.map(|path| std::fs::read(path).expect("a readable file")).filter(|text| text.len() < 20_000).collect()
}

/// The inputs and outputs of the test blocks, as text and in binary.
fn value_seeds() -> Vec<Vec<u8>> {
    let cases = programs().into_iter().flat_map(|program| test_blocks(&String::from_utf8_lossy(&program)).cases);
    let texts = cases.flat_map(|case| match (case.input, case.expected) {
        (TestInput::Values(Values::Inline(input)), Expected::Values(Values::Inline(output))) => vec![input, output],
        (TestInput::Random(input), _) => vec![input],
        _ => Vec::new(),
    });
    let with_binary = |text: Vec<u8>| {
        let mut binary = Vec::new();
        for value in data::read_values(&text).unwrap_or_default() {
            data::write_binary(&mut binary, &value).expect("a vector takes any bytes");
        }
        [text, binary]
    };
    texts.map(|snippet| snippet.text.into_bytes()).flat_map(with_binary).collect()
}

/// Mostly puts a node in the place of another of its kind, which keeps the syntax and often the types.
fn mutate_program(input: &mut Vec<u8>, rng: &mut Rng) {
    let Some(text) = str::from_utf8(input).ok().filter(|_| rng.u8(..8) > 0) else {
        return mutate_bytes(input, PROGRAM_WORDS, rng);
    };
    let map = parse(text).source_map;
    let Some(&item) = rng.choice(map.items()) else { return };
    let nodes: Vec<(Node, Range<usize>)> = map.nodes(item).map(|(node, range)| (node.unpack(), range.into())).collect();
    let (node, place) = nodes[rng.usize(..nodes.len())].clone();
    let alike: Vec<_> =
        nodes.iter().filter(|it| std::mem::discriminant(&it.0) == std::mem::discriminant(&node)).collect();
    let (old, other) = (&text[place.clone()], &text[alike[rng.usize(..alike.len())].1.clone()]);
    let new = match (node, rng.u8(..24)) {
        (Node::Name(_) | Node::Part(_), _) => other.to_owned(),
        (Node::Expr(_), 0) => format!("(if opaque true then {old} else {other})"),
        (Node::Expr(_), 1) => format!("(loop z = {old} for _k < opaque 2 do z)"),
        (Node::Expr(_), 2) => format!("(map (\\_ -> {old}) (iota (opaque 2)))[1]"),
        (Node::Expr(_), 3) => format!("(let z () = {old} in #[noinline] z ())"),
        (Node::Expr(_), 4) => format!("({old}, {other}).0"),
        (Node::Expr(_), 5) => format!("(match ({old}, opaque 1u8) case (z, 1) -> z case _ -> {other})"),
        (Node::Expr(_), 6) => format!("({} ({old}))", ["copy", "id", "opaque", "reverse", "transpose"][rng.usize(..5)]),
        (Node::Expr(_), 7) => ["???", "[]", "0"][rng.usize(..3)].to_owned(),
        _ => format!("({other})"),
    };
    input.splice(place, new.into_bytes());
}

/// Replaces a few bytes by nothing, by any byte, by one of the `words` or by others of the input.
fn mutate_bytes(input: &mut Vec<u8>, words: &str, rng: &mut Rng) {
    let mut stretch = |longest| {
        let start = rng.usize(..=input.len());
        start..input.len().min(start + rng.usize(..longest))
    };
    let (short, long) = (stretch(4), stretch(60));
    let word = rng.choice(words.split_whitespace().chain(["\n", "\r", "\n-- "]).collect::<Vec<_>>()).expect("a word");
    let (place, new) = match rng.u8(..7) {
        0 => (long, Vec::new()),
        1 => (short, input[long].to_vec()),
        2 => (short.clone(), short.map(|_| [0, 1, 255, rng.u8(..)][rng.usize(..4)]).collect()),
        3 if rng.u8(..8) == 0 => (short, word.repeat(rng.usize(1..300)).into_bytes()),
        4 => (short, word.into()),
        _ => (short.start..short.start, format!(" {word} ").into_bytes()),
    };
    input.splice(place, new);
}
