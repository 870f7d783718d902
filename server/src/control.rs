//! Carries out people's commands. Each one that changes anything is recorded first.

use std::{collections::BTreeMap, sync::Arc};

use spar_model::{Checkpoint, Model};
use spar_protocol::{
    api::{Command, EventKind, Generation, Job, Role, RunState},
    config::{ConfigError, Source},
};
use spar_search::Registry;

use crate::{
    error::{Refusal, Result, blocking},
    recovery::restore_training,
    run::{InForce, Run},
    run_dir::Folder,
    store::describe_changes,
    write_whole,
};

/// What the workers are told besides. A server that starts has no orders, so starting a run always trains it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Orders {
    pub paused: bool,
    pub stopping: bool,
    pub checkpoint_after: Option<Generation>,
}

impl Run {
    /// Returns what it did.
    pub async fn obey(&self, command: Command) -> Result<String> {
        if self.is_view {
            return Err(Refusal::stale("this dashboard only shows the run; start it with spar train"));
        }
        let _commanding = self.commanding.lock().await;
        self.expect_in_place()?;
        let (summary, orders) = (self.summary().await?, *self.orders.lock());
        let is_training = summary.state == RunState::Running && !orders.stopping;
        let message = match command {
            Command::Stop if orders.stopping || summary.state == RunState::Finished => {
                return Ok("The run is ending already.".into());
            }
            // A run that is finishing may be waiting for an evaluator that is gone.
            Command::Stop => {
                let stop = |orders: &mut Orders| (orders.paused, orders.stopping) = (false, true);
                self.order(EventKind::Stop, "Stopping, once the last weights are gated and rated.", stop)
                    .await?
            }
            _ if !is_training => {
                return Err(Refusal::stale("training is over; start the run again to change it"));
            }
            Command::Pause if orders.paused => return Ok("The run is paused already.".into()),
            Command::Resume if !orders.paused => return Ok("The run is not paused.".into()),
            Command::Pause => self.order(EventKind::Pause, "Paused.", |orders| orders.paused = true).await?,
            Command::Resume => {
                self.order(EventKind::Resume, "Resumed.", |orders| orders.paused = false).await?
            }
            Command::Checkpoint if self.store.holder(Job::Training).is_none() => {
                return Err(Refusal::stale("no optimizer is at work, so there is nothing to save"));
            }
            Command::Checkpoint => {
                let (newest, text) = (summary.newest.generation, "Asked the optimizer for a checkpoint.");
                self.order(EventKind::Checkpoint, text, |orders| orders.checkpoint_after = Some(newest))
                    .await?
            }
            Command::Promote { generation, training } => {
                self.choose_champion(generation, EventKind::Promote, training).await?
            }
            Command::Rollback { training } => {
                let generation = self.store.previous_champion().await?;
                self.choose_champion(generation, EventKind::Rollback, training).await?
            }
            Command::Set { settings } => self.set(&settings).await?,
        };
        tracing::info!("{message}");
        Ok(message)
    }

    async fn order(&self, kind: EventKind, text: &str, change: impl FnOnce(&mut Orders)) -> Result<String> {
        self.store.record(kind, text).await?;
        self.change_orders(change);
        Ok(text.into())
    }

    pub fn change_orders(&self, change: impl FnOnce(&mut Orders)) {
        let mut orders = self.orders.lock();
        change(&mut orders);
        self.store.clock.set_going(!orders.paused);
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
        let publishing = self.publishing.lock().await;
        if self.store.generation(generation).await?.is_none_or(|info| info.pruned) {
            return Err(gone(generation));
        }
        let champion = self.store.summary().await?.champion.generation;
        let verb = if kind == EventKind::Promote { "Promoted" } else { "Rolled back to" };
        let mut message = format!("{verb} generation {generation}, in place of {champion}.");
        if !self.store.crown(generation, kind, &message).await? {
            message = format!("Generation {generation} is the champion already.");
        }
        if training {
            let text = format!("Training goes on from the weights of generation {generation}.");
            restore_training(&self.dir, &self.store, Checkpoint::starting_from(model), kind, &text).await?;
            message = format!("{message} {text}");
        }
        drop(publishing);
        self.try_to_export_champion().await;
        Ok(message)
    }

    async fn playable_model(&self, generation: Generation) -> Result<Model> {
        let info = self.store.generation(generation).await?;
        let info = info.ok_or_else(|| Refusal::not_found(format_args!("generation {generation}")))?;
        if info.pruned {
            return Err(gone(generation));
        }
        if info.report.has_diverged() {
            return Err(Refusal::stale(format!(
                "generation {generation} has diverged; choose an earlier one"
            )));
        }
        let bytes = self.file(Folder::Models, info.model).await?;
        blocking(move || Model::from_bytes(&bytes).map_err(Refusal::internal)).await
    }

    /// A promotion stands either way, and the next start writes the file again.
    pub async fn try_to_export_champion(&self) {
        if let Err(error) = self.export_champion().await {
            tracing::error!("{error}");
        }
    }

    async fn set(&self, settings: &BTreeMap<String, String>) -> Result<String> {
        let mut changes = Source::default();
        settings.iter().for_each(|(key, value)| changes.set(key, key, value));
        let (old, path, registry) = (self.in_force(), self.dir.config(), Registry::of(self.game));
        let refuse = |error: ConfigError| Refusal::bad_request(error.problem());
        let config = old.config.changed_live(&changes, &registry).map_err(refuse)?;
        self.expect_memory(&old.config, &config)?;
        let checked = old.clone();
        blocking(move || {
            // Edits that wait in the file for the next start stay there.
            let edits = path.exists().then(|| Source::file(&path)).transpose();
            let filed = edits.and_then(|edits| {
                checked.config.overlaid(&edits.unwrap_or_default().then(&changes), &registry)
            });
            let filed = filed
                .map_err(|error| Refusal::stale(format!("mend the run's config.toml first: {error}")))?;
            // The file first: if a crash comes between the two, the next start takes the change up from it.
            Ok(write_whole(&path, filed.to_toml().as_bytes())?)
        })
        .await?;
        if config == old.config {
            return Ok("Nothing has changed.".into());
        }
        let ((revision, allowance), message) =
            (self.store.change_config(&config).await?, describe_changes(&old.config, &config));
        *self.in_force.write() = Arc::new(InForce { config, revision, allowance });
        Ok(message)
    }

    /// A run that is told to stop does not wait for a role that is not there.
    pub async fn hasten_stop(&self) -> Result<()> {
        if !self.orders.lock().stopping {
            return Ok(());
        }
        match self.store.summary().await?.state {
            RunState::Running if self.roster.is_absent(Role::Optimizer) => {
                self.store.end_training(None).await
            }
            RunState::Finishing if self.roster.is_absent(Role::Evaluator) => self.store.end().await,
            _ => Ok(()),
        }
    }
}

fn gone(generation: Generation) -> Refusal {
    Refusal::stale(format!("the model of generation {generation} has been pruned or lost; choose another"))
}
