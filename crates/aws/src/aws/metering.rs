//! Counts each call to AWS, and each attempt within it.

use std::sync::LazyLock;
use std::time::Instant;

use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_runtime_api::client::interceptors::Intercept;
use aws_smithy_runtime_api::client::interceptors::context::{
    BeforeSerializationInterceptorContextRef, BeforeTransmitInterceptorContextRef,
    FinalizerInterceptorContextRef,
};
use aws_smithy_runtime_api::client::orchestrator::Metadata;
use aws_smithy_runtime_api::client::retries::RequestAttempts;
use aws_smithy_runtime_api::client::runtime_components::RuntimeComponents;
use aws_smithy_types::config_bag::{ConfigBag, Storable, StoreReplace};
use regex_lite::Regex;

use crate::metrics::{Answer, Metrics};

/// An interceptor sees an error without its type, so the code is taken from the XML or the JSON.
static ERROR_CODE: LazyLock<Result<Regex, regex_lite::Error>> =
    LazyLock::new(|| Regex::new(r##"(?:<Code>|"__type"\s*:\s*"(?:[^"#]*#)?)([\w.]{1,80})"##));

#[derive(Debug)]
pub(super) struct Meter(pub(super) Metrics);

#[derive(Clone, Copy, Debug)]
struct Started {
    call: Instant,
    attempt: Instant,
}

impl Storable for Started {
    type Storer = StoreReplace<Self>;
}

impl Intercept for Meter {
    fn name(&self) -> &'static str {
        "Meter"
    }

    fn read_before_execution(
        &self,
        _: &BeforeSerializationInterceptorContextRef<'_>,
        bag: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let now = Instant::now();
        bag.interceptor_state().store_put(Started { call: now, attempt: now });
        Ok(())
    }

    fn read_before_attempt(
        &self,
        _: &BeforeTransmitInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        bag: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        if let Some(&started) = bag.load::<Started>() {
            bag.interceptor_state().store_put(Started { attempt: Instant::now(), ..started });
        }
        Ok(())
    }

    fn read_after_attempt(
        &self,
        context: &FinalizerInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        bag: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        with_answer(context, bag, |answer, started| {
            self.0.count_request(answer, started.attempt.elapsed());
        });
        Ok(())
    }

    fn read_after_execution(
        &self,
        context: &FinalizerInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        bag: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let attempts = bag.load::<RequestAttempts>().map_or(0, RequestAttempts::attempts);
        with_answer(context, bag, |answer, started| {
            self.0.count_call(answer, started.call.elapsed(), attempts.saturating_sub(1));
        });
        Ok(())
    }
}

fn with_answer(
    context: &FinalizerInterceptorContextRef<'_>,
    bag: &ConfigBag,
    count: impl FnOnce(Answer, &Started),
) {
    let Some((call, started)) = bag.load::<Metadata>().zip(bag.load::<Started>()) else { return };
    let response = context.response();
    let status = response.map_or(0, |it| it.status().as_u16()).to_string();
    let code = match response {
        Some(response) if response.status().is_success() => "",
        _ => response.and_then(|it| error_code(it.body().bytes()?)).unwrap_or("internal"),
    };
    count([call.service(), call.name(), &status, code], started);
}

fn error_code(body: &[u8]) -> Option<&str> {
    let found = ERROR_CODE.as_ref().ok()?.captures(str::from_utf8(body).ok()?)?;
    Some(found.get(1)?.as_str())
}
