//! Takes the requests of an access log through the routes, and counts those that would fare otherwise.

mod change;
mod format;
mod judge;
mod logged;
mod text;
mod upstreams;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use narthex_model::Diagnosis;
use serde::Serialize;

use self::change::{Change, ChangeKind, shortened};
use self::judge::{Judge, Judgement};
use self::logged::Logged;
use crate::input::Input;

/// Twice the largest head that nginx takes by default, were each byte of it escaped.
const MAX_LINE: u64 = 256 * 1024;
/// Changes of further kinds are only counted, so that memory stays the same for any log.
const MAX_CHANGES: usize = 1000;

/// Its JSON is an interface: fields may be added, and none changes.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Replay {
    same: usize,
    elsewhere: usize,
    refused: usize,
    undecided: usize,
    other_lines: usize,
    /// The refusals come first, and then the more frequent.
    changes: Vec<Counted>,
}

#[derive(Serialize)]
struct Counted {
    #[serde(flatten)]
    change: Change,
    #[serde(flatten)]
    seen: Seen,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Seen {
    requests: usize,
    first_line: usize,
    /// The method and path of the first. A query can hold credentials.
    example: String,
}

impl Replay {
    /// `is_unseen` tells the diagnoses that only miss an object which the input leaves out.
    pub(crate) fn of(
        input: &Input,
        path: &Path,
        is_unseen: &dyn Fn(&Diagnosis) -> bool,
    ) -> anyhow::Result<Self> {
        let judges = input.compilations.iter().map(|it| Judge::new(&it.compiled, is_unseen));
        let (judges, failures): (Vec<_>, Vec<_>) = judges.partition(Result::is_ok);
        // The log is that of one installation, so another's need not be usable.
        let judges = if judges.is_empty() { failures } else { judges };
        let judges = judges.into_iter().collect::<Result<Vec<_>, _>>()?;

        let cannot_read = || format!("cannot read {}", path.display());
        let source: Box<dyn Read> = if path == "-" {
            Box::new(io::stdin().lock())
        } else {
            Box::new(File::open(path).with_context(cannot_read)?)
        };
        let decoded = DecodeReaderBytesBuilder::new().strip_bom(true).build(source);
        let replay = Self::read(BufReader::new(decoded), &judges).with_context(cannot_read)?;
        ensure!(
            replay.requests() > 0,
            "no line of {} is a request in the format of log-format-upstream. Give the installation's \
             ConfigMap with the manifests, and a log that is not compressed",
            path.display()
        );
        Ok(replay)
    }

    pub(crate) fn has_refusals(&self) -> bool {
        self.refused > 0
    }

    pub(crate) fn has_changes(&self) -> bool {
        self.refused + self.elsewhere > 0
    }

    fn requests(&self) -> usize {
        self.same + self.elsewhere + self.refused + self.undecided
    }

    fn read(mut log: impl BufRead, judges: &[Judge]) -> io::Result<Self> {
        let mut replay = Self::default();
        let mut changes = BTreeMap::<Change, Seen>::new();
        let mut line = Vec::new();
        for number in 1.. {
            line.clear();
            let length = log.by_ref().take(MAX_LINE).read_until(b'\n', &mut line)?;
            if length == 0 {
                break;
            }
            if length as u64 == MAX_LINE && !line.ends_with(b"\n") {
                log.skip_until(b'\n')?;
                replay.other_lines += 1;
                continue;
            }
            if line.trim_ascii().is_empty() {
                continue;
            }
            match judge(line.trim_ascii_end(), judges) {
                None => replay.other_lines += 1,
                Some((_, Judgement::Same)) => replay.same += 1,
                Some((_, Judgement::Undecided)) => replay.undecided += 1,
                Some((logged, Judgement::Changed(change))) => {
                    match change.kind {
                        ChangeKind::Elsewhere => replay.elsewhere += 1,
                        ChangeKind::Refused => replay.refused += 1,
                    }
                    if let Some(seen) = changes.get_mut(&change) {
                        seen.requests += 1;
                    } else if changes.len() < MAX_CHANGES {
                        changes.insert(*change, Seen::first(&logged, number));
                    }
                }
            }
        }
        replay.changes =
            changes.into_iter().map(|(change, seen)| Counted { change, seen }).collect();
        replay.changes.sort_by_key(|it| (it.change.kind, std::cmp::Reverse(it.seen.requests)));
        Ok(replay)
    }
}

impl Seen {
    fn first(logged: &Logged, line: usize) -> Self {
        let target = String::from_utf8_lossy(&logged.request.target);
        let path = target.split('?').next().unwrap_or_default();
        let example = shortened(&format!("{} {path}", logged.request.method));
        Self { requests: 1, first_line: line, example }
    }
}

/// Of several installations, the one that has a rule for the request speaks for it.
fn judge<'a>(line: &'a [u8], judges: &'a [Judge]) -> Option<(Logged<'a>, Judgement)> {
    let judged = judges.iter().filter_map(|judge| {
        let logged = Logged::read(&judge.format, line)?;
        let judgement = judge.judge(&logged);
        Some((logged, judgement))
    });
    judged.min_by_key(|(_, judgement)| match judgement {
        Judgement::Same => 0,
        Judgement::Changed(change) if change.object.is_some() => 1,
        Judgement::Undecided => 2,
        Judgement::Changed(_) => 3,
    })
}
