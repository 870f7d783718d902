//! Starts the self-play processes, shares the free cores among them, and reports how they ended.

use std::{
    fs::File,
    io::{Read, Seek, Write},
    os::unix::process::CommandExt,
    process::{Child, Command, ExitStatus, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use spar_config::Config;
use spar_worker::{Endpoint, Stop, TOKEN_VARIABLE, process::LogFormat};

use super::{FINISHED, PAUSE, PROGRAM, RUN};
use crate::{Options, turns};

/// How long a child may take to upload its finished games, before it is killed.
const STOP_TIME: Duration = Duration::from_secs(5);

/// Plays for a server in a process for each core, until its run finishes, `stop` is set or one of them fails.
pub fn run(server: &Endpoint, options: &Options, config: &Config, stop: &Stop) -> Result<()> {
    let mut children = Vec::new();
    for _ in 0..options.cores.total() {
        children.push(Process::start(command(server, options, config)?)?);
    }
    let supervised = supervise(&mut children, options, stop);
    for process in &mut children {
        drop(process.child.stdin.take());
    }
    supervised
}

fn supervise(children: &mut [Process], options: &Options, stop: &Stop) -> Result<()> {
    let mut slice_start = Instant::now();
    while !stop.is_set() {
        if slice_start.elapsed() >= turns::TIME_SLICE {
            children.rotate_left(1);
            slice_start = Instant::now();
        }
        let free = options.cores.free();
        for (place, process) in children.iter_mut().enumerate() {
            if let Some(status) = process.child.try_wait()? {
                return process.result(status);
            }
            process.order(if place < free { RUN } else { PAUSE });
        }
        thread::sleep(turns::POLL);
    }
    Ok(())
}

fn command(server: &Endpoint, options: &Options, config: &Config) -> Result<Command> {
    let python = spar_interpreter::require("self-play in processes")?;
    let mut command = python.command(PROGRAM, &config.game, &config.network.module)?;
    command.arg(format!("--server={server}"));
    command.arg(format!("--inference={}", flag_value(options.inference)));
    command.arg(format!("--log-format={}", flag_value(LogFormat::current())));
    command.args(options.games_per_thread.map(|games| format!("--games-per-thread={games}")));
    command.env_remove("SPAR_TOKEN_FILE");
    command.envs(server.token().map(|token| (TOKEN_VARIABLE, token.expose())));
    // Ctrl-C in a terminal then reaches only the parent, which stops its children in order.
    command.process_group(0);
    Ok(command)
}

fn flag_value(value: impl ValueEnum) -> String {
    value.to_possible_value().expect("no value is hidden").get_name().to_owned()
}

/// A child, which has ended once this is dropped.
struct Process {
    child: Child,
    /// Its standard output.
    report: File,
    last_order: u8,
}

impl Process {
    fn start(mut command: Command) -> Result<Self> {
        let report = tempfile::tempfile().context("cannot make a temporary file")?;
        command.stdin(Stdio::piped()).stdout(report.try_clone()?);
        let child = command.spawn().context("cannot start a self-play process")?;
        Ok(Self { child, report, last_order: RUN })
    }

    fn order(&mut self, order: u8) {
        if order != self.last_order
            && let Some(input) = &mut self.child.stdin
        {
            // If the child has ended, its status says why.
            let _ = input.write_all(&[order]);
            self.last_order = order;
        }
    }

    fn result(&mut self, status: ExitStatus) -> Result<()> {
        let mut report = Vec::new();
        self.report.rewind()?;
        self.report.read_to_end(&mut report)?;
        let report = String::from_utf8_lossy(&report);
        match report.split_once(super::REPORT_START).map(|(_, report)| report.trim_end()) {
            Some(FINISHED) => Ok(()),
            Some(error) => bail!("{error}"),
            None => bail!(
                "a self-play process ended abruptly ({status}). The game's rules or the network crashed or ended it, \
                 or the system ran out of memory; any traceback is above. The run is whole, and can be resumed"
            ),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        let start = Instant::now();
        while matches!(self.child.try_wait(), Ok(None)) && start.elapsed() < STOP_TIME {
            thread::sleep(turns::POLL);
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
