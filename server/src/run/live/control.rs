//! Executes the commands of `spar control`. Each one that changes anything is recorded as an event first.

use std::{collections::BTreeMap, sync::Arc};

use spar_api::{Command, Epoch, EventKind, Generation, Job, Role, RunState};
use spar_config::{Config, ConfigError, Source};
use spar_files::write_whole;
use spar_memory::Demand;
use spar_model::{Checkpoint, Model};
use spar_run::{Folder, recovery::restore_training, store::describe_changes};
use spar_search::Registry;

use super::LiveRun;
use crate::{
    error::{HttpError, Result, blocking},
    run::state::{ActiveConfig, ControlState},
};

impl LiveRun {
    /// Returns a sentence on what it did.
    pub async fn execute(&self, command: Command) -> Result<String> {
        let _commanding = self.locks.commanding.lock().await;
        self.expect_in_place()?;
        let summary = self.summary().await?;
        let control = *self.control.lock();
        let is_training = summary.state == RunState::Running && !control.stopping;
        let message = match command {
            Command::Stop if control.stopping || summary.state == RunState::Finished => {
                return Ok("The run is ending already.".into());
            }
            // A run that is finishing may be waiting for an evaluator that is model_is_gone.
            Command::Stop => {
                let stop = |control: &mut ControlState| {
                    control.paused = false;
                    control.stopping = true;
                };
                self.record_and_apply(
                    EventKind::Stop,
                    "Stopping, once the last weights are gated and rated.",
                    stop,
                )
                .await?
            }
            _ if !is_training => {
                return Err(HttpError::stale("training is over; start the run again to change it"));
            }
            Command::Pause if control.paused => return Ok("The run is paused already.".into()),
            Command::Resume if !control.paused => return Ok("The run is not paused.".into()),
            Command::Pause => {
                self.record_and_apply(EventKind::Pause, "Paused.", |control| control.paused = true).await?
            }
            Command::Resume => {
                self.record_and_apply(EventKind::Resume, "Resumed.", |control| control.paused = false).await?
            }
            Command::Checkpoint if self.store().holder(Job::Training).is_none() => {
                return Err(HttpError::stale("no optimizer is at work, so there is nothing to save"));
            }
            Command::Checkpoint => {
                let newest = summary.newest.generation;
                let text = "Asked the optimizer for a checkpoint.";
                self.record_and_apply(EventKind::Checkpoint, text, |control| {
                    control.checkpoint_after = Some(newest)
                })
                .await?
            }
            Command::Promote { generation, training } => {
                self.choose_champion(generation, EventKind::Promote, training).await?
            }
            Command::Rollback { training } => {
                let generation = self.store().previous_champion().await?;
                self.choose_champion(generation, EventKind::Rollback, training).await?
            }
            Command::Set { settings } => self.set(&settings).await?,
        };
        tracing::info!("{message}");
        Ok(message)
    }

    async fn record_and_apply(
        &self,
        kind: EventKind,
        text: &str,
        change: impl FnOnce(&mut ControlState),
    ) -> Result<String> {
        self.store().record(kind, text).await?;
        self.change_control(change);
        Ok(text.into())
    }

    fn change_control(&self, change: impl FnOnce(&mut ControlState)) {
        let mut control = self.control.lock();
        change(&mut control);
        self.store().clock.set_going(!control.paused);
    }

    /// Makes a generation the champion. With `training`, the optimizer goes back to its weights too.
    async fn choose_champion(
        &self,
        generation: Generation,
        kind: EventKind,
        training: bool,
    ) -> Result<String> {
        let model = self.playable_model(generation).await?;
        // Retention must not remove the model between this check and its promotion.
        let publishing = self.locks.publishing.lock().await;
        if self.store().generation(generation).await?.is_none_or(|info| info.pruned) {
            return Err(model_is_gone(generation));
        }
        let champion = self.store().summary().await?.champion.generation;
        let verb = if kind == EventKind::Promote { "Promoted" } else { "Rolled back to" };
        let mut message = format!("{verb} generation {generation}, in place of {champion}.");
        if !self.store().promote(generation, kind, &message).await? {
            message = format!("Generation {generation} is the champion already.");
        }
        if training {
            let text = format!("Training goes on from the weights of generation {generation}.");
            restore_training(self.dir(), self.store(), Checkpoint::starting_from(model), kind, &text).await?;
            message = format!("{message} {text}");
        }
        drop(publishing);
        self.try_to_export_champion().await;
        Ok(message)
    }

