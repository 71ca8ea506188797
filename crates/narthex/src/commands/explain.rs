//! `narthex explain`: one request's route, without sending it.

use std::fs;
use std::net::IpAddr;

use anyhow::{Context, bail};
use narthex_model::explain::Audience;

use crate::explain::{ExplainRequest, Explained};
use crate::input::{AbsentServices, InputArguments};
use crate::output::Format;
use crate::state::ServingState;

pub(crate) const EXAMPLES: &str = "\
Examples:
  narthex explain https://shop.example.com/cart
  narthex explain -X POST -H 'Cookie: beta=always' http://shop.example.com/api -f manifests/";

#[derive(clap::Args)]
#[command(override_usage = "narthex explain [OPTIONS] <URL>")]
pub(crate) struct Arguments {
    /// The request's URL, such as https://shop.example.com/cart
    url: Option<String>,
    /// The request's method, instead of GET, or of POST if it has a body
    #[arg(short = 'X', long = "request", value_name = "METHOD")]
    method: Option<String>,
    /// A header of the request. Repeat it for more
    #[arg(short = 'H', long = "header", value_name = "NAME: VALUE")]
    headers: Vec<String>,
    /// The request's body, for a firewall to inspect
    #[arg(short, long, value_name = "TEXT|@FILE", allow_hyphen_values = true)]
    data: Option<String>,
    /// The address that the request comes from, instead of 203.0.113.1
    #[arg(long, value_name = "ADDRESS")]
    client_ip: Option<IpAddr>,
    /// The ALB or Gateway that gets the request, such as group/site or gateway/shop/edge, where several could
    #[arg(long, value_name = "BALANCER")]
    via: Option<String>,
    /// The form of the result
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    pub(crate) source: InputArguments,
}

pub(crate) async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let Arguments { url, method, headers, data, client_ip, via, output, mut source } = arguments;
    let url = url.or_else(|| source.take_url());
    let url = url.context("name the request's URL, such as https://shop.example.com/cart")?;
    let method = method.as_deref().unwrap_or(if data.is_some() { "POST" } else { "GET" });
    let mut request =
        ExplainRequest::new(&url, method, headers.iter().map(String::as_str), client_ip, via)?;
    if let Some(data) = data {
        request = request.with_body(match data.strip_prefix('@') {
            Some(path) => fs::read(path).with_context(|| format!("cannot read {path}"))?,
            None => data.into(),
        });
    }
    let input = source.input(AbsentServices::Assume).await?;
    if let Some((file, mistake)) =
        input.documents.as_ref().and_then(|documents| documents.mistakes().next())
    {
        bail!("{}:{}: {}. {}", file.name, mistake.excerpt.line, mistake.problem, mistake.fix);
    }
    let answers = input.compilations.iter().map(|compilation| {
        request.answer(&ServingState::without_traffic(&compilation.compiled), Audience::Author)
    });
    // Of several installations, the one that has a rule for the request has most to say.
    let best = answers.min_by_key(|answer| match answer {
        Ok(Explained { object: Some(_), .. }) => 0,
        Ok(_) => 1,
        Err(_) => 2,
    });
    Ok(output.print(&best.context("nothing was compiled")??)?)
}
