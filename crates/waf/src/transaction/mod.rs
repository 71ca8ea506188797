//! One request and its response, as they go through the five phases.

mod act;
mod audit;
mod evaluate;
mod expand;
mod request;
mod work;

use std::sync::Arc;
use std::time::SystemTime;

pub use self::act::Match;
use self::evaluate::Found;
pub use self::request::{Header, Request};
use self::work::Work;
use crate::body::{self, BodyError};
use crate::rule::{Control, Phase, Variable};
use crate::rule_set::RuleSet;
use crate::settings::{AuditEngine, AuditParts, Engine, LimitAction, Processor};
use crate::store::Store;

/// So many rules times so many bytes take a few milliseconds at worst.
const LIGHT_WORK: usize = 4 << 20;

/// Its methods are called in the order in which they stand. After an [`Intervention`], only
/// [`Self::finish`] and those after it are.
pub struct Transaction {
    rules: Arc<RuleSet>,
    store: Store,
    time: SystemTime,
    work: Work,

    // A `ctl` can change these.
    engine: Engine,
    audit_engine: AuditEngine,
    audit_parts: AuditParts,
    reads_request_body: bool,
    processor: Option<Processor>,
    removed_rules: Vec<Arc<Control>>,
    removed_targets: Vec<Arc<Control>>,

    /// An `allow` has lifted the phases up to this one.
    allowed_through: Option<Phase>,
    /// What the links of the current rule have matched, and the last match of any rule.
    found: Vec<Found>,
    last_found: Option<Found>,
    matches: Vec<Match>,
    is_request_inspected: bool,
    /// The query could not be read whole.
    query_error: Option<String>,
}

/// What the client gets instead.
#[derive(Clone, Debug, PartialEq)]
pub struct Intervention {
    pub status: u16,
    pub location: Option<Vec<u8>>,
    pub cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    /// With the id of the rule.
    Rule(u64),
    /// A body is over this limit.
    TooLarge(&'static str),
    /// The request cannot be parsed, and no rule says what then.
    Malformed,
    /// The time or the memory for one request is used up.
    Exhausted,
}

impl Transaction {
    pub fn new(rules: Arc<RuleSet>, request: &Request) -> Self {
        let settings = &rules.settings;
        let mut transaction = Self {
            store: Store::new(),
            time: request.time,
            work: Work::new(),
            engine: settings.engine.unwrap_or(Engine::DetectionOnly),
            audit_engine: settings.audit.engine.unwrap_or(AuditEngine::Off),
            audit_parts: settings.audit.parts.unwrap_or(AuditParts::DEFAULT),
            reads_request_body: settings.reads_request_body.unwrap_or(true),
            processor: None,
            removed_rules: Vec::new(),
            removed_targets: Vec::new(),
            allowed_through: None,
            found: Vec::new(),
            last_found: None,
            matches: Vec::new(),
            is_request_inspected: false,
            query_error: None,
            rules,
        };
        transaction.take_request(request);
        transaction
    }

    /// Whether it acts on what it finds. If not, nothing that it asks for should change the traffic.
    pub fn blocks(&self) -> bool {
        self.engine == Engine::On
    }

    /// Whether the next phase is soon over, with so many bytes of a body.
    pub fn is_light(&self, body: usize) -> bool {
        let steps = self.rules.phases.iter().map(|steps| steps.len()).max().unwrap_or(0);
        let is_settled = self.is_request_inspected && !self.rules.looks_back;
        let size = body.saturating_add(if is_settled { 0 } else { self.store.texts.text_size() });
        !self.rules.may_be_slow && size.saturating_mul(steps.max(256)) <= LIGHT_WORK
    }

    /// Phase 1.
    pub fn inspect_request_head(&mut self) -> Result<(), Intervention> {
        self.run(Phase::RequestHeaders)
    }

    /// How much of the request's body it wants to see, if any.
    pub fn request_body_limit(&self) -> Option<usize> {
        let is_read = self.reads_request_body && self.runs(Phase::RequestBody);
        if is_read { Some(self.rules.settings.request_limit()) } else { None }
    }

    /// Whether a body beyond that limit is turned away, so that it need not be read.
    pub fn rejects_large_request(&self) -> bool {
        self.blocks()
            && self.rules.settings.request_limit_action != Some(LimitAction::ProcessPartial)
    }

