use std::sync::Arc;

use narthex_model::{Backend, Diagnosis, Subject};

use super::Claims;
use crate::Options;
use crate::ingress::{BackendRef, Context, resolve};
use crate::report::{Finding, Report};

pub(crate) fn default_backend(options: &Options) -> Option<BackendRef> {
    Some(BackendRef { service: options.default_backend_service.clone()?, port: None })
}

/// `None` if nothing uses the backend, or if it has no endpoints.
pub(crate) fn backend(
    backend: &BackendRef,
    claimants: &[Arc<Claims>],
    context: &Context,
    diagnoses: &mut Vec<Diagnosis>,
) -> Option<Backend> {
    let is_default = default_backend(context.options).as_ref() == Some(backend);
    if claimants.is_empty() && !is_default {
        return None;
    }
    let finding = match resolve(backend, context) {
        Ok(endpoints) => return Some(Backend { endpoints }),
        Err(finding) => finding,
    };
    let with_effect = |effect: &str| Finding {
        problem: format!("{}, so {effect}", finding.problem),
        ..finding.clone()
    };
    for claims in claimants {
        if let Some(field) = claims.field_naming(backend) {
            let subject = Subject::Ingress(claims.name().clone());
            Report::new(subject, diagnoses).add(field, with_effect("its requests get 503"));
        }
    }
    if is_default {
        let finding = with_effect("requests that match no rule get 404");
        Report::new(Subject::Controller, diagnoses).add("--default-backend-service", finding);
    }
    None
}
