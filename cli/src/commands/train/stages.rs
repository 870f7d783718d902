//! Trains a list of stages, one after another.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use anyhow::{Context, Result};
use spar_config::{ConfigError, Source};
use spar_run::{Imports, RunReader, Stages, begin_stage};
use spar_search::Registry;
use spar_server::{Processors, ServerArgs, current_status};

use super::local::{AfterStop, LocalTraining};
use crate::files;

/// The stages that the settings list, or else those that the run's directory keeps.
pub fn find(args: &ServerArgs, settings: &Source, registry: &Registry) -> Result<Option<Stages>> {
    let dir = args.run_dir(&settings.shared(), registry)?;
    let hardware = || {
        if args.time.is_some() {
            return Err(ConfigError::new("--time", "give each stage a time of its own").into());
        }
        Ok(args.processors()?.hardware())
    };
    Stages::find(&dir, settings, args.overrides.config.as_deref(), hardware, registry)
}

pub fn run(stages: &Stages, training: &LocalTraining<'_>) -> Result<()> {
    // Every stage is checked, and its files are read, before the first one trains.
    let mut imports = Vec::new();
    for stage in stages.list() {
        let dir = stages.dir_of(stage);
        let part = format!("stage {}", stage.name);
        training.check(&stage.config).map_err(|error| error.within(&part))?;
        training.expect_memory(&dir, &stage.config, &part)?;
        let rules = training.registry.get(&stage.config.game)?.rules;
        if stage.import.is_empty() || dir.exists() {
            imports.push(None);
        } else {
            imports.push(Some(
                Imports::read(&stage.import, rules, |path, rules| {
                    files::read_games(path, rules, files::ChosenBy::Stage)
                })
                .context(part)?,
            ));
        }
    }
    if training.args.dry_run {
        return print(stages);
    }
    let _lock = stages.lock_and_save()?;
    let first_device = training.args.server.processors()?.first();
    let host = Processors::from(first_device).host();

    // A stage begins only once the one before has finished, so those before the latest need not even be intact.
    let latest = stages.list().iter().rposition(|stage| stages.dir_of(stage).exists()).unwrap_or(0);
    let mut previous: Option<PathBuf> = None;
    for (stage, imports) in stages.list().iter().zip(imports).skip(latest) {
        let dir = stages.dir_of(stage);
        let failed = || format!("stage {} failed", stage.name);
        if !dir.exists() && !training.stop.is_set() {
            begin_stage(stage, &dir, previous.as_deref(), imports, &host, training.registry)
                .with_context(failed)?;
        }
        let is_complete = training
            .complete(&dir, &stage.settings, stage.time, AfterStop::IsComplete, &mut io::stdout())
            .with_context(failed)?;
        if !is_complete {
            break;
        }
        tracing::info!("stage {} is finished", stage.name);
        previous = Some(dir);
    }
    Ok(())
}

fn print(stages: &Stages) -> Result<()> {
    let mut out = io::stdout().lock();
    for stage in stages.list() {
        let state = match RunReader::open_if_present(&stages.dir_of(stage))? {
            Some(run) => {
                let status = current_status(&run)?;
                format!("{} at step {}", status.state, status.step)
            }
            None => "not begun".into(),
        };
        let network = &stage.config.network;
        writeln!(
            out,
            "# stage {}: {}, at least {}x{}; {state}\n{}",
            stage.name,
            stage.config.game,
            network.blocks,
            network.channels,
            stage.to_toml()
        )?;
    }
    Ok(())
}
