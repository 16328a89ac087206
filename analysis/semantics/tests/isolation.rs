//! Breaks our own programs at random. Checking must not panic, and must leave alone the types of the definitions that
//! the damage cannot reach.

use std::ops::Range;
use std::path::Path;

use fastrand::Rng;
use lens_syntax::{ItemId, ItemKind, NodeId};

use lens_semantics::Fixture;

const MUTATIONS_PER_PROGRAM: usize = 6;

/// What is put in at random. None of it starts a declaration or a comment, or closes a module.
const TOKENS: &str = r"( ) [ ] , . : :> = -> \ _ let in if then else loop for while do match case with assert
    ??? #a #[x] 0 1.5 'a' x map + * ..< |> `f` i32 [] ? ' $";

struct Definition {
    id: ItemId,
    name: String,
    signature: String,
    text: Range<usize>,
    name_end: usize,
}

#[test]
fn damage_stays_where_it_is_done() {
    let programs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/programs");
    let paths = walkdir::WalkDir::new(programs).sort_by_file_name().into_iter().map(|entry| entry.unwrap().into_path());
    let (mut edited, mut compared) = (Fixture::new(""), 0);
    for (seed, path) in (0..).zip(paths.filter(|path| path.extension().is_some_and(|extension| extension == "fut"))) {
        let (source, mut random) = (std::fs::read_to_string(&path).unwrap(), Rng::with_seed(seed));
        edited.write("main.fut", Some(&source));
        let definitions = definitions(&edited);
        for _ in 0..MUTATIONS_PER_PROGRAM {
            let Some(victim) = random.choice(&definitions) else { break };
            let (mutated, is_truncated) = mutate(&source, victim, &mut random);
            edited.write("main.fut", Some(&mutated));
            edited.diagnostics();
            for definition in unaffected(&source, &definitions, victim, is_truncated) {
                let signature = edited.signature(edited.main().item(definition.id));
                assert_eq!(signature, definition.signature, "{}, mutated to\n{mutated}", path.display());
                compared += 1;
            }
        }
    }
    assert!(compared > 100, "only {compared} signatures were compared");
}

/// The values at any depth, in order.
fn definitions(fixture: &Fixture) -> Vec<Definition> {
    let parsed = fixture.main().parsed(fixture);
    let values =
        parsed.source_map.items().iter().filter(|&&id| matches!(parsed.items[id].kind, ItemKind::Value { .. }));
    let definitions = values.map(|&id| {
        let range = |node: NodeId| Range::<usize>::from(parsed.source_map.range(id.site(node)).unwrap());
        let (name, signature) = (parsed.items[id].name.to_string(), fixture.signature(fixture.main().item(id)));
        Definition { id, name, signature, text: range(NodeId::ITEM), name_end: range(NodeId::ITEM_NAME).end }
    });
    definitions.collect()
}

/// Cuts the file or the definition short, or replaces a few of its characters. Also says whether the file was cut.
fn mutate(source: &str, victim: &Definition, random: &mut Rng) -> (String, bool) {
    let start = source.floor_char_boundary(random.usize(victim.name_end + 1..=victim.text.end));
    let end = match random.u8(..5) {
        0 => return (source[..start].to_owned(), true),
        1 => victim.text.end,
        _ => source.floor_char_boundary(victim.text.end.min(start + random.usize(..8))),
    };
    // Unbalanced braces move the end of a module, so those that go are put back.
    let braces: String = source[start..end].matches(['{', '}']).collect();
    let token = random.choice(TOKENS.split_whitespace().chain([""; 10]).collect::<Vec<_>>()).unwrap();
    (format!("{} {token} {braces}{}", &source[..start], &source[end..]), false)
}

/// The definitions that remain and do not mention the victim, even through others.
fn unaffected<'a>(source: &str, all: &'a [Definition], victim: &Definition, is_truncated: bool) -> Vec<&'a Definition> {
    let (before, after) = all.split_at(all.partition_point(|definition| definition.text.start < victim.text.start));
    let mut affected = vec![victim.name.as_str()];
    let after = after[1..].iter().filter(|definition| {
        let is_affected = is_truncated || affected.iter().any(|name| source[definition.text.clone()].contains(name));
        affected.extend(is_affected.then_some(definition.name.as_str()));
        !is_affected
    });
    before.iter().chain(after).collect()
}
