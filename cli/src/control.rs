//! `spar control`.

use std::io::{self, Write};

use anyhow::{Context, Result};
use spar_protocol::{
    Client, ClientError, TokenArgs,
    api::{Command, ErrorCode, Generation, Receipt},
    config::ConfigError,
};
use spar_server::RunReader;

use crate::target::{Target, TargetArgs};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    token: TokenArgs,
    #[command(subcommand)]
    order: Order,
}

#[derive(clap::Subcommand)]
enum Order {
    /// Save the optimizer's steps, and idle every role
    Pause,
    /// End a pause
    Resume,
    /// Publish, gate and rate the last weights, and have every role exit
    Stop,
    /// Publish the optimizer's steps now
    Checkpoint,
    /// Make a generation the champion, without a match
    Promote {
        generation: u32,
        /// Take training back to its weights too
        #[arg(long)]
        training: bool,
    },
    /// Put back the champion before this one
    Rollback {
        /// Take training back to its weights too
        #[arg(long)]
        training: bool,
    },
    /// Change settings, all or none
    Set {
        #[arg(value_name = "KEY=VALUE", required = true, value_parser = parse_setting)]
        settings: Vec<(String, String)>,
    },
}

fn parse_setting(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.to_owned(), value.to_owned())).ok_or("expected KEY=VALUE")
}

pub fn run(args: &Args) -> Result<()> {
    let server = match args.target.read("control")? {
        Target::Server(server) => server,
        Target::Run(dir) => RunReader::open(&dir)?.server()?.with_context(|| {
            format!("no server is running on {}; start it with spar train", dir.display())
        })?,
    };
    let token = args.token.read()?.or_else(|| server.token().cloned());
    let command = match &args.order {
        Order::Pause => Command::Pause,
        Order::Resume => Command::Resume,
        Order::Stop => Command::Stop,
        Order::Checkpoint => Command::Checkpoint,
        &Order::Promote { generation, training } => {
            Command::Promote { generation: Generation(generation), training }
        }
        &Order::Rollback { training } => Command::Rollback { training },
        Order::Set { settings } => Command::Set { settings: settings.iter().cloned().collect() },
    };
    // One attempt only: a second rollback would go further back.
    match Client::impatient(&server.with_token(token))?.post::<Receipt>("control", &command) {
        Err(ClientError::Refused(error)) if error.code == ErrorCode::BadRequest => {
            Err(ConfigError::new("set", error.message).into())
        }
        receipt => Ok(writeln!(io::stdout(), "{}", receipt?.message)?),
    }
}
