//! Drops the code versions whose kernels cannot be given memory.

use lens_ir::{Body, Branch, Cancel, Function, Op, Selector};

use super::obstacle::obstacle;
use super::{ExpandRemark, Obstacle};
use crate::edit::with_op;

pub(super) fn drop_impossible(
    function: &mut Function,
    cancel: Cancel,
    remarks: &mut Vec<ExpandRemark>,
) -> Result<(), Obstacle> {
    let body = function.body.clone();
    Dropper { cancel, remarks }.body(function, &body)?;
    if !remarks.is_empty() {
        function.remove_dead_code(cancel);
    }
    Ok(())
}

/// Removes the arms that are flagged. The last one left becomes the default: it loses its threshold, which is only a
/// preference, but it must still fit the device.
pub(crate) fn drop_arms(branch: &mut Branch, dropped: &[bool]) {
    let Selector::Versions(guards) = &mut branch.selector else { return };
    if !dropped.contains(&true) {
        return;
    }
    let kept = guards.drain(..).zip(branch.arms.drain(..)).zip(dropped).filter(|(_, is_dropped)| !**is_dropped);
    let (kept_guards, kept_arms) = kept.map(|(arm, _)| arm).unzip();
    (*guards, branch.arms) = (kept_guards, kept_arms);
    if let Some(default) = guards.last_mut() {
        default.threshold = None;
    }
}

struct Dropper<'a> {
    cancel: Cancel<'a>,
    remarks: &'a mut Vec<ExpandRemark>,
}

impl Dropper<'_> {
    fn body(&mut self, function: &mut Function, body: &Body) -> Result<(), Obstacle> {
        self.cancel.poll();
        for &id in &body.stms {
            match &function[id].op {
                Op::Soac(kernel) => obstacle(function, kernel).map_or(Ok(()), Err)?,
                op if op.has_regions() => with_op(function, id, |function, op| match op {
                    Op::Branch(branch) if matches!(branch.selector, Selector::Versions(_)) => {
                        self.versions(function, branch)
                    }
                    _ => op.regions().iter().try_for_each(|region| self.body(function, region.body)),
                })?,
                _ => {}
            }
        }
        Ok(())
    }

    fn versions(&mut self, function: &mut Function, branch: &mut Branch) -> Result<(), Obstacle> {
        let obstacles: Vec<Option<Obstacle>> = branch.arms.iter().map(|arm| self.body(function, arm).err()).collect();
        if let (Some(&Some(default)), true) = (obstacles.last(), obstacles.iter().all(Option::is_some)) {
            return Err(default);
        }
        if let Selector::Versions(guards) = &branch.selector {
            let dropped = guards.iter().zip(&obstacles).filter_map(|(guard, &obstacle)| {
                Some(ExpandRemark::VersionDropped { version: guard.version, obstacle: obstacle? })
            });
            self.remarks.extend(dropped);
        }
        drop_arms(branch, &obstacles.iter().map(Option::is_some).collect::<Vec<_>>());
        Ok(())
    }
}
