use crate::{Action, Origin, StickyCookie};

/// Divides requests by weight. A share keeps its part even if it has nowhere to send it.
#[derive(Clone, Debug)]
pub struct Split {
    pub shares: Vec<Share>,
    /// Keeps a client with its first share.
    pub cookie: Option<StickyCookie>,
}

#[derive(Clone, Debug)]
pub struct Share {
    pub weight: u32,
    pub origin: Origin,
    pub action: Action,
}
