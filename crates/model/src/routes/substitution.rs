use crate::Template;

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
