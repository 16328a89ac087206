//! The shapes that valid programs are given.

use expect_test::{Expect, expect};

use super::{body, item};
use crate::*;

/// Parses each line as an expression, and prints it as the kinds of its nodes and the text of its leaves.
fn check(lines: &str, expected: Expect) {
    let shown = lines.lines().map(str::trim).filter(|line| !line.is_empty()).map(|line| {
        let text = format!("def f = {line}");
        let file = parse(&text);
        assert_eq!(file.errors, [], "{line}");
        show(&text, &file, Node::Expr(body(&file, "f").function().unwrap().body)) + "\n"
    });
    expected.assert_eq(&shown.collect::<String>());
}

fn show(text: &str, file: &ParsedFile, node: Node) -> String {
    let body = body(file, "f");
    let (id, debug): (NodeId, _) = match node {
        Node::Expr(id) => (id.into(), format!("{:?}", body[id])),
        Node::Pat(id) => (id.into(), format!("{:?}", body[id])),
        Node::Type(id) => (id.into(), format!("{:?}", body[id])),
        Node::Name(_) | Node::Part(_) => unreachable!("these are nobody's children"),
    };
    let children: Vec<_> = body.children(node).into_iter().map(|child| show(text, file, child)).collect();
    match debug.split(['(', ' ']).next().unwrap() {
        _ if children.is_empty() => text[file.source_map.range(item(file, "f").site(id)).unwrap()].to_owned(),
        "Binary" => format!("({})", children.join(" ")),
        kind => format!("{kind}({})", children.join(", ")),
    }
}

#[test]
fn operators_bind_like_their_longest_built_in_prefix() {
    check(
        "a +^ b *^ c **^ d
         a >>= b >= c >-> d
         a &&& b & c ||| d
         a <| b <| c |> d |> e
         a + b `f` c M.* d `M.g` e
         -a ** !b c - d
         a..b...c + 1
         a + b with [i] = c |> d with x.y = e",
        expect![[r#"
            (a +^ (b *^ (c **^ d)))
            (((a >>= b) >= c) >-> d)
            ((a &&& (b & c)) ||| d)
            (((a <| (b <| c)) |> d) |> e)
            (((a + b) f (c Project(M) d)) Project(M) e)
            ((Negate(a) ** Not(Apply(b, c))) - d)
            Range(a, b, (c + 1))
            Update(Update((a + b), i, (c |> d)), e)
        "#]],
    );
}

#[test]
fn open_forms_extend_as_far_as_they_can() {
    check(
        "a + if b then c else d + e : t
         map f <| g \\x -> x + 1
         #[unsafe] a[i] + 1
         assert (n > 0) a + b
         match a case #x -> match b case 1 -> c case _ -> d",
        expect![[r#"
            (a + If(b, c, Ascribe((d + e), t)))
            (Apply(map, f) <| Apply(g, Lambda(x, (x + 1))))
            Attributed((Index(a, i) + 1))
            Assert((n > 0), (a + b))
            Match(a, #x, Match(b, 1, c, _, d))
        "#]],
    );
}

#[test]
fn a_space_tells_an_application_from_an_index() {
    check(
        "f a[i][j:] [i] a.0.1[::-1].x M.(b)",
        expect![[r#"
        Apply(f, Index(Index(a, i), j), Array(i), Project(Index(Project(Project(a)), Negate(1))), Open(b))
    "#]],
    );
}

#[test]
fn sections() {
    check(
        "((-), (- x), (x -), (-^ x), (`f` x), (M.+), (.a[0].b), (!x), (!= x))",
        expect![[r#"
        Tuple(-, Negate(x), LeftSection(x, -), RightSection(-^, x), RightSection(f, x), Project(M), PathSection(0), Not(x), RightSection(!=, x))
    "#]],
    );
}

#[test]
fn shorthands_are_spelled_out() {
    check(
        "let a[i].f = v let b = {a, c = 1} in let (<=) x = x in b
         loop (x, {y}: t) for i < n do x",
        expect![[r#"
            Let(a, Update(a, i, v), b, Record(a, 1), x, x, b)
            Loop(Tuple(x, Ascribe(Record(y), t)), Tuple(x, Record(y)), i, n, x)
        "#]],
    );
}

#[test]
fn types() {
    check(
        "x : (n: i64) -> *[n][]t -> ?[k].[k]t
         x : pair [n]t (#a [2]t | #b t u)",
        expect![[r#"
            Ascribe(x, Arrow(i64, Arrow(Unique(Array(n, Array(t))), Exists(Array(k, t)))))
            Ascribe(x, Named(n, t, Sum(Array(2, t), t, u)))
        "#]],
    );
}

#[test]
fn literals_hold_their_values() {
    let file = parse(r#"def f = ("é\n\x41\66", '\'', 0x1_0u8)"#);
    let exprs: Vec<_> = body(&file, "f").exprs.values().collect();
    assert_eq!(*exprs[0], Expr::String("é\nAB".as_bytes().into()));
    assert_eq!(*exprs[1], Expr::Literal(Literal::Number(Number::parse("39").unwrap())));
    assert_eq!(*exprs[2], Expr::Literal(Literal::Number(Number::parse("16u8").unwrap())));
}

#[test]
fn items_know_their_parents() {
    let file = parse(
        "import \"a\"
         module type S = { type t val (+) : t -> t -> t } with t = i32
         local module F (P: S) : S -> S = \\(Q: S) -> { def x * y = x  entry e = 1 }",
    );
    let outline = file.source_map.items().iter().map(|&id| {
        let Item { parent, name, local, kind } = &file.items[id];
        let kind = format!("{kind:?}");
        let parent = parent.map_or("", |parent| &file.items[parent].name);
        format!("{parent}/{name} {} {local}\n", kind.split('(').next().unwrap())
    });
    expect![[r#"
        / Open true
        /S ModuleType false
        S/t Type false
        S/+ ValueSpec false
        S/t Type false
        /F Module true
        F/P ModuleSpec false
        F/ ModuleSpec false
        F/Q ModuleSpec false
        F/* Value { entry: false } false
        F/e Value { entry: true } false
    "#]]
    .assert_eq(&outline.collect::<String>());
}

#[test]
fn documentation_belongs_to_the_next_item() {
    let file = parse(
        "-- | The file.\n\n-- | One\r\n--   two\r\n#[inline]\ndef f = 1\nlocal\n-- | Three\ndef g = 1\ndef h = 1",
    );
    assert_eq!(file.errors, []);
    let docs = ["f", "g", "h"].map(|name| file.source_map.doc(item(&file, name)));
    assert_eq!(docs, [Some("One\n  two"), Some("Three"), None]);
}

#[test]
fn an_offset_finds_its_nodes_innermost_first() {
    let text = "module m = { def f x = 1 + M.inner.g x }";
    let file = parse(text);
    let sites = file.source_map.sites_at(TextSize::new(text.find("nner").unwrap() as u32));
    let found: Vec<_> = sites.iter().map(|&site| &text[file.source_map.range(site).unwrap()]).collect();
    assert_eq!(found, ["inner", "M.inner", "M.inner.g", "M.inner.g x", "1 + M.inner.g x", "def f x = 1 + M.inner.g x"]);
}

#[test]
fn long_chains_and_arrays_are_not_nesting() {
    let lets = "let x = x + 1 in\n".repeat(5 * MAX_NESTING);
    let file = parse(&format!("def f x = {lets} [{}]", "x,".repeat(5 * MAX_NESTING)));
    assert_eq!(file.errors, []);
}
