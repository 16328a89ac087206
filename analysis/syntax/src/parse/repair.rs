//! Recovery from syntax errors, by patching the text until it parses.
//!
//! Tree-sitter's own recovery minimises the text that it skips, and will readily merge two definitions to do so. We
//! instead find the first token that does not fit and try small *fixes* there: insert a closing token or a placeholder
//! name, or blank the token out; failing all those, blank the one before it. The fix after which the parser gets furthest wins, and also tells us what to report.
//!
//! A *boundary* is the end of the file, the end of a module, or a keyword that starts a declaration. It is not blanked,
//! so a broken definition is completed before it, and its neighbours are left as they are.

use text_size::{TextRange, TextSize};

use super::SyntaxError;
use super::tokens::{self, Token};
use super::tree::{TextTree, probe};

/// Stands for a missing name, expression, pattern, type or module.
const PLACEHOLDER: &str = "x";

/// Gives modifiers something to modify.
const DECLARATION: &str = "type x = {}";

/// Insertions that bring an unfinished construct closer to its end. Of two that do equally well, the first is taken.
#[rustfmt::skip]
const CLOSERS: &[&str] = &[
    ")", "]", "}", "in", "in x", "then", "then x", "else", "else x", "do", "do x", "=", "= x", "->", "-> x",
    "case x -> x", "while x",
];

/// Insertions that often fit without finishing anything, so they must help with what follows or be the last resort.
const FILLERS: &[&str] = &[": x", ":", PLACEHOLDER, "\"\"", DECLARATION];

/// The number of tokens by which a fix is judged.
const HORIZON: usize = 12;

/// After this many fixes in one definition, what remains of it is blanked; after four times as many, all of it is.
const PATIENCE: usize = 10;

/// The parser steps after which no more fixes are tried, and broken definitions are just blanked. After twice as many,
/// the file is given up.
const FUEL: usize = 4_000_000;

pub(super) struct Repaired {
    pub tree: TextTree,
    pub patches: Patches,
    pub errors: Vec<SyntaxError>,
}

/// Parses `text`, patched if need be. The tree has no error.
pub(super) fn parse(text: &str, previous: Option<&TextTree>) -> Repaired {
    if let Some(tree) = TextTree::without_errors(text, previous) {
        return Repaired { tree, patches: Patches::default(), errors: Vec::new() };
    }
    let mut repairer = Repairer { text: text.to_owned(), ..Repairer::default() };
    let tree = repairer.run(previous).unwrap_or_else(|| {
        let range = repairer.errors.last().map_or_else(TextRange::default, |error| error.range);
        repairer.errors.push(SyntaxError::new(range, "too many syntax errors: the file is not checked any further"));
        TextTree::new("", None)
    });
    Repaired { tree, patches: repairer.patches, errors: repairer.errors }
}

/// How the patched text differs from the file. Blanking moves nothing, so only insertions shift offsets.
#[derive(Debug, Default)]
pub(crate) struct Patches {
    /// In the order in which they were made, each in the offsets of the text of that moment.
    insertions: Vec<Insertion>,
    /// Where the file was patched.
    places: Vec<TextSize>,
}

#[derive(Debug)]
struct Insertion {
    range: Token,
    /// The white space that follows. An inserted node claims it, so that a cursor there is inside the node.
    gap: usize,
}

impl Patches {
    /// The part of the file that a part of the patched text stands for.
    pub fn original(&self, range: Token) -> TextRange {
        let (mut start, mut end) = (range.start, range.end);
        for Insertion { range, gap } in self.insertions.iter().rev() {
            let without = |offset: usize| offset - offset.saturating_sub(range.start).min(range.len());
            end = without(end) + if range.start < end && end <= range.end { *gap } else { 0 };
            start = without(start);
        }
        TextRange::new(TextSize::new(start as u32), TextSize::new(end as u32))
    }

    pub fn is_inserted(&self, mut offset: usize) -> bool {
        self.insertions.iter().rev().any(|Insertion { range, .. }| {
            let is_inside = range.contains(&offset);
            offset -= if offset >= range.end { range.len() } else { 0 };
            is_inside
        })
    }

    /// Whether a part of the file was patched.
    pub fn affect(&self, range: TextRange) -> bool {
        self.places.iter().any(|&place| range.start() < place && place <= range.end())
    }
}

#[derive(Clone, Copy, PartialEq)]
struct Fix {
    /// What goes after the last token that fitted.
    insert: &'static str,
    /// Whether the token that did not fit goes.
    blank: bool,
}

