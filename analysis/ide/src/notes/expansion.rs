//! An allocation inside a kernel: what each thread needs, how many threads there are, and what that comes to.

use itertools::Itertools;
use lens_ir::{Function, Size, Space};
use lens_passes::expand::{ExpandRemark, Expansion, User};

use super::{Narrator, Topic, Weight, array_name, declaration, factor, formula, warning};
use crate::plan::allocated_bytes;
use crate::{Paragraph, format};

/// An expansion gets a warning if it is this many times the input,
const ALARMING_RATIO: u64 = 100;
/// and at least this large.
const ALARMING_BYTES: u64 = 1 << 20;

impl Narrator<'_> {
    pub(super) fn expand_remark(&self, remark: &ExpandRemark) {
        match remark {
            ExpandRemark::Expanded(expansion) if expansion.for_sizes => {}
            ExpandRemark::Expanded(expansion) => {
                let function = &self.program.functions[expansion.function];
                let name = &function[expansion.array].name;
                self.say_of_array(expansion.origin, name, Topic::Expansion, || self.expansion(function, expansion));
            }
            ExpandRemark::VersionDropped { version, obstacle, .. } => {
                let message = || format!("The {version} version is dropped: {obstacle}");
                self.say(self.site(obstacle.origin), Topic::Versions, || warning("version dropped", message()));
            }
        }
    }

    fn expansion(&self, function: &Function, expansion: &Expansion) -> (Paragraph, Weight) {
        let Expansion { array, user, .. } = *expansion;
        let kernel = self.plan.kernel(expansion.function, expansion.kernel);
        let is_avoided = kernel.is_some_and(|(_, step)| step.path.is_avoided);
        let title = format!(
            "{}, one per {user}: expanded {} kernel `{}`{}",
            declaration(function, array),
            if expansion.space == Space::Shared { "in the shared memory of" } else { "before" },
            kernel.map_or("", |(name, _)| name),
            if is_avoided { ", which the selected input does not reach" } else { "" },
        );
        let (users, letter, product) = match user {
            User::Thread => ("threads", "T", "blocks × block size"),
            User::Block => ("blocks", "B", "thread blocks"),
            User::Lane => ("threads", "L", "block size"),
            User::Bucket => ("buckets", "H", "buckets"),
        };
        let element = Size::from(function.ty(array).prim().bytes() as i64);
        let room = expansion.room.iter().copied().product::<Size>() * &element;
        let count = self.scenario.product(expansion.function, &expansion.count);
        let factors = expansion.count.iter().filter_map(|&it| self.scenario.int(expansion.function, it));
        let factors = factors.map(format::number).collect_vec();
        let total = self.expanded_bytes(function, expansion);
        let each = self.scenario.size(expansion.function, &room).map(|bytes| bytes.max(0) as u64);
        let each = each.or(total.zip(count).and_then(|(total, count)| total.checked_div(count as u64)));
        let ratio = total.zip(self.scenario.input_bytes).and_then(|(total, input)| total.checked_div(input));
        let times_input =
            ratio.filter(|&ratio| ratio > 1).map(|ratio| format!("{}× the input", format::number(ratio as i64)));
        let bytes = |bytes: Option<u64>| bytes.map(format::bytes).unwrap_or_default();
        let total_formula = format!("{}·{letter} bytes", factor(function, &room));

        let mut table = Paragraph::new(title);
        let per_user = format!("per {user}");
        let room_formula = format!("{} bytes", formula(function, &room));
        table = match &expansion.padding {
            None => table.row([&per_user, &room_formula, &bytes(each), &self.values_in(expansion, &room)]),
            Some(padding) => {
                let needed = padding.needed.iter().copied().product::<Size>() * &element;
                let measurer = self.plan.kernel(expansion.function, padding.measured_by).map_or("", |(name, _)| name);
                table
                    .row([&per_user, &format_args!("{} bytes", formula(function, &needed)), &"", &"which varies"])
                    .row([&"padded to", &room_formula, &bytes(each), &format_args!("found first, by {measurer}")])
            }
        };
        let count_text = count.map(format::number).unwrap_or_default();
        let factors = if factors.len() > 1 && count.is_some() { factors.join(" × ") } else { String::new() };
        let unknown = if expansion.padding.is_some() && total.is_none() { "known after a run" } else { "" };
        table = table
            .row([&users, &format_args!("{letter} = {product}"), &count_text, &factors])
            .row([&"total", &total_formula, &bytes(total), &times_input.as_deref().unwrap_or(unknown)])
            .row([&"layout", &layout(function, expansion, letter), &"", &"interleaved, so coalesced"]);

        let hint = format!("expanded: {}", total.map_or(total_formula.clone(), format::bytes));
        let weight = match (total, times_input) {
            _ if is_avoided => Weight::Explain,
            (Some(total), Some(times_input)) if total >= ALARMING_BYTES && ratio >= Some(ALARMING_RATIO) => {
                let (name, total) = (array_name(&function[array].name), format::bytes(total));
                let message =
                    format!("Every {user} has its own copy of {name}: {total_formula} is {total}, {times_input}");
                Weight::Warning { hint, message }
            }
            _ => Weight::Hint(hint),
        };
        (table, weight)
    }

    /// What the scenario predicts, or else what the last run allocated.
    fn expanded_bytes(&self, function: &Function, expansion: &Expansion) -> Option<u64> {
        allocated_bytes(self.program, &self.scenario, expansion.function, expansion.allocation).or_else(|| {
            let origin = function[expansion.allocation].origin;
            Some(self.profile?.allocations.iter().find(|allocation| allocation.origin == origin)?.largest_bytes)
        })
    }

    /// As in `m = 2000, k = 3`.
    fn values_in(&self, expansion: &Expansion, size: &Size) -> String {
        let function = &self.program.functions[expansion.function];
        let value = |var: lens_ir::Var| {
            let value = self.scenario.int(expansion.function, var.into())?;
            Some(format!("{} = {}", formula(function, &var.into()), format::number(value)))
        };
        function.unfold(size).vars().unique().filter_map(value).join(", ")
    }
}

/// As in `t[i] is at thread + T·i`.
fn layout(function: &Function, expansion: &Expansion, letter: &str) -> String {
    let lmad = &function.placement(expansion.array).lmad;
    let users = function.unfold(&expansion.count.iter().copied().product());
    let indices = ('i'..='z').cycle().take(lmad.dims.len()).collect_vec();
    let terms = lmad.dims.iter().zip(&indices).map(|(dim, index)| match function.unfold(&dim.stride).divide(&users) {
        Some((stride, rest)) if rest.is(0) && stride.is(1) => format!("{letter}·{index}"),
        Some((stride, rest)) if rest.is(0) => format!("{letter}·{}·{index}", factor(function, &stride)),
        _ => format!("{}·{index}", factor(function, &dim.stride)),
    });
    let (name, offset) = (&function[expansion.array].name, formula(function, &lmad.offset));
    format!("{name}[{}] is at {offset} + {}", indices.iter().join(", "), terms.format(" + "))
}
