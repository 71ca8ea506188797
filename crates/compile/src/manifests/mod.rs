//! Reads objects from YAML or JSON, as `kubectl apply` would.

mod decode;
mod legacy;
mod mistakes;
mod outline;

use std::cell::OnceCell;
use std::ops::Range;

use narthex_model::{Diagnosis, FieldPath, Position, Segment, field};
use serde::de::DeserializeOwned;
use serde_json::Value;

use self::decode::{Decoded, Fault};
use self::outline::Outline;
use crate::Object;

/// How much of a long line is shown on each side of what is marked.
const MARGIN: usize = 100;
const MAX_LEVELS: usize = 64;
const MAX_EXPANDED: usize = 250_000;

#[derive(Debug, thiserror::Error)]
#[error("{line}: {message}")]
pub struct Error {
    pub line: u64,
    pub message: String,
}

/// One file's text. It can say where each part of an object was written.
pub struct Manifest {
    text: String,
    /// Positions cost time and memory, so they are read only once one is asked for.
    outlines: OnceCell<Vec<Outline>>,
    line_starts: OnceCell<Vec<usize>>,
}

/// Where an object stands in its file.
#[derive(Clone, PartialEq)]
pub struct Place {
    document: usize,
    /// The path through the lists that hold it.
    path: Vec<String>,
}

/// What one document, or one item of a list, turned out to be.
pub enum Entry {
    Object(Place, Object),
    /// An Ingress in a version that no cluster takes now, with its `v1` form as an object and as YAML.
    Outdated {
        place: Place,
        version: String,
        object: Object,
        yaml: String,
    },
    /// An object of a kind that compiling does not read.
    Other(Place, Value),
    /// YAML that was never meant to be an object, such as a chart's values.
    Foreign(Mistake),
    Mistake(Mistake),
}

pub struct Mistake {
    pub excerpt: Excerpt,
    pub problem: String,
    pub fix: String,
}

/// A part of one line.
#[derive(Clone)]
pub struct Excerpt {
    pub line: u64,
    pub column: u64,
    /// The line and the bytes in it that are meant, unless it may be part of a Secret.
    pub text: Option<(String, Range<usize>)>,
}

/// The objects that compiling reads, or the first error. Those of other kinds are passed over.
pub fn parse(bytes: &[u8]) -> Result<Vec<Object>, Error> {
    let manifest = Manifest::new(bytes);
    let object = |entry| match entry {
        Entry::Object(_, object) => Some(Ok(object)),
        Entry::Other(..) => None,
        Entry::Outdated { place, version, .. } => Some(Err(Error {
            line: manifest.excerpt(&place, &field!(apiVersion)).line,
            message: format!(
                "Kubernetes 1.22 removed {version}. Convert the Ingress to networking.k8s.io/v1, which narthex check prints"
            ),
        })),
        Entry::Foreign(mistake) | Entry::Mistake(mistake) => {
            let Mistake { excerpt, problem, fix } = mistake;
            Some(Err(Error { line: excerpt.line, message: format!("{problem}. {fix}") }))
        }
    };
    manifest.entries().into_iter().filter_map(object).collect()
}

impl Manifest {
    /// Reads UTF-8, or what a byte order mark says.
    pub fn new(bytes: &[u8]) -> Self {
        let text = encoding_rs::UTF_8.decode(bytes).0.into_owned();
        Self { text, outlines: OnceCell::new(), line_starts: OnceCell::new() }
    }

    /// A mistake in the syntax is the only entry of its file.
    pub fn entries(&self) -> Vec<Entry> {
        let documents = match self.documents::<Value>() {
            Ok(documents) => documents,
            Err(error) => return vec![Entry::Mistake(mistakes::of_syntax(self, &error))],
        };
        let mut entries = Vec::new();
        for (document, value) in documents.into_iter().enumerate() {
            self.collect(value, Place { document, path: Vec::new() }, &mut entries);
        }
        entries
    }

    /// Where a field was written, or as much of the path to it as was.
    pub fn excerpt(&self, place: &Place, field: &FieldPath) -> Excerpt {
        self.mark(self.span_of_field(place, field))
    }

    /// Where a diagnosis's field was written, or within a snippet, the directive that it is about.
    pub fn excerpt_for(&self, place: &Place, diagnosis: &Diagnosis) -> Excerpt {
        let field = self.span_of_field(place, &diagnosis.field);
        let directive = diagnosis.position.and_then(|at| self.directive(field.start, at));
        self.mark(directive.unwrap_or(field))
    }

