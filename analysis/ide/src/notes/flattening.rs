//! The flattening rule that an operation took, its code versions, and parallelism that was lost.

use lens_passes::flatten::{Decision, FlattenRemark, Hindrance, Rule, Sequentialised};

use super::{NoteWriter, Topic, Weight, warning};
use crate::Paragraph;
use crate::inventory::Reach;

impl NoteWriter<'_> {
    pub(super) fn flattening(&self, &FlattenRemark { origin, ref decision }: &FlattenRemark) {
        let topic = if matches!(decision, Decision::Versions { .. }) { Topic::Versions } else { Topic::Flattening };
        for (position, at) in self.sites(origin).enumerate() {
            self.say(Some(at), topic, || {
                let weight = match decision {
                    // The operations that fused into this one share its fate, which is told once unless they are asked.
                    _ if position > 0 => Weight::Hover,
                    Decision::Sequential(_) if decision.is_warning() => {
                        return warning("sequential", self.decision(decision));
                    }
                    Decision::Overridden { .. } => return warning("attribute ignored", decision.to_string()),
                    Decision::Sequential(_) => Weight::Explain,
                    Decision::Lifted { irregular: Some(_), .. } => Weight::Hint("irregular".into()),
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
            Decision::Versions { offered, omitted } => {
                let omitted = omitted.iter().copied().filter(|&(_, why)| why != Hindrance::Target).collect();
                Decision::Versions { offered: offered.clone(), omitted }.to_string()
            }
            Decision::Sequential(reason @ Sequentialised::RarelyParallel) => {
                format!("Runs sequentially within each segment, because {reason}")
            }
            Decision::Sequential(_) | Decision::Overridden { .. } => decision.to_string(),
        }
    }

    pub(super) fn choices(&self) {
        for &(origin, version, reach) in &self.inventory.choices {
            self.say(self.site(origin), Topic::Versions, || {
                let who = if reach == Reach::Taken { "The last run took" } else { "The selected input takes" };
                (Paragraph::new(format!("{who} the {version} version.")), Weight::Hint(format!("{version} version")))
            });
        }
    }
}
