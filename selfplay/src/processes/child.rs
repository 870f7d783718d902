//! One self-play process, which plays whenever its parent lets it.

use std::{
    io::{self, Read, Write},
    num::NonZero,
    process::ExitCode,
    thread,
    time::Duration,
};

use anyhow::Result;
use clap::Parser;
use spar_config::InferenceSite;
use spar_search::Registry;
use spar_worker::{
    Cores, JoinArgs, Stop, command_line,
    process::{self, ProcessArgs},
};

use super::{FINISHED, PAUSE, REPORT_START};
use crate::Options;

/// How long it may take to stop. Its parent may have been killed, and then nobody else would end it.
const STOP_TIME: Duration = Duration::from_secs(3);

#[derive(Parser)]
struct Args {
    #[command(flatten)]
    join: JoinArgs,
    #[arg(long)]
    inference: InferenceSite,
    #[arg(long)]
    games_per_thread: Option<u16>,
    #[command(flatten)]
    process: ProcessArgs,
}

/// The whole program, for these games.
pub fn main(registry: &Registry) -> ExitCode {
    let args = command_line::parse::<Args>();
    process::log_to(args.process, io::stderr);
    let result = process::catching(|| play(&args, registry));
    let report = result.as_ref().map_or_else(|error| format!("{error:#}"), |()| FINISHED.to_owned());
    let _ = writeln!(io::stdout(), "{REPORT_START}{report}");
    if result.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn play(args: &Args, registry: &Registry) -> Result<()> {
    let cores = Cores::new(Some(NonZero::<u16>::MIN));
    // A scheduler may signal every process of a job, and not only the parent.
    let stop = process::stop_on_signals()?;
    let options = Options {
        cores: cores.clone(),
        inference: args.inference,
        games_per_thread: args.games_per_thread,
        shared_process: None,
    };
    let stopper = stop.clone();
    thread::Builder::new().name("orders".into()).spawn(move || follow_orders(&cores, &stopper))?;
    let (server, games) = args.join.read(registry)?;
    crate::run(&server, &options, &games, &stop)
}

/// Pauses self-play by borrowing its only core. Once the orders end, so does the process.
fn follow_orders(cores: &Cores, stop: &Stop) {
    let mut pause = None;
    for order in io::stdin().lock().bytes().map_while(Result::ok) {
        pause = (order == PAUSE).then(|| cores.borrow(1));
    }
    stop.set();
    drop(pause);
    thread::sleep(STOP_TIME);
    process::exit_at_once(1);
}
