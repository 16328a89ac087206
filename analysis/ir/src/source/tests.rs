use expect_test::expect;

use super::*;
use crate::{Scalar, Value};

fn flat(prim: Prim, shape: &[u64], elements: &[i128]) -> Value {
    Value::from_scalars(prim, shape.to_vec(), elements.iter().map(|&element| Scalar::from_int(prim, element)))
}

fn array(element: SourceType) -> SourceType {
    SourceType::Array(Box::new(element))
}

fn option(payload: SourceType) -> SourceType {
    SourceType::Sum(vec![("none".into(), vec![]), ("some".into(), vec![payload])])
}

#[test]
fn flat_values_are_shown_as_the_source_has_them() {
    let (int, ints) = (|| SourceType::Prim(Prim::I32), || SourceType::plain(Prim::I32, 1));
    let point = || SourceType::Record(vec![("x".into(), int()), ("ys".into(), ints())]);
    let tag = |tag| flat(Prim::U8, &[], &[tag]);
    let cases = [
        (option(option(int())), vec![tag(1), tag(1), flat(Prim::I32, &[], &[-3])]),
        (array(option(int())), vec![flat(Prim::U8, &[2], &[0, 1]), flat(Prim::I32, &[2], &[9, 4])]),
        (array(point()), vec![flat(Prim::I32, &[3], &[1, 2, 3]), flat(Prim::I32, &[3, 2], &[4, 5, 6, 7, 8, 9])]),
        (array(point()), vec![flat(Prim::I32, &[0], &[]), flat(Prim::I32, &[0, 2], &[])]),
        (array(SourceType::default()), vec![flat(Prim::Bool, &[5], &[])]),
        (
            SourceType::tuple([ints(), SourceType::Opaque("function".into()), ints()]),
            vec![flat(Prim::I32, &[4], &[1, 2, 3, 4]), flat(Prim::I32, &[1000], &[5, 6])],
        ),
    ];
    let show = |(ty, flat): &(SourceType, Vec<Value>)| {
        let value = SourceValue::new(ty, flat);
        format!("{} : {}\n", value.text(Some(3)), value.type_name())
    };
    expect![[r#"
        #some (#some (-3i32)) : #none | #some (#none | #some i32)
        [#none, #some 4i32] : [2](#none | #some i32)
        [{x = 1i32, ys = [4i32, 5i32]}, {x = 2i32, ys = [6i32, …]}, …] : [3]{x: i32, ys: [2]i32}
        empty([0]{x: i32, ys: [2]i32}) : [0]{x: i32, ys: [2]i32}
        [(), (), (), …] : [5]()
        ([1i32, 2i32, 3i32, …], <function>, [5i32, 6i32, …]) : ([4]i32, <function>, [1000]i32)
    "#]]
    .assert_eq(&cases.iter().map(show).collect::<String>());
}
