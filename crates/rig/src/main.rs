//! Long checks of narthex, and the pods and clients that they use. Run it through `scripts/`.

mod bench;
mod client;
mod cluster;
mod load;
mod node;
mod pod;
mod process;
mod shell;
mod soak;

use clap::Parser;

#[derive(Parser)]
enum Command {
    /// Run scenarios inside scripts/kube-node
    Node { names: Vec<String> },
    /// Measure narthex beside other proxies
    Bench(bench::Arguments),
    /// Keep narthex under traffic, changes and faults, and watch its memory and descriptors
    Soak { seconds: u64 },
    /// Be an application
    Pod(pod::Arguments),
    /// Send requests until standard input closes, and fail if any did
    Load(load::Arguments),
}

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Node { names } => node::run(&names),
        Command::Bench(arguments) => bench::run(arguments),
        Command::Soak { seconds } => soak::run(std::time::Duration::from_secs(seconds)),
        Command::Pod(arguments) => pod::run(arguments),
        Command::Load(arguments) => load::run(&arguments),
    }
}
