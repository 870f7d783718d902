//! `spar train`.

use std::{
    io::{self, Write},
    num::NonZero,
    path::Path,
    time::{Duration, Instant},
};

use anyhow::Result;
use spar_evaluator::LadderArgs;
use spar_protocol::{
    Config, Cores, Stop,
    api::{RunState, TimeSpent},
    config::{ConfigError, Source},
    process,
};
use spar_search::Registry;
use spar_server::{Damaged, Plan, RunReader, Server, ServerArgs};

use crate::{progress, roles, stages::Stages, status};

#[derive(Clone, clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub server: ServerArgs,
    #[command(flatten)]
    ladder: LadderArgs,
    /// Cores to divide among the roles [default: all]
    #[arg(long, value_name = "N", env = "SPAR_THREADS")]
    threads: Option<NonZero<u16>>,
    /// Print what would run and its config, and change nothing
    #[arg(long)]
    pub dry_run: bool,
}

pub fn run(args: &Args, registry: &Registry, line: &progress::Line) -> Result<()> {
    let (trainer, settings) = (Trainer::new(args, registry, line)?, args.server.overrides.read()?);
    if let Some(stages) = Stages::find(&args.server, &settings, registry)? {
        return stages.run(&trainer);
    }
    let plan = trainer.plan(&args.server, &settings)?;
    trainer.check(&plan.config)?;
    if args.dry_run {
        let comments: String =
            describe(&plan, &trainer.cores).iter().map(|line| format!("# {line}\n")).collect();
        return Ok(write!(io::stdout(), "{comments}\n{}", plan.config.to_toml())?);
    }
    trainer.train(&plan, &mut io::stdout())
}

/// How a run counts that `spar control stop` has ended short of its limits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AfterStop {
    IsComplete,
    IsInterrupted,
}

/// Trains one run after another, on this host.
pub struct Trainer<'a> {
    pub args: &'a Args,
    pub registry: &'a Registry,
    pub stop: Stop,
    line: &'a progress::Line,
    pub cores: Cores,
}

impl<'a> Trainer<'a> {
    pub fn new(args: &'a Args, registry: &'a Registry, line: &'a progress::Line) -> Result<Self> {
        args.server.memory.enforce()?;
        Ok(Self { args, registry, stop: process::stop_on_signals()?, line, cores: Cores::new(args.threads) })
    }

    /// What only this host's flags can tell.
    pub fn check(&self, config: &Config) -> Result<(), ConfigError> {
        let wanted = &config.stop.opponent;
        if self.args.ladder.knows(wanted) {
            return Ok(());
        }
        Err(ConfigError::new(
            "stop.opponent",
            format!("{wanted} is neither a baseline nor the name of an --opponent"),
        ))
    }

    /// Trains the run in `dir` unless it has finished, for what its clock has left of `time`. The settings are
    /// for a new run. Returns false if it was interrupted.
    pub fn complete(
        &self,
        dir: &Path,
        settings: &Source,
        time: Option<Duration>,
        after_stop: AfterStop,
        out: &mut impl Write,
    ) -> Result<bool> {
        /// A run that was killed near its end still needs this long to gate its last weights.
        const LEAST: Duration = Duration::from_secs(5);
        let is_complete = || {
            let Some(run) = RunReader::open_if_present(dir)? else { return Ok(false) };
            let is_cut_short = after_stop == AfterStop::IsInterrupted && run.was_told_to_stop()?;
            anyhow::Ok(run.status()?.state == RunState::Finished && !is_cut_short)
        };
        if is_complete().is_err_and(|error| error.is::<Damaged>()) {
            spar_server::repair_history(dir, self.registry)?;
        }
        if is_complete()? {
            return Ok(true);
        }
        if self.stop.is_set() {
            return Ok(false);
        }
        let before = RunReader::open_if_present(dir)?.map(|run| run.status()).transpose()?;
        let spent = Duration::from_secs_f64(before.as_ref().map_or(0.0, |status| status.seconds.floor()));
        let time = time.map(|time| time.saturating_sub(spent).max(LEAST.min(time)));
        let args = ServerArgs { run: Some(dir.to_owned()), time, ..self.args.server.clone() };
        let settings = if before.is_some() { &Source::default() } else { settings };
        self.train(&self.plan(&args, settings)?, out)?;
        is_complete()
    }

