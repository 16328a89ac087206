use crate::{Atom, Builder, Cancel, Cutter, Function, Level, ParamKind, Piece, SourceNode, Tables, Type, Workspace};

/// `tabulate n (\i -> i * factor + block_size)`, after so many other statements, origins and parameters.
fn scaled(factor: i64, earlier: u32) -> (Function, Tables) {
    let workspace = Workspace::new(Tables::default(), Cancel::NEVER);
    let b = Builder::new(&workspace);
    let new_size = |default: i64| {
        let id = b.tables().new_param("main.block_size", ParamKind::BlockSize);
        b.param_value(id, default)
    };
    let mut n = Atom::from(b.param("n", Type::I64, false));
    for node in 0..=earlier {
        let origin = b.tables().origins.node(SourceNode { definition: 0, node }, b.origin());
        b.set_origin(origin);
        n = b.opaque(b.add(n, new_size(1)));
    }
    let array = b.tabulate(Level::Unplaced, &[n], |i| vec![b.add(b.mul(i[0], factor), new_size(2))]);
    let function = b.finish("main", array);
    (function, workspace.into_tables())
}

fn cut_nest((function, tables): &(Function, Tables)) -> Piece {
    let (mut cutter, nest) = (Cutter::new(function, tables), *function.body.stms.last().unwrap());
    cutter.take(&[nest]);
    cutter.take_definitions(|var| matches!(function.def(var).map(|stm| &stm.op), Some(crate::Op::Param(..))));
    cutter.finish(&function[nest].results).0
}

#[test]
fn a_piece_changes_with_its_own_code_and_not_with_what_is_around_it() {
    assert_eq!(cut_nest(&scaled(3, 0)), cut_nest(&scaled(3, 5)));
    assert_ne!(cut_nest(&scaled(3, 0)), cut_nest(&scaled(4, 0)));
    assert_eq!(cut_nest(&scaled(3, 5)).tables.params.len(), 1);
}

#[test]
fn a_function_that_is_cut_and_put_back_is_the_same_code() {
    let (function, tables) = scaled(3, 2);
    let (piece, seam) = Piece::of_function(&function, &tables);
    let restored = seam.function(&piece.function);
    let origins = |function: &Function| function.stms_of(&function.body).map(|stm| stm.origin).collect::<Vec<_>>();
    assert_eq!(origins(&restored), origins(&function));
    assert_eq!(Piece::of_function(&restored, &tables).0, piece);
}

#[test]
fn a_statement_is_touched_if_its_results_or_anything_inside_it_are() {
    let piece = cut_nest(&scaled(3, 0));
    let (mut made, mut all) = (piece.function.clone(), Vec::new());
    made.walk(&made.body, &mut |id, _| all.push(id));
    let touched = |made: &Function| {
        let untouched = piece.untouched_in(made);
        all.iter().copied().filter(|&id| !untouched.contains(id)).collect::<Vec<_>>()
    };
    assert_eq!(touched(&made), []);

    let (nest, innermost) = (*made.body.stms.last().unwrap(), *all.last().unwrap());
    let result = made[innermost].results[0];
    made.vars[result].name = "renamed".into();
    assert_eq!(touched(&made), [nest, innermost]);
}
