//! Long checks of narthex, and the pods and clients that they use. Run it through `scripts/`.

mod client;
mod load;
mod node;
mod pod;
mod shell;

use clap::Parser;

#[derive(Parser)]
enum Command {
    /// Run scenarios inside scripts/kube-node
    Node { names: Vec<String> },
    /// Be an application
    Pod(pod::Arguments),
    /// Send requests until standard input closes, and fail if any did
    Load(load::Arguments),
}

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Node { names } => node::run(&names),
        Command::Pod(arguments) => pod::run(arguments),
        Command::Load(arguments) => load::run(&arguments),
    }
}
