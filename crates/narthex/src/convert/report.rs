//! What a user has to know before applying a conversion.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};

use narthex_compile::Kind;
use narthex_compile::conversion::Conversion;
use narthex_model::{ObjectKind, ObjectRef};
use serde::Serialize;

use super::compare::{Comparison, Difference};
use crate::input::CompiledInput;
use crate::output::{count, inert};

/// How many entries of one list the text shows. The JSON has all.
const MAX_SHOWN: usize = 100;
/// How many names a note lists.
const MAX_NAMED: usize = 5;

/// Its JSON is an interface: fields may be added, and none changes.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Report {
    /// How many were walked through both forms.
    requests: usize,
    converted: Vec<Converted>,
    left_out: Vec<LeftOut>,
    /// The Ingresses among the printed objects.
    kept: Vec<Kept>,
    pub(super) differences: Vec<Difference>,
    notes: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Converted {
    namespace: String,
    name: String,
    needs_route_settings: bool,
}

#[derive(Serialize)]
struct LeftOut {
    namespace: String,
    name: String,
    reason: String,
}

#[derive(Serialize)]
struct Kept {
    namespace: String,
    name: String,
    purposes: Vec<String>,
}

impl Report {
    pub(super) fn new(
        input: &CompiledInput,
        assumed: &[ObjectRef],
        conversion: Conversion,
        comparison: Comparison,
    ) -> Self {
        let mut notes = notes_on_input(input, assumed, &conversion);
        notes.extend(notes_on_result(input, &conversion, &comparison));
        let converted =
            conversion.converted.into_iter().map(|(name, needs_route_settings)| Converted {
                namespace: name.namespace().into(),
                name: name.name().into(),
                needs_route_settings,
            });
        let left_out = conversion.left_out.into_iter().map(|(name, reason)| LeftOut {
            namespace: name.namespace().into(),
            name: name.name().into(),
            reason,
        });
        let kept = conversion.kept.into_iter().map(|(name, purposes)| Kept {
            namespace: name.namespace().into(),
            name: name.name().into(),
            purposes,
        });
        Self {
            requests: comparison.requests,
            converted: converted.collect(),
            left_out: left_out.collect(),
            kept: kept.collect(),
            differences: comparison.differences.into_values().collect(),
            notes,
        }
    }

    pub(crate) fn exit_status(&self) -> u8 {
        u8::from(!self.differences.is_empty() || !self.left_out.is_empty())
    }
}

fn notes_on_input(
    input: &CompiledInput,
    assumed: &[ObjectRef],
    conversion: &Conversion,
) -> Vec<String> {
    let mut notes = Vec::new();
    if input.options.assumes_settings {
        notes.push("The controller's ConfigMap is not among the files, so its defaults are assumed and snippets are allowed".into());
    }
    if !assumed.is_empty() {
        notes.push(format!("What is out of sight is taken to be valid: {}", some(assumed)));
    }
    if let Some(namespace) = &input.options.watch_namespace {
        notes.push(format!("Only the namespace {namespace} was read. A host that others have too must be converted with them"));
    }
    let ingresses = input.objects.iter().filter(|it| it.kind() == Kind::Ingress);
    let others = ingresses.map(|object| &object.name).filter(|name| {
        !conversion.converted.contains_key(*name) && !conversion.left_out.contains_key(*name)
    });
    let others = Vec::from_iter(others);
    if !others.is_empty() {
        notes.push(format!(
            "Ingresses of other classes, of cert-manager and of an earlier conversion stay as they are: {}",
            some(&others)
        ));
    }
    notes
}

