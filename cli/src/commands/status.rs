//! `spar status`.

use std::io::{self, Write};

use anyhow::Result;
use spar_api::{Role, Status};
use spar_rating::Estimate;
use spar_run::RunReader;
use spar_server::current_status;
use spar_worker::Client;

use crate::{
    args::target::{RunOrServer, TargetArgs},
    terminal::{progress, strength},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: TargetArgs,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let status = match args.target.read("status")? {
        RunOrServer::Run(dir) => current_status(&RunReader::open(&dir)?)?,
        RunOrServer::Server(server) => Client::impatient(&server)?.get("status")?,
    };
    let mut out = io::stdout().lock();
    if args.json {
        return Ok(writeln!(out, "{}", serde_json::to_string(&status)?)?);
    }
    Ok(print(&mut out, &status)?)
}

pub fn print(out: &mut impl Write, status: &Status) -> io::Result<()> {
    let left =
        status.seconds_left.map(|left| format!(", {} left", progress::clock(left))).unwrap_or_default();
    writeln!(out, "run         {}, {}{left}", status.game, status.state)?;
    if let Some(parent) = &status.parent {
        writeln!(out, "parent      {parent}")?;
    }
    for alarm in &status.alarms {
        writeln!(
            out,
            "ALARM       {}\n            {}\n            {}",
            alarm.message, alarm.cause, alarm.next_step
        )?;
    }
    writeln!(out, "games       {} ({} positions)", status.games, status.positions)?;
    writeln!(out, "steps       {} ({} samples)", status.step, status.samples)?;
    if let Some(reuse) = status.reuse {
        writeln!(
            out,
            "reuse       {:.2} samples for each position, of {:.2} allowed",
            reuse.achieved, reuse.target
        )?;
    }
    if let Some(network) = &status.network {
        writeln!(out, "network     {network}")?;
    }
    if let Some(simulations) = status.simulations {
        writeln!(out, "search      {simulations} simulations a move in self-play")?;
    }
    writeln!(out, "champion    generation {} (the newest is {})", status.champion, status.generation)?;
    if let Some(strength) = &status.strength {
        strength::print(out, strength, status.seconds)?;
    }
    for (name, losses) in [("training", status.report.training), ("validation", status.report.validation)] {
        match losses {
            Some(losses) => {
                let by_head = losses.measured().map(|(head, loss)| format!("{head} {}", loss_text(loss)));
                writeln!(out, "{name:<12}{}", by_head.collect::<Vec<_>>().join(", "))?;
            }
            None => writeln!(out, "{name:<12}no losses yet")?,
        }
    }
    if let Some(time) = status.time {
        let cores = |seconds: f64| seconds / time.elapsed;
        let selfplay = cores(time.selfplay);
        let training = cores(time.training);
        let evaluation = cores(time.evaluation);
        writeln!(
            out,
            "busy cores  self-play {selfplay:.2}, training {training:.2}, evaluation {evaluation:.2}"
        )?;
    }
    if let Some(fill) = status.batch_fill {
        writeln!(out, "batch fill  {:.0}%", 100.0 * fill)?;
    }
    if let Some(bottleneck) = &status.bottleneck {
        writeln!(out, "bottleneck  {}", bottleneck.text)?;
    }
    if status.ranks > 1 {
        writeln!(out, "ranks       {}", status.ranks)?;
    }
    if let Some(disk) = &status.disk {
        writeln!(out, "disk        {} MB free", disk.free_bytes / 1_000_000)?;
    }
    for worker in &status.workers {
        let rate = match worker.role {
            Role::Optimizer => format!("{:.0} samples/s", worker.rates.samples),
            Role::SelfPlay => {
                format!(
                    "{:.0} evals/s and {:.0} from the cache",
                    worker.rates.evaluations, worker.rates.cached
                )
            }
            Role::Evaluator | Role::Inference => format!("{:.0} evals/s", worker.rates.evaluations),
        };
        writeln!(
            out,
            "worker {:<4} {} on {} ({}), {rate}, {:.1} cores busy",
            worker.id, worker.role, worker.host, worker.device, worker.rates.busy
        )?;
    }
    Ok(())
}

/// A loss to three decimals, or to two significant digits if that takes more. A value loss on scores is often tiny.
pub fn loss_text(loss: impl Into<f64>) -> String {
    let loss = loss.into();
    let decimals = if loss > 0.0 { (1.0 - loss.log10().floor()).clamp(3.0, 9.0) as usize } else { 3 };
    format!("{loss:.decimals$}")
}

/// The decimals that show returns of about this size to four figures, or to three below 1.
pub fn return_decimals(size: f64) -> usize {
    [1000.0, 100.0, 10.0].iter().filter(|&&limit| size.abs() < limit).count()
}

/// A mean return with its confidence interval.
pub fn return_interval(mean: Estimate) -> String {
    interval(Some(mean), return_decimals(mean.value))
}

/// An estimate with its confidence interval, as in `0.62 (0.51 to 0.72)`.
pub fn interval(estimate: Option<Estimate>, decimals: usize) -> String {
    estimate.map_or("unknown".into(), |Estimate { value, low, high }| {
        format!("{value:.decimals$} ({low:.decimals$} to {high:.decimals$})")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_loss_keeps_two_significant_digits() {
        assert_eq!([1.2345, 0.0312, 0.000_234, 0.0].map(loss_text), ["1.234", "0.031", "0.00023", "0.000"]);
    }
}
