//! The debugger, as an editor drives it.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout};

use serde_json::{Value, json};

use crate::values::radix_bug;
use crate::{Project, assert_mentions};

struct Debugger {
    project: Project,
    adapter: Child,
    output: BufReader<ChildStdout>,
    /// All that it has printed.
    console: String,
}

impl Debugger {
    fn new(project: Project) -> Debugger {
        let mut adapter = project.command().arg("dap").spawn().unwrap();
        let output = BufReader::new(adapter.stdout.take().unwrap());
        let mut debugger = Debugger { project, adapter, output, console: String::new() };
        debugger.ask("initialize", json!({ "adapterID": "futhark" }));
        debugger
    }

    /// Up to the first stop. The breakpoints are in `main.fut`.
    fn start(source: &str, launch: Value, breakpoints: Value) -> (Debugger, Value) {
        let mut debugger = Debugger::new(Project::new(source));
        debugger.launch(launch);
        debugger.set("main.fut", breakpoints);
        let stop = debugger.resume("configurationDone");
        (debugger, stop)
    }

    fn launch(&mut self, mut arguments: Value) -> Value {
        arguments["program"] = json!(self.project.path("main.fut"));
        self.try_to("launch", arguments)
    }

    fn set(&mut self, file: &str, breakpoints: Value) -> Value {
        let source = json!({ "path": self.project.path(file) });
        self.ask("setBreakpoints", json!({ "source": source, "breakpoints": breakpoints }))["breakpoints"].take()
    }

    fn wait(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            let headers: Vec<String> =
                self.output.by_ref().lines().map(Result::unwrap).take_while(|it| !it.is_empty()).collect();
            let length = headers[0].strip_prefix("Content-Length: ").unwrap().parse().unwrap();
            let message: Value = serde_json::from_reader(self.output.by_ref().take(length)).unwrap();
            self.console += message["body"]["output"].as_str().unwrap_or_default();
            if is_wanted(&message) {
                return message;
            }
        }
    }

    fn try_to(&mut self, command: &str, arguments: Value) -> Value {
        let request = json!({ "seq": 1, "type": "request", "command": command, "arguments": arguments }).to_string();
        write!(self.adapter.stdin.as_ref().unwrap(), "Content-Length: {}\r\n\r\n{request}", request.len()).unwrap();
        self.wait(|message| message["type"] == "response")
    }

    fn ask(&mut self, command: &str, arguments: Value) -> Value {
        let mut response = self.try_to(command, arguments);
        assert_eq!(response["success"], true, "{response}");
        response["body"].take()
    }

    /// The body of the event with which it stops or exits.
    fn resume(&mut self, command: &str) -> Value {
        self.ask(command, json!({ "threadId": 1 }));
        self.wait(|message| message["event"] == "stopped" || message["event"] == "exited")["body"].take()
    }

    /// As in `inner:3 < main:9`.
    fn stack(&mut self) -> String {
        let frames = self.ask("stackTrace", json!({ "threadId": 1 }))["stackFrames"].take();
        let frame = |frame: &Value| format!("{}:{}", frame["name"].as_str().unwrap(), frame["line"]);
        frames.as_array().unwrap().iter().map(frame).collect::<Vec<_>>().join(" < ")
    }

    fn after(&mut self, command: &str) -> String {
        self.resume(command);
        self.stack()
    }

    fn unfold(&mut self, folded: &Value) -> Value {
        self.ask("variables", json!({ "variablesReference": folded["variablesReference"] }))["variables"].take()
    }

    /// Of all scopes, as `name = value` on a line each.
    fn variables(&mut self, frame: usize) -> String {
        let scopes = self.ask("scopes", json!({ "frameId": frame }))["scopes"].take();
        scopes.as_array().unwrap().iter().map(|scope| listed(&self.unfold(scope))).collect()
    }

    fn watch(&mut self, expression: &str) -> String {
        let response = self.try_to("evaluate", json!({ "expression": expression, "frameId": 0 }));
        response["body"]["result"].as_str().or(response["message"].as_str()).unwrap().to_owned()
    }
}

impl Drop for Debugger {
    fn drop(&mut self) {
        _ = self.adapter.kill();
        _ = self.adapter.wait();
    }
}

fn listed(variables: &Value) -> String {
    let line = |it: &Value| format!("{} = {}\n", it["name"].as_str().unwrap(), it["value"].as_str().unwrap());
    variables.as_array().unwrap().iter().map(line).collect()
}

#[test]
fn a_conditional_breakpoint_finds_the_place_that_is_outside_the_array() {
    let breakpoint = json!([{ "line": 14, "condition": "any (>= n) places && bit > 0" }]);
    let (mut debugger, stop) = Debugger::start(&radix_bug(), json!({}), breakpoint);
    assert_eq!(stop["reason"], "breakpoint");
    assert_eq!(debugger.stack(), "split_by:14 < main:16");
    assert_mentions(
        &debugger.variables(0),
        &["n = 6i64\nbit = 1i32\n", "places = [", "loop at main.fut:16 = 1 (0..<3)"],
    );
    assert_eq!(debugger.watch("filter (>= n) places"), "[6i64]");
    assert_eq!(debugger.watch("(zip keys places)[0] |> \\(key, at) -> {key, at}"), "{at = 4i64, key = 2u32}");
    assert_mentions(&debugger.watch("places[9]"), &["out of bounds"]);
    assert_mentions(&debugger.watch("nothing"), &["nothing"]);
    debugger.set("main.fut", json!([]));
    assert_eq!(debugger.resume("continue")["exitCode"], 0);
    assert_mentions(&debugger.console, &["u32]"]);
}

