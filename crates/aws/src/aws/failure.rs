//! Sorts failed calls by what can be done about them.

use std::error::Error;
use std::fmt;

use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::client::result::SdkError;
use aws_smithy_types::error::metadata::ProvideErrorMetadata;
use aws_smithy_types::error::operation::BuildError;
use narthex_controller::parts::CallError;
use narthex_model::Reason;

use crate::diagnosis::PartialDiagnosis;

/// AWS lets go of what was deleted only after a while, and shows what was made only after a while.
const TOO_EARLY: &str = "DependencyViolation DuplicateListener InvalidGroup.Duplicate \
    InvalidGroup.NotFound InvalidPermission.Duplicate InvalidPermission.NotFound ListenerNotFound \
    LoadBalancerNotFound PriorityInUse ResourceInUse ResourceInUseException RuleNotFound \
    TargetGroupNotFound WAFUnavailableEntityException";
const THROTTLED: &str =
    "PriorRequestNotComplete RequestLimitExceeded Throttling ThrottlingException";

/// Why a call failed, after the SDK's own retries.
#[derive(Clone, Debug)]
pub(crate) struct Failure {
    kind: Kind,
    /// What could not be done, if that is known.
    task: String,
    pub(crate) text: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    /// The request is at fault, so others may still succeed.
    Rejected,
    Early,
    Other,
}

impl Failure {
    pub(crate) fn other(text: impl Into<String>) -> Self {
        Self { kind: Kind::Other, task: String::new(), text: text.into() }
    }

    pub(super) fn early(text: impl Into<String>) -> Self {
        Self { kind: Kind::Early, ..Self::other(text) }
    }

    pub(crate) fn is_rejection(&self) -> bool {
        self.kind == Kind::Rejected
    }

    /// Waiting is likely to mend it.
    pub(crate) fn is_early(&self) -> bool {
        self.kind == Kind::Early
    }

    pub(crate) fn during(self, what: impl fmt::Display) -> Self {
        Self { task: format!("cannot {what}: "), ..self }
    }
}

impl<E: ProvideErrorMetadata + Error + Send + Sync + 'static> From<SdkError<E, HttpResponse>>
    for Failure
{
    fn from(error: SdkError<E, HttpResponse>) -> Self {
        let Some(code) = error.code() else {
            return Self::other(format!("{:#}", anyhow::Error::new(error)));
        };
        let is_in = |codes: &str| codes.split(' ').any(|own| own == code);
        let kind = match error.raw_response().map(|response| response.status().as_u16()) {
            _ if is_in(TOO_EARLY) => Kind::Early,
            Some(400) if !is_in(THROTTLED) => Kind::Rejected,
            _ => Kind::Other,
        };
        Self {
            kind,
            ..Self::other(format!("AWS answered {code}, {:?}", error.message().unwrap_or_default()))
        }
    }
}

impl From<BuildError> for Failure {
    fn from(error: BuildError) -> Self {
        Self::other(error.to_string())
    }
}

impl From<CallError> for Failure {
    fn from(error: CallError) -> Self {
        let kind = match error {
            // The copy that the step was made from was behind.
            _ if error.has_code(409) || error.has_code(404) => Kind::Early,
            // This happens in a namespace that is being deleted.
            _ if error.has_code(403) || error.has_code(422) => Kind::Rejected,
            _ => Kind::Other,
        };
        Self { kind, ..Self::other(error.to_string()) }
    }
}

impl From<&Failure> for PartialDiagnosis {
    fn from(failure: &Failure) -> Self {
        let fix = if failure.is_rejection() {
            "Change what the answer objects to"
        } else {
            "It is tried again. If this lasts, look at narthex-aws's rights and its network"
        };
        Self::new(Reason::ProvisioningFailed, failure.to_string(), fix)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.task, self.text)
    }
}

impl Error for Failure {}
