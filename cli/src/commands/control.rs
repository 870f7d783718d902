//! `spar control`.

use std::io::{self, Write};

use anyhow::{Context, Result};
use spar_api::{Command, ErrorCode, Generation, Receipt};
use spar_config::ConfigError;
use spar_run::RunReader;
use spar_server::running_server;
use spar_worker::{Client, ClientError, TokenArgs};

use crate::args::target::{RunOrServer, TargetArgs};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    token: TokenArgs,
    #[command(subcommand)]
    command: ControlCommand,
}

#[derive(clap::Subcommand)]
enum ControlCommand {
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
        RunOrServer::Server(server) => server,
        RunOrServer::Run(dir) => running_server(&RunReader::open(&dir)?)?.with_context(|| {
            format!("no server is running on {}; start it with spar train", dir.display())
        })?,
    };
    let token = args.token.read()?.or_else(|| server.token().cloned());
    let command = match &args.command {
        ControlCommand::Pause => Command::Pause,
        ControlCommand::Resume => Command::Resume,
        ControlCommand::Stop => Command::Stop,
        ControlCommand::Checkpoint => Command::Checkpoint,
        &ControlCommand::Promote { generation, training } => {
            Command::Promote { generation: Generation(generation), training }
        }
        &ControlCommand::Rollback { training } => Command::Rollback { training },
        ControlCommand::Set { settings } => Command::Set { settings: settings.iter().cloned().collect() },
    };
    // One attempt only: a second rollback would go further back.
    match Client::impatient(&server.with_token(token))?.post::<Receipt>("control", &command) {
        Err(ClientError::Refused(error)) if error.code == ErrorCode::BadRequest => {
            Err(ConfigError::new("set", error.message).into())
        }
        receipt => Ok(writeln!(io::stdout(), "{}", receipt?.message)?),
    }
}
