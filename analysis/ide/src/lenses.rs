//! The lenses: above an entry point, the controls of its runs and the last result; above a line, its kernels' times.

use itertools::Itertools;
use lens_semantics::{File, Span};
use lens_syntax::{NodeId, TextRange};

use crate::place::trimmed_end;
use crate::{Command, Database, Entry, Stage, Verb, Workbench, line_index, profile};

/// More would not fit above a line. The profile has them all.
const KERNELS_PER_LINE: usize = 2;

pub fn lenses(db: &Database, workbench: &Workbench, file: File) -> Vec<(TextRange, Command)> {
    let mut lenses = Vec::new();
    for entry in workbench.entries_over(db, file) {
        let calls = workbench.open_calls().filter(|call| call.root == entry.file && call.entry == entry.name);
        let callees = calls.filter_map(|call| call.callee.at(NodeId::ITEM_NAME).span(db));
        for name in entry.span(db).into_iter().chain(callees).filter(|name| name.file == file) {
            lenses.extend(controls(db, workbench, &entry).into_iter().map(|command| (name.range, command)));
        }
        lenses.extend(kernel_times(db, workbench, &entry, file));
    }
    lenses
}

fn controls(db: &Database, workbench: &Workbench, entry: &Entry) -> Vec<Command> {
    let bench = workbench.bench(entry);
    let device = workbench.device.as_ref().map_or("GPU".to_owned(), |device| {
        let missing = device.missing_for(db, entry, &Default::default());
        missing.map_or(device.short_name.clone(), |missing| format!("CPU (the GPU lacks {missing})"))
    });
    let input = workbench.input(db, entry).map_or("none".to_owned(), |input| input.label(db, entry));
    let mut controls = vec![
        match &bench.activity {
            Some(activity) => entry.command(Verb::Cancel, format!("Cancel ({activity}…)")),
            None => entry.command(Verb::Run, format!("Run on {device}")),
        },
        entry.command(Verb::SelectInput, format!("Input: {input}")),
        entry.command(Verb::ToggleLive, if bench.setup.is_live { "Live: on" } else { "Live: off" }),
        entry.command(Verb::SelectTarget, format!("Explain: {}", entry.target())),
        entry.command(Verb::ShowIr, "Show IR"),
    ];
    if let Some(last) = workbench.last_run(db, entry) {
        controls.push(entry.command(Verb::ShowProfile, profile::headline(&last)));
    }
    if let Some(trial) = workbench.fresh_trial(db, entry) {
        if entry.has_traces(db) {
            controls.push(entry.command(Verb::ShowTraces, "Show traces"));
        }
        if trial.outcome.as_ref().is_ok_and(|measured| measured.has_nan) {
            controls.push(entry.command(Verb::FindNan, "Find the first NaN"));
        }
    }
    controls
}

/// Each kernel is shown above the line that does most of its work.
fn kernel_times(db: &Database, workbench: &Workbench, entry: &Entry, file: File) -> Vec<(TextRange, Command)> {
    let Some(last) = workbench.last_run(db, entry) else { return Vec::new() };
    let Some(measured) = last.measured() else { return Vec::new() };
    let follow = profile::follower(db, last.trial, file);
    let stale = last.staleness.map(|staleness| staleness.mark());
    let work = measured.work.iter().filter(|work| measured.share(work.activity.time) >= profile::NOTABLE_SHARE);
    let by_line = work.filter_map(|work| Some((follow(work.line.as_ref()?)?, work))).into_group_map();
    let mut lenses = Vec::new();
    for (line, kernels) in by_line.into_iter().sorted_by_key(|&(line, _)| line) {
        let Some(range) = line_index(db, file).line(line) else { continue };
        // Editors order a line's lenses by column, and these must not push an entry point's controls aside.
        let end = trimmed_end(db, file, range);
        let mut lens = |command| lenses.push((TextRange::empty(end), command));
        for work in kernels.iter().take(KERNELS_PER_LINE) {
            let figures =
                work.figures().into_iter().chain(work.nearest_limit(measured)).chain(stale.clone()).join(" · ");
            let title = format!("{} {}: {figures}", work.activity.name, last.place().unwrap_or_default());
            lens(match measured.reference {
                Some(_) => entry.command(Verb::ShowProfile, title),
                None => entry.show_ir(title, Stage::Kernels, Span { file, range }),
            });
        }
        if kernels.len() > KERNELS_PER_LINE {
            lens(entry.command(Verb::ShowProfile, format!("{} more", kernels.len() - KERNELS_PER_LINE)));
        }
    }
    lenses
}
