//! Plays the steps for a listener's rules against what AWS allows.

use std::collections::{BTreeMap, BTreeSet};

use narthex_compile::spec::Rule;
use proptest::prelude::*;
use proptest::sample::subsequence;
use proptest::test_runner::RngSeed;

use super::*;
use crate::diff::{AwsChange, Change};

fn paths() -> impl Strategy<Value = Vec<&'static str>> {
    subsequence(vec!["/a", "/b", "/c", "/d", "/e", "/f", "/g"], 1..=7).prop_shuffle()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_priority_is_ever_taken_and_no_rule_that_stays_is_ever_absent(
        old in paths(),
        new in paths(),
        numbers in subsequence(Vec::from_iter((1..12).chain(49_997..=50_000)), 7),
    ) {
        let mut lab = Lab::new();
        lab.ingress("a", &old, &[]).pass();
        let rules = &mut lab.found.listeners.get_mut(&80).unwrap().rules;
        for (rule, number) in rules.iter_mut().zip(numbers) { rule.priority = number; }
        let mut table = BTreeMap::from_iter(rules.iter().map(|rule| (rule.priority, (rule.id.clone(), rule.body.clone()))));

        lab.ingress("a", &new, &[]);
        let inventory = lab.objects.inventory(&lab.options);
        let input = StackInput { options: &lab.options, account: &lab.account, lookups: &lab.lookups, stack: &inventory.stacks[0], found: &lab.found };
        let desired = input.desired(&[]);
        let bodies = Vec::from_iter(desired.resources.listeners[&80].rules.iter().map(|rule| &rule.body));
        for step in input.diff(&desired).steps {
            match step.change {
                Change::Aws(AwsChange::SetPriorities(all)) => {
                    let taken = BTreeSet::from_iter(table.keys().copied());
                    prop_assert!(all.iter().all(|(_, number)| !taken.contains(number)));
                    let number = |id: &String| all.iter().find(|(own, _)| own == id).unwrap().1;
                    table = table.into_values().map(|rule| (number(&rule.0), rule)).collect();
                }
                Change::Aws(AwsChange::CreateRule(_, rule)) => {
                    prop_assert!(table.insert(rule.priority, (rule.id, rule.body)).is_none());
                }
                Change::Aws(AwsChange::DeleteRule(rule)) => {
                    prop_assert!(!bodies.contains(&&rule.body));
                    table.retain(|_, (id, _)| *id != rule.id);
                }
                _ => prop_assert!(false, "{step}"),
            }
            prop_assert!(table.keys().all(|number| (1..=50_000).contains(number)));
        }
        prop_assert_eq!(table.values().map(|(_, body)| body).collect::<Vec<&Rule>>(), bodies);
    }
}
