use std::sync::Arc;

use crate::{Condition, Exchange, Forward, ObjectName, Reply, SetHeader, Step};

/// What happens to the requests that a rule matches. The fields are its phases, in order.
#[derive(Clone, Debug)]
pub struct Route {
    pub origin: Origin,
    /// A larger request body gets 413.
    pub max_body: Option<u64>,
    /// May answer, or change the request, before anyone asks who the client is.
    pub steps: Vec<Step>,
    pub action: Action,
    /// Run on every response, the proxy's own too.
    pub response: Arc<[ResponseStep]>,
    pub logged: bool,
}

/// Where a route came from, as its author wrote it. Only logs and messages read this.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    pub object: Option<ObjectName>,
    pub path: String,
    pub service: String,
    pub port: String,
    pub backend: String,
}

#[derive(Clone, Debug)]
pub enum Action {
    Forward(Box<Forward>),
    Reply(Reply),
}

#[derive(Clone, Debug)]
pub enum ResponseStep {
    /// Replaces the header, or removes it if the value is empty.
    Set(SetHeader),
    When(Condition, Vec<ResponseStep>),
}

impl Route {
    /// A route with no phase but its action.
    pub fn new(action: Action) -> Self {
        Self {
            origin: Origin::default(),
            max_body: None,
            steps: Vec::new(),
            action,
            response: Arc::default(),
            logged: true,
        }
    }
}

impl ResponseStep {
    pub(crate) fn run_all(steps: &[Self], exchange: &mut Exchange) {
        for step in steps {
            match step {
                Self::Set(header) => {
                    let value = header.value.render(exchange);
                    if let Some(response) = &mut exchange.response {
                        response.headers.remove(&header.name);
                        response.headers.append_with(&header.name, |out| out.extend(value));
                    }
                }
                Self::When(condition, steps) => {
                    if condition.holds(exchange).unwrap_or(false) {
                        Self::run_all(steps, exchange);
                    }
                }
            }
        }
    }
}
