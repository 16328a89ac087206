//! The types and sizes that a program leaves to inference: shown as hints, and written out on request.

use itertools::Itertools;
use lens_semantics::{File, ItemRef, Origin, Param, Printer, Size, Stars, Type, TypedBody, Var, VarNames};
use lens_semantics::{Span, typed_body};
use lens_syntax::{Binding, Body, Function, NodeId, Pat, PatId, SmolStr, TextRange, TextSize, TypeExpr, TypeExprId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::name::items;
use super::role::{chains, functions};
use super::text::{after, before, is_operator, skip_back, with_parentheses};
use crate::format::abridge;
use crate::place::source_text;
use crate::{Database, TextEdit};

/// A longer hint would crowd out the code. The hover has the whole type.
const HINT_WIDTH: usize = 40;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TypeHint {
    pub offset: TextSize,
    pub label: String,
}

/// A variable or a function's result whose type is not written.
struct Gap<'db> {
    /// That of the variable or the function.
    name: TextRange,
    /// Where `: type` belongs.
    offset: TextSize,
    ty: &'db Type,
    stars: &'db Stars,
    needs_parentheses: bool,
}

/// What a hint stands for.
enum Missing<'db> {
    Type(Gap<'db>),
    Size(&'db Size),
}

struct Inferred<'db> {
    db: &'db Database,
    item: ItemRef,
    text: &'db str,
    body: &'db Body,
    typed: &'db TypedBody,
}

/// In order of position.
pub fn type_hints(db: &Database, file: File, visible: TextRange) -> Vec<TypeHint> {
    let definitions = items(db, file).filter_map(|item| {
        item.at(NodeId::ITEM).span(db)?.range.intersect(visible)?;
        Inferred::of(db, item)
    });
    let hints = definitions.flat_map(|inferred| inferred.hints());
    hints.filter(|hint| visible.contains_inclusive(hint.offset)).sorted_by_key(|hint| hint.offset).collect()
}

/// A type, and the edits that write it.
pub(super) type Writing = (String, Vec<TextEdit>);

/// The ways to write the type of the variable or function that is bound at the cursor, best first. A size may be printed
/// in a form that means another one here, or none, so they have to be tried out.
pub(super) fn ascriptions_at(db: &Database, file: File, offset: TextSize) -> Vec<Writing> {
    let Some(inferred) = Inferred::at(db, file, offset) else { return Vec::new() };
    let gap = inferred.gaps().into_iter().find(|gap| gap.name.contains_inclusive(offset));
    gap.map(|gap| inferred.writings(&gap)).unwrap_or_default()
}

/// Those for each parameter of the definition at the offset, and then for its result, whose type has `prim` in it.
pub(super) fn header_ascriptions(db: &Database, file: File, offset: TextSize, prim: &str) -> Vec<Writing> {
    let Some(inferred) = Inferred::at(db, file, offset) else { return Vec::new() };
    let Some(body) = inferred.body.function().and_then(|function| inferred.range(function.body)) else {
        return Vec::new();
    };
    let has_prim = |ty: &Type| ty.contains(|part| matches!(*part, Type::Prim(it) if <&str>::from(it) == prim));
    let gaps = inferred.gaps().into_iter().filter(|gap| gap.offset < body.start() && has_prim(gap.ty));
    gaps.flat_map(|gap| inferred.writings(&gap)).collect()
}

/// That of the expression with this range, where each size that has no name is 0.
pub(super) fn type_of_hole(db: &Database, at: Span) -> Option<String> {
    let inferred = Inferred::at(db, at.file, at.range.start())?;
    let expr = inferred.body.exprs.keys().rfind(|&expr| inferred.range(expr) == Some(at.range))?;
    let names = Writable { typed: inferred.typed, declared: FxHashMap::default() };
    let ty = Printer::new(db, &names).within(inferred.item).ty(&inferred.typed.exprs[expr]);
    Some(without_invented_sizes(&ty, true)?.replace("[]", "[0]"))
}

impl<'db> Inferred<'db> {
    fn of(db: &'db Database, item: ItemRef) -> Option<Self> {
        let body = item.body(db).filter(|body| body.function().is_some())?;
        Some(Inferred { db, item, text: source_text(db, item.file), body, typed: typed_body(db, item) })
    }