    /// Phase 2. `body` is as much as it wants to see, and `is_cut` says that there is more.
    pub fn inspect_request_body(
        &mut self,
        body: Vec<u8>,
        is_cut: bool,
    ) -> Result<(), Intervention> {
        self.is_request_inspected = true;
        if !self.runs(Phase::RequestBody) {
            return Ok(());
        }
        if is_cut && self.rejects_large_request() {
            return Err(Intervention::of(403, Cause::TooLarge("SecRequestBodyLimit")));
        }
        self.work.allow_for(body.len());
        let error = self.take_request_body(body, is_cut);
        self.run(Phase::RequestBody)?;
        let is_judged = self.rules.judges_body_errors || !self.runs(Phase::RequestBody);
        match error {
            _ if is_judged || !self.blocks() => Ok(()),
            Some(BodyError::TooLarge) => {
                Err(Intervention::of(400, Cause::TooLarge("SecRequestBodyNoFilesLimit")))
            }
            // ProcessPartial asks for a body that ends too soon.
            Some(BodyError::Malformed(_)) if !is_cut => {
                Err(Intervention::of(400, Cause::Malformed))
            }
            _ => Ok(()),
        }
    }

    /// Phase 3, which follows [`Self::set_response`].
    pub fn inspect_response_head(&mut self) -> Result<(), Intervention> {
        self.run(Phase::ResponseHeaders)
    }

    /// How much of the response's body it wants to see, if any.
    pub fn response_body_limit(&self) -> Option<usize> {
        let settings = &self.rules.settings;
        let own = self.store.get(Variable::ResponseContentType);
        let types = &settings.response_types;
        let is_listed = types.iter().any(|listed| listed.as_bytes().eq_ignore_ascii_case(own));
        let is_used = !self.rules.phases[Phase::ResponseBody as usize].is_empty()
            || self.audit_parts.has(b'E');
        let is_read = settings.reads_response_body == Some(true) && (is_listed || types.is_empty());
        if is_read && is_used && self.runs(Phase::ResponseBody) {
            Some(settings.response_limit())
        } else {
            None
        }
    }

    /// Phase 4, which runs only for a body that it wants to see.
    pub fn inspect_response_body(
        &mut self,
        body: Vec<u8>,
        is_cut: bool,
    ) -> Result<(), Intervention> {
        let action = self.rules.settings.response_limit_action;
        if is_cut && self.blocks() && action == Some(LimitAction::Reject) {
            return Err(Intervention::of(403, Cause::TooLarge("SecResponseBodyLimit")));
        }
        self.work.allow_for(body.len());
        self.store.set_number(Variable::OutboundDataError, u8::from(is_cut));
        self.store.set_number(Variable::ResponseContentLength, body.len());
        let body = self.store.texts.add_owned(body);
        self.store.set_text(Variable::ResponseBody, body);
        self.run(Phase::ResponseBody)
    }

    /// Phase 5, which follows [`Self::set_response`] with the response that the client got.
    pub fn finish(&mut self) {
        // It is too late to intervene.
        let _ = self.run(Phase::Logging);
    }

    /// The rules that have matched and asked to be logged.
    pub fn matches(&self) -> &[Match] {
        &self.matches
    }

    /// Whether `SecDebugLogLevel` asks for a line for each of them.
    pub fn logs_matches(&self) -> bool {
        self.rules.settings.debug_level.is_some_and(|level| level > 0)
    }

    /// Has it block where it would only detect.
    pub(crate) fn enforce(&mut self) {
        if self.engine == Engine::DetectionOnly {
            self.engine = Engine::On;
        }
    }

    fn runs(&self, phase: Phase) -> bool {
        self.engine != Engine::Off && self.allowed_through.is_none_or(|last| phase > last)
    }

    fn take_request_body(&mut self, body: Vec<u8>, is_cut: bool) -> Option<BodyError> {
        let store = &mut self.store;
        let error = match self.processor {
            Some(processor) if !body.is_empty() => {
                body::parse(&body, processor, &self.rules.settings, store).err()
            }
            _ => None,
        };
        let error = error.or(self.query_error.take().map(BodyError::Malformed));
        let is_too_large = matches!(error, Some(BodyError::TooLarge));
        store.set_number(Variable::InboundDataError, u8::from(is_cut || is_too_large));
        store.set_number(Variable::ReqbodyError, u8::from(error.is_some()));
        store.set_number(
            Variable::ReqbodyProcessorError,
            u8::from(error.is_some() && !is_too_large),
        );
        match &error {
            Some(BodyError::TooLarge) => {
                store.set(Variable::ReqbodyErrorMsg, "The body is over SecRequestBodyNoFilesLimit");
            }
            Some(BodyError::Malformed(message)) => {
                store.set(Variable::ReqbodyErrorMsg, message);
                store.set(Variable::ReqbodyProcessorErrorMsg, message);
            }
            None => {}
        }
        store.set_number(Variable::ArgsCombinedSize, store.arguments_size);
        if !body.is_empty() {
            store.set_number(Variable::RequestBodyLength, body.len());
            let body = store.texts.add_owned(body);
            store.set_text(Variable::RequestBody, body);
        }
        error
    }
}

impl Intervention {
    fn of(status: u16, cause: Cause) -> Self {
        Self { status, location: None, cause }
    }
}
