//! The recent failures and the last hour's figures, as the status page and its JSON have them.

use std::collections::BTreeMap;

use jiff::Timestamp;
use narthex_model::FailureReason;
use narthex_proxy::{FailureStory, Meters, Minute};
use serde::{Deserialize, Serialize};

use super::filter::Filter;
use crate::state::replica_name;

/// What stands in the place of a reason if the pod itself answered with 5xx.
const POD_ERROR: &str = "pod_5xx";

/// A text that is unknown is empty.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct FailureRow {
    pub(crate) replica: String,
    /// Its place among that replica's failures.
    pub(crate) number: u64,
    pub(crate) time: Timestamp,
    pub(crate) reason: String,
    pub(crate) meaning: String,
    pub(crate) status: Option<u16>,
    pub(crate) request_id: String,
    pub(crate) client: String,
    pub(crate) method: String,
    pub(crate) host: String,
    pub(crate) path: String,
    pub(crate) kind: String,
    pub(crate) object: String,
    pub(crate) service: String,
    pub(crate) pod: String,
    pub(crate) by: String,
    pub(crate) detail: String,
    pub(crate) attempts: Vec<String>,
}

/// The failures that a replica has had after a given one.
#[derive(Serialize, Deserialize)]
pub(crate) struct NewFailures {
    /// The number of the replica's latest failure. If it falls, the replica has started anew.
    pub(crate) last: u64,
    /// How many of them are no longer kept.
    pub(crate) missed: u64,
    /// The oldest comes first.
    pub(crate) items: Vec<FailureRow>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct MinuteRow {
    /// In seconds since 1970.
    pub(crate) start: i64,
    pub(crate) requests: u64,
    /// By reason.
    pub(crate) failures: BTreeMap<String, u64>,
    /// How many responses of pods began within so many microseconds, and not within fewer.
    pub(crate) latencies: BTreeMap<u64, u64>,
}

impl FailureRow {
    pub(super) fn of(story: &FailureStory) -> Self {
        let object = story.object.as_ref();
        Self {
            replica: replica_name().into(),
            number: story.number,
            time: story.time.try_into().unwrap_or_default(),
            reason: reason_name(story.reason).into(),
            meaning: story
                .reason
                .map_or("The pod answered with an error", FailureReason::meaning)
                .into(),
            status: story.status,
            request_id: story.request_id.clone(),
            client: story.client.to_string(),
            method: story.method.clone(),
            host: story.host.clone(),
            path: story.path.clone(),
            kind: object.map_or("", |object| object.kind.kind).into(),
            object: object.map(|object| object.name.to_string()).unwrap_or_default(),
            service: story.service.clone(),
            pod: story.pod.clone(),
            by: story.by.clone(),
            detail: story.detail.clone(),
            attempts: story.attempts.clone(),
        }
    }

    /// Such as `GET shop.example.com/cart`.
    pub(crate) fn request(&self) -> String {
        let Self { method, host, path, .. } = self;
        match (method.is_empty(), host.is_empty()) {
            (true, true) => "a connection".into(),
            (true, false) => format!("a connection to {host}"),
            (false, _) => format!("{method} {host}{path}"),
        }
    }

    /// What has happened to it, in sentences.
    pub(crate) fn story(&self) -> Vec<String> {
        let first = match self.detail.as_str() {
            "" => self.meaning.clone(),
            detail => format!("{}: {detail}", self.meaning),
        };
        let by = if self.by.is_empty() { None } else { Some(format!("By {}", self.by)) };
        let attempts = self.attempts.iter().map(|attempt| format!("Tried {attempt}"));
        [first].into_iter().chain(by).chain(attempts).collect()
    }

    /// Who and what it concerns, each with a label.
    pub(crate) fn facts(&self) -> impl Iterator<Item = (&str, &str)> {
        let all: [(&str, &str); 5] = [
            (&self.kind, &self.object),
            ("Service", &self.service),
            ("client", &self.client),
            ("request", &self.request_id),
            ("replica", &self.replica),
        ];
        all.into_iter().filter(|(_, value)| !value.is_empty())
    }
}

impl Filter {
    pub(super) fn finds(&self, story: &FailureStory) -> bool {
        let FailureStory { request_id, host, path, service, pod, attempts, .. } = story;
        let mut texts = [request_id, host, path, service, pod].into_iter().chain(attempts);
        texts.any(|text| self.is_in(text))
            || self.is_in(reason_name(story.reason))
            || self.is_in(&story.client.to_string())
            || story.object.as_ref().is_some_and(|object| self.is_in(&object.to_string()))
    }
}

impl NewFailures {
    /// Without `after` it has none, and only tells where the next will begin.
    pub(crate) fn of(meters: Option<&Meters>, after: Option<u64>, filter: &str) -> Self {
        let mut stories = meters.map(Meters::recent_failures).unwrap_or_default();
        let last = stories.first().map_or(0, |story| story.number);
        let after = after.map_or(last, |after| if after > last { 0 } else { after });
        stories.retain(|story| story.number > after);
        let filter = Filter::new(filter);
        let found = stories.iter().rev().filter(|story| filter.finds(story));
        Self {
            last,
            missed: last - after - stories.len() as u64,
            items: found.map(|story| FailureRow::of(story)).collect(),
        }
    }
}

impl MinuteRow {
    pub(super) fn of(Minute { start, requests, failures, latencies }: Minute) -> Self {
        let failures =
            failures.into_iter().map(|(reason, count)| (reason_name(reason).into(), count));
        Self { start: start as i64, requests, failures: failures.collect(), latencies }
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.requests += other.requests;
        for (reason, count) in &other.failures {
            *self.failures.entry(reason.clone()).or_default() += count;
        }
        for (bound, count) in &other.latencies {
            *self.latencies.entry(*bound).or_default() += count;
        }
    }

    /// The time within which this share of the responses began.
    pub(crate) fn latency_seconds(&self, share: f64) -> Option<f64> {
        let wanted = self.latencies.values().sum::<u64>() as f64 * share;
        let mut seen = 0;
        let (bound, _) = self.latencies.iter().find(|(_, count)| {
            seen += **count;
            seen as f64 >= wanted
        })?;
        Some(*bound as f64 / 1e6)
    }

    /// The commonest comes first.
    pub(crate) fn reasons(&self) -> Vec<(&str, u64)> {
        let mut all =
            Vec::from_iter(self.failures.iter().map(|(reason, count)| (&**reason, *count)));
        all.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        all
    }
}

fn reason_name(reason: Option<FailureReason>) -> &'static str {
    reason.map_or(POD_ERROR, FailureReason::name)
}
