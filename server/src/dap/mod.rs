//! The debugger, over the Debug Adapter Protocol.
//!
//! One thread reads requests. The other runs the program in the interpreter, looks for requests at each step, and answers
//! them from inside the interpreter while it is paused.

mod breakpoints;
mod launch;
mod paused;
mod session;
mod wire;

use lens_ide::{Database, FailureReport};
use serde_json::json;

use self::launch::Launch;
use self::session::Session;
use self::wire::Wire;

pub fn serve(db: &Database) -> Result<(), FailureReport> {
    let mut wire = Wire::open();
    // Some editors set breakpoints before they hear that the adapter is ready for those.
    let mut early = Vec::new();
    let launch = loop {
        let request = wire.next();
        match request.command.as_str() {
            "initialize" => {
                wire.count_as(&request);
                let capabilities = json!({
                    "supportsConfigurationDoneRequest": true,
                    "supportsConditionalBreakpoints": true,
                    "supportsHitConditionalBreakpoints": true,
                    "supportsEvaluateForHovers": true,
                });
                wire.respond(&request, Ok(capabilities));
            }
            "launch" => match request.arguments().and_then(|arguments| Launch::new(db, arguments)) {
                Ok(launch) => {
                    wire.respond(&request, Ok(json!({})));
                    break launch;
                }
                Err(why) => wire.respond(&request, Err(why)),
            },
            _ => early.push(request),
        }
    };
    wire.event("initialized", json!({}));
    Session::new(db, &wire, &launch).run(early)
}
