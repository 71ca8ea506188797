//! What is kept of an object beside its spec.

use kube::api::ObjectMeta;
use narthex_compile::ADDRESS_OF;

use crate::naming::APPROVAL;

/// What an object's metadata and status say.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Metadata {
    pub(crate) uid: String,
    pub(crate) finalizers: Vec<String>,
    pub(crate) is_deleting: bool,
    pub(crate) approval: Option<String>,
    pub(crate) is_served_by_proxy: bool,
    /// The host names in its status. `None` if that can hold none.
    pub(crate) addresses: Option<Vec<String>>,
}

impl Metadata {
    pub(crate) fn of(metadata: &ObjectMeta, addresses: Option<Vec<String>>) -> Self {
        let annotation = |name| metadata.annotations.as_ref()?.get(name);
        Self {
            uid: metadata.uid.clone().unwrap_or_default(),
            finalizers: metadata.finalizers.clone().unwrap_or_default(),
            is_deleting: metadata.deletion_timestamp.is_some(),
            approval: annotation(APPROVAL).map(|name| name.trim().into()),
            is_served_by_proxy: annotation(ADDRESS_OF).is_some(),
            addresses,
        }
    }
}
