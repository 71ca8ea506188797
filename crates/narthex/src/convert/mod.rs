//! Converts Ingresses to routes, and compares what narthex serves with the one and with the other.

mod compare;
mod facts;
mod forms;
mod patterns;
mod report;
mod requests;
mod stand_ins;
#[cfg(test)]
mod tests;
mod walk;
mod world;

use std::collections::BTreeSet;

use anyhow::{Context, bail, ensure};
use narthex_compile::Kind;

use self::forms::Forms;
pub(crate) use self::report::Report;
use crate::input::{CompiledInput, Input};

/// The objects as YAML, and the report on them.
pub(crate) fn convert(input: Input, class: &str) -> anyhow::Result<(String, Report)> {
    let Input { documents, compilations, unlisted, .. } = input;
    // What cannot be read may be an Ingress with a guard for a whole host.
    if let Some((file, mistake)) = documents.iter().flat_map(|it| it.mistakes()).next() {
        bail!("{}:{}: {}. {}", file.name, mistake.excerpt.line, mistake.problem, mistake.fix);
    }
    let mut input = the_controllers(compilations)?;
    ensure!(
        !input.compiled.has_unusable_settings,
        "narthex cannot use the ConfigMap. narthex check says why"
    );

    let may_read_secrets = !unlisted.contains(&Kind::Secret);
    let assumed = stand_ins::add(&mut input, documents.is_some(), may_read_secrets)?;
    let mut conversion = input.compiler.convert(class).context("cannot write the objects")?;
    let forms = Forms::of(&mut input, &conversion, class)?;
    let comparison = compare::compare(&forms, &conversion.ports);
    let yaml = std::mem::take(&mut conversion.yaml);
    Ok((yaml, Report::new(&input, &assumed, conversion, comparison)))
}

/// A class shares the address of one controller.
fn the_controllers(mut all: Vec<CompiledInput>) -> anyhow::Result<CompiledInput> {
    all.retain(|input| {
        let mut ingresses = input.objects.iter().filter(|object| object.kind() == Kind::Ingress);
        ingresses.any(|ingress| input.compiled.shares_address(&ingress.name))
    });
    let setups = BTreeSet::from_iter(all.iter().map(|CompiledInput { options, .. }| {
        (&options.controller_class, &options.ingress_class, &options.configmap)
    }));
    ensure!(
        setups.len() <= 1,
        "{} controllers have Ingresses here. Choose one with --controller-class, --ingress-class and --configmap",
        setups.len()
    );
    all.into_iter().next().context(
        "the input holds no Ingress of ingress-nginx. If its class has another name, give that with --ingress-class",
    )
}
