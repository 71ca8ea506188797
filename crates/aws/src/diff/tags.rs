//! The steps for tags and attributes.

use narthex_compile::spec::Pairs;

use super::AwsChange::*;
use super::{AttributeOwner, Steps};
use crate::naming::SECRET_VERSION_TAG;
use crate::resources::Id;

impl Steps {
    /// An attribute that is no longer asked for keeps its value.
    pub(super) fn attributes(
        &mut self,
        holder: AttributeOwner,
        id: &Id,
        new: &Pairs,
        old: Option<&Pairs>,
    ) {
        let changed = changed(new, old.unwrap_or(&Pairs::new()));
        if !changed.is_empty() {
            self.aws(SetAttributes(holder, id.clone(), changed));
        }
    }

    pub(super) fn tags(&mut self, id: &Id, new: &Pairs, old: &Pairs) {
        let changed = changed(new, old);
        let unwanted = Vec::from_iter(old.keys().filter(|key| !new.contains_key(*key)).cloned());
        if !changed.is_empty() {
            self.aws(Tag(id.clone(), changed));
        }
        if !unwanted.is_empty() {
            self.aws(Untag(id.clone(), unwanted));
        }
    }

    /// Sets all but the version of the client secret. Returns whether that secret has to be sent.
    pub(super) fn tags_before_action(&mut self, id: &Id, new: &Pairs, old: &Pairs) -> bool {
        let (new_version, new) = split(new);
        let (old_version, old) = split(old);
        self.tags(id, &new, &old);
        !new_version.is_empty() && new_version != old_version
    }

    /// The version follows the secret, so that a secret which failed to arrive is sent again.
    pub(super) fn tags_after_action(&mut self, id: &Id, new: &Pairs, old: &Pairs) {
        self.tags(id, &split(new).0, &split(old).0);
    }
}

/// The version of the client secret, and the other tags.
fn split(tags: &Pairs) -> (Pairs, Pairs) {
    tags.clone().into_iter().partition(|(key, _)| key == SECRET_VERSION_TAG)
}

fn changed(new: &Pairs, old: &Pairs) -> Pairs {
    new.clone().into_iter().filter(|(key, value)| old.get(key) != Some(value)).collect()
}
