//! The flattening rule that an operation took, its code versions, and parallelism that was lost.

use itertools::Itertools;
use lens_ir::{ParamKind, Resolver, Version};
use lens_passes::flatten::{Decision, FlattenRemark, Hindrance, Offer, Rule, Sequentialised};

use super::{NoteWriter, Rank, Topic, Weight, warning};
use crate::inventory::Reach;
use crate::{Paragraph, format};

impl NoteWriter<'_> {
    pub(super) fn flattening(&self, &FlattenRemark { origin, ref decision }: &FlattenRemark) {
        // That a regular SOAC is a dimension of its kernels can be read off those.
        if matches!(decision, Decision::Lifted { rule: Rule::Dimension, irregular: None, .. }) {
            return;
        }
        let topic = if matches!(decision, Decision::Versions { .. }) { Topic::Versions } else { Topic::Flattening };
        for (position, at) in self.sites(origin).enumerate() {
            self.say(Some(at), topic, || {
                let is_moot = match decision {
                    Decision::Lifted { .. } => self.contents().runs_only_unflattened(self.program, origin),
                    _ => false,
                };
                if is_moot {
                    let text =
                        format!("In the flat version, which is not taken: {}.", lower_first(&self.decision(decision)));
                    return (Paragraph::new(text), Weight::Hover);
                }
                let weight = match decision {
                    // The operations that fused into this one share its fate, which is told once unless they are asked.
                    _ if position > 0 => Weight::Hover,
                    Decision::Sequential(_) if decision.is_warning() => {
                        return warning("sequential", self.decision(decision));
                    }
                    Decision::Overridden { .. } => return warning("attribute ignored", decision.to_string()),
                    Decision::Sequential(_) => Weight::Explain,
                    Decision::Lifted { irregular: Some(_), .. } => Weight::Hint(Rank::Overhead, "irregular".into()),
                    Decision::Lifted { .. } => Weight::Hover,
                    Decision::Versions { offered, .. } if offered.len() > 1 => Weight::Explain,
                    Decision::Versions { .. } => Weight::Hover,
                };
                (Paragraph::new(format!("{}.", self.decision(decision))), weight)
            });
        }
    }

    /// Flattening speaks of a GPU's threads. On the CPU, a task goes through many points in turn.
    fn decision(&self, decision: &Decision) -> String {
        match decision {
            Decision::Versions { offered, omitted } => self.versions(offered, omitted),
            _ if !self.is_on_cpu() => decision.to_string(),
            Decision::Lifted { rule, .. } => {
                let words = match rule {
                    Rule::InThread => "Runs sequentially within each segment, and the tasks share out the segments",
                    Rule::Built => "Is built by tasks that share out the elements",
                    Rule::Updated => "Updates all segments in place, and the tasks share out the elements written",
                    _ => return decision.to_string(),
                };
                decision.to_string().replacen(&rule.to_string(), words, 1)
            }
            Decision::Sequential(reason @ Sequentialised::RarelyParallel) => {
                format!("Runs sequentially within each segment, because {reason}")
            }
            Decision::Sequential(_) | Decision::Overridden { .. } => decision.to_string(),
        }
    }

    /// Each guard has the threshold that is in force.
    fn versions(&self, offered: &[Offer], omitted: &[(Version, Hindrance)]) -> String {
        let mut offered = offered.to_vec();
        let mut tuned = String::new();
        for (name, threshold, _) in offered.iter_mut().filter_map(|offer| offer.threshold.as_mut()) {
            // An offer has no number where the device chooses the default.
            let kind = threshold.map_or(ParamKind::TaskThreshold, ParamKind::Threshold);
            let Some(default) = Resolver::default_value(kind, Some(self.scenario.machine.limits)) else { continue };
            let value = self.scenario.tuned(name).unwrap_or(default);
            if value != default {
                tuned += &format!(". Tuning sets `{name}`, whose default is {default}");
            }
            *threshold = Some(value);
        }
        let omitted = omitted.iter().copied().filter(|&(_, why)| why != Hindrance::Target).collect();
        format!("{}{tuned}", Decision::Versions { offered, omitted })
    }

    /// Nested maps may be one expression to the reader, and a loop or a second call may choose anew.
    pub(super) fn choices(&self) {
        let choices = self.inventory.choices.iter().map(|&(origin, version, reach)| (origin, (version, reach)));
        for (at, choices) in self.by_site(choices) {
            self.say(Some(at), Topic::Versions, || {
                let has_run = choices.iter().all(|&(_, reach)| reach == Reach::Taken);
                let who = if has_run { "The last run took" } else { "The selected input takes" };
                let versions = choices.iter().map(|(version, _)| version).unique().collect_vec();
                let plural = if versions.len() > 1 { "s" } else { "" };
                let words = format!("{} version{plural}", format::list(versions));
                (Paragraph::new(format!("{who} the {words}.")), Weight::Hint(Rank::Version, words))
            });
        }
    }
}

fn lower_first(sentence: &str) -> String {
    let mut characters = sentence.chars();
    characters.next().into_iter().flat_map(char::to_lowercase).chain(characters).collect()
}
