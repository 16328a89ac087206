//! Runs the program, and decides where it stops.

use std::collections::HashMap;
use std::ops::ControlFlow;

use lens_ide::Database;
use lens_ide::debug::{Depth, Evaluator, Occasion};
use lens_ir::{InterpretError, Pause, Scalar, Watcher};
use serde_json::{Value, json};

use super::breakpoints::Breakpoints;
use super::launch::Launch;
use super::paused::Paused;
use super::wire::{Answer, Request, Wire};
use crate::excerpt;

/// The interpreter has only one.
const THREAD: u32 = 1;
/// Of each array in the result.
const RESULT_ELEMENTS: usize = 100;

pub struct Session<'a> {
    db: &'a Database,
    wire: &'a Wire,
    launch: &'a Launch<'a>,
    breakpoints: Breakpoints,
    evaluator: Evaluator<'a>,
    pace: Pace,
    /// How often each trace has been reached.
    traced: HashMap<u32, usize>,
}

/// Which steps to stop at, besides those with a breakpoint.
#[derive(Clone, Copy)]
enum Pace {
    None,
    /// With the reason to give.
    Any(&'static str),
    NoDeeperThan(Depth),
    ShallowerThan(Depth),
}

impl<'a> Session<'a> {
    pub fn new(db: &'a Database, wire: &'a Wire, launch: &'a Launch<'a>) -> Session<'a> {
        let pace = if launch.stops_on_entry { Pace::Any("entry") } else { Pace::None };
        let (breakpoints, traced) = Default::default();
        Session { db, wire, launch, breakpoints, evaluator: Evaluator::new(&launch.debuggee), pace, traced }
    }

    /// It is for the editor to end the process.
    pub fn run(mut self, early: Vec<Request>) -> ! {
        let Session { db, wire, launch, .. } = self;
        for request in early.into_iter().chain(std::iter::repeat_with(|| wire.next())) {
            wire.respond(&request, self.answer(&request));
            if request.command == "configurationDone" {
                break;
            }
        }
        let outcome = lens_ide::contain_panic(|| launch.debuggee.run(&launch.arguments, &launch.settings, &mut self));
        match &outcome {
            Ok(result) => wire.print("stdout", &result.value().text(Some(RESULT_ELEMENTS))),
            Err(failure) => wire.print("stderr", &excerpt::plain_failure(db, failure)),
        }
        wire.event("exited", json!({ "exitCode": outcome.map_or_else(|failure| failure.fault as i32, |_| 0) }));
        wire.event("terminated", json!({}));
        loop {
            let request = wire.next();
            wire.respond(&request, self.answer(&request));
        }
    }

    /// The requests that make sense whether or not the program is paused.
    fn answer(&mut self, request: &Request) -> Answer {
        match request.command.as_str() {
            "setBreakpoints" => self.breakpoints.set(self.db, self.wire, &self.launch.debuggee, request),
            "threads" => Ok(json!({ "threads": [{ "id": THREAD, "name": "program" }] })),
            "configurationDone" | "setExceptionBreakpoints" => Ok(json!({})),
            "pause" => {
                self.pace = Pace::Any("pause");
                Ok(json!({}))
            }
            "stackTrace" | "scopes" | "variables" | "evaluate" | "continue" | "next" | "stepIn" | "stepOut" => {
                Err("The program is not paused.".to_owned())
            }
            other => Err(format!("`{other}` is not supported.")),
        }
    }

    /// The body of the event, if it stops at this step.
    fn reason_to_stop(&mut self, site: u32, pause: Pause) -> Option<Value> {
        for id in self.breakpoints.at(site).to_vec() {
            match self.is_hit(id, pause) {
                Ok(false) => {}
                Ok(true) => return Some(json!({ "reason": "breakpoint", "hitBreakpointIds": [id] })),
                Err(why) => {
                    self.wire.print("stderr", &format!("The breakpoint's condition: {why}"));
                    return Some(json!({ "reason": "breakpoint", "hitBreakpointIds": [id], "text": why }));
                }
            }
        }
        let depth = self.launch.debuggee.depth(site, pause);
        let reason = match self.pace {
            Pace::None => None,
            Pace::Any(reason) => Some(reason),
            Pace::NoDeeperThan(limit) => (depth <= limit).then_some("step"),
            Pace::ShallowerThan(limit) => (depth < limit).then_some("step"),
        };
        reason.map(|reason| json!({ "reason": reason }))
    }

    fn is_hit(&mut self, id: usize, pause: Pause) -> Result<bool, String> {
        let breakpoint = &mut self.breakpoints.all[id];
        if let Some(condition) = &breakpoint.condition {
            let frame = self.launch.debuggee.stack(pause).next().expect("a step has a frame");
            let held = self.evaluator.evaluate(frame, condition).map_err(|failure| failure.message)?;
            match held.value().scalar() {
                Some(Scalar::TRUE) => {}
                Some(Scalar::FALSE) => return Ok(false),
                _ => return Err(format!("it is `{}`, and not a `bool`", held.value().type_name())),
            }
        }
        let is_due = breakpoint.skips == 0;
        breakpoint.skips = breakpoint.skips.saturating_sub(1);
        Ok(is_due)
    }

    /// Answers requests until one lets the program go on.
    fn stop(&mut self, pause: Pause, mut event: Value) {
        let Session { db, wire, launch, .. } = *self;
        if launch.never_stops {
            return;
        }
        (event["threadId"], event["allThreadsStopped"]) = (THREAD.into(), true.into());
        wire.event("stopped", event);
        let mut paused = Paused::new(db, wire, &launch.debuggee, pause);
        let depth = pause.activation.site.map_or((pause.depth, 0), |site| launch.debuggee.depth(site, pause));
        loop {
            let request = wire.next();
            self.pace = match request.command.as_str() {
                "continue" => Pace::None,
                "stepIn" => Pace::Any("step"),
                "next" => Pace::NoDeeperThan(depth),
                "stepOut" => Pace::ShallowerThan(depth),
                _ => {
                    let answer = paused.answer(&request, &mut self.evaluator);
                    wire.respond(&request, answer.unwrap_or_else(|| self.answer(&request)));
                    continue;
                }
            };
            return wire.respond(&request, Ok(json!({})));
        }
    }
}

impl Watcher for Session<'_> {
    fn reached(&mut self, site: u32, pause: Pause) -> ControlFlow<()> {
        while let Some(request) = self.wire.pending() {
            self.wire.respond(&request, self.answer(&request));
        }
        let debuggee = &self.launch.debuggee;
        match debuggee.occasion(site) {
            Occasion::Step => {
                if let Some(event) = self.reason_to_stop(site, pause) {
                    self.stop(pause, event);
                }
            }
            Occasion::Break => self.stop(pause, json!({ "reason": "breakpoint", "description": "Paused on #[break]" })),
            Occasion::Trace => {
                let count = *self.traced.entry(site).and_modify(|count| *count += 1).or_insert(1);
                if let Some(line) = debuggee.traced(site, pause, count) {
                    self.wire.print("console", &line);
                }
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn failed(&mut self, pause: Pause, error: &InterpretError) {
        self.stop(pause, json!({ "reason": "exception", "description": "Paused on an error", "text": error.message }));
    }
}