const BLANK: Fix = Fix { insert: "", blank: true };

const fn insert(text: &'static str) -> Fix {
    Fix { insert: text, blank: false }
}

/// The place where the parser is stuck.
struct Stuck {
    last: Token,
    /// The token that does not fit, which is empty at the end of the file, and those up to the horizon.
    ahead: Vec<Token>,
    is_at_boundary: bool,
    /// The tree of the text up to `last`, which makes each trial quick.
    prefix: TextTree,
}

#[derive(Default)]
struct Repairer {
    text: String,
    patches: Patches,
    errors: Vec<SyntaxError>,
    work: usize,
    /// Where the definition that was last fixed starts, and the number of fixes in it.
    definition: usize,
    fixes: usize,
    /// The last fix held up to the horizon, so a further error is not its consequence.
    is_settled: bool,
}

impl Repairer {
    fn run(&mut self, previous: Option<&TextTree>) -> Option<TextTree> {
        let mut prefix = None;
        loop {
            let similar = previous.or(prefix.as_ref());
            let Some(offset) = probe(&self.text, similar).stuck_at else {
                return Some(TextTree::new(&self.text, similar));
            };
            self.work += self.text.len() / 8;
            if self.work > 2 * FUEL {
                return None;
            }
            let stuck = self.stuck_at(offset, prefix.as_ref().or(previous));
            self.unstick(&stuck);
            prefix = Some(stuck.prefix);
            if self.is_settled
                && let Some(tree) = TextTree::without_errors(&self.text, previous.or(prefix.as_ref()))
            {
                return Some(tree);
            }
        }
    }

    fn stuck_at(&self, offset: usize, similar: Option<&TextTree>) -> Stuck {
        let text = self.text.as_str();
        let is_boundary = |token: &Token| token.is_empty() || tokens::starts_declaration(&text[token.clone()]);
        let mut ahead = Vec::new();
        for token in tokens::after(text, offset).chain(std::iter::once(text.len()..text.len())).take(HORIZON) {
            let is_last = is_boundary(&token);
            ahead.push(token);
            if is_last {
                break;
            }
        }
        let last = tokens::before(text, offset).next().unwrap_or(offset..offset);
        let prefix = TextTree::new(&text[..last.end], similar);
        let ends_line =
            ahead.get(1).is_none_or(|next| is_boundary(next) || text[ahead[0].end..next.start].contains('\n'));
        let is_at_boundary = is_boundary(&ahead[0]) || ends_line && tokens::closes_module(text, ahead[0].clone());
        Stuck { is_at_boundary, last, ahead, prefix }
    }

    fn unstick(&mut self, stuck: &Stuck) {
        if self.is_keyword_as_name(stuck) {
            let keyword = stuck.ahead[0].clone();
            let message = format!("{} is a reserved word, and cannot be a name", quote(&self.text[keyword.clone()]));
            self.errors.push(SyntaxError::new(self.patches.original(keyword.clone()), message));
            self.blank(keyword);
            return self.insert(stuck.last.end, PLACEHOLDER);
        }
        if let Some(start) = self.false_start(stuck) {
            let message = format!("expected a declaration, found {}", quote(&self.text[start.clone()]));
            self.errors.push(SyntaxError::new(self.patches.original(start.clone()), message));
            self.is_settled = true;
            return self.blank(self.rest_of_definition(start.start));
        }
        if let Some(attribute) = self.stray_attribute(stuck) {
            let message = "an attribute here needs parentheses around it and its expression";
            self.errors.push(SyntaxError::new(self.patches.original(attribute.clone()), message));
            return self.blank(attribute);
        }
        let token = stuck.ahead[0].clone();
        let keyword =
            tokens::before(&self.text, token.start).find(|t| tokens::starts_declaration(&self.text[t.clone()]));
        let definition = keyword.map_or(0, |keyword| keyword.start);
        if definition != self.definition {
            (self.definition, self.fixes) = (definition, 0);
        }
        let is_independent = self.fixes == 0 || self.is_settled && !stuck.is_at_boundary;
        self.fixes += 1;

        let best = self.best_fix(stuck);
        if is_independent {
            let error = self.describe(stuck, best.map_or(BLANK, |(fix, _)| fix));
            self.errors.push(error);
        }
        self.is_settled = best.is_some_and(|(_, progress)| progress == stuck.ahead.len());
        match best {
            Some(_) if self.fixes > PATIENCE && !stuck.is_at_boundary && !self.is_settled => {
                self.blank(self.rest_of_definition(token.start));
            }
            Some((fix, _)) if self.fixes <= 4 * PATIENCE || self.is_settled => {
                if fix.blank {
                    self.blank(token);
                }
                self.insert(stuck.last.end, fix.insert);
            }
            None if self.fixes <= 4 * PATIENCE && self.work <= FUEL && stuck.last.start > definition => {
                let written = tokens::before(&self.text, token.start).find(|t| !self.patches.is_inserted(t.start));
                self.blank(written.map_or(0, |written| written.start)..stuck.last.end);
            }
            _ => self.blank(self.rest_of_definition(definition)),
        }
    }