    fn at(db: &'db Database, file: File, offset: TextSize) -> Option<Self> {
        Inferred::of(db, file.item(file.parsed(db).source_map.item_at(offset)?))
    }

    fn range(&self, node: impl Into<NodeId>) -> Option<TextRange> {
        Some(self.item.at(node).span(self.db)?.range)
    }

    /// One printer serves them all, so that an invented size has the same name in each.
    fn hints(&self) -> Vec<TypeHint> {
        let mut printer = Printer::new(self.db, self.typed).within(self.item);
        let sizes = self.anonymous_sizes().into_iter().map(|(offset, size)| (offset, Missing::Size(size)));
        let gaps = self.gaps().into_iter().map(|gap| (gap.offset, Missing::Type(gap)));
        let hints = sizes.chain(gaps).sorted_by_key(|(offset, _)| *offset).map(|(offset, missing)| {
            let label = match missing {
                Missing::Type(gap) => format!(": {}", printer.starred(gap.ty, gap.stars)),
                Missing::Size(size) => printer.size(size),
            };
            TypeHint { offset, label: abridge(&label, HINT_WIDTH) }
        });
        hints.filter(|hint| !hint.label.is_empty()).collect()
    }

    fn gaps(&self) -> Vec<Gap<'db>> {
        let body = self.body;
        let ascribed =
            body.pats.values().filter_map(|pat| if let Pat::Ascribe(inner, _) = pat { Some(*inner) } else { None });
        let ascribed: FxHashSet<_> = ascribed.flat_map(|pat| body.binders(pat)).map(|(pat, _)| pat).collect();
        let whole_patterns = chains(body).flatten().filter_map(|binding| match binding {
            Binding::Value { pat, .. } => Some(*pat),
            Binding::Function(_) => None,
        });
        let fields = body.pats.values().flat_map(|pat| if let Pat::Record(fields) = pat { &**fields } else { &[] });
        let stands_free: FxHashSet<_> = whole_patterns.chain(fields.map(|field| field.1)).collect();
        let variables = body.pats.keys().filter(|pat| !ascribed.contains(pat));
        let variables = variables.filter_map(|pat| self.variable(pat, stands_free.contains(&pat)));
        let gaps = variables.chain(functions(body).filter_map(|function| self.result(function)));
        gaps.filter(|gap| !gap.ty.contains(|part| *part == Type::Error)).collect()
    }

    fn variable(&self, pat: PatId, stands_free: bool) -> Option<Gap<'db>> {
        let Pat::Name(name) = self.body[pat] else { return None };
        let range = self.range(name).filter(|range| self.body[name] == self.text[*range] && !range.is_empty())?;
        let rest = after(self.text, range.end());
        // The grammar has no room for a type in `let a[i] = v`, `for i < n` or `let (+) = f`.
        let is_counter = rest.trim_start().starts_with('<');
        let is_open = !(rest.starts_with(['[', '.']) || is_counter || is_operator(&self.body[name]));
        let ty = &self.typed.pats[pat];
        let needs_parentheses = !stands_free && with_parentheses(self.text, range) == range;
        is_open.then_some(Gap { name: range, offset: range.end(), ty, stars: &Stars::None, needs_parentheses })
    }

    fn result(&self, function: &Function) -> Option<Gap<'db>> {
        let (ty, stars) = self.result_type(function).filter(|_| function.result.is_none())?;
        let name = self.range(function.name).filter(|_| !self.body[function.name].is_empty())?;
        let header_end = function.params.last().and_then(|&last| self.range(last)).unwrap_or(name).end();
        let up_to_body = before(self.text, self.range(function.body)?.start());
        let equals = TextSize::of(up_to_body.get(header_end.into()..)?.split_once('=')?.0) + header_end;
        Some(Gap { name, offset: skip_back(self.text, equals), ty, stars, needs_parentheses: false })
    }

    fn result_type(&self, function: &Function) -> Option<(&'db Type, &'db Stars)> {
        let ty = &self.typed.functions.get(&function.name)?.ty;
        match function.params.len().checked_sub(1) {
            Some(last) => ty.arrows().nth(last).map(|arrow| (&arrow.result, &arrow.fresh)),
            None => Some((ty, &Stars::None)),
        }
    }

    /// The inside of each `[]` in the annotation of a pattern or a result, and the size that it turned out to be.
    fn anonymous_sizes(&self) -> Vec<(TextSize, &'db Size)> {
        let patterns = self.body.pats.iter().filter_map(|(id, pat)| match *pat {
            Pat::Ascribe(_, written) => Some((written, &self.typed.pats[id])),
            _ => None,
        });
        let results = functions(self.body).filter_map(|it| Some((it.result?, self.result_type(it)?.0)));
        let mut pending: Vec<(TypeExprId, &Type)> = patterns.chain(results).collect();
        let mut sizes = Vec::new();
        while let Some((written, ty)) = pending.pop() {
            match (&self.body[written], ty) {
                (&TypeExpr::Array(given, rows), Type::Array(size, element)) => {
                    if given.is_none()
                        && let Some(range) = self.range(written)
                    {
                        sizes.push((range.start() + TextSize::of('['), size));
                    }
                    pending.push((rows, element));
                }
                (&TypeExpr::Unique(inner), _) => pending.push((inner, ty)),
                (TypeExpr::Tuple(parts), _) => pending.extend(parts.iter().copied().zip(ty.parts())),
                (TypeExpr::Record(fields), _) => {
                    pending.extend(fields.iter().filter_map(|&(name, it)| Some((it, ty.field(&self.body[name])?))));
                }
                _ => {}
            }
        }
        sizes
    }

    fn writings(&self, gap: &Gap) -> Vec<Writing> {
        [true, false].into_iter().filter_map(|with_sizes| self.write(gap, with_sizes)).dedup().collect()
    }

    /// Inferred type parameters are declared, and sizes that have no name are left anonymous.
    fn write(&self, gap: &Gap, with_sizes: bool) -> Option<Writing> {
        let function = self.body.function()?;
        let is_inferred_type = |param: &Param| {
            let var = param.var();
            self.typed.vars[var].origin != Origin::Written && gap.ty.contains(|part| *part == Type::Var(var))
        };
        let params =
            self.typed.functions.get(&function.name)?.params.iter().copied().filter(is_inferred_type).collect_vec();
        let letters = ('a'..='z').map(|letter| SmolStr::from(letter.to_string()));
        let unused = letters.filter(|letter| !self.body.names.values().contains(letter));
        let names = Writable { typed: self.typed, declared: params.iter().map(|it| it.var()).zip(unused).collect() };
        let mut printer = Printer::new(self.db, &names).within(self.item);
        let ty = without_invented_sizes(&printer.starred(gap.ty, gap.stars), with_sizes)?;

        let mut edits = Vec::new();
        if !params.is_empty() {
            let name = self.range(function.name).filter(|_| !is_operator(&self.body[function.name]))?;
            edits.push(TextEdit::insert(name.end(), printer.params(&params)));
        }
        edits.push(match (gap.needs_parentheses, gap.offset == gap.name.end()) {
            (true, _) => TextEdit::replace(gap.name, format!("({}: {ty})", &self.text[gap.name])),
            (false, true) => TextEdit::insert(gap.offset, format!(": {ty}")),
            (false, false) => TextEdit::insert(gap.offset, format!(" : {ty}")),
        });
        Some((ty, edits))
    }
}

