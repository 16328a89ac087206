//! An allocation inside a kernel: what each thread needs, how many threads there are, and what that comes to.

use itertools::Itertools;
use lens_ir::{Function, Op, Physical, Size, Space, Var};
use lens_passes::expand::{ExpandRemark, Expansion, User};

use super::{NoteWriter, Rank, Topic, Weight, array_name, bytes_of, declaration, factor, formula, warning};
use crate::{Paragraph, format};

/// An expansion gets a warning if it is this many times the input,
const ALARMING_RATIO: u64 = 100;
/// and at least this large.
const ALARMING_BYTES: u64 = 1 << 20;
/// Through how many operations a size is followed to the names in it.
const DEEPEST_PART: usize = 6;

/// The figures of one expansion. Each number is missing where the scenario does not decide it.
struct ExpansionFigures {
    terms: Terms,
    /// The bytes that each user gets.
    room: Size,
    users: Option<i64>,
    total: Option<u64>,
    /// The total over the input's size, if that is more than 1.
    ratio: Option<u64>,
}

/// The words for those who each get a part of an expanded block.
pub(crate) struct Terms {
    /// Completes "one per".
    pub user: String,
    /// What stands for their number in a formula.
    pub letter: char,
    pub plural: &'static str,
    /// What their number is.
    meaning: &'static str,
}

impl NoteWriter<'_> {
    pub(super) fn expand_remark(&self, remark: &ExpandRemark) {
        match remark {
            ExpandRemark::Expanded(expansion) if expansion.for_sizes => {}
            ExpandRemark::Expanded(expansion) => {
                let function = &self.program.functions[expansion.function];
                let name = function[expansion.array].name.in_source();
                self.say_of_array(expansion.origin, name, Topic::Expansion, || self.expansion(function, expansion));
            }
            ExpandRemark::VersionDropped { version, obstacle, .. } => {
                let message = || format!("The {version} version is dropped: {obstacle}");
                self.say(self.site(obstacle.origin), Topic::Versions, || warning("version dropped", message()));
            }
        }
    }

    fn expansion(&self, function: &Function, expansion: &Expansion) -> (Paragraph, Weight) {
        let Expansion { array, space, .. } = *expansion;
        let kernel = self.inventory.kernel(expansion.function, expansion.kernel);
        let is_avoided = kernel.is_some_and(|(_, step)| step.path.is_avoided());
        let figures = self.figures(function, expansion);
        let Terms { user, letter, .. } = &figures.terms;
        let title = format!(
            "{}, one per {user}: expanded {} kernel `{}`{}",
            declaration(function, array),
            if space == Space::Shared { "in the shared memory of" } else { "before" },
            kernel.map_or("", |(name, _)| name),
            if is_avoided { ", which the selected input does not reach" } else { "" },
        );
        let total = format!("{}·{letter} bytes", factor(function, &figures.room));
        let comment = match (figures.ratio, figures.total, &expansion.padding) {
            (Some(ratio), ..) => format!("{}× the input", format::number(ratio as i64)),
            (None, None, Some(_)) => "known after a run".to_owned(),
            _ => String::new(),
        };
        let arrangement = match expansion.is_interleaved {
            true => "interleaved, so coalesced".to_owned(),
            false => format!("each {user}'s elements together"),
        };
        let table = Paragraph { bytes: figures.total, ..Paragraph::new(title) };
        let table = self.room_rows(table, function, expansion, &figures);
        let table = self
            .count_row(table, expansion, &figures)
            .row([&"total", &total, &bytes(figures.total), &comment])
            .row([&"layout", &self.numbering_tasks(layout(function, expansion, *letter)), &"", &arrangement]);

        let hint = figures.total.map_or("expanded".to_owned(), |total| format!("expanded: {}", format::bytes(total)));
        let weight = if is_avoided {
            Weight::Hover
        } else if figures.total >= Some(ALARMING_BYTES) && figures.ratio >= Some(ALARMING_RATIO) {
            let name = array_name(function[array].name.in_source());
            let bytes = bytes(figures.total);
            Weight::Warning {
                hint,
                message: format!("Every {user} has its own copy of {name}: {total} is {bytes}, {comment}"),
            }
        } else {
            Weight::Hint(Rank::Expansion, hint)
        };
        (table, weight)
    }

    /// The total is what the scenario predicts, or else what the last run allocated.
    fn figures(&self, function: &Function, expansion: &Expansion) -> ExpansionFigures {
        let total = self
            .scenario
            .allocated_bytes([(expansion.function, expansion.allocation)])
            .or_else(|| Some(self.measured.get(&function[expansion.allocation].origin)?.largest_bytes));
        let rounded_ratio = |(total, input): (u64, u64)| total.saturating_add(input / 2).checked_div(input);
        ExpansionFigures {
            terms: Terms::of(expansion),
            room: bytes_of(function.ty(expansion.array).prim(), &expansion.room),
            users: self.scenario.product(expansion.function, &expansion.count),
            total,
            ratio: total.zip(self.scenario.input_bytes).and_then(rounded_ratio).filter(|&ratio| ratio > 1),
        }
    }

    /// What one user takes.
    fn room_rows(
        &self,
        table: Paragraph,
        function: &Function,
        expansion: &Expansion,
        figures: &ExpansionFigures,
    ) -> Paragraph {
        let per_user = format!("per {}", figures.terms.user);
        let room = format!("{} bytes", formula(function, &figures.room));
        let each = self.scenario.size(expansion.function, &figures.room).map(|bytes| bytes.max(0) as u64);
        let each = bytes(each.or_else(|| figures.total?.checked_div(figures.users? as u64)));
        match &expansion.padding {
            None => {
                let rounding = (!expansion.is_interleaved).then(|| "rounded up to cache lines".to_owned());
                let values = Some(self.values_in(expansion, &figures.room)).filter(|values| !values.is_empty());
                table.row([&per_user, &room, &each, &values.into_iter().chain(rounding).join(", ")])
            }
            Some(padding) => {
                let needed = formula(function, &bytes_of(function.ty(expansion.array).prim(), &padding.needed));
                let measurer =
                    self.inventory.kernel(expansion.function, padding.measured_by).map_or("", |(name, _)| name);
                let table = table.row([&per_user, &format_args!("{needed} bytes"), &"", &"which varies"]);
                table.row([&"padded to", &room, &each, &format_args!("found first, by {measurer}")])
            }
        }
    }

    /// How many users there are.
    fn count_row(&self, table: Paragraph, expansion: &Expansion, figures: &ExpansionFigures) -> Paragraph {
        let Terms { letter, plural, meaning, .. } = figures.terms;
        let factors = expansion.count.iter().map(|&it| self.scenario.int(expansion.function, it).map(format::number));
        let factors = factors.collect::<Option<Vec<_>>>().filter(|factors| factors.len() > 1);
        let machine = &self.scenario.machine;
        let factors = match factors {
            Some(_) if self.is_on_cpu() && expansion.user == User::Thread => format!("on {}", machine.name),
            Some(factors) if machine.is_typical && !self.is_on_cpu() => {
                format!("{} on {}", factors.join(" × "), machine.name)
            }
            factors => factors.unwrap_or_default().join(" × "),
        };
        let count = figures.users.map(format::number).unwrap_or_default();
        table.row([&plural, &format_args!("{letter} = {meaning}"), &count, &factors])
    }

    /// The IR calls the number of a task that of a thread.
    pub(super) fn numbering_tasks(&self, formula: String) -> String {
        if !self.is_on_cpu() {
            return formula;
        }
        let thread = Physical::Thread.to_string();
        let is_in_name = |it: char| it.is_alphanumeric() || "_'.".contains(it);
        let pieces = formula.chars().chunk_by(|&it| is_in_name(it));
        let words = pieces.into_iter().map(|(_, piece)| piece.collect::<String>());
        words.map(|word| if word == thread { "task".to_owned() } else { word }).collect()
    }

    /// As in `m = 2000, k = 3`.
    fn values_in(&self, expansion: &Expansion, size: &Size) -> String {
        let function = &self.program.functions[expansion.function];
        let value = |var: Var| {
            let value = self.scenario.int(expansion.function, var.into())?;
            let name = Some(function.formula(&var.into())).filter(|name| name.is_exact())?;
            Some(format!("{name} = {}", format::number(value)))
        };
        function
            .unfold(size)
            .vars()
            .flat_map(|var| named_parts(function, var, DEEPEST_PART))
            .unique()
            .filter_map(value)
            .join(", ")
    }
}