    async fn playable_model(&self, generation: Generation) -> Result<Model> {
        let info = self.store().generation(generation).await?;
        let info = info.ok_or_else(|| HttpError::not_found(format_args!("generation {generation}")))?;
        if info.pruned {
            return Err(model_is_gone(generation));
        }
        if info.report.has_diverged() {
            return Err(HttpError::stale(format!(
                "generation {generation} has diverged; choose an earlier one"
            )));
        }
        let bytes = self.file(Folder::Models, info.model).await?;
        blocking(move || Model::from_bytes(&bytes).map_err(HttpError::internal)).await
    }

    async fn set(&self, settings: &BTreeMap<String, String>) -> Result<String> {
        let mut changes = Source::default();
        for (key, value) in settings {
            changes.set(key, key, value);
        }
        let old = self.active_config();
        let path = self.dir().config();
        let registry = Registry::of(*self.view.game());
        let refuse = |error: ConfigError| HttpError::bad_request(error.problem());
        let config = old.config.changed_live(&changes, &registry).map_err(refuse)?;
        self.expect_memory(&old.config, &config)?;
        let checked = old.clone();
        blocking(move || {
            // Edits that wait in the file for the next start stay there.
            let edits = path.exists().then(|| Source::file(&path)).transpose();
            let for_file = edits.and_then(|edits| {
                checked.config.overlaid(&edits.unwrap_or_default().then(&changes), &registry)
            });
            let for_file = for_file
                .map_err(|error| HttpError::stale(format!("mend the run's config.toml first: {error}")))?;
            // The file first: if a crash comes between the two, the next start takes the change up from it.
            Ok(write_whole(&path, for_file.to_toml().as_bytes())?)
        })
        .await?;
        if config == old.config {
            return Ok("Nothing has changed.".into());
        }
        let (revision, allowance) = self.store().change_config(&config).await?;
        let message = describe_changes(&old.config, &config);
        *self.active.write() = Arc::new(ActiveConfig { config, revision, allowance });
        Ok(message)
    }

    /// Once the run has been told to stop, skips the final work of a role that has no worker.
    pub async fn finish_without_absent_roles(&self) -> Result<()> {
        if !self.control.lock().stopping {
            return Ok(());
        }
        match self.store().summary().await?.state {
            RunState::Running if self.workers.is_absent(Role::Optimizer) => {
                self.store().end_training(None).await?
            }
            RunState::Finishing if self.workers.is_absent(Role::Evaluator) => self.store().end().await?,
            _ => {}
        }
        Ok(())
    }

    /// Records that the optimizer of this epoch has published its last weights.
    pub async fn end_training(&self, epoch: Epoch) -> Result<()> {
        let _commanding = self.locks.commanding.lock().await;
        self.store().end_training(Some(epoch)).await?;
        // `--time` runs out during a pause too, and the last weights must then be gated.
        self.change_control(|control| control.paused = false);
        Ok(())
    }

    pub fn is_paused(&self) -> bool {
        self.control.lock().paused
    }

    /// Fails if the server or a connected worker lacks the memory for a new config.
    fn expect_memory(&self, before: &Config, after: &Config) -> Result<()> {
        let demand = Demand::new(after, self.view.game(), self.dir().network());
        let own = ("the server's process".to_owned(), self.memory.workload.clone());
        for (name, workload) in [own].into_iter().chain(self.workers.workloads()) {
            workload.expect_room_for_change(before, demand).map_err(|shortage| {
                HttpError::bad_request(format!("the change does not fit in {name}: {shortage}"))
            })?;
        }
        Ok(())
    }
}

fn model_is_gone(generation: Generation) -> HttpError {
    HttpError::stale(format!("the model of generation {generation} has been pruned or lost; choose another"))
}
