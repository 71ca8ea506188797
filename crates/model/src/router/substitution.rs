//! Decides what is replaced in a response's body.

use crate::{Exchange, Replacements, Template};

impl Exchange<'_> {
    /// Decides what is replaced in the response's body, and changes its head to suit that.
    pub fn prepare_replacements(&mut self) -> Option<Replacements> {
        let substitution = self.route?.substitution.as_ref()?;
        let render = |(old, new): &(Template, Template)| (old.render(self), new.render(self));
        let pairs = substitution.pairs.iter().map(render).filter(|(old, _)| !old.is_empty());
        let pairs = Vec::from_iter(pairs);
        if pairs.is_empty() {
            return None;
        }
        let response = self.response.as_mut()?;
        if response.length == Some(0) || !response.headers.has_media_type(&substitution.types) {
            return None;
        }
        response.length = None;
        if substitution.keeps_validators {
            response.headers.weaken_tag();
        } else {
            response.headers.remove("last-modified");
            response.headers.remove("etag");
        }
        if !response.has_body(&self.request.method) {
            return None;
        }
        Some(Replacements { pairs, once: substitution.once })
    }
}
