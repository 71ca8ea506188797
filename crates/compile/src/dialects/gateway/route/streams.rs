//! The rules of a TLSRoute, a TCPRoute or a UDPRoute.

use std::sync::Arc;

use narthex_model::{BackendTls, FieldPath, Origin};

use super::{RouteCompiler, rule_field};
use crate::dialects::gateway::fault::Fault;
use crate::dialects::gateway::parent::Protocol;
use crate::objects::gateway::{BackendSpec, RuleSpec};
use crate::shared::BackendRef;

/// Where a part of a stream's connections goes. Its pods are looked up with its hostname's.
pub(crate) struct StreamShare {
    pub(crate) weight: u32,
    pub(crate) origin: Origin,
    /// `None` if the reference is not valid.
    pub(crate) backend: Option<BackendRef>,
    pub(crate) tls: Option<Arc<BackendTls>>,
}

impl RouteCompiler<'_> {
    pub(super) fn stream_rule(&mut self, index: usize, rule: &RuleSpec) {
        for (at, spec) in rule.backend_refs.iter().enumerate() {
            let field = rule_field(index).child("backendRefs").index(at);
            let share = self.stream_share(spec, &field).unwrap_or_else(|fault| {
                self.found
                    .unresolved
                    .push(fault.so_refuses("its share of the connections is closed"));
                StreamShare {
                    weight: spec.weight.unwrap_or(1),
                    origin: self.origin(field, ""),
                    backend: None,
                    tls: None,
                }
            });
            self.found.content.shares.push(share);
        }
    }

    fn stream_share(
        &mut self,
        spec: &BackendSpec,
        field: &FieldPath,
    ) -> Result<StreamShare, Fault> {
        let port = self.service_port(&spec.reference(), field)?;
        let is_decrypted = self.variant.protocol == Some(Protocol::Tls { decrypts: true });
        Ok(StreamShare {
            weight: spec.weight.unwrap_or(1),
            origin: port.behind(self.origin(field.clone(), "")),
            tls: if is_decrypted { self.tls_towards(&port, field)? } else { None },
            backend: Some(port.backend),
        })
    }
}
