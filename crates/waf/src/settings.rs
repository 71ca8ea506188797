//! What directives other than rules decide. Each field is `None` until one has set it.

use std::sync::Arc;

use crate::pattern::Pattern;

// libmodsecurity has no limit where none is set. These are the defaults of its reference manual.
const REQUEST_LIMIT: usize = 128 << 20;
const NO_FILES_LIMIT: usize = 1 << 20;
const RESPONSE_LIMIT: usize = 512 << 10;
/// No directive raises a limit on bodies beyond this.
pub(crate) const MAX_LIMIT: usize = 1 << 30;
/// The parser of JSON takes stack for each level.
pub(crate) const MAX_JSON_DEPTH: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Engine {
    On,
    DetectionOnly,
    Off,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum AuditEngine {
    On,
    RelevantOnly,
    Off,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum LimitAction {
    Reject,
    ProcessPartial,
}

/// What parses a request's body.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Processor {
    Form,
    Multipart,
    Json,
    Xml,
}

/// A set of the letters that `SecAuditLogParts` takes.
#[derive(Clone, Copy)]
pub(crate) struct AuditParts(u32);

#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub(crate) engine: Option<Engine>,
    pub(crate) reads_request_body: Option<bool>,
    pub(crate) request_limit: Option<usize>,
    pub(crate) no_files_limit: Option<usize>,
    pub(crate) request_limit_action: Option<LimitAction>,
    pub(crate) json_depth: Option<usize>,
    pub(crate) arguments_limit: Option<usize>,
    pub(crate) argument_separator: Option<u8>,
    pub(crate) upload_file_limit: Option<usize>,
    pub(crate) reads_response_body: Option<bool>,
    pub(crate) response_limit: Option<usize>,
    pub(crate) response_limit_action: Option<LimitAction>,
    /// Without any, all types are read.
    pub(crate) response_types: Vec<String>,
    pub(crate) fits_best: bool,
    pub(crate) debug_level: Option<usize>,
    pub(crate) components: Vec<String>,
    pub(crate) audit: AuditSettings,
}

#[derive(Clone, Default)]
pub(crate) struct AuditSettings {
    pub(crate) engine: Option<AuditEngine>,
    pub(crate) parts: Option<AuditParts>,
    pub(crate) relevant_status: Option<Arc<Pattern>>,
}

impl Settings {
    /// These settings, with those of `other` where these say nothing.
    pub(crate) fn or(&self, other: &Self) -> Self {
        Self {
            engine: self.engine.or(other.engine),
            reads_request_body: self.reads_request_body.or(other.reads_request_body),
            request_limit: self.request_limit.or(other.request_limit),
            no_files_limit: self.no_files_limit.or(other.no_files_limit),
            request_limit_action: self.request_limit_action.or(other.request_limit_action),
            json_depth: self.json_depth.or(other.json_depth),
            arguments_limit: self.arguments_limit.or(other.arguments_limit),
            argument_separator: self.argument_separator.or(other.argument_separator),
            upload_file_limit: self.upload_file_limit.or(other.upload_file_limit),
            reads_response_body: self.reads_response_body.or(other.reads_response_body),
            response_limit: self.response_limit.or(other.response_limit),
            response_limit_action: self.response_limit_action.or(other.response_limit_action),
            response_types: union(&self.response_types, &other.response_types),
            fits_best: self.fits_best || other.fits_best,
            debug_level: self.debug_level.or(other.debug_level),
            components: union(&self.components, &other.components),
            audit: self.audit.or(&other.audit),
        }
    }

    pub(crate) fn request_limit(&self) -> usize {
        self.request_limit.unwrap_or(REQUEST_LIMIT)
    }

    pub(crate) fn no_files_limit(&self) -> usize {
        self.no_files_limit.unwrap_or(NO_FILES_LIMIT)
    }

    pub(crate) fn response_limit(&self) -> usize {
        self.response_limit.unwrap_or(RESPONSE_LIMIT)
    }

    pub(crate) fn argument_separator(&self) -> u8 {
        self.argument_separator.unwrap_or(b'&')
    }
}

fn union(one: &[String], other: &[String]) -> Vec<String> {
    let mut all = [one, other].concat();
    all.sort();
    all.dedup();
    all
}

impl AuditSettings {
    pub(crate) fn or(&self, other: &Self) -> Self {
        Self {
            engine: self.engine.or(other.engine),
            parts: self.parts.or(other.parts),
            relevant_status: self.relevant_status.clone().or_else(|| other.relevant_status.clone()),
        }
    }
}

impl Processor {
    pub(crate) const NAMES: &[(&str, Self)] = &[
        ("URLENCODED", Self::Form),
        ("MULTIPART", Self::Multipart),
        ("JSON", Self::Json),
        ("XML", Self::Xml),
    ];

    pub(crate) fn name(self) -> &'static str {
        Self::NAMES[self as usize].0
    }
}

impl AuditParts {
    /// libmodsecurity adds the request's body, which would put passwords into the log unasked.
    pub(crate) const DEFAULT: Self = Self(bit(b'B') | bit(b'F') | bit(b'H'));

    pub(crate) fn parse(letters: &str) -> Option<Self> {
        let mut parts = 0;
        for letter in letters.to_ascii_uppercase().bytes() {
            if !matches!(letter, b'A'..=b'K' | b'Z') {
                return None;
            }
            parts |= bit(letter);
        }
        Some(Self(parts))
    }

    pub(crate) fn has(self, letter: u8) -> bool {
        self.0 & bit(letter) != 0
    }

    pub(crate) fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(crate) fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

const fn bit(letter: u8) -> u32 {
    1 << (letter - b'A')
}