    /// Only a literal block keeps a snippet's lines as they are in the file.
    fn directive(&self, key: usize, position: Position) -> Option<Range<usize>> {
        let line = position.line as usize;
        let column = position.column as usize;
        let (index, head) = self.line_at(key);
        self.text[head.clone()].trim_end().trim_end_matches(['-', '+']).strip_suffix('|')?;
        let first = self.text[head.end..].lines().find(|line| !line.trim().is_empty())?;
        let start = *self.line_starts.get()?.get(index + line)?;
        let indentation = first.len() - first.trim_start().len();
        let at = start + self.text[start..].char_indices().nth(indentation + column - 1)?.0;
        Some(at..at + self.text[at..].find([' ', ';', '\r', '\n'])?.max(1))
    }

    fn span_of_field(&self, place: &Place, field: &FieldPath) -> Range<usize> {
        let path = Vec::from_iter(field.segments().iter().map_while(|segment| match segment {
            Segment::Name(name) => Some(name.to_string()),
            Segment::Index(index) => Some(index.to_string()),
            Segment::Key(key) => Some(key.to_string()),
            Segment::Label(_) => None,
        }));
        self.span(place, &path)
    }

    fn documents<T: DeserializeOwned>(&self) -> Result<Vec<T>, serde_saphyr::Error> {
        let budget = serde_saphyr::budget! {
            max_documents: 1_000_000, max_nodes: 10_000_000, max_events: 40_000_000,
            max_aliases: 1_000_000, max_anchors: 1_000_000, max_merge_keys: 1_000_000,
            enforce_alias_anchor_ratio: false, max_depth: MAX_LEVELS,
            max_recorded_anchor_events: MAX_EXPANDED,
        };
        let aliases = serde_saphyr::alias_limits! { max_total_replayed_events: MAX_EXPANDED };
        let options =
            serde_saphyr::options! { with_snippet: false, budget: budget, alias_limits: aliases };
        serde_saphyr::from_multiple_with_options(&self.text, options)
    }

    fn collect(&self, value: Value, place: Place, entries: &mut Vec<Entry>) {
        let entry = match decode::any(value) {
            Ok(Decoded::List(items)) => {
                for (index, item) in items.into_iter().enumerate() {
                    let path = [&place.path[..], &["items".into(), index.to_string()]].concat();
                    self.collect(item, Place { path, ..place }, entries);
                }
                return;
            }
            Ok(Decoded::Object(object)) => Entry::Object(place, object),
            Ok(Decoded::Outdated { version, object, yaml }) => {
                Entry::Outdated { place, version, object, yaml }
            }
            Ok(Decoded::Other(value)) => Entry::Other(place, value),
            Err(Fault { path, problem, fix, is_foreign }) => {
                let span = self.span(&place, &path);
                let mistake = mistakes::in_context(self, span, problem, fix);
                if is_foreign { Entry::Foreign(mistake) } else { Entry::Mistake(mistake) }
            }
        };
        entries.push(entry);
    }

    fn span(&self, place: &Place, path: &[String]) -> Range<usize> {
        let outlines = self.outlines.get_or_init(|| self.documents().unwrap_or_default());
        let outline = outlines.get(place.document);
        outline.map_or(0..0, |outline| outline.span_of(&[&place.path, path].concat()))
    }

    /// The number of the line that holds a byte, counted from 0, and its bytes.
    fn line_at(&self, offset: usize) -> (usize, Range<usize>) {
        let starts = self.line_starts.get_or_init(|| {
            [0].into_iter().chain(self.text.match_indices('\n').map(|(at, _)| at + 1)).collect()
        });
        let index = starts.partition_point(|&start| start <= offset) - 1;
        (index, starts[index]..starts.get(index + 1).map_or(self.text.len(), |next| next - 1))
    }

    fn mark(&self, span: Range<usize>) -> Excerpt {
        let boundary = |at: usize| self.text.floor_char_boundary(at);
        let start = boundary(span.start);
        let (index, line) = self.line_at(start);
        let end = boundary(span.end.min(start + MARGIN)).clamp(start, line.end);
        let from = boundary(start.saturating_sub(MARGIN)).max(line.start);
        let shown = self.text[from..boundary(end + MARGIN).min(line.end)].trim_end();
        let marked = (start - from).min(shown.len())..(end - from).min(shown.len());
        // In JSON on one line, a Secret can be any object's neighbour.
        let is_cut = shown.len() + MARGIN < line.len();
        let may_show_secret = is_cut || shown.contains("\"Secret\"");
        let text = if may_show_secret { None } else { Some((shown.to_owned(), marked)) };
        Excerpt { line: index as u64 + 1, column: (start - line.start) as u64 + 1, text }
    }
}
