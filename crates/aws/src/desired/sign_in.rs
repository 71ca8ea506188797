//! The client that a rule signs users in with, from its Secret.

use narthex_compile::spec::{Action, Auth, Credentials, Hidden, Pairs};
use narthex_model::{ObjectName, Reason};

use super::Draft;
use crate::diagnosis::PartialDiagnosis;
use crate::naming::SECRET_VERSION_TAG;
use crate::resources::Secret;

impl Draft<'_> {
    pub(super) fn secret(&self, name: &ObjectName) -> Result<&Secret, PartialDiagnosis> {
        match self.lookups.secrets.get(name) {
            Some(found) => found.as_ref().map_err(Clone::clone),
            None => Err(Secret::missing(name)),
        }
    }

    pub(super) fn with_credentials(&self, auth: &Auth) -> Result<Auth, PartialDiagnosis> {
        let mut auth = auth.clone();
        if let Auth::Oidc(oidc, _) = &mut auth
            && let Credentials::InSecret(name) = &oidc.credentials
        {
            let Secret { version, data } = self.secret(name)?;
            let text = |keys: &[&str]| {
                let value = keys.iter().find_map(|key| str::from_utf8(data.get(*key)?).ok());
                // A value that was written with `echo` ends in a newline.
                let value = value.map(|text| text.trim_end_matches(char::is_control));
                value.filter(|text| !text.is_empty()).ok_or_else(|| {
                    let problem = format!("Secret {name} has no text under {}", keys[0]);
                    PartialDiagnosis::new(Reason::InvalidSecret, problem, "Add it")
                })
            };
            oidc.credentials = Credentials::Known {
                id: text(&["clientID", "clientId"])?.trim_end().into(),
                secret: Hidden { text: text(&["clientSecret"])?.into(), version: version.clone() },
            };
        }
        Ok(auth)
    }
}

/// Notes which client secret the action has. One that was read from AWS keeps its `old` tag.
pub(super) fn tag_secret(tags: &mut Pairs, action: &Action, old: Option<&Pairs>) {
    let version = match action.credentials() {
        Some(Credentials::Known { secret, .. }) if !secret.version.is_empty() => {
            Some(&secret.version)
        }
        Some(_) => old.and_then(|old| old.get(SECRET_VERSION_TAG)),
        None => None,
    };
    tags.remove(SECRET_VERSION_TAG);
    tags.extend(version.map(|version| (SECRET_VERSION_TAG.into(), version.clone())));
}
