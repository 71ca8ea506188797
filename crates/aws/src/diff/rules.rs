//! Only the order of rules counts, so their numbers change only to make room or to reorder.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::AwsChange::*;
use super::Steps;
use crate::desired::interleave;
use crate::resources::{Balancer, Listener, Rule, is_new};

const ALL_PRIORITIES: RangeInclusive<i32> = 1..=50_000;
/// The owner of a borrowed ALB has room for rules before these, and after them.
const BORROWED_PRIORITIES: RangeInclusive<i32> = 20_001..=40_000;

/// The numbers that the stack's rules may have on one listener.
struct Room<'a> {
    range: RangeInclusive<i32>,
    foreign: &'a BTreeSet<i32>,
}

impl Steps {
    /// It leaves the unwanted rules in their places, and makes the others from first to last.
    pub(super) fn rules(&mut self, balancer: &Balancer, listener: &Listener, old: &[Rule]) {
        let range = if balancer.is_borrowed { BORROWED_PRIORITIES } else { ALL_PRIORITIES };
        let room = Room { range, foreign: &listener.foreign_priorities };
        let mut all = interleave(listener.rules.clone(), old, |_| true, |_, _| false);
        if !room.fill_gaps(&mut all) {
            let taken = BTreeSet::from_iter(old.iter().map(|rule| rule.priority));
            let free = room.after(0).filter(|priority| !taken.contains(priority));
            for (priority, rule) in free.zip(&mut all) {
                rule.priority = priority;
            }
            let moved = all.iter().filter(|rule| !is_new(&rule.id));
            self.owner = None;
            self.aws(SetPriorities(moved.map(|rule| (rule.id.clone(), rule.priority)).collect()));
        }
        for rule in all {
            self.owner.clone_from(&rule.owner);
            let Some(old) = old.iter().find(|old| old.id == rule.id) else {
                self.aws(CreateRule(listener.id.clone(), rule));
                continue;
            };
            let has_new_secret = self.tags_before_action(&rule.id, &rule.tags, &old.tags);
            if rule.body != old.body || has_new_secret {
                let had_transforms = !old.body.transforms.is_empty();
                self.aws(ModifyRule { rule: rule.clone(), had_transforms });
            }
            self.tags_after_action(&rule.id, &rule.tags, &old.tags);
        }
    }
}

impl Room<'_> {
    fn after(&self, priority: i32) -> impl Iterator<Item = i32> {
        let first = (priority + 1).max(*self.range.start());
        (first..=*self.range.end()).filter(|priority| !self.foreign.contains(priority))
    }

    /// Numbers the new rules. Returns whether all are then in order.
    fn fill_gaps(&self, rules: &mut [Rule]) -> bool {
        let mut last = 0;
        rules.iter_mut().all(|rule| {
            if is_new(&rule.id) {
                rule.priority = self.after(last).next().unwrap_or(0);
            }
            std::mem::replace(&mut last, rule.priority) < last && self.range.contains(&last)
        })
    }
}
