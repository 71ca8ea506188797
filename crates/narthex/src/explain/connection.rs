//! What happens to a connection before any of its requests is read.

use narthex_model::explain::{Outcome, Stage};
use narthex_model::{
    DomainContent, HostCertificate, Listener, ListenerOwner, Stream, StreamTarget,
};

use super::{Ending, ExplainRequest, Run};
use crate::state::{ServingState, service_name};

impl ExplainRequest {
    /// `None` if the connection gets as far as a request.
    pub(super) fn stop_early(&self, listener: &Listener, state: &ServingState) -> Option<Run> {
        let client = self.client;
        let host = &self.host;
        if listener.clients.as_ref().is_some_and(|all| !all.iter().any(|it| it.contains(&client))) {
            let why = "The listener takes only some addresses";
            return Some(hang_up(format!("{why}, and {client} is not among them")));
        }
        if let Some(stream) = &listener.stream {
            return Some(self.follow(stream, Ending::Stream, "passes all that it gets on", state));
        }
        if !self.url.tls {
            return None;
        }
        if let Some(stream) = listener.passthrough(host) {
            let ending = Ending::Of(Outcome::Passthrough);
            return Some(self.follow(stream, ending, "has TLS passthrough", state));
        }
        if let Some(stream) = listener.stream_after(Some(host)) {
            let run = self.follow(stream, Ending::Stream, "gets the decrypted connection", state);
            return Some(Run { has_handshake: true, ..run });
        }
        if matches!(listener.hosts.find(host).certificate, Some(HostCertificate::Refused))
            && listener.domain_of_handshake(host).is_none()
        {
            return Some(hang_up(format!(
                "{host} has no certificate, so its handshake is refused"
            )));
        }
        if listener.owner != ListenerOwner::Gateway || listener.domain_of_handshake(host).is_some()
        {
            return None;
        }
        Some(hang_up(match listener.domains.find(host).map(|domain| &domain.content) {
            None => format!("No listener of this port is for {host}"),
            Some(DomainContent::Closed(_)) => format!("The listener for {host} cannot be served"),
            Some(_) => format!("No TLSRoute of this port is for {host}"),
        }))
    }

    /// `habit` says what the stream's owner does with a connection.
    fn follow(&self, stream: &Stream, ending: Ending, habit: &str, state: &ServingState) -> Run {
        let Some(target) = stream.targets.iter().rev().max_by_key(|target| target.weight) else {
            return hang_up("No route is attached to this port".into());
        };
        let StreamTarget { origin, backend, .. } = target;
        let owner = match origin.route() {
            Some(route) => route.to_string(),
            None if matches!(ending, Ending::Stream) => "The port".into(),
            None => "The host".into(),
        };
        let denial = target.denial(self.client);
        let mut run = if target.weight == 0 || backend.is_none() || denial.is_some() {
            let text = format!("{owner} {habit}, which is closed to this client");
            let by = denial.map(ToString::to_string);
            Run { stages: vec![Stage::Step { text, by }], ..hang_up(String::new()) }
        } else {
            Run {
                ending,
                destination: Some(state.destination(
                    service_name(origin),
                    origin,
                    backend.as_ref(),
                )),
                ..hang_up(format!("{owner} {habit}, so no rule or step applies"))
            }
        };
        if stream.targets.len() > 1 {
            let share = |it: &StreamTarget| format!("{} to {:?}", it.weight, it.origin.service);
            let shares = Vec::from_iter(stream.targets.iter().map(share)).join(", ");
            let text = format!(
                "Connections are divided by weight: {shares}. The largest is followed here"
            );
            run.stages.push(Stage::Step { text, by: None });
        }
        Run { origin: origin.clone(), ..run }
    }
}

fn hang_up(text: String) -> Run {
    Run {
        stages: vec![Stage::Step { text, by: None }],
        ending: Ending::Of(Outcome::HangUp),
        origin: Default::default(),
        destination: None,
        has_handshake: false,
        reason: None,
    }
}
