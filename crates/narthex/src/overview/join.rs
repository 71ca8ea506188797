//! Makes one overview of those of all replicas.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{DIAGNOSES, FAILURES, MinuteRow, Overview, Query, ReplicaRow, RouteRow};
use crate::state::RedactedDiagnosis;

impl Overview {
    /// Each replica has been asked `query`, and for whole lists. It is given by name, with its
    /// answer or why there is none.
    pub(crate) fn join(answers: Vec<(String, Result<Self, String>)>, query: &Query) -> Self {
        let mut replicas = Vec::new();
        let mut overviews = Vec::new();
        for (name, answer) in answers {
            match answer {
                Ok(overview) => {
                    replicas.push(overview.as_replica(&name));
                    overviews.push((name, overview));
                }
                Err(why) => {
                    replicas.push(ReplicaRow { name, problem: Some(why), ..ReplicaRow::default() })
                }
            }
        }

        let mut diagnoses = Vec::new();
        let mut failures = Vec::new();
        let mut minutes = BTreeMap::<i64, MinuteRow>::new();
        for (name, overview) in &mut overviews {
            diagnoses.extend(overview.diagnoses.items.drain(..).map(|it| (it, name.clone())));
            for mut failure in overview.failures.items.drain(..) {
                failure.replica.clone_from(name);
                failures.push(failure);
            }
            for minute in &overview.timeline {
                let start = minute.start;
                minutes
                    .entry(start)
                    .or_insert(MinuteRow { start, ..MinuteRow::default() })
                    .add(minute);
            }
        }
        failures.sort_by_key(|failure| Reverse(failure.time));
        failures.truncate(FAILURES.whole);
        let diagnoses = distinct(diagnoses, overviews.len());

        // Replicas agree on what the manifests say, so any one can speak for the rest.
        let mut overviews = overviews.into_iter().map(|(_, overview)| overview);
        let mut joined = overviews.next().unwrap_or_default();
        for other in overviews {
            add_routes(&mut joined.routes.items, other.routes.items);
        }
        Self {
            time: Timestamp::now(),
            replicas,
            diagnoses: DIAGNOSES.page(diagnoses, query, |row| row),
            failures: FAILURES.page(failures, query, |row| row),
            timeline: minutes.into_values().collect(),
            ..joined
        }
    }
}

/// A diagnosis that not all replicas have names those that do, and comes before its like.
fn distinct(all: Vec<(RedactedDiagnosis, String)>, replicas: usize) -> Vec<RedactedDiagnosis> {
    let mut places = BTreeMap::new();
    let mut joined = Vec::<RedactedDiagnosis>::new();
    for (diagnosis, replica) in all {
        let place = *places.entry(diagnosis.clone()).or_insert(joined.len());
        if place == joined.len() {
            joined.push(diagnosis);
        }
        joined[place].replicas.push(replica);
    }
    for diagnosis in joined.iter_mut().filter(|it| it.replicas.len() == replicas) {
        diagnosis.replicas.clear();
    }
    joined.sort_by_key(|diagnosis| (!diagnosis.refuses, diagnosis.replicas.is_empty()));
    joined
}

fn add_routes(rows: &mut Vec<RouteRow>, others: Vec<RouteRow>) {
    let mut is_taken = vec![false; rows.len()];
    for other in others {
        let mut free = rows.iter_mut().zip(&mut is_taken).filter(|(_, is_taken)| !**is_taken);
        // A replica that is behind, or ahead, may have a rule that the others lack.
        let Some((row, is_taken)) = free.find(|(row, _)| row.is_same_rule(&other)) else {
            rows.push(other);
            continue;
        };
        *is_taken = true;
        row.trouble = row.trouble.max(other.trouble);
        row.diagnoses.extend(other.diagnoses);
        for destination in other.destinations {
            match row.destinations.iter_mut().find(|own| own.service == destination.service) {
                Some(own) => own.add(destination),
                None => row.destinations.push(destination),
            }
        }
    }
}

impl RouteRow {
    fn is_same_rule(&self, other: &Self) -> bool {
        self.entrance == other.entrance
            && self.kind == other.kind
            && self.object == other.object
            && self.test == other.test
    }
}
