//! Finds the cause behind what a parser complains of.

use std::ops::Range;

use super::{MAX_EXPANDED, MAX_LEVELS, Manifest, Mistake};

pub(super) const RENDER: &str =
    "Render it first, as in helm template CHART | narthex check -f -, or with envsubst";

pub(super) fn of_syntax(manifest: &Manifest, error: &serde_saphyr::Error) -> Mistake {
    let text = &manifest.text;
    let reported =
        error.location().and_then(|at| at.span().byte_offset()).unwrap_or_default() as usize;
    let reported = text.floor_char_boundary(reported);
    // Each cause can trip the parser some lines before or after the place where it stands.
    let mut lines = lines_of(text, document_at(text, reported));
    let template = lines.clone().find_map(|(at, line)| Some(at + template_in(line)?));
    let is_json = text.trim_start().starts_with('{');
    let tab = lines.find_map(|(at, line)| {
        if is_json {
            return None;
        }
        let indentation = &line[..line.len() - line.trim_start_matches([' ', '\t', '-']).len()];
        Some(at + indentation.find('\t')?)
    });
    // The parser has several forms for each of its limits, and wraps some in others.
    let complaint = error.to_string();
    let mentions = |words: &[&str]| words.iter().any(|word| complaint.contains(word));
    let here = reported..reported + 1;
    let (span, problem, fix) = match (template, tab) {
        _ if mentions(&["breached: Depth", "recursion limit"]) => (
            here,
            format!("this is nested more than {MAX_LEVELS} levels deep"),
            "Look for brackets that are never closed",
        ),
        _ if mentions(&["RecordedAnchor", "replay"]) => (
            here,
            format!("its anchors and aliases expand to more than {MAX_EXPANDED} values"),
            "Write out what they stand for",
        ),
        (None, None) if mentions(&["duplicate mapping key"]) => (
            here,
            "this key stands twice in one mapping".into(),
            "Remove one, or put --- between two objects",
        ),
        (Some(at), _) => {
            (at..at + 2, "this is a template that has not been rendered".into(), RENDER)
        }
        (_, Some(at)) => (
            at..at + 1,
            "this line is indented with a tab, which YAML does not allow".into(),
            "Indent with spaces",
        ),
        _ if text.contains('\0') => (0..0, "this is no text in UTF-8".into(), "Save it as UTF-8"),
        _ => {
            let problem = format!("this is not valid YAML or JSON: {complaint}");
            (here, problem, "Check the indentation, brackets and quotes here and just above")
        }
    };
    mistake(manifest, span, problem, fix.into())
}

/// `{{ .Values.x }}` can be valid YAML, and then looks like a value of the wrong type.
pub(super) fn in_context(
    manifest: &Manifest,
    span: Range<usize>,
    problem: String,
    fix: String,
) -> Mistake {
    let marked = manifest.mark(span.clone()).text;
    let is_template = fix != RENDER
        && marked.is_some_and(|(line, _)| template_in(&line).is_some() || line.contains(": ${"));
    if is_template {
        let problem = format!("{problem}, as this is a template that has not been rendered");
        return mistake(manifest, span, problem, RENDER.into());
    }
    mistake(manifest, span, problem, fix)
}

fn mistake(manifest: &Manifest, span: Range<usize>, problem: String, fix: String) -> Mistake {
    let text = &manifest.text;
    let around = text.floor_char_boundary(span.start);
    let mut excerpt = manifest.mark(span);
    // Output ends up in the logs of CI.
    let has_secret = |text: &str| text.contains("kind: Secret") || text.contains("\"Secret\"");
    if has_secret(&text[document_at(text, around)]) {
        excerpt.text = None;
    }
    Mistake { excerpt, problem, fix }
}

/// Where `{{` stands outside comments and quotes.
fn template_in(line: &str) -> Option<usize> {
    line.find("{{").filter(|&at| !line[..at].contains(['#', '"', '\'']))
}

fn document_at(text: &str, offset: usize) -> Range<usize> {
    let start = text[..offset].rfind("\n---").map_or(0, |at| at + 1);
    start..text[offset..].find("\n---").map_or(text.len(), |at| offset + at)
}

/// The lines in `range`, each with the offset at which it begins.
fn lines_of(text: &str, range: Range<usize>) -> impl Iterator<Item = (usize, &str)> + Clone {
    text[range.clone()].split_inclusive('\n').scan(range.start, |at, line| {
        *at += line.len();
        Some((*at - line.len(), line))
    })
}
