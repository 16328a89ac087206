//! Cuts statements out of a function.

use cranelift_entity::EntityRef;
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::transplant::{Links, Transplant};
use super::{Piece, Seam};
use crate::{Atom, Function, FunctionId, Origin, Origins, ParamId, StmId, Tables, Var};

/// A piece in the making.
pub struct Cutter<'a> {
    from: &'a Function,
    function: Function,
    numbering: Numbering<'a>,
    vars: FxHashMap<Var, Atom>,
    /// Of the piece's own body: each old statement, with its copy.
    taken: Vec<(StmId, StmId)>,
}

/// Numbers everything in the order in which it is met.
struct Numbering<'a> {
    program: &'a Tables,
    /// Without origins so far.
    tables: Tables,
    origins: IndexSet<Origin, FxBuildHasher>,
    params: IndexSet<ParamId, FxBuildHasher>,
    callees: IndexSet<FunctionId, FxBuildHasher>,
    vars: Vec<Var>,
    stms: Vec<StmId>,
}

impl<'a> Cutter<'a> {
    pub fn new(from: &'a Function, program: &'a Tables) -> Cutter<'a> {
        let (tables, params, callees, vars, stms) = Default::default();
        let origins = IndexSet::from_iter([Origin::NONE]);
        let numbering = Numbering { program, tables, origins, params, callees, vars, stms };
        let function = Function { name: from.name.clone(), ..Function::default() };
        Cutter { from, function, numbering, vars: FxHashMap::default(), taken: Vec::new() }
    }

    /// Adds statements to the end of the piece.
    pub fn take(&mut self, stms: &[StmId]) {
        let mut count = 0;
        stms.iter().for_each(|&id| self.from.walk_stm(id, &mut |_, _| count += 1));
        self.reserve(count);
        let copies = self.transplanting(|transplant| transplant.stms(stms));
        self.taken.extend(stms.iter().copied().zip(copies));
    }

    /// A piece is kept for long, so it should not be larger than it has to be.
    fn reserve(&mut self, statements: usize) {
        let vars = statements + statements / 2 + 8;
        self.function.stms.reserve_exact(statements);
        self.function.vars.reserve_exact(vars);
        self.vars.reserve(vars);
        self.numbering.stms.reserve(statements);
        self.numbering.vars.reserve(vars);
        self.numbering.origins.reserve(statements);
    }

    /// Puts in front of the piece the statement of each variable that it needs and that passes the test, and so on for
    /// what those need. The function's statements must have been numbered in order, as a builder does.
    pub fn take_definitions(&mut self, is_wanted: impl Fn(Var) -> bool) {
        let (from, mut definitions) = (self.from, Vec::new());
        self.for_each_free(|transplant, old| {
            definitions.extend(from[old].def.filter(|_| is_wanted(old)).map(|id| (id, transplant.stm(id))));
        });
        definitions.sort_unstable();
        self.taken.splice(0..0, definitions);
    }

    /// The piece, which takes what it needs as parameters. None of them counts as consumed.
    pub fn finish(mut self, results: &[Var]) -> (Piece, Seam) {
        let (from, mut params) = (self.from, Vec::new());
        self.for_each_free(|transplant, old| {
            transplant.describe(old);
            params.push(old);
        });
        // Sizes and blocks come before the arrays that they describe.
        params.sort_by_key(|&param| from.ty(param).is_array());
        let results: Vec<Atom> = results.iter().map(|&result| result.into()).collect();
        self.finish_as(&params, &vec![false; params.len()], &results)
    }

    pub(super) fn finish_as(mut self, params: &[Var], consumes: &[bool], results: &[Atom]) -> (Piece, Seam) {
        let (params, results) = self.transplanting(|transplant| {
            let params = params.iter().map(|&param| transplant.describe(param)).collect();
            (params, results.iter().map(|&result| transplant.atom(result)).collect())
        });
        let Cutter { mut function, numbering, taken, .. } = self;
        (function.params, function.consumes) = (params, consumes.to_vec());
        function.body = crate::Body { stms: taken.into_iter().map(|(_, copy)| copy).collect(), results };
        let Numbering { mut tables, origins, params, callees, vars, stms, .. } = numbering;
        tables.origins = Origins::stand_ins(origins.len() - 1);
        let (origins, params) = (origins.into_iter().collect(), params.into_iter().collect());
        (Piece { function, tables }, Seam { origins, params, callees: callees.into_iter().collect(), vars, stms })
    }

    /// Visits each old variable that the piece mentions and does not bind, those that the visits add included.
    fn for_each_free(&mut self, mut visit: impl FnMut(&mut Transplant<&mut Numbering<'a>>, Var)) {
        self.transplanting(|transplant| {
            let mut next = 0;
            while let Some(&old) = transplant.links.vars.get(next) {
                if !transplant.is_described(Var::new(next)) {
                    visit(transplant, old);
                }
                next += 1;
            }
        });
    }

    fn transplanting<R>(&mut self, copy: impl FnOnce(&mut Transplant<&mut Numbering<'a>>) -> R) -> R {
        let mut transplant = Transplant::new(self.from, &mut self.function, &mut self.numbering);
        transplant.vars = std::mem::take(&mut self.vars);
        let result = copy(&mut transplant);
        self.vars = transplant.vars;
        result
    }
}

impl Links for &mut Numbering<'_> {
    fn origin(&mut self, old: Origin) -> Origin {
        Origin::new(self.origins.insert_full(old).0)
    }

    fn param(&mut self, old: ParamId) -> ParamId {
        let (position, is_new) = self.params.insert_full(old);
        if is_new { self.tables.param_like(&self.program.params[old]) } else { ParamId::new(position) }
    }

    fn callee(&mut self, old: FunctionId) -> FunctionId {
        FunctionId::new(self.callees.insert_full(old).0)
    }

    fn declared(&mut self, old: Var) {
        self.vars.push(old);
    }

    fn copied(&mut self, old: StmId) {
        self.stms.push(old);
    }
}
