//! All that is declared about one honoured key.

use super::{Invalid, Value, choice};
use crate::report::Acceptance;

#[derive(Clone, Copy)]
pub(crate) struct Entry {
    /// A star in the name stands for any text.
    pub(crate) name: &'static str,
    pub(crate) about: &'static str,
    pub(crate) form: fn() -> String,
    pub(crate) check: fn(&str) -> Result<(), Invalid>,
    /// The text that holds if none is given. It is empty if there is no default.
    pub(crate) default: &'static str,
    pub(crate) risk: Risk,
    pub(crate) counterpart: Option<Counterpart>,
    /// The key without which this one means nothing.
    pub(super) needs: Option<&'static str>,
    /// The characters that may stand beside letters and digits. `None` allows all.
    pub(super) only: Option<&'static str>,
    pub(super) if_invalid: Acceptance,
    /// What follows from a character that `only` rules out.
    pub(super) if_forbidden: Acceptance,
}

choice! {
    /// How far the operator has to trust those who may set a key.
    Risk as "Low, Medium, High or Critical" {
        Low = "low", Medium = "medium", High = "high", Critical = "critical"
    }
}

/// The ConfigMap key that takes the same values as an annotation.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Counterpart {
    /// The key has the same name, and gives the default.
    Inherited,
    /// The key has `global-` before the name, and is for the global auth server.
    Global,
}

impl Entry {
    pub(crate) const fn new<T: Value>(
        name: &'static str,
        about: &'static str,
        default: &'static str,
    ) -> Self {
        Self {
            name,
            about,
            form: T::form,
            check: |text| T::parse(text).map(drop),
            default,
            risk: Risk::Low,
            counterpart: None,
            needs: None,
            only: None,
            if_invalid: Acceptance::Served,
            if_forbidden: Acceptance::Served,
        }
    }

    /// The key decides who gets in or where traffic goes, so an invalid value refuses traffic.
    pub(crate) const fn guards(self) -> Self {
        Self { if_invalid: Acceptance::Refusing, if_forbidden: Acceptance::Refusing, ..self }
    }

    /// An invalid value refuses traffic, and the webhook denies it.
    pub(crate) const fn rejects(self) -> Self {
        Self { if_invalid: Acceptance::Rejected, if_forbidden: Acceptance::Rejected, ..self }
    }

    /// A character that [`Self::only`] rules out refuses traffic, and the webhook denies it.
    pub(crate) const fn rejects_characters(self) -> Self {
        Self { if_forbidden: Acceptance::Rejected, ..self }
    }

    pub(crate) const fn only(self, characters: &'static str) -> Self {
        Self { only: Some(characters), ..self }
    }

    pub(crate) const fn needs(self, other: &'static str) -> Self {
        Self { needs: Some(other), ..self }
    }

    pub(crate) const fn medium_risk(self) -> Self {
        Self { risk: Risk::Medium, ..self }
    }

    pub(crate) const fn high_risk(self) -> Self {
        Self { risk: Risk::High, ..self }
    }

    pub(crate) const fn inherited(self) -> Self {
        Self { counterpart: Some(Counterpart::Inherited), ..self }
    }

    pub(crate) const fn global(self) -> Self {
        Self { counterpart: Some(Counterpart::Global), ..self }
    }

    pub(crate) fn is_guard(&self) -> bool {
        self.if_invalid != Acceptance::Served
    }

    pub(crate) fn with_any_characters(self) -> Self {
        Self { only: None, ..self }
    }

    /// The name and the entry of its counterpart in the ConfigMap. The operator is trusted with
    /// any character there, and only a guard's invalid value is more than a warning.
    pub(crate) fn in_config_map(&self) -> Option<(String, Self)> {
        let name = match self.counterpart? {
            Counterpart::Inherited => self.name.to_owned(),
            Counterpart::Global => format!("global-{}", self.name),
        };
        let if_invalid = match self.if_invalid {
            Acceptance::Refusing => Acceptance::Refusing,
            Acceptance::Served | Acceptance::Rejected => Acceptance::Served,
        };
        Some((name, Self { needs: None, only: None, if_invalid, ..*self }))
    }

    /// The first character of `text` that is ruled out.
    pub(super) fn forbidden_in(&self, text: &str) -> Option<char> {
        let others = self.only?;
        text.chars().find(|&c| !c.is_ascii_alphanumeric() && !others.contains(c))
    }
}