    /// Writes a summary to `out`.
    pub fn train(&self, plan: &Plan, out: &mut impl Write) -> Result<()> {
        let (Self { args, registry, stop, line, cores }, start) = (self, Instant::now());
        args.ladder.check(&plan.game.rules, stop)?;
        let server = Server::start(plan.clone())?;
        describe(plan, cores).iter().for_each(|line| tracing::info!("{line}"));
        tracing::info!("dashboard: {}", server.url());
        let before = server.status()?;
        let mut reporter = line.reporter();
        let worked =
            roles::run(&server, plan.processors.first(), cores, &args.ladder, registry, stop, |status| {
                reporter.show(status)
            });
        drop(reporter);
        let last = server.status().ok();
        // Workers of other processes must hear that it has ended, or they would wait for it for ever.
        if last.as_ref().is_some_and(|status| status.state == RunState::Finished) {
            server.wait(stop);
        }
        let spent = last.and_then(|status| status.time);
        // If the server has failed, that is why the roles did.
        server.shut_down().and(worked)?;

        let run = RunReader::open(&plan.dir)?;
        let after = run.status()?;
        let (games, steps) = (after.games - before.games, after.step - before.step);
        writeln!(
            out,
            "time        {}, for {games} games and {steps} steps",
            progress::clock(start.elapsed().as_secs_f64())
        )?;
        spent.iter().try_for_each(|spent| writeln!(out, "cores       {}", shares(spent, cores)))?;
        status::print(out, &after)?;
        let last = run.matches(1)?.pop();
        if after.state == RunState::Finished && run.is_ungated()? {
            tracing::warn!(
                "the time ran out before generation {} was gated; resuming gates it",
                after.generation
            );
        }
        if let Some(last) = last {
            writeln!(
                out,
                "last gate   generation {} scored {} against {}",
                last.candidate, last.result, last.champion
            )?;
        }
        if after.state == RunState::Finished && steps == 0 && plan.config.has_limit() {
            tracing::warn!(
                "nothing was trained; if the run is at a limit in [stop], raise it, or set it to 0"
            );
        }
        Ok(())
    }
}

/// As in `self-play 62%, training 30%, evaluation 6%, idle 2%`.
fn shares(spent: &TimeSpent, cores: &Cores) -> String {
    let busy = spent.selfplay + spent.training + spent.evaluation;
    // Roles overlap for a moment whenever a core changes hands, so they can add up to more than there is.
    let total = (spent.elapsed * cores.total() as f64).max(busy);
    let parts = [
        ("self-play", spent.selfplay),
        ("training", spent.training),
        ("evaluation", spent.evaluation),
        ("idle", total - busy),
    ];
    parts.map(|(name, seconds)| format!("{name} {:.0}%", 100.0 * seconds / total)).join(", ")
}

fn describe(plan: &Plan, cores: &Cores) -> Vec<String> {
    let (config, verb) = (&plan.config, if plan.has_trained { "resuming" } else { "starting" });
    let shape = config.shape(plan.game.rules.geometry);
    let largest = config.largest_shape(shape.geometry);
    let growth = if largest == shape {
        String::new()
    } else {
        format!(" that grows towards {}x{}", largest.blocks, largest.channels)
    };
    let counts = [
        (config.stop.games, "games"),
        (config.stop.steps, "steps"),
        (config.stop.generations.into(), "generations"),
    ];
    let limits: Vec<String> = (plan
        .time
        .iter()
        .map(|(_, time)| humantime::format_duration(*time).to_string()))
    .chain(counts.iter().filter(|(limit, _)| *limit > 0).map(|(limit, unit)| format!("{limit} {unit}")))
    .chain((config.stop.rating > 0.0).then(|| format!("{} Elo", config.stop.rating)))
    .chain(
        (!config.stop.opponent.is_empty())
            .then(|| format!("a score of {} against {}", config.stop.score, config.stop.opponent)),
    )
    .collect();
    let until = if limits.is_empty() {
        "until interrupted".into()
    } else {
        format!("for at most {}", limits.join(" or "))
    };
    let changes = plan.previous.iter().flat_map(|previous| previous.differences(config));
    [
        format!("{verb} {:?}: {}, {until}", plan.dir, config.game),
        format!(
            "a {}x{} network{growth}, on {}, with {} cores",
            shape.blocks,
            shape.channels,
            plan.processors,
            cores.total()
        ),
    ]
    .into_iter()
    .chain(plan.describe_memory())
    .chain(changes.map(|(key, old, new)| format!("{key} changes from {old} to {new}")))
    .collect()
}
