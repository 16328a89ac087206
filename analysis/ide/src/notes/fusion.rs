//! What fused with what, and the expression that kept two operations apart.

use itertools::Itertools;
use lens_ir::Origin;
use lens_passes::fuse::{FusionKind, FusionRemark, Obstacle};

use super::{NoteWriter, Topic, Weight, array_name};
use crate::{Paragraph, format};

impl NoteWriter<'_> {
    pub(super) fn fusion(&self, remark: &FusionRemark) {
        let (FusionRemark::Fused { producer, consumer, .. } | FusionRemark::Blocked { producer, consumer, .. }) =
            *remark;
        // What happens within one call of the prelude is not the user's business.
        if self.site(producer) == self.site(consumer) {
            return;
        }
        match remark {
            FusionRemark::Fused { array, kind, .. } => self.fused(producer, consumer, &array_name(array), *kind),
            FusionRemark::Blocked { obstacles, .. } => self.blocked(producer, consumer, obstacles),
        }
    }

    fn fused(&self, producer: Origin, consumer: Origin, array: &str, kind: FusionKind) {
        let how = || match kind {
            FusionKind::Vertical => format!("each element of {array} is used as it is made"),
            FusionKind::Horizontal => format!("they read {array} in one pass"),
            FusionKind::Pulled => format!("each element of {array} is computed where it is read"),
        };
        let sentence = |verb, other| Paragraph::new(format!("{verb} {}: {}.", self.quote(other), how()));
        self.say(self.site(producer), Topic::Fusion, || {
            (sentence("Fuses into", consumer), Weight::Hint("fused".into()))
        });
        self.say(self.site(consumer), Topic::Fusion, || (sentence("Fuses with", producer), Weight::Hover));
    }

    fn blocked(&self, producer: Origin, consumer: Origin, obstacles: &[Obstacle]) {
        let cause = |obstacle: &Obstacle| match self.site(obstacle.origin) {
            at if at.is_none() || at == self.site(consumer) => obstacle.to_string(),
            _ => format!("{obstacle}, in {}", self.quote(obstacle.origin)),
        };
        let causes = || obstacles.iter().map(cause).unique().join("; and it ");
        self.say(self.site(consumer), Topic::Fusion, || {
            let group =
                self.program.tables.origins.traces(producer).into_iter().map(|member| self.quote(member)).unique();
            let text = format!("Does not fuse with {}: it {}.", format::list(group.take(3)), causes());
            (Paragraph::new(text), Weight::Hint("not fused".into()))
        });
        for member in self.sites(producer) {
            let text = || format!("{} does not fuse with this: it {}.", self.quote(consumer), causes());
            self.say(Some(member), Topic::Fusion, || (Paragraph::new(text()), Weight::Hover));
        }
    }
}
