//! The flattening rule that an operation took, its code versions, and parallelism that was lost.

use lens_passes::flatten::{Decision, FlattenRemark};

use super::{NoteWriter, Topic, Weight, warning};
use crate::Paragraph;

impl NoteWriter<'_> {
    pub(super) fn flattening(&self, &FlattenRemark { origin, ref decision }: &FlattenRemark) {
        let topic = if matches!(decision, Decision::Versions { .. }) { Topic::Versions } else { Topic::Flattening };
        for (position, at) in self.sites(origin).enumerate() {
            self.say(Some(at), topic, || {
                let weight = match decision {
                    // The operations that fused into this one share its fate, which is told once unless they are asked.
                    _ if position > 0 => Weight::Hover,
                    Decision::Sequential(_) if decision.is_warning() => {
                        return warning("sequential", decision.to_string());
                    }
                    Decision::Overridden { .. } => return warning("attribute ignored", decision.to_string()),
                    Decision::Sequential(_) => Weight::Explain,
                    Decision::Lifted { irregular: Some(_), .. } => Weight::Hint("irregular".into()),
                    Decision::Lifted { .. } => Weight::Hover,
                    Decision::Versions { offered, .. } if offered.len() > 1 => Weight::Explain,
                    Decision::Versions { .. } => Weight::Hover,
                };
                (Paragraph::new(format!("{decision}.")), weight)
            });
        }
    }

    pub(super) fn choices(&self) {
        for &(origin, version) in &self.inventory.choices {
            self.say(self.site(origin), Topic::Versions, || {
                let text = format!("The selected input takes the {version} version.");
                (Paragraph::new(text), Weight::Hint(format!("{version} version")))
            });
        }
    }
}
