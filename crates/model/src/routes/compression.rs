use crate::Condition;

/// When responses are compressed in one way.
#[derive(Clone, Debug)]
pub struct Compression {
    pub codec: Codec,
    pub min_length: u64,
    /// Media types, or `*`.
    pub types: Vec<String>,
    pub unless: Option<Condition>,
}

/// With its level.
#[derive(Clone, Copy, Debug)]
pub enum Codec {
    Gzip(u32),
    Brotli(u32),
}

impl Codec {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Gzip(_) => "gzip",
            Self::Brotli(_) => "br",
        }
    }
}