/// Names only the variables that the program can name, so that the printer gives every other a subscript.
struct Writable<'db> {
    typed: &'db TypedBody,
    declared: FxHashMap<Var, SmolStr>,
}

impl VarNames for Writable<'_> {
    fn var_name(&self, var: Var) -> SmolStr {
        let written = self.typed.vars.get(var).filter(|info| info.origin == Origin::Written).map(|info| &info.name);
        self.declared.get(&var).or(written).cloned().unwrap_or_default()
    }
}

/// Empties the brackets that have a name with a subscript, or all of them. Nothing, if there is one outside any brackets.
fn without_invented_sizes(ty: &str, keeps_others: bool) -> Option<String> {
    let is_subscript = |character| ('₀'..='₉').contains(&character);
    let mut result = String::new();
    // Where the inside of each open bracket starts.
    let mut starts = Vec::new();
    for character in ty.chars() {
        if character == ']'
            && let Some(start) = starts.pop()
        {
            let is_outermost = starts.is_empty();
            if is_outermost && (!keeps_others || result[start..].contains(is_subscript)) {
                result.truncate(start);
            }
        }
        result.push(character);
        if character == '[' {
            starts.push(result.len());
        }
    }
    (!result.contains(is_subscript) && !result.contains("?[]")).then_some(result)
}