impl Terms {
    pub fn of(&Expansion { user, is_interleaved, .. }: &Expansion) -> Terms {
        let (user, letter, plural, meaning) = match user {
            // Only a GPU's blocks are interleaved.
            User::Thread if !is_interleaved => ("task".to_owned(), 'T', "tasks", "tasks that get a part"),
            User::Thread => (user.to_string(), 'T', "threads", "blocks × block size"),
            User::Block => (user.to_string(), 'B', "blocks", "thread blocks"),
            User::Lane => (user.to_string(), 'L', "threads", "block size"),
            User::Bucket => (user.to_string(), 'H', "buckets", "buckets"),
        };
        Terms { user, letter, plural, meaning }
    }
}

/// The variable, or else what it is computed from, as far as the user has names for that.
fn named_parts(function: &Function, var: Var, depth: usize) -> Vec<Var> {
    match function.def(var).map(|stm| &stm.op) {
        _ if function[var].name.has_meaning() => vec![var],
        Some(Op::Prim(_, args)) if depth > 0 => {
            args.iter().filter_map(|arg| arg.as_var()).flat_map(|arg| named_parts(function, arg, depth - 1)).collect()
        }
        _ => Vec::new(),
    }
}

fn bytes(amount: Option<u64>) -> String {
    amount.map(format::bytes).unwrap_or_default()
}

/// As in `t[i] is at thread + T·i`.
fn layout(function: &Function, expansion: &Expansion, letter: char) -> String {
    let lmad = &function.placement(expansion.array).lmad;
    let users = function.unfold(&expansion.count.iter().copied().product());
    let indices = ('i'..='z').cycle().take(lmad.dims.len()).collect_vec();
    let terms = lmad.dims.iter().zip(&indices).map(|(dim, index)| match function.unfold(&dim.stride).divide(&users) {
        Some((stride, rest)) if rest.is(0) && stride.is(1) => format!("{letter}·{index}"),
        Some((stride, rest)) if rest.is(0) => format!("{letter}·{}·{index}", factor(function, &stride)),
        _ if dim.stride.is(1) => index.to_string(),
        _ => format!("{}·{index}", factor(function, &dim.stride)),
    });
    let offset = formula(function, &lmad.offset);
    let name = function[expansion.array].name.in_source();
    let name = if name.is_empty() { "element " } else { name };
    format!("{name}[{}] is at {offset} + {}", indices.iter().join(", "), terms.format(" + "))
}