    /// The most promising fix, and the number of tokens ahead that it gets past.
    fn best_fix(&mut self, stuck: &Stuck) -> Option<(Fix, usize)> {
        let needs_operand = tokens::needs_operand(&self.text[stuck.last.clone()]);
        let (finishing, fillers) = if needs_operand && self.progress(stuck, insert(PLACEHOLDER)).is_some() {
            (&[PLACEHOLDER][..], &[][..])
        } else {
            (CLOSERS, FILLERS)
        };
        let removals = [BLANK, Fix { insert: PLACEHOLDER, blank: true }].into_iter().filter(|_| !stuck.is_at_boundary);

        // Getting past a token or two shows nothing: any removal does.
        let (mut best, mut merely_fits) = (None::<(Fix, usize)>, None);
        for fix in finishing.iter().copied().map(insert).chain(removals).chain(fillers.iter().copied().map(insert)) {
            if self.work > FUEL {
                return None;
            }
            let Some(progress) = self.progress(stuck, fix) else { continue };
            if progress == stuck.ahead.len() {
                return Some((fix, progress));
            }
            if progress > 2 && best.is_none_or(|(_, furthest)| progress > furthest) {
                best = Some((fix, progress));
            }
            // A brace that helps with nothing may well end the module, and turn out the definitions that follow.
            if fix.insert != "}" || progress > 0 || stuck.is_at_boundary {
                merely_fits.get_or_insert((fix, progress));
            }
        }
        best.or(merely_fits)
    }

    /// Whether a declaration's keyword is in the middle of a line that would parse with a name in its place.
    fn is_keyword_as_name(&mut self, stuck: &Stuck) -> bool {
        let token = stuck.ahead[0].clone();
        let rest_of_line = self.text[token.end..].lines().next().unwrap_or_default();
        tokens::starts_declaration(&self.text[token.clone()])
            && !self.text[stuck.last.end..token.start].contains('\n')
            && self.can_start_a_program(&format!("{} {PLACEHOLDER}{rest_of_line}", stuck.prefix.text), stuck)
    }

    fn can_start_a_program(&mut self, trial: &str, stuck: &Stuck) -> bool {
        let outcome = probe(trial, Some(&stuck.prefix));
        self.work += outcome.work;
        outcome.stuck_at.is_none_or(|offset| tokens::after(trial, offset).next().is_none())
    }

    /// The first token of what was meant as a declaration but does not start like one: a spec in a module, or a name at
    /// the left margin, after a complete declaration. Any fix would join it to that one.
    fn false_start(&mut self, stuck: &Stuck) -> Option<Token> {
        let token = &stuck.ahead[0];
        let margin = self.text[..token.start].rfind('\n').map_or(0, |newline| newline + 1);
        let first = tokens::after(&self.text, margin).next().filter(|first| first.start == margin);
        let word = first.filter(|first| tokens::is_name(&self.text[first.clone()]));
        let start = if matches!(&self.text[token.clone()], "val" | "include") { token.clone() } else { word? };
        self.can_start_a_program(&format!("{} type x", &self.text[..start.start]), stuck).then_some(start)
    }

    /// The attribute in `f #[a] x`, which the parser takes for the start of the next declaration.
    fn stray_attribute(&mut self, stuck: &Stuck) -> Option<Token> {
        if stuck.is_at_boundary || &self.text[stuck.last.clone()] != "]" {
            return None;
        }
        let bracket = self.text[..stuck.last.start].rfind('[')?;
        let start = self.text[..bracket].strip_suffix('#')?.len();
        self.progress(stuck, insert(DECLARATION)).map(|_| start..stuck.last.end)
    }

