//! Trains runs with every role in this process.

use std::{
    io::Write,
    path::Path,
    time::{Duration, Instant},
};

use anyhow::Result;
use spar_api::RunState;
use spar_config::{Config, ConfigError, Source};
use spar_memory::{Demand, Strictness};
use spar_run::{Damaged, RunReader};
use spar_search::Registry;
use spar_server::{Plan, Server, ServerArgs, current_status};
use spar_worker::{Cores, Stop, process};

use super::{
    args::Args,
    roles,
    summary::{describe, shares},
};
use crate::{commands::status, terminal::progress};

/// How to treat a run that `spar control stop` ended before it reached its limits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AfterStop {
    IsComplete,
    IsInterrupted,
}

/// Trains one run after another, on this host.
pub struct LocalTraining<'a> {
    pub args: &'a Args,
    pub registry: &'a Registry,
    pub stop: Stop,
    line: &'a progress::StatusLine,
    pub cores: Cores,
}

impl<'a> LocalTraining<'a> {
    pub fn new(args: &'a Args, registry: &'a Registry, line: &'a progress::StatusLine) -> Result<Self> {
        args.server.memory.enforce()?;
        Ok(Self { args, registry, stop: process::stop_on_signals()?, line, cores: Cores::new(args.threads) })
    }

    /// Fails if the config needs something that this host's flags or this build do not provide.
    pub fn check(&self, config: &Config) -> Result<(), ConfigError> {
        spar_optimizer::expect_precision(config.training.precision)?;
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
            anyhow::Ok(current_status(&run)?.state == RunState::Finished && !is_cut_short)
        };
        if is_complete().is_err_and(|error| error.is::<Damaged>()) {
            spar_run::repair_history(dir, self.registry)?;
        }
        if is_complete()? {
            return Ok(true);
        }
        if self.stop.is_set() {
            return Ok(false);
        }
        let before = RunReader::open_if_present(dir)?.map(|run| current_status(&run)).transpose()?;
        let spent = Duration::from_secs_f64(before.as_ref().map_or(0.0, |status| status.seconds.floor()));
        let time = time.map(|time| time.saturating_sub(spent).max(LEAST.min(time)));
        let args = ServerArgs { run: Some(dir.to_owned()), time, ..self.args.server.clone() };
        let settings = if before.is_some() { &Source::default() } else { settings };
        // The runs of a sweep must differ only in its grid, so their defaults are not fitted to the time.
        self.train(&self.plan(&args, settings, None)?, out)?;
        is_complete()
    }

    /// Trains until the run finishes or is interrupted, and writes a summary to `out`.
    pub fn train(&self, plan: &Plan, out: &mut impl Write) -> Result<()> {
        let Self { args, registry, stop, line, cores } = self;
        let start = Instant::now();
        args.ladder.check(&plan.run.game.rules, stop)?;
        crate::commands::doctor::warn_of_faults(&plan.run.game.rules);
        plan.examine_python_game()?;
        let server = Server::start(plan.clone())?;
        for line in describe(plan, cores) {
            tracing::info!("{line}");
        }
        tracing::info!("dashboard: {}", server.url());
        let before = server.status()?;
        let mut reporter = line.reporter();
        let worked =
            roles::run(&server, plan, cores, &args.ladder, registry, stop, |status| reporter.show(status));
        drop(reporter);
        let last = server.status().ok();
        // Workers of other processes must hear that it has ended, or they would wait for it for ever.
        if last.as_ref().is_some_and(|status| status.state == RunState::Finished) {
            server.wait(stop);
        }
        let spent = last.and_then(|status| status.time);
        // If the server has failed, that is why the roles did.
        server.shut_down().and(worked)?;

        let run = RunReader::open(&plan.run.dir)?;
        let after = current_status(&run)?;
        let games = after.games - before.games;
        let steps = after.step - before.step;
        writeln!(
            out,
            "time        {}, for {games} games and {steps} steps",
            progress::clock(start.elapsed().as_secs_f64())
        )?;
        if let Some(spent) = &spent {
            writeln!(out, "cores       {}", shares(spent, cores))?;
        }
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
        if after.state == RunState::Finished && steps == 0 && plan.run.config.has_limit() {
            tracing::warn!(
                "nothing was trained; if the run is at a limit in [stop], raise it, or set it to 0"
            );
        }
        Ok(())
    }

    /// The plan of a run with all four roles here, unless they would not fit in memory.
    pub fn plan(&self, args: &ServerArgs, settings: &Source, core_time: Option<Duration>) -> Result<Plan> {
        let mut plan = Plan::with_settings(args, settings, core_time, self.registry)?;
        spar_optimizer::expect_precision(plan.run.config.training.precision)?;
        plan.workload = roles::workload(&plan.processors, &self.cores)?;
        plan.expect_memory()?;
        Ok(plan)
    }

    /// Fails if a run that is yet to be made in `dir` would not fit in memory. `name` says which run it is.
    pub fn expect_memory(&self, dir: &Path, config: &Config, name: &str) -> Result<()> {
        // One that has begun goes by its own config.toml, and is checked when its turn comes.
        if dir.exists() {
            return Ok(());
        }
        let demand = Demand::new(config, &self.registry.get(&config.game)?, None);
        let fits = roles::workload(&self.args.server.processors()?, &self.cores)?
            .expect_room(demand, Strictness::Peak);
        Ok(fits.map_err(|shortage| ConfigError::from(shortage).within(name))?)
    }
}
