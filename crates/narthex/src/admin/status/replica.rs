//! One replica as the source of a status page.

use anyhow::Context;
use narthex_model::explain::Audience;

use super::StatusSource;
use crate::explain::{ExplainRequest, Explained};
use crate::overview::{NewFailures, Overview, Query};
use crate::state::{ServingState, StateReceiver};

impl StatusSource for StateReceiver {
    fn overview(&self, query: &Query) -> Result<Overview, String> {
        Ok(Overview::of(&loaded(self)?, query))
    }

    fn explain(&self, query: &Query) -> Result<Explained, String> {
        explain(query, &loaded(self)?).map_err(|error| error.to_string())
    }

    fn new_failures(&self, query: &Query) -> Option<NewFailures> {
        let meters = loaded(self).ok().and_then(|state| state.meters);
        Some(NewFailures::of(meters.as_deref(), query.get("after").parse().ok(), query.get("q")))
    }
}

fn loaded(states: &StateReceiver) -> Result<ServingState, &'static str> {
    states.borrow().clone().ok_or("narthex is still loading. Its log says what it waits for.")
}

fn explain(query: &Query, state: &ServingState) -> anyhow::Result<Explained> {
    let given = |name| Some(query.get(name)).filter(|text| !text.is_empty());
    let client = given("client")
        .map(|text| text.parse().ok().with_context(|| format!("{text:?} is no IP address")))
        .transpose()?;
    let headers = query.get("headers").lines().filter(|line| !line.trim().is_empty());
    let request = ExplainRequest::new(
        query.get("url"),
        given("method").unwrap_or("GET"),
        headers,
        client,
        given("via").map(Into::into),
    )?;
    let request = match given("body") {
        Some(body) => request.with_body(body.into()),
        None => request,
    };
    request.answer(state, Audience::Visitor)
}