fn notes_on_result(
    input: &CompiledInput,
    conversion: &Conversion,
    comparison: &Comparison,
) -> Vec<String> {
    let mut notes = Vec::new();
    let existing = input.objects.iter().map(|object| (object.kind().info().name, &object.name));
    let existing = BTreeSet::from_iter(existing);
    let is_there = |object: &&ObjectRef| existing.contains(&(object.kind.kind, &object.name));
    let replaced = Vec::from_iter(conversion.objects.iter().filter(is_there));
    if !replaced.is_empty() {
        notes.push(format!("Applying replaces objects that exist: {}", some(&replaced)));
    }
    for (key, ingresses) in &conversion.dropped {
        let advice = match key.split_once('/') {
            Some(("cert-manager.io", _) | ("kubernetes.io", "tls-acme")) => {
                ". cert-manager deletes a Certificate with its Ingress, and then renews it no more"
            }
            Some((_, "ssl-passthrough")) => ". If passthrough is on, give --enable-ssl-passthrough",
            _ => "",
        };
        notes.push(format!(
            "The annotation {key} is not carried over from {}{advice}",
            some(ingresses)
        ));
    }
    if !comparison.probed.is_empty() {
        notes.push(format!(
            "Where no rule takes them, narthex's own {} and /nginx_status come to answer: {}",
            input.options.health_check_path,
            some(&Vec::from_iter(&comparison.probed))
        ));
    }
    if conversion.objects.iter().filter(|it| it.kind == ObjectKind::GATEWAY).count() > 1 {
        notes.push("A request over a TLS connection that was made for another listener's name gets 421, upon which browsers connect anew".into());
    }
    notes
}

fn some(all: &[impl Display]) -> String {
    let named = Vec::from_iter(all.iter().take(MAX_NAMED).map(ToString::to_string)).join(", ");
    match all.len().saturating_sub(MAX_NAMED) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}

/// Each entry is a paragraph, of which only the first line is not indented.
fn list(
    f: &mut fmt::Formatter<'_>,
    entries: impl ExactSizeIterator<Item = Vec<String>>,
) -> fmt::Result {
    let more = entries.len().saturating_sub(MAX_SHOWN);
    for lines in entries.take(MAX_SHOWN) {
        let lines = Vec::from_iter(lines.iter().map(|line| inert(line)));
        writeln!(f, "{}\n", lines.join("\n  "))?;
    }
    if more > 0 {
        writeln!(f, "There are {more} more, which -o json lists.\n")?;
    }
    Ok(())
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        list(f, self.differences.iter().map(Difference::lines))?;
        let left_out = |LeftOut { namespace, name, reason }: &LeftOut| {
            let reason = format!("{}.", reason.trim_end_matches('.'));
            vec![format!("left out: Ingress {namespace}/{name} has to stay"), reason]
        };
        list(f, self.left_out.iter().map(left_out))?;
        let kept = |Kept { namespace, name, purposes }: &Kept| {
            vec![
                format!(
                    "kept: the new Ingress {namespace}/{name} has no paths, and holds for the host's routes"
                ),
                format!("It is there for {}. Do not delete it.", purposes.join(", ")),
            ]
        };
        list(f, self.kept.iter().map(kept))?;
        list(f, self.notes.iter().map(|note| vec![format!("note: {note}.")]))?;

        let with_settings = self.converted.iter().filter(|it| it.needs_route_settings).count();
        writeln!(
            f,
            "{} converted, {with_settings} with RouteSettings, and {} left out. {} in {}.",
            count(self.converted.len(), "Ingress", "Ingresses"),
            self.left_out.len(),
            count(self.differences.len(), "difference", "differences"),
            count(self.requests, "request", "requests"),
        )?;
        let mut by_namespace = BTreeMap::<_, Vec<_>>::new();
        for Converted { namespace, name, .. } in self.converted.iter().take(MAX_SHOWN) {
            by_namespace.entry(namespace).or_default().push(name.as_str());
        }
        if self.converted.len() > MAX_SHOWN {
            writeln!(
                f,
                "Once the routes are accepted, delete the Ingresses that -o json lists as converted."
            )?;
        } else if !by_namespace.is_empty() {
            writeln!(f, "Once the routes are accepted:")?;
            for (namespace, names) in by_namespace {
                let command = format!("kubectl delete ingress -n {namespace} {}", names.join(" "));
                writeln!(f, "  {}", inert(&command))?;
            }
        }
        Ok(())
    }
}

impl Difference {
    fn lines(&self) -> Vec<String> {
        let subject = match &self.ingress {
            Some(name) => format!("Ingress {name}"),
            None => format!("host {}", self.host),
        };
        vec![
            format!("differs: a request to {subject}, in {}", self.aspect),
            format!("request: {}", self.request),
            format!("before:  {}", self.before),
            format!("after:   {}", self.after),
        ]
    }
}
