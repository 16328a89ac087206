//! Arguments that are computed: a test's `script input`, or an expression that the user gives.
//!
//! FutharkScript calls entry points on literals and on files, and checks types and sizes only as it runs. Text that is
//! not FutharkScript is taken for a Futhark expression, and becomes one call of a [harness](crate::harness).

mod evaluate;
mod parse;

use std::ops::Range;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use lens_ir::SourceType;
use lens_runtime::data::read_values;
use lens_semantics::File;
use lens_syntax::SmolStr;
use serde::{Deserialize, Serialize};

pub use self::evaluate::Callees;
use crate::database::DiskDb;
use crate::harness::Harness;
use crate::input::{beside, malformed};
use crate::{Data, Database, Entry, FailureReport};

/// It needs no database to be [evaluated](Script::arguments).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Script {
    expr: Expr,
    /// Where the paths of its files start.
    folder: PathBuf,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Expr {
    /// In the text format of values. It takes the type of the parameter that it is passed for.
    Literal(String),
    Variable(SmolStr),
    /// Of one of the script's entry points, by its position.
    Call(usize, Vec<Expr>),
    Load(Load),
    /// A tuple has the fields `0`, `1` and so on.
    Record(Vec<(SmolStr, Expr)>),
    Array(Vec<Expr>),
    /// Several names take a tuple apart.
    Let(Vec<SmolStr>, Box<Expr>, Box<Expr>),
    Field(Box<Expr>, SmolStr),
    Row(Box<Expr>, Box<Expr>),
}

/// `$loaddata "path"` or `$loadbytes "path"`
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Load {
    path: PathBuf,
    is_bytes: bool,
}

impl Script {
    /// For the arguments of `entry`. Also gives the entry points that it calls.
    pub fn new(db: &Database, entry: &Entry, text: &str) -> Result<(Script, Vec<Entry>), FailureReport> {
        let program = entry.program(db);
        let folder = beside(db, program, Path::new(""));
        if let Some((expr, called)) = parse::script(text, &Entry::all(db, program)) {
            return Ok((Script { expr, folder }, called));
        }
        // The type decides what a number without a suffix is. It cannot be written if a part of it is abstract.
        let wanted = evaluate::argument_type(entry.signature(db)?);
        let typed = expression_entry(db, program, text, Some(&wanted));
        let (harness, loads) = typed.or_else(|_| expression_entry(db, program, text, None))?;
        evaluate::check_type(&harness.signature(db)?.result, &wanted)?;
        Ok((Script { expr: Expr::Call(0, loads.into_iter().map(Expr::Load).collect()), folder }, vec![harness]))
    }
}

/// The files that the text of a script reads.
pub(crate) fn loaded_paths(text: &str) -> impl Iterator<Item = PathBuf> {
    parse::loads(text).into_iter().map(|(_, load)| load.path)
}

/// The expression as an entry point that takes the contents of its files.
pub(crate) fn expression_entry(
    db: &Database,
    program: File,
    text: &str,
    ty: Option<&SourceType>,
) -> Result<(Entry, Vec<Load>), FailureReport> {
    let (ranges, loads): (Vec<Range<usize>>, Vec<Load>) = parse::loads(text).into_iter().unzip();
    let mut expression = text.to_owned();
    let mut parameters = Vec::new();
    // Backwards, so that a replacement moves no range that is still to come.
    for (number, (range, load)) in ranges.into_iter().zip(&loads).enumerate().rev() {
        let types = match load.is_bytes {
            true => "[]u8".to_owned(),
            false => types_in(db, Data::file(db, program, &load.path)?).clone()?.iter().join(", "),
        };
        expression.replace_range(range, &format!(" loaded'{number} "));
        parameters.insert(0, format!("(loaded'{number}: ({types}))"));
    }
    let suffix = ty.map(|ty| format!(": {ty}")).unwrap_or_default();
    let harness =
        Harness { name: "script'", parameters: &parameters.join(" "), expression: &expression, suffix: &suffix };
    Ok((harness.entry(db, program)?, loads))
}

/// Of the values in a data file.
pub(crate) fn types_in(db: &dyn DiskDb, data: Data) -> &Result<Vec<SourceType>, FailureReport> {
    #[salsa::tracked]
    fn read(db: &dyn DiskDb, data: Data, (): ()) -> Result<Vec<SourceType>, FailureReport> {
        let values = read_values(&data.bytes(db.disk())?).map_err(malformed)?;
        Ok(values.iter().map(|value| SourceType::plain(value.prim, value.shape.len())).collect())
    }
    read(db, data, ())
}
