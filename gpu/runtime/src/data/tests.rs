use std::io::Write;

use expect_test::{Expect, expect};
use flate2::Compression;
use flate2::write::GzEncoder;
use lens_ir::{Length, Signature, SourceType, SourceValue, Value};

use super::random::random_value;
use super::*;

/// `main (xs: [][]f32) (n: i64)`
fn signature() -> Signature {
    let parameters = [("xs", Prim::F32, 2), ("n", Prim::I64, 0)];
    let parameters = parameters.map(|(name, prim, rank)| (name.into(), SourceType::plain(prim, rank)));
    Signature::new("main".into(), parameters.into(), SourceType::default())
}

fn show(values: Result<Vec<Value>, DataError>) -> String {
    match values {
        Ok(values) => values.iter().map(|value| Text(value).to_string()).collect::<Vec<_>>().join(" ") + "\n",
        Err(error) => format!("{error}\n"),
    }
}

fn check_values(inputs: &[&str], expect: Expect) {
    expect.assert_eq(&inputs.iter().map(|input| show(read_values(input.as_bytes()))).collect::<String>());
}

fn check_arguments(inputs: &[&[u8]], expect: Expect) {
    expect.assert_eq(&inputs.iter().map(|input| show(read_arguments(input, &signature()))).collect::<String>());
}

fn binary(values: &[Value]) -> Vec<u8> {
    let mut bytes = Vec::new();
    values.iter().for_each(|value| write_binary(&mut bytes, value).unwrap());
    bytes
}

fn values(text: &str) -> Vec<Value> {
    read_values(text.as_bytes()).unwrap()
}

