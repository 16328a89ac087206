//! `explain`: the findings, the hot lines and the costly kernels, or the whole source with its notes.

mod brief;

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use itertools::Itertools;
use lens_ide::{AnnotatedLine, Database, Explanation, FailureReport, Paragraph};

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
            false => anstream::stdout().write_all(self.text(&explanations)?.trim_ascii_start()),
        })?;
        super::report_all(db, failures)
    }

    /// It is coloured, and may start with an empty line.
    fn text(&self, explanations: &[Explanation]) -> io::Result<Vec<u8>> {
        let mut text = Vec::new();
        if self.all || self.libraries {
            explanations.iter().try_for_each(|explanation| write_explanation(&mut text, explanation))?;
        } else {
            brief::lines(explanations).iter().try_for_each(|line| writeln!(text, "{line}"))?;
        }
        Ok(text)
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
        match &note.warning {
            None => write_note(out, &note.paragraph, NOTE, indent)?,
            // The note already says what the warning does.
            Some(warning) if note.paragraph.text.starts_with(warning) => {
                write_note(out, &note.paragraph, WARNING, indent)?
            }
            Some(warning) => {
                write_note(out, &note.paragraph, NOTE, indent)?;
                write_note(out, &Paragraph::new(format!("{warning}.")), WARNING, indent)?;
            }
        }
    }
    Ok(())
}

fn write_note(out: &mut impl Write, paragraph: &Paragraph, style: Style, indent: usize) -> io::Result<()> {
    let first_mark = if style == WARNING { '!' } else { '└' };
    for (position, text) in paragraph.lines(WIDTH - indent).enumerate() {
        let mark = if position == 0 { first_mark } else { ' ' };
        writeln!(out, "{GUTTER}     │{GUTTER:#} {:indent$}{style}{mark} {text}{style:#}", "")?;
    }
    Ok(())
}
