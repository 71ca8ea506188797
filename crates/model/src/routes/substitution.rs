use crate::{Exchange, Template};

/// Texts that are replaced in the bodies of responses.
#[derive(Debug)]
pub struct Substitution {
    /// What is looked for, in any letter case, and what takes its place.
    pub pairs: Vec<(Template, Template)>,
    /// Each is replaced only where it first occurs.
    pub once: bool,
    /// Media types, or `*`.
    pub types: Vec<String>,
    /// Whether `Last-Modified` stays, and `ETag` as a weak one.
    pub keeps_validators: bool,
}

/// A [`Substitution`] for one response.
pub struct Replacements {
    /// No text that is looked for is empty.
    pub pairs: Vec<(Vec<u8>, Vec<u8>)>,
    pub once: bool,
}

impl Exchange<'_> {
    /// Decides what is replaced in the response's body, and changes its head to suit that.
    pub fn prepare_replacements(&mut self) -> Option<Replacements> {
        let substitution = self.route?.substitution.as_ref()?;
        let render = |(old, new): &(Template, Template)| (old.render(self), new.render(self));
        let pairs = substitution.pairs.iter().map(render).filter(|(old, _)| !old.is_empty());
        let pairs = Some(Vec::from_iter(pairs)).filter(|pairs| !pairs.is_empty())?;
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
        response
            .has_body(&self.request.method)
            .then_some(Replacements { pairs, once: substitution.once })
    }
}