#[test]
fn steps_follow_the_source_through_inlined_and_real_calls() {
    let source = "\
def count (n: i32) : i32 =
  if n == 0
  then 0
  else 1 + count (n - 1)
entry main (xs: []i32) =
  let a = count 1
  let b = map (\\x ->
            x + a) xs
  in b";
    let (mut debugger, stop) =
        Debugger::start(source, json!({ "arguments": "[5, 6]", "stopOnEntry": true }), json!([]));
    assert_eq!((stop["reason"].as_str(), debugger.stack()), (Some("entry"), "main:6".to_owned()));
    assert_eq!(debugger.after("stepIn"), "count:2 < main:6");
    assert_eq!(debugger.after("next"), "count:4 < main:6");
    assert_eq!(debugger.after("stepIn"), "count:2 < count:4 < main:6");
    assert_eq!([0, 1, 2].map(|frame| debugger.variables(frame)), ["n = 0i32\n", "n = 1i32\n", "xs = [5i32, 6i32]\n"]);
    assert_eq!(debugger.after("stepOut"), "main:7");
    assert_eq!(debugger.after("stepIn"), "λ in main:8 < main:7");
    assert_eq!(debugger.after("next"), "λ in main:8 < main:7");
    assert_mentions(&debugger.variables(0), &["a = 1i32\nx = 6i32\nmap at main.fut:7 = 1 (0..<2)"]);
    assert_eq!(debugger.after("next"), "main:9");
}

#[test]
fn it_stops_at_a_break_and_at_an_error_and_hides_what_is_consumed() {
    let source = "\
entry main (xs: *[]i32) =
  let hidden = (let inner = 1 in inner + 1i32)
  let ys = xs with [0] = #[trace(new)] 9
  let point = {x = ys[0], tags = [#on true : #on bool | #off]}
  in #[break] map (\\i -> last ys[:i]) [2, 0]";
    let (mut debugger, stop) = Debugger::start(source, json!({ "arguments": "[1, 2]" }), json!([]));
    assert_eq!((&stop["description"], debugger.console.as_str()), (&json!("Paused on #[break]"), "new: 9i32\n"));
    let variables = "xs = (consumed)\nhidden = 2i32\nys = [9i32, 2i32]\npoint = {tags = [#on true], x = 9i32}\n";
    assert_eq!(debugger.variables(0), variables);
    let point = debugger.ask("evaluate", json!({ "expression": "point" }));
    let fields = debugger.unfold(&point);
    assert_eq!(listed(&debugger.unfold(&fields[0])), "[0] = #on true\n");

    let stop = debugger.resume("continue");
    assert_mentions(&stop.to_string(), &["exception", "Index [-1]"]);
    assert_eq!((debugger.stack().as_str(), debugger.watch("i").as_str()), ("λ in main:5 < main:5", "0i64"));
    assert_eq!(debugger.resume("continue")["exitCode"], 1);
}

#[test]
fn a_breakpoint_moves_to_a_step_counts_hits_and_works_in_an_import() {
    let project = Project::new("import \"part\"\nentry main (n: i64) = tabulate n twice");
    project.write("part.fut", "\u{feff}def twice (i: i64) =\r\n  -- é\r\n  2 * i\r\ndef unused = 1i32\r\n");
    let mut debugger = Debugger::new(project);
    debugger.launch(json!({ "arguments": "9" }));
    let placed = debugger.set("part.fut", json!([{ "line": 2, "hitCondition": "4" }, { "line": 4 }]));
    assert_eq!((&placed[0]["line"], &placed[1]["verified"]), (&json!(3), &json!(false)));
    assert_eq!(debugger.after("configurationDone"), "twice:3 < main:2");
    assert_eq!(debugger.watch("twice i"), "6i64");
}

#[test]
fn an_endless_loop_can_be_paused() {
    let mut debugger = Debugger::new(Project::new("entry main (n: i64) = loop n while n != 0 do n - 2"));
    debugger.launch(json!({ "arguments": "1" }));
    debugger.ask("configurationDone", json!({}));
    assert_eq!(debugger.resume("pause")["reason"], "pause");
    debugger.ask("disconnect", json!({}));
    assert!(debugger.adapter.wait().unwrap().success());
}

#[test]
fn a_launch_that_cannot_work_says_why() {
    let why = |source, launch| Debugger::new(Project::new(source)).launch(launch)["message"].to_string();
    assert_mentions(&why("entry main (x: i32) = x + true", json!({})), &["main.fut:1:"]);
    assert_mentions(&why("entry main (x: i32) = x", json!({})), &["no test case"]);
    assert_mentions(&why("entry main (x: i32) = x", json!({ "arguments": "true" })), &["argument 1"]);
}
