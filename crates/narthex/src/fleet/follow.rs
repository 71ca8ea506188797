//! Prints the failures of all replicas as they happen.

use std::collections::HashMap;
use std::io::{self, Write};
use std::time::Duration;

use super::text::FailureLine;
use super::{Fleet, ask_all};
use crate::output::{Format, inert};
use crate::overview::{FailureRow, NewFailures, Query};

const INTERVAL: Duration = Duration::from_millis(500);

/// How far one replica has been followed.
#[derive(Default)]
struct Position {
    last: Option<u64>,
    is_silent: bool,
}

/// Failures go to standard output, and news of the replicas to standard error. It ends only when
/// nobody reads on.
pub(crate) async fn follow(fleet: &Fleet, query: &Query, format: Format) -> anyhow::Result<()> {
    let mut replicas = fleet.discovery.replicas().await?;
    let mut positions =
        HashMap::from_iter(replicas.iter().map(|it| (it.name.clone(), Position::default())));
    let mut is_announced = false;
    loop {
        let answers = ask_all(&replicas, |replica| {
            // All that a new replica has seen is news, unlike the past of one that was there.
            let after =
                positions.get(&replica.name).map_or(Some(0), |position: &Position| position.last);
            let after = after.map(|number| number.to_string()).unwrap_or_default();
            format!("/api/failures?{}", query.clone().with("after", after))
        });
        let answers = answers.await;
        let mut failures = Vec::new();
        for (replica, answer) in replicas.iter().zip(answers) {
            let first = Position { last: Some(0), is_silent: false };
            let position = positions.entry(replica.name.clone()).or_insert(first);
            failures.extend(position.advance(&replica.name, answer));
        }
        if !std::mem::replace(&mut is_announced, true) {
            let names = Vec::from_iter(replicas.iter().map(|replica| replica.name.as_str()));
            tell(&format!("following {}", names.join(", ")));
        }
        failures.sort_by_key(|failure| failure.time);
        match print(&failures, format) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(()),
            outcome => outcome?,
        }
        tokio::time::sleep(INTERVAL).await;
        // Without the API server, the connections that are open may still work.
        replicas = fleet.discovery.replicas().await.unwrap_or(replicas);
        let is_there = |name: &String| replicas.iter().any(|replica| replica.name == *name);
        for (name, _) in HashMap::<_, _>::extract_if(&mut positions, |name, _| !is_there(name)) {
            tell(&format!("{name} is gone"));
        }
    }
}

impl Position {
    fn advance(&mut self, name: &str, answer: Result<NewFailures, String>) -> Vec<FailureRow> {
        let was_silent = std::mem::replace(&mut self.is_silent, answer.is_err());
        let NewFailures { last, missed, mut items } = match answer {
            Ok(news) => news,
            Err(_) if was_silent => return Vec::new(),
            Err(why) => {
                tell(&format!("{name} does not answer: {why}"));
                return Vec::new();
            }
        };
        if was_silent {
            tell(&format!("{name} answers now"));
        }
        if missed > 0 {
            tell(&format!("{name} had {missed} more failures than it keeps"));
        }
        self.last = Some(last);
        items.iter_mut().for_each(|failure| name.clone_into(&mut failure.replica));
        items
    }
}

fn print(failures: &[FailureRow], format: Format) -> io::Result<()> {
    let mut out = anstream::stdout().lock();
    for failure in failures {
        match format {
            Format::Text => writeln!(out, "{}", FailureLine(failure))?,
            Format::Json => writeln!(out, "{}", serde_json::to_string(failure)?)?,
        }
    }
    out.flush()
}

fn tell(news: &str) {
    eprintln!("{}", inert(news));
}
