//! `explain`: the findings, the hot lines and the costly kernels, or the whole source with its notes.

mod brief;

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use itertools::Itertools;
use lens_ide::{AnnotatedLine, Database, Explanation, FailureReport};

use super::study::Study;

const HEADING: Style = Style::new().bold();
const GUTTER: Style = AnsiColor::BrightBlue.on_default().bold();
const NOTE: Style = AnsiColor::Cyan.on_default();
const WARNING: Style = AnsiColor::Yellow.on_default().bold();
const TIME: Style = AnsiColor::Magenta.on_default().bold();
/// A note starts under its expression, unless that is further to the right.
const MAX_INDENT: usize = 24;
const WIDTH: usize = 112;

#[derive(clap::Args)]
pub struct Explain {
    #[command(flatten)]
    study: Study,
    /// List the source, with the time and the notes of each line
    #[arg(long)]
    all: bool,
    /// The same, with the code in `lib/`
    #[arg(long)]
    libraries: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Explain {
    pub fn execute(self, db: &Database) -> Result<(), FailureReport> {
        let (entries, workbench, failures) = self.study.prepare(db)?;
        let explanations =
            db.map_in_parallel(&entries, |db, entry| lens_ide::explain(db, &workbench, entry, self.libraries));
        super::print(|out| match self.json {
            true => writeln!(out, "{}", serde_json::to_string_pretty(&explanations)?),
            false => {
                let mut text = Vec::new();
                match self.all || self.libraries {
                    true => {
                        explanations.iter().try_for_each(|explanation| write_explanation(&mut text, explanation))?
                    }
                    false => brief::lines(&explanations).iter().try_for_each(|line| writeln!(text, "{line}"))?,
                }
                anstream::stdout().write_all(text.trim_ascii_start())
            }
        })?;
        super::report_all(db, failures)
    }
}

fn heading(Explanation { entry, target, input, device, .. }: &Explanation) -> String {
    let numbers = input.as_ref().map(|input| format!(", with numbers for {input} on {device}"));
    format!("{HEADING}entry {entry}{HEADING:#} for the {target}{}", numbers.unwrap_or_default())
}

fn write_explanation(out: &mut impl Write, explanation: &Explanation) -> io::Result<()> {
    writeln!(out, "\n{}", heading(explanation))?;
    brief::findings(explanation, usize::MAX).iter().try_for_each(|line| writeln!(out, "{line}"))?;
    for file in &explanation.files {
        writeln!(out, "\n{GUTTER}  -->{GUTTER:#} {}", lens_ide::shown_path(&file.path).display())?;
        let mut previous = None;
        for line in &file.lines {
            if previous.replace(line.number).is_some_and(|previous| previous + 1 < line.number) {
                writeln!(out, "{GUTTER}     ┆{GUTTER:#}")?;
            }
            write_line(out, line)?;
        }
    }
    for paragraph in &explanation.report {
        writeln!(out)?;
        paragraph.lines(WIDTH).try_for_each(|line| writeln!(out, "{line}"))?;
    }
    Ok(())
}

fn write_line(out: &mut impl Write, line: &AnnotatedLine) -> io::Result<()> {
    let figures = line.time.iter().chain(&line.measured).join(" · ");
    let time = if figures.is_empty() { figures } else { format!("   {TIME}{figures}{TIME:#}") };
    writeln!(out, "{GUTTER}{:4} │{GUTTER:#} {}{time}", line.number, line.text)?;
    for note in &line.notes {
        let indent = (note.column - 1).min(MAX_INDENT);
        let own = note.warning.as_ref().filter(|&warning| !note.paragraph.text.starts_with(warning));
        let warning = own.map(|warning| lens_ide::Paragraph::new(format!("{warning}.")));
        let style = if note.warning.is_some() && own.is_none() { WARNING } else { NOTE };
        for (style, paragraph) in
            std::iter::once((style, &note.paragraph)).chain(warning.iter().map(|it| (WARNING, it)))
        {
            for (position, text) in paragraph.lines(WIDTH - indent).enumerate() {
                let mark = if position > 0 {
                    ' '
                } else if style == WARNING {
                    '!'
                } else {
                    '└'
                };
                writeln!(out, "{GUTTER}     │{GUTTER:#} {:indent$}{style}{mark} {text}{style:#}", "")?;
            }
        }
    }
    Ok(())
}
