//! `narthex status`: how all replicas fare.

use std::io::IsTerminal;
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use narthex_controller::Pods;
use tokio::net::TcpListener;

use crate::admin::{server, status};
use crate::fleet::{Discovery, Fleet, Report, follow};
use crate::output::Format;
use crate::overview::Query;

pub(crate) const EXAMPLES: &str = "\
Examples:
  narthex status
  narthex status 7f3c9a61d2b84e05        # what became of the request with this ID
  narthex status --follow shop.example.com
  narthex status --open

It exits with 1 if a replica does not answer, and with 2 if it finds none.";

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Show only what concerns this URL, host, object, Service, pod, reason or request ID
    filter: Option<String>,
    /// Print failed requests as they happen
    #[arg(short, long)]
    follow: bool,
    /// Serve the status page for all replicas on this machine, and open it in a browser
    #[arg(long, conflicts_with_all = ["follow", "output"])]
    open: bool,
    /// The port for --open, instead of any that is free
    #[arg(long, value_name = "PORT", requires = "open")]
    port: Option<u16>,
    /// The form of the result
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    /// The namespace of narthex's pods, instead of searching all
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,
    /// The labels of narthex's pods, where there are several installations
    #[arg(short = 'l', long, value_name = "LABELS")]
    selector: Option<String>,
    /// How to reach the cluster, instead of $KUBECONFIG or ~/.kube/config
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The context of the kubeconfig, instead of its current one
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// Ask the status page at this address, and no cluster. Repeat it for more replicas
    #[arg(long, value_name = "HOST:PORT", conflicts_with_all = ["namespace", "selector", "kubeconfig", "context"])]
    address: Vec<String>,
}

pub(crate) async fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let Arguments { filter, output, namespace, selector, kubeconfig, context, address, .. } =
        arguments;
    let fleet = Fleet::new(if address.is_empty() {
        let pods = Pods::new(kubeconfig.as_deref(), context.as_deref())?;
        Discovery::among(pods, namespace, selector)
    } else {
        Discovery::at(address)
    });
    let query = Query::default().with("q", filter.unwrap_or_default());
    if arguments.follow {
        follow(&fleet, &query, output).await?;
        return Ok(ExitCode::SUCCESS);
    }
    // With --open too, a cluster that cannot be read is an error at once.
    let overview = fleet.join(&query.clone().with("whole", 1)).await?;
    if arguments.open {
        serve(fleet, &query, arguments.port.unwrap_or(0)).await?;
        return Ok(ExitCode::SUCCESS);
    }
    let all_answer = overview.replicas.iter().all(|replica| replica.answers);
    output.print(&Report { overview, is_filtered: !query.get("q").is_empty() })?;
    Ok(if all_answer { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn serve(fleet: Fleet, query: &Query, port: u16) -> anyhow::Result<()> {
    let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
    let socket = socket.with_context(|| format!("cannot listen on port {port} (--port)"))?;
    let url = format!("http://{}/?{query}", socket.local_addr()?);
    let url = url.trim_end_matches('?');
    println!("The status of all replicas is at {url} until you press Ctrl-C.");
    if std::io::stdout().is_terminal()
        && let Err(error) = open::that_detached(url)
    {
        eprintln!("No browser could be opened: {error}");
    }
    server::serve(socket, status::handler(fleet, true)).await;
    Ok(())
}
