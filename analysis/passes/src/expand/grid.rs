//! The grid of a kernel whose memory is expanded. The fewer threads it has, the less memory it takes.

use lens_ir::{Atom, Formula, Grid, Level, Name, Op, Output, ParamKind, PrimOp, Size, Soac, Workspace};

use crate::edit::Editor;

/// For when neither the user nor the device has a preference.
const DEFAULT_BLOCK_SIZE: i64 = 256;
const DEFAULT_BLOCK_COUNT: i64 = 1024;

/// A kernel runs with fewer threads rather than take more bytes than this.
const BUDGET: i64 = 1 << 30;

/// Gives the kernel a grid unless it has a fixed one.
pub(super) fn fix_grid(editor: &mut Editor, workspace: &Workspace, kernel: &mut Soac, bytes_per_thread: &Size) -> Grid {
    let param = |editor: &mut Editor, name: &str, kind, default: i64| {
        let id = workspace.tables().new_param(&format!("{}.{name}", editor.function.name), kind);
        Atom::from(editor.emit(name, Op::Param(id, default.into())))
    };
    match kernel.level {
        Level::Thread(Some(grid)) | Level::Block(grid) => return named(editor, grid),
        Level::Thread(None) => {}
        Level::Unplaced | Level::Lane => unreachable!("flattening leaves only kernels on the host"),
    }
    let bytes = editor.size(bytes_per_thread);
    let bytes = editor.prim(PrimOp::Max, [bytes, 1.into()]);
    let affordable = editor.prim(PrimOp::Div, [BUDGET.into(), bytes]);
    let affordable = editor.prim(PrimOp::Max, [affordable, 1.into()]);

    let mut block_size = param(editor, "block_size", ParamKind::BlockSize, DEFAULT_BLOCK_SIZE);
    // Where threads cooperate, the algorithm relies on the device's own block size.
    if kernel.all_outputs().all(|output| matches!(output, Output::Map | Output::Accumulate(_))) {
        block_size = editor.prim(PrimOp::Min, [block_size, affordable]);
    }
    let points = editor.size(&(kernel.widths().into_iter().product::<Size>() + block_size - 1));
    let needed = editor.prim(PrimOp::Div, [points, block_size]);
    let affordable = editor.prim(PrimOp::Div, [affordable, block_size]);
    let most = param(editor, "most_blocks", ParamKind::BlockCount, DEFAULT_BLOCK_COUNT);
    let blocks = [affordable, most].into_iter().fold(needed, |blocks, limit| editor.prim(PrimOp::Min, [blocks, limit]));
    let blocks = editor.prim(PrimOp::Max, [blocks, 1.into()]);

    kernel.level = Level::Thread(Some(Grid { blocks, block_size }));
    named(editor, Grid { blocks, block_size })
}

/// Formulas are printed in these words.
fn named(editor: &mut Editor, grid: Grid) -> Grid {
    let mut named = |text, words, atom| editor.named(Name::meaning(text, Formula::words(words)), atom);
    Grid {
        blocks: named("blocks", "blocks", grid.blocks),
        block_size: named("block_size", "block size", grid.block_size),
    }
}
