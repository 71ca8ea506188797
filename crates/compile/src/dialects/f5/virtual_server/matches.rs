//! The conditions of a match.

use narthex_model::{Case, Condition, FieldPath, Pattern, Template, Variable};

use crate::dialects::f5::builder::{Builder, unescaped};
use crate::objects::f5::MatchCondition;

impl Builder<'_> {
    pub(super) fn conditions(
        &mut self,
        all: &[MatchCondition],
        field: &FieldPath,
    ) -> Vec<Condition> {
        if all.is_empty() {
            self.invalid(field, "there are none", "Give the match a condition");
        }
        all.iter()
            .enumerate()
            .filter_map(|(index, it)| self.condition(it, &field.index(index)))
            .collect()
    }

    fn condition(&mut self, spec: &MatchCondition, field: &FieldPath) -> Option<Condition> {
        let subject = match [&*spec.header, &spec.cookie, &spec.argument, &spec.variable] {
            [name, "", "", ""] if !name.is_empty() => Variable::HeaderLike(name.into()).into(),
            ["", name, "", ""] if !name.is_empty() => Variable::Cookie(name.into()).into(),
            ["", "", name, ""] if !name.is_empty() => Variable::Argument(name.into()).into(),
            ["", "", "", name] if name.starts_with('$') => {
                self.required(&field.child("variable"), name)?
            }
            _ => {
                self.invalid(
                    field,
                    "it does not test one thing",
                    "Give it one of header, cookie, argument and variable",
                );
                return None;
            }
        };
        match spec.value.strip_prefix('!') {
            Some(value) => Some(!self.map_test(subject, value, &field.child("value"))?),
            None => self.map_test(subject, &spec.value, &field.child("value")),
        }
    }

    /// The test that a key of nginx's `map` stands for.
    pub(crate) fn map_test(
        &mut self,
        subject: Template,
        key: &str,
        field: &FieldPath,
    ) -> Option<Condition> {
        let key = unescaped(key);
        let pattern = match (key.strip_prefix("~*"), key.strip_prefix('~')) {
            _ if key.is_empty() => return Some(Condition::equals(subject, "")),
            (Some(source), _) => self.pattern(field, source, Case::Insensitive),
            (None, Some(source)) => self.pattern(field, source, Case::Sensitive),
            (None, None) => {
                self.pattern(field, &format!("^{}$", Pattern::escape(&key)), Case::Insensitive)
            }
        };
        Some(Condition::Matches(subject, pattern?))
    }
}