#[test]
fn reads_every_form_of_text() {
    check_values(
        &[
            "1 -2.5 0x10u8 1_000i64 true 255i8",
            "[[1f32, 2], [3, -f32.inf,],] f16.nan",
            r#""a\né" ["ab", "cd"] """#,
            "empty([2][0]bool) [empty([0]i8), empty( [0] i8 )]",
            "\u{feff}-- größe\r\n[1,-- one\r\n2]--end",
        ],
        expect![[r#"
            1i32 -2.5f64 16u8 1000i64 true -1i8
            [[1.0f32, 2.0f32], [3.0f32, -f32.inf]] f16.nan
            [97u8, 10u8, 195u8, 169u8] [[97u8, 98u8], [99u8, 100u8]] empty([0]u8)
            empty([2][0]bool) empty([2][0]i8)
            [1i32, 2i32]
        "#]],
    );
}

#[test]
fn malformed_text_is_located() {
    check_values(
        &[
            "[[1, 2],\n [3]]",
            "[[1], 2]",
            "[1, [2]]",
            "[1, 2.5]",
            "\"é\" [1 2]",
            "[1,",
            "[]",
            "256u8",
            "empty([2]i32)",
            "\"open",
            "(1, 2)",
            "truth",
            &"[".repeat(100_000),
        ],
        expect![[r#"
            value 1, at line 2, column 2: this row has length 1, but those before it have length 2
            value 1, at line 1, column 7: this row has a different number of dimensions than those before it
            value 1, at line 1, column 6: this row has a different number of dimensions than those before it
            value 1, at line 1, column 5: this is f64, but the elements before it are i32
            value 2, at line 1, column 8: expected `,` or `]`, found `2`
            value 1, at line 1, column 4: expected a value, found the end of the input
            value 1, at line 1, column 1: an empty array is written with its type, as in `empty([0]i32)`
            value 1, at line 1, column 1: `256u8` does not fit in u8
            value 1, at line 1, column 6: `empty` takes an array type with a size of zero, as in `empty([0][3]i32)`
            value 1, at line 1, column 1: this string has no closing quote
            value 1, at line 1, column 1: expected a value, found `(`
            value 1, at line 1, column 1: `truth` is not a value
            value 1, at line 1, column 256: an array has at most 255 dimensions
        "#]],
    );
}

#[test]
fn arguments_take_their_types_from_the_signature() {
    check_arguments(
        &[b"[[1, 2]] 3", b"[1, 2] 3", b"[[1]] 3i32", b"[[1]] 0.5", b"[[1]]\n", b"[[1]] 2 3"],
        expect![[r#"
        [[1.0f32, 2.0f32]] 3i64
        argument 1 of `main` (xs: [][]f32), at line 1, column 1: found a value of type [2]f32
        argument 2 of `main` (n: i64), at line 1, column 7: found a value of type i32
        argument 2 of `main` (n: i64), at line 1, column 7: found a value of type f64
        argument 2 of `main` (n: i64), at line 2, column 1: expected a value, found the end of the input
        `main` has 2 arguments, at line 1, column 9: the input has more
    "#]],
    );
}

#[test]
fn formats_mix_and_may_be_compressed() {
    let mixed = [b"[[1.5]]".as_slice(), &binary(&values("7i64"))].concat();
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(&mixed).unwrap();
    let compressed = encoder.finish().unwrap();
    check_arguments(
        &[&mixed, &compressed, &compressed[..15]],
        expect![[r#"
        [[1.5f32]] 7i64
        [[1.5f32]] 7i64
        cannot decompress the input: incomplete deflate stream
    "#]],
    );
}

#[test]
fn a_binary_header_is_not_believed() {
    let header = |sizes: [u64; 2]| [b"b\x02\x02 f32".as_slice(), &sizes.map(u64::to_le_bytes).concat()].concat();
    let lies = [[1 << 40, 1], [1 << 62, 1 << 62], [u64::MAX, 0]].map(header);
    check_arguments(
        &[&lies[0], &lies[1], &lies[2], &lies[0][..10], b"b\x01\x00 f32", b"b\x02\x00 f33"],
        expect![[r#"
        argument 1 of `main` (xs: [][]f32), at byte 0: the header announces [1099511627776][1]f32, but only 0 bytes follow
        argument 1 of `main` (xs: [][]f32), at byte 0: the header announces [4611686018427387904][4611686018427387904]f32, but only 0 bytes follow
        argument 1 of `main` (xs: [][]f32), at byte 0: the header announces [18446744073709551615][0]f32, but only 0 bytes follow
        argument 1 of `main` (xs: [][]f32), at byte 0: the input ends inside the header of a binary value
        argument 1 of `main` (xs: [][]f32), at byte 0: the binary format has version 2, not 1
        argument 1 of `main` (xs: [][]f32), at byte 0: " f33" is not a primitive type
    "#]],
    );
}

#[test]
fn values_survive_both_formats() {
    let mut rng = fastrand::Rng::with_seed(1);
    for &prim in Prim::ALL.iter().cycle().take(240) {
        let shape = (0..rng.usize(0..4)).map(|_| rng.u64(0..4)).collect();
        let value = [random_value(&mut rng, prim, shape).unwrap()];
        assert_eq!(values(&Text(&value[0]).to_string()), value);
        assert_eq!(read_values(&binary(&value)).unwrap(), value);
    }
}

#[test]
fn types_are_filled_at_random() {
    let generate = |text, seed| generate_arguments(text, &signature(), seed);
    let arguments = generate("[30][2] f32 7", 1).unwrap();
    assert_eq!(arguments[0].shape, [30, 2]);
    assert!(arguments[0].elements().all(|element| (0.0..=1.0).contains(&element.float())));
    assert_eq!(arguments[1], values("7i64")[0]);
    assert_eq!(generate("[30][2]f32 7", 1).unwrap(), arguments);
    assert_ne!(generate("[30][2]f32 7", 2).unwrap(), arguments);
    expect![[r#"
        argument 1 of `main` (xs: [][]f32), at line 1, column 1: [1000000][1000000]f32 is larger than 16 GiB, the limit on an input
    "#]].assert_eq(&show(generate("[1000000][1000000]f32 i64", 1)));
}

#[test]
fn a_precision_shortens_an_array() {
    assert_eq!(format!("{:.3}", Text(&values("[[1, 2], [3, 4], [5, 6]]")[0])), "[[1i32, 2i32], [3i32, …], …]");
}

#[test]
fn floats_are_compared_with_a_tolerance() {
    let verdict = |got, wanted| compare(&values(got), &values(wanted)).err().map(|mismatch| mismatch.to_string());
    assert_eq!(verdict("[1001.0, 1, f64.nan, f64.inf]", "[1000.0, 0, -f64.nan, f64.inf]"), None);
    assert_eq!(verdict("[[1.0, 2.1]]", "[[1.0, 2.0]]").unwrap(), "result 1 at [0, 1] is 2.1f64, expected 2.0f64");
    assert_eq!(verdict("0 100001", "0 100000").unwrap(), "result 2 is 100001i32, expected 100000i32");
    assert_eq!(verdict("[1]", "[1, 1]").unwrap(), "result 1 has type [1]i32, expected [2]i32");
    assert_eq!(verdict("1", "1 1").unwrap(), "the number of results is 1, expected 2");
}

/// `[]{at: (f32, f32), tag: #none | #some [2]i32}`
fn particles() -> Signature {
    let float = || SourceType::Prim(Prim::F32);
    let tag = SourceType::Sum(vec![("none".into(), vec![]), ("some".into(), vec![SourceType::plain(Prim::I32, 1)])]);
    let particle = SourceType::Record(vec![("at".into(), SourceType::tuple([float(), float()])), ("tag".into(), tag)]);
    let ty = SourceType::Array(Box::new(particle));
    let mut signature = Signature::new("main".into(), vec![("ps".into(), ty.clone())], ty);
    signature.lengths[3][1] = Length::Fixed(2);
    signature
}

#[test]
fn records_and_sums_are_read_as_futhark_or_as_flat_values() {
    let signature = particles();
    let read = |text: &str| match generate_arguments(text, &signature, 1) {
        Ok(flat) => {
            let value = SourceValue::new(&signature.result, &flat);
            let again = read_results(value.to_string().as_bytes(), &signature).unwrap();
            assert_eq!(compare_as(&signature.result, &again, &flat), Ok(()));
            format!("{} : {}\n", value.text(Some(3)), value.type_name())
        }
        Err(error) => format!("{}\n", error.to_string().split_once("i32}), ").unwrap().1),
    };
    let inputs = [
        "[{tag = #none, at = (1, 2)}, {at = (3, 4,), tag = #some [5, -6]}]",
        "[{at = (1, 2), tag = (#none)}]",
        "[1] [2] [1] [[3, 4]]",
        "empty([0]{at: (f32, f32), tag: #some [2]i32 | #none})",
        "[1]{at: (f32, f32), tag: #none | #some [2]i32}",
        "[1] [2] [2] [[3, 4]]",
        "[{at = (1, 2)}]",
        "[{at = (1, 2, 3), tag = #none}]",
        "[{at = (1, 2), tag = #any}]",
        "[{at = (1, 2), tag = #some [1]}, {at = (1, 2), tag = #some [1, 2]}]",
    ];
    expect![[r#"
        [{at = (1.0f32, 2.0f32), tag = #none}, {at = (3.0f32, 4.0f32), tag = #some [5i32, -6i32]}] : [2]{at: (f32, f32), tag: #none | #some [2]i32}
        [{at = (1.0f32, 2.0f32), tag = #none}] : [1]{at: (f32, f32), tag: #none | #some [2]i32}
        [{at = (1.0f32, 2.0f32), tag = #some [3i32, 4i32]}] : [1]{at: (f32, f32), tag: #none | #some [2]i32}
        empty([0]{at: (f32, f32), tag: #none | #some [2]i32}) : [0]{at: (f32, f32), tag: #none | #some [2]i32}
        [{at = (0.4062748f32, 0.07492588f32), tag = #some [-109012840i32, -1775559826i32]}] : [1]{at: (f32, f32), tag: #none | #some [2]i32}
        at line 1, column 9: the tag of a sum with 2 constructors is below 2
        at line 1, column 2: the field `tag` of {at: (f32, f32), tag: #none | #some []i32} is missing
        at line 1, column 15: (f32, f32) has no field `2`
        at line 1, column 22: the type has no constructor `#any`
        at line 1, column 1: one row holds an array of length 1, and another one of length 2
    "#]].assert_eq(&inputs.map(read).concat());
}

#[test]
fn a_difference_in_a_record_is_named_by_its_path() {
    let signature = particles();
    let read = |text: &str| read_results(text.as_bytes(), &signature).unwrap();
    let compared = |got, wanted| compare_as(&signature.result, &read(got), &read(wanted)).map_err(|it| it.to_string());
    assert_eq!(compared("[1] [2] [0] [[3, 4]]", "[{at = (1, 2), tag = #none}]"), Ok(()));
    let wanted = "[{at = (1, 2), tag = #some [3]}]";
    assert_eq!(compared("[1] [5] [1] [[3]]", wanted).unwrap_err(), "result 1 at [0].at.1 is 5.0f32, expected 2.0f32");
    assert_eq!(
        compared("[1] [2] [0] [[3]]", wanted).unwrap_err(),
        "result 1 at [0].tag is #none, expected #some [3i32]"
    );
}

#[test]
fn the_types_of_arguments_are_guessed_from_their_text() {
    let guesses =
        guess_types(r#"[3][4]f32 [3] [4u8] -1.5 [9](i8, {x: f16}) {a = [(1i64, true)]} "é" empty([0]u8) i32"#);
    let show = |guess: Guess| format!("{}{}\n", guess.ty, if guess.is_certain { "" } else { "?" });
    expect![[r#"
        [][]f32
        []i32?
        []u8
        f64?
        [](i8, {x: f16})
        {a: [](i64, bool)}
        []u8
        ([]u8)
        i32
    "#]]
    .assert_eq(&guesses.unwrap().into_iter().map(show).collect::<String>());
    assert!(["#some 1", "[1", &"(".repeat(100_000)].iter().all(|text| guess_types(text).is_none()));
}

#[test]
fn the_sides_of_a_mismatch_list_the_rows_around_it() {
    let (ty, expected) = (SourceType::plain(Prim::I64, 1), (0..1000).map(lens_ir::Scalar::from));
    let expected = Value::from_scalars(Prim::I64, vec![1000], expected);
    let mut got = expected.clone();
    got.set(500, 7.into());
    let Sides { actual, expected } = compare_as(&ty, &[got], &[expected]).unwrap_err().sides.unwrap();
    assert!(actual.starts_with("[1000]i64\n…\n[490] 490i64\n") && actual.ends_with("[589] 589i64\n…"), "{actual}");
    assert_eq!(actual.replace("[500] 7i64", "[500] 500i64"), expected);
}
