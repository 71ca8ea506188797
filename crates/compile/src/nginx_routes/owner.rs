//! The object whose annotations are read.

use narthex_model::{BackendId, FieldPath, ObjectKind, field};

use crate::Options;
use crate::report::REFUSAL;
use crate::shared::BackendRef;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum OwnerKind {
    Ingress,
    RouteSettings,
}

impl OwnerKind {
    pub(crate) fn object_kind(self) -> &'static ObjectKind {
        match self {
            Self::Ingress => ObjectKind::INGRESS,
            Self::RouteSettings => ObjectKind::ROUTE_SETTINGS,
        }
    }

    /// Where it has the annotation with this key.
    pub(crate) fn field(self, key: &str, options: &Options) -> FieldPath {
        match self {
            Self::Ingress => options.annotation_field(key),
            Self::RouteSettings => field!(spec.settings[key]),
        }
    }

    /// What follows when one of its guards cannot be applied.
    pub(crate) fn refusal(self) -> &'static str {
        match self {
            Self::Ingress => REFUSAL,
            Self::RouteSettings => "every rule that names these settings answers 500",
        }
    }

    /// Each dialect keeps backends of its own, as each decides alone how they are balanced.
    pub(crate) fn backend_id(self, backend: &BackendRef) -> BackendId {
        match self {
            Self::Ingress => backend.id(),
            Self::RouteSettings => BackendId::new(format!("gateway:{}", backend.id())),
        }
    }
}