    /// How many of the tokens ahead the parser gets past with `fix`. `None` if the insertion itself does not fit.
    fn progress(&mut self, stuck: &Stuck, fix: Fix) -> Option<usize> {
        let (first, horizon) = (&stuck.ahead[0], stuck.ahead.last()?.end);
        let resume = if fix.blank { first.end } else { first.start };
        let trial = format!("{} {} {}", stuck.prefix.text, fix.insert, &self.text[resume..horizon]);
        let outcome = probe(&trial, Some(&stuck.prefix));
        self.work += outcome.work;
        let Some(offset) = outcome.stuck_at else { return Some(stuck.ahead.len()) };
        let reached = horizon.saturating_sub(trial.len() - offset).max(resume);
        let has_passed_insertion = fix.insert.is_empty() || offset > stuck.last.end + fix.insert.len();
        has_passed_insertion.then(|| stuck.ahead.iter().filter(|t| !t.is_empty() && t.end <= reached).count())
    }

    fn describe(&mut self, stuck: &Stuck, fix: Fix) -> SyntaxError {
        let token = stuck.ahead[0].clone();
        let (found, last) = (quote(&self.text[token.clone()]), quote(&self.text[stuck.last.clone()]));
        let is_unclosed_string = found.starts_with("`\"") && self.text[token.clone()].matches('"').count() % 2 == 1;
        let expected = match fix.insert.split(' ').next().unwrap_or_default() {
            _ if is_unclosed_string => {
                return SyntaxError::new(self.patches.original(token), "this string is not closed");
            }
            "" if stuck.is_at_boundary => "more".to_owned(),
            "" => return SyntaxError::new(self.patches.original(token), format!("unexpected {found}")),
            PLACEHOLDER => self.name_of_operand(stuck).to_owned(),
            "type" => "a declaration".to_owned(),
            "while" => "`for` or `while`".to_owned(),
            "\"\"" => "a path in quotes".to_owned(),
            closer => quote(closer),
        };
        // The next definition is not at fault, and may be far away.
        if stuck.is_at_boundary {
            SyntaxError::new(self.patches.original(stuck.last.clone()), format!("expected {expected} after {last}"))
        } else {
            SyntaxError::new(self.patches.original(token), format!("expected {expected}, found {found}"))
        }
    }

    /// What a placeholder stands for, told by a sample of each kind that fits nowhere else.
    fn name_of_operand(&mut self, stuck: &Stuck) -> &'static str {
        let is_declared_name = matches!(&self.text[stuck.last.clone()], "def" | "entry" | "val");
        [("???", "an expression"), ("*x", "a type"), ("_", "a pattern"), ("{}", "a module or module type")]
            .into_iter()
            .find(|(sample, _)| !is_declared_name && self.progress(stuck, insert(sample)).is_some())
            .map_or("a name", |(_, name)| name)
    }

    /// From `start` to the next boundary, or to the brace that closes the enclosing module. At least one token.
    fn rest_of_definition(&self, start: usize) -> Token {
        let mut depth = 0;
        let end = tokens::after(&self.text, start).enumerate().find(|(index, token)| {
            let token = &self.text[token.clone()];
            depth += i32::from(token == "{") - i32::from(token == "}");
            *index > 0 && (tokens::starts_declaration(token) || token == "}" && depth < 0)
        });
        let end = end.map_or(self.text.len(), |(_, token)| token.start);
        start..tokens::before(&self.text, end).next().map_or(end, |token| token.end.max(start))
    }

    fn blank(&mut self, range: Token) {
        self.patches.places.push(self.patches.original(range.clone()).start());
        let spaces = " ".repeat(range.len());
        self.text.replace_range(range, &spaces);
    }

    fn insert(&mut self, at: usize, text: &str) {
        if text.is_empty() {
            return;
        }
        let padded = format!(" {text} ");
        let gap = self.text.len() - at - self.text[at..].trim_ascii_start().len();
        self.patches.places.push(self.patches.original(at..at).start());
        self.patches.insertions.push(Insertion { range: at..at + padded.len(), gap });
        self.text.insert_str(at, &padded);
    }
}

fn quote(token: &str) -> String {
    const LONGEST: usize = 30;
    let shown = token.chars().take(LONGEST).map(|c| match c {
        '\\' | '\'' | '"' => c.to_string(),
        _ => c.escape_debug().to_string(),
    });
    format!("`{}{}`", shown.collect::<String>(), if token.chars().nth(LONGEST).is_some() { "…" } else { "" })
}
