//! Macros, and the `setvar` that mostly holds them.

use std::borrow::Cow;

use super::Transaction;
use crate::pattern::Exhausted;
use crate::rule::{Actions, Assignment, Change, Part, Rule, Selection, Template, to_number};
use crate::store::TextId;

impl Transaction {
    #[inline]
    pub(super) fn expand<'t>(
        &mut self,
        template: &'t Template,
        rule: &Rule,
    ) -> Result<Cow<'t, [u8]>, Exhausted> {
        match template.constant() {
            Some(text) => Ok(text.into()),
            None => self.expand_parts(template.parts(), rule).map(Cow::Owned),
        }
    }

    fn expand_parts(&mut self, parts: &[Part], rule: &Rule) -> Result<Vec<u8>, Exhausted> {
        let mut out = Vec::new();
        for part in parts {
            match part {
                Part::Text(text) => out.extend_from_slice(text.as_bytes()),
                Part::RuleId => out.extend(rule.id.to_string().bytes()),
                Part::RuleMessage => {
                    out.extend(
                        rule.first.actions.message.iter().flat_map(|it| it.source().bytes()),
                    );
                }
                Part::Value(selection) => {
                    let value = self.first_value(selection)?;
                    out.extend_from_slice(self.store.texts.get(value));
                }
            }
            self.work.hold(self.store.texts.size() + out.len())?;
        }
        self.work.spend(out.len())?;
        Ok(out)
    }

    fn first_value(&mut self, selection: &Selection) -> Result<TextId, Exhausted> {
        let mut first = None;
        self.for_each_entry(selection, |_, entry| {
            first.get_or_insert(entry.value);
            Ok(())
        })?;
        Ok(first.unwrap_or(TextId::EMPTY))
    }

    pub(super) fn assign(&mut self, actions: &Actions, rule: &Rule) -> Result<(), Exhausted> {
        for Assignment { name, change } in &actions.assignments {
            let mut name = self.expand(name, rule)?;
            if let Cow::Owned(name) = &mut name {
                name.make_ascii_lowercase();
            }
            let value = match change {
                Change::Set(value) => {
                    let value = self.expand(value, rule)?;
                    self.store.texts.add(&value)
                }
                Change::Add(amount) => self.sum(&name, amount, 1, rule)?,
                Change::Subtract(amount) => self.sum(&name, amount, -1, rule)?,
                Change::Remove => {
                    self.store.remove_tx(&name);
                    continue;
                }
            };
            self.store.set_tx(&name, value);
            self.work.hold(self.store.texts.size())?;
            self.work.spend(name.len() + self.store.texts.len(value))?;
        }
        Ok(())
    }

    fn sum(
        &mut self,
        name: &[u8],
        amount: &Template,
        sign: i64,
        rule: &Rule,
    ) -> Result<TextId, Exhausted> {
        let amount = to_number(&self.expand(amount, rule)?);
        let old =
            self.store.tx(name).map_or(0, |entry| to_number(self.store.texts.get(entry.value)));
        Ok(self.store.texts.add_number(old.saturating_add(sign * amount)))
    }
}
