//! The manual is true: its commands run, its examples get their codes, and its links lead somewhere.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;
use tower_lsp::lsp_types::Url;

use crate::client::Editor;
use crate::{Finished, Project, assert_mentions};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const CODES: &str = include_str!("../../codes.md");

fn pages() -> Vec<(PathBuf, String)> {
    let root = Path::new(ROOT);
    let docs = walkdir::WalkDir::new(root.join("docs")).into_iter().map(|entry| entry.unwrap().into_path());
    let paths = docs.chain(["README.md", "CHANGELOG.md"].map(|name| root.join(name)));
    let is_page = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "md");
    paths.filter(is_page).map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```").skip(1).step_by(2).filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

/// In a folder with a copy of `examples`.
fn shell(project: &Project, line: &str) -> Finished {
    let (template, binary) = (project.command(), Path::new(env!("CARGO_BIN_EXE_futhark-lens")));
    let mut command = Command::new("sh");
    command.envs(template.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let line = line.replace("cargo run --release --", "futhark-lens");
    command
        .current_dir(project.path("."))
        .args(["-c", &format!("PATH=\"$0:$PATH\"; {line}")])
        .arg(binary.parent().unwrap());
    Finished::new(&mut command, "")
}

#[test]
fn every_command_runs_where_there_is_vulkan() {
    let project = Project::new("");
    assert_eq!(shell(&project, &format!("cp -r '{ROOT}/examples' .")).status, 0);
    for (path, page) in pages() {
        let is_ours = |line: &&str| {
            ["futhark-lens ", "cargo run "]
                .iter()
                .any(|start| line.starts_with(start) || line.contains(&format!("| {start}")))
        };
        for line in blocks(&page, "sh").flat_map(str::lines).filter(is_ours) {
            let ran = shell(&project, line);
            // No test has the reference compiler, nor a file that only it writes.
            let lacks_reference =
                ran.status == 2 && ["is not installed", "theirs.json"].iter().any(|it| ran.stderr.contains(it));
            assert!(ran.status == 0 || lacks_reference, "{}: `{line}` gives\n{}", path.display(), ran.stderr);
        }
        for (line, output) in blocks(&page, "console").map(|block| block.split_once('\n').unwrap()) {
            let ran = shell(&project, line.strip_prefix("$ ").unwrap());
            assert_eq!(if ran.status == 0 { ran.stdout } else { ran.stderr }, output, "{}: `{line}`", path.display());
        }
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        let kept =
            heading.trim_start_matches('#').trim().chars().filter(|it| it.is_alphanumeric() || " -_".contains(*it));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    for (path, page) in pages() {
        let prose: String = page.split('`').step_by(2).collect();
        for target in
            prose.split("](").skip(1).filter_map(|rest| rest.split(')').next()).filter(|it| !it.starts_with("http"))
        {
            let (file, heading) = target.split_once('#').unwrap_or((target, ""));
            let linked = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_heading = || {
                std::fs::read_to_string(&linked).unwrap().lines().any(|it| it.starts_with('#') && anchor(it) == heading)
            };
            assert!(linked.exists() && (heading.is_empty() || has_heading()), "{}: {target}", path.display());
        }
    }
}

#[test]
fn every_example_of_a_code_gets_that_code() {
    for (code, entry) in CODES.split("\n### ").skip(1).map(|entry| entry.split_once('\n').unwrap()) {
        let Some(project) = blocks(entry, "futhark").next().map(Project::new) else { continue };
        let checked = project.run("check --all main.fut", "");
        // Whether a run finds something depends on its times.
        if entry.replace('\n', " ").contains("is seen after a run") {
            assert_eq!(checked.status, 0, "{code}");
        } else if !checked.stderr.contains(&format!("[{code}]")) {
            assert_mentions(&project.run("explain main.fut", "").stdout, &[&format!("[{code}]")]);
        }
    }
}

#[test]
fn every_code_in_the_typing_rules_has_an_entry() {
    for page in std::fs::read_dir(format!("{ROOT}/analysis/semantics/tests/rules")).unwrap() {
        let page = std::fs::read_to_string(page.unwrap().path()).unwrap();
        for expectation in ["-- error: ", "-- warning: "].into_iter().flat_map(|mark| page.split(mark).skip(1)) {
            assert_mentions(CODES, &[&format!("### {}\n", expectation.split_whitespace().next().unwrap())]);
        }
    }
}

#[test]
fn a_diagnostic_links_to_the_entry_that_the_command_prints() {
    let capabilities = json!({ "textDocument": { "publishDiagnostics": { "codeDescriptionSupport": true } } });
    let mut editor = Editor::with_only(Project::new("def white : u8 = 256"), capabilities, json!({}));
    let link = Url::parse(editor.diagnostics()[0]["codeDescription"]["href"].as_str().unwrap()).unwrap();
    let entry = std::fs::read_to_string(link.to_file_path().unwrap()).unwrap();
    assert_mentions(&entry, &["### literal-out-of-range", "does not fit"]);
    assert_eq!(editor.project.run("code literal-out-of-range", "").stdout, entry);
}
