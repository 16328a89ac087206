//! What fused with what, and the expression that kept two operations apart.

use itertools::Itertools;
use lens_ir::Origin;
use lens_passes::fuse::{Element, FusionKind, FusionRemark, Obstacle};
use lens_syntax::SmolStr;

use super::{NoteWriter, Rank, Topic, Weight, name_or};
use crate::Paragraph;
use crate::inventory::{Reach, Step};

impl NoteWriter<'_> {
    pub(super) fn fusion(&self, remark: &FusionRemark) {
        let (FusionRemark::Fused { producer, consumer, .. } | FusionRemark::Blocked { producer, consumer, .. }) =
            *remark;
        // What happens within one call of the prelude is not the user's business.
        if self.site(producer) == self.site(consumer) {
            return;
        }
        match *remark {
            FusionRemark::Fused { ref array, kind: FusionKind::Horizontal, .. } => {
                self.side_by_side([producer, consumer], array);
            }
            FusionRemark::Fused { ref array, element, kind, .. } => {
                self.fused(producer, consumer, array, element, kind)
            }
            FusionRemark::Blocked { ref obstacles, .. } => self.blocked(producer, consumer, obstacles),
        }
    }

    /// They need not read the same array: light ones are joined to save a launch.
    fn side_by_side(&self, [earlier, later]: [Origin; 2], array: &str) {
        let pass = if array.is_empty() { "one pass".to_owned() } else { format!("one pass over `{array}`") };
        let sentence = |other| Paragraph::new(format!("Fuses with {}: they run in {pass}.", self.quote(other)));
        self.say(self.site(earlier), Topic::Fusion, || (sentence(later), Weight::Hint(Rank::Fusion, "fused".into())));
        self.say(self.site(later), Topic::Fusion, || (sentence(earlier), Weight::Hover));
    }

    fn fused(&self, producer: Origin, consumer: Origin, array: &str, element: Option<Element>, kind: FusionKind) {
        let storer = || self.storer(producer, array, element);
        let sentence = |verb, other, unnamed| {
            let how = if kind == FusionKind::Pulled { "computed where it is read" } else { "used as it is made" };
            let whole = name_or(variable_of(array), unnamed);
            let mut text = format!("{verb} {}: each element of {whole} is {how}.", self.quote(other));
            if let Some((kernel, step)) = storer() {
                let doubt = if step.path.reach == Reach::Unknown { ", if its version is taken" } else { "" };
                text += &format!(" But {} is still stored, by `{kernel}`{doubt}.", name_or(array, unnamed));
            }
            Paragraph::new(text)
        };
        self.say(self.site(producer), Topic::Fusion, || {
            let weight = match storer() {
                Some((_, step)) if step.path.reach == Reach::Unknown => Weight::Explain,
                Some(_) => Weight::Hint(Rank::Overhead, "fused, but stored".into()),
                None => Weight::Hint(Rank::Fusion, "fused".into()),
            };
            (sentence("Fuses into", consumer, "its result"), weight)
        });
        self.say(self.site(consumer), Topic::Fusion, || {
            (sentence("Fuses with", producer, "that result"), Weight::Hover)
        });
    }

    /// A kernel that may run, and that writes a fused array to memory all the same.
    pub(super) fn storer(&self, producer: Origin, array: &str, element: Option<Element>) -> Option<&(SmolStr, Step)> {
        Some(&self.inventory.kernels[self.contents().storer(self.program, producer, array, element)?])
    }

    fn blocked(&self, producer: Origin, consumer: Origin, obstacles: &[Obstacle]) {
        let cause = |obstacle: &Obstacle| match self.site(obstacle.origin) {
            at if at.is_none() || at == self.site(consumer) => obstacle.to_string(),
            _ => format!("{obstacle}, in {}", self.quote(obstacle.origin)),
        };
        let of_variable = |it: &Obstacle| Obstacle { value: variable_of(&it.value).into(), ..it.clone() };
        let causes = || obstacles.iter().map(|it| cause(&of_variable(it))).unique().join("; and it ");
        self.say(self.site(consumer), Topic::Fusion, || {
            let other = match self.sites(producer).count() {
                ..=1 => self.quote(producer),
                _ => format!("the fused group around {}", self.quote(producer)),
            };
            let text = format!("Does not fuse with {other}: it {}.", causes());
            (Paragraph::new(text), Weight::Hint(Rank::Fusion, "not fused".into()))
        });
        for member in self.sites(producer).filter(|&member| Some(member) != self.site(consumer)) {
            let text = || format!("{} does not fuse with this: it {}.", self.quote(consumer), causes());
            self.say(Some(member), Topic::Fusion, || (Paragraph::new(text()), Weight::Hover));
        }
    }
}

/// An array of records is one array to the user, and one for each field to the compiler.
fn variable_of(array: &str) -> &str {
    array.split('.').next().unwrap_or(array)
}
