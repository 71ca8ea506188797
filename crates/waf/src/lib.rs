//! A web application firewall that runs ModSecurity's rules. It does no I/O.
//!
//! A [`Library`] turns text into [`Block`]s, and blocks into a [`RuleSet`]. Each file is compiled
//! once, so a rule set holds little more than the order of its rules. A [`Transaction`] takes one
//! request and its response through the five phases.
//!
//! Where ModSecurity's versions differ, it follows libmodsecurity 3, unless that would let
//! something pass unread.

mod advice;
mod block;
mod body;
mod byte_set;
mod library;
mod parse;
mod pattern;
mod rule;
mod rule_set;
mod settings;
mod store;
mod transaction;
mod transform;

pub use advice::{Trial, try_request};
pub use block::{Block, Fault, FaultKind};
pub use library::{CORE_RULES, Files, Library, RECOMMENDED, RULE_FOLDERS};
pub use rule_set::RuleSet;
pub use transaction::{Cause, Header, Intervention, Match, Request, Transaction};
