//! Asks an auth server by way of another route of the host.

use http::Method;

use super::external::conclude;
use super::{GuardResult, server_failed};
use crate::router::local::Reached;
use crate::{BodyLength, Exchange, LocalAuth, Response};

impl LocalAuth {
    pub(super) async fn ask<'a>(&'a self, exchange: &mut Exchange<'a>) -> GuardResult {
        let by = &self.call.by;
        match Box::pin(self.response(exchange)).await {
            Ok(response) => conclude(response, &self.assignments, by, exchange),
            Err(problem) => GuardResult::failed(server_failed(&problem, by, exchange)),
        }
    }

    async fn response<'a>(&'a self, exchange: &mut Exchange<'a>) -> Result<Response, String> {
        let mut asking = self.call.exchange(exchange, b"", BodyLength::None);
        let response = match self.call.route(exchange, &mut asking)? {
            Reached::Answer(answer) => *answer.head,
            Reached::Forward(forward) => {
                let mut request = forward.request(&asking);
                // Variables still tell the client's method.
                if forward.method.is_none() {
                    request.method = Method::GET;
                }
                exchange.world.ask_backend(&mut asking, forward, request).await?
            }
        };
        exchange.memory.join(asking.memory);
        Ok(response)
    }
}
