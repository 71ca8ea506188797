//! Long checks of narthex, and the pods and clients that they use. Run it through `scripts/`.

mod bench;
mod client;
mod cluster;
mod grpc_pod;
mod load;
mod node;
mod pod;
mod process;
mod shell;
mod soak;

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::Parser;

#[derive(Parser)]
enum Command {
    /// Run scenarios inside scripts/kube-node
    Node { names: Vec<String> },
    /// Measure narthex beside other proxies
    Bench(bench::Arguments),
    /// Put a narthex that counts its branches to work, and have it write its counts to a folder
    Train { profiles: PathBuf },
    /// Keep narthex under traffic, changes and faults, and watch its memory and descriptors
    Soak { seconds: u64 },
    /// Be an application
    Pod(pod::Arguments),
    /// Be a gRPC server
    GrpcPod { address: SocketAddr },
    /// Send requests until standard input closes, and fail if any did
    Load(load::Arguments),
}

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Node { names } => node::run(&names),
        Command::Bench(arguments) => bench::run(arguments),
        Command::Train { profiles } => bench::train(&profiles),
        Command::Soak { seconds } => soak::run(std::time::Duration::from_secs(seconds)),
        Command::Pod(arguments) => pod::run(arguments),
        Command::GrpcPod { address } => grpc_pod::run(address),
        Command::Load(arguments) => load::run(&arguments),
    }
}
