//! The `spar-server` binary.

use std::process::ExitCode;

use clap::Parser;
use spar_protocol::process;
use spar_search::Registry;
use spar_server::{Plan, Server, ServerArgs};

/// Serves one spar run: its games, its models, batched inference and the dashboard
#[derive(Parser)]
#[command(version)]
struct Args {
    #[command(flatten)]
    server: ServerArgs,
}

fn main() -> ExitCode {
    let args = Args::parse();
    process::run_role(|stop| {
        let server = Server::start(Plan::new(&args.server, &Registry::builtin())?)?;
        tracing::info!("listening on {}", server.url());
        server.wait(stop);
        server.shut_down()
    })
}
