//! One value of one variable.

use itertools::Itertools;
use lens_passes::watch::{Watch, Watched, Wish};
use lens_semantics::{File, Location, Span, typed_body};
use lens_syntax::{Node, Pat, TextRange, TextSize, TypeParam};

use super::search::Hit;
use super::{Inspector, Observation, Pick, Wording, picture, summary};
use crate::language::Name;
use crate::{Database, FailureReport, Fault, Place};

const SHOWN_ELEMENTS: usize = 24;

/// The binder of the variable or the constant whose name is at the offset.
pub fn binder_at(db: &Database, file: File, offset: TextSize) -> Option<(Location, Span)> {
    let definition = Name::at(db, file, offset)?.definition().filter(|at| !at.file.is_prelude(db))?;
    let item = definition.item();
    let typed = typed_body(db, item);
    let body = item.body(db)?;
    let name = match definition.site.node.unpack() {
        Node::Name(name) => name,
        _ => Some(body.function()?).filter(|it| it.params.is_empty() && it.type_params.is_empty())?.name,
    };
    let pat = body.pats.iter().find(|(_, pat)| **pat == Pat::Name(name));
    let ty = pat.map(|(pat, _)| &typed.pats[pat]).or_else(|| Some(&typed.functions.get(&name)?.ty));
    let mut type_params = body.function()?.type_params.iter();
    let is_type = type_params.any(|it| matches!(it, TypeParam::Type(own, _) if *own == name));
    let is_function = ty.is_some_and(|ty| ty.as_arrow().is_some());
    (!is_type && !is_function).then_some((item.at(name), definition.span(db)?))
}

/// The binders of the variables that have this name anywhere in the file, or in a part of it.
pub fn binders_named(db: &Database, file: File, name: &str, within: Option<TextRange>) -> Vec<Span> {
    let starts = Name::spelt(db, file, &name.into()).map(|name| name.span.range.start());
    let starts = starts.filter(|&start| within.is_none_or(|range| range.contains(start)));
    starts.filter_map(|start| Some(binder_at(db, file, start)?.1)).unique().collect()
}

impl Inspector<'_> {
    pub(super) fn variable(
        &mut self,
        binder: &Place,
        pick: &Pick,
        wants_picture: bool,
    ) -> Result<Observation, FailureReport> {
        let db = self.db;
        let span = binder.span(db);
        let no_variable = || Fault::Environment.because("there is no variable here");
        let (binder, _) = binder_at(db, span.file, span.range.start()).ok_or_else(no_variable)?;
        let watched = self.entry.watched(db, Watch::Variable(binder))?;
        let wording = Wording { db, watched: &watched };
        let sites = watched.placed().map(|(site, _)| site).collect_vec();
        let calls = sites.iter().map(|&site| wording.calls(watched.sites[site as usize].calls)).collect_vec();
        let remembered =
            || pick.earlier.calls.iter().rev().find_map(|known| calls.iter().position(|call| call == known));
        let call = pick.call.or_else(remembered).unwrap_or(0);

        // Inlining gives each call a site of its own. In a recursion, the calls are successive hits of one site.
        let is_recursive = watched.roots.is_none();
        let (site, earlier) = if is_recursive { (sites.first(), call) } else { (sites.get(call), 0) };
        let hit = match site {
            Some(&site) => self.picked(&watched, site, earlier, pick)?,
            None => None,
        };
        let name = &self.entry.name;
        let Some(hit) = hit else {
            let is_open = pick.iteration.is_empty() && pick.call.is_none();
            let sentence = if is_open { "never gets here" } else { "does not get here in that call and iteration" };
            return Ok(Observation::saying(format!("The run of `{name}` {sentence}.")));
        };

        let variable = &watched.sites[hit.site as usize].variables[0];
        let flat = hit.variables[0].as_deref();
        let mut lines = vec![summary::definition(&variable.name, &variable.ty, flat, SHOWN_ELEMENTS)];
        lines.extend(flat.into_iter().flat_map(|flat| summary::ranges(&variable.ty, flat)));
        let (calls, call) = match is_recursive {
            true => {
                let known = (1..=call + 1).map(|number| format!("Call {number}"));
                (known.chain(["The next call, if there is one".to_owned()]).collect(), call)
            }
            false => (calls, sites.iter().position(|&site| site == hit.site).unwrap_or(0)),
        };
        let caller = match calls.len() {
            _ if is_recursive => format!(", in call {} of the recursion", call + 1),
            0 | 1 => String::new(),
            _ => format!(", when called at {}", calls[call]),
        };
        let array = flat.filter(|_| variable.ty.is_plain()).map(|flat| &flat[0]);
        Ok(Observation {
            is_wrong: false,
            sentence: format!("Its value in the run of `{name}`{}{caller}.", wording.iteration(&hit.iterations)),
            lines,
            trace: wording.trace(hit.site),
            calls,
            call,
            levels: wording.levels(&hit.iterations),
            drawing: array.and_then(picture::kind).map(str::to_owned),
            picture: array.filter(|_| wants_picture).and_then(|array| picture::draw(&variable.name, array)),
        })
    }

    /// Tries the likeliest iteration at once, since a search takes a whole run or more.
    fn picked(
        &mut self,
        watched: &Watched,
        site: u32,
        earlier: usize,
        pick: &Pick,
    ) -> Result<Option<Hit>, FailureReport> {
        let wording = Wording { db: self.db, watched };
        let remembered = |origin| {
            let level = wording.level(&lens_ir::Iteration { origin, index: 0, count: None });
            pick.earlier.iterations.get(&level.key).copied()
        };
        let repetitions = watched.position(site).repetitions().enumerate();
        let index = |(depth, origin)| pick.iteration.get(depth).copied().or_else(|| remembered(origin)).unwrap_or(0);
        let iteration = match watched.roots {
            Some(_) => repetitions.map(index).collect_vec(),
            None => pick.iteration.clone(),
        };
        if pick.iteration.len() > iteration.len() {
            let levels = crate::format::count(iteration.len(), "loop");
            return Err(Fault::Environment
                .because(format_args!("too many indices: it is inside {levels} and parallel operations")));
        }
        let hit = self.visit(watched, site, &iteration, earlier)?;
        if hit.is_some() || !pick.iteration.is_empty() || earlier > 0 {
            return Ok(hit);
        }
        let hits = self.search(watched, Wish { hits: 1, elements: None })?;
        let first = hits.first.iter().find(|hit| pick.call.is_none() || hit.site == site);
        first.map_or(Ok(None), |first| self.visit(watched, first.site, &first.iteration(), 0))
    }
}
