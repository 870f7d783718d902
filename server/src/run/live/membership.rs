//! Workers joining, staying in and leaving a live run.

use spar_api::{Directive, ErrorCode, Features, Hello, Role, RunProfile, Welcome, Work, WorkerId};
use tokio::sync::MutexGuard;

use super::LiveRun;
use crate::{
    error::{HttpError, Result},
    run::locks::Admitting,
    workers::check_hello,
};

impl LiveRun {
    /// Gives a new worker its id and the config, unless it cannot work for this run.
    pub async fn join(&self, hello: Hello) -> Result<Welcome> {
        let active = self.active_config();
        let profile = RunProfile {
            config: &active.config,
            rules: self.rules(),
            max_weights: self.max_weights(&active),
        };
        let requires = Features::required(hello.role, profile);
        hello
            .features
            .expect_all(&requires)
            .map_err(|missing| HttpError::new(ErrorCode::WrongRun, missing))?;
        // After the features, since upgrading is the cure for an old worker that lacks the game too.
        check_hello(&hello, self.rules())?;
        let _admitted = self.admit(hello.role).await?;
        let worker = self.store().add_worker(&hello, active.revision).await?;
        self.workers.add(worker, hello, Some(Work::default()));
        Ok(Welcome {
            worker,
            run: self.view.id().to_owned(),
            config: active.config.clone(),
            requires,
            geometry: Some(self.rules().geometry),
            network: self.dir().network(),
            directive: self.directive(&active).await?,
        })
    }

    /// Records a worker's progress, and tells it what to do next.
    pub async fn heartbeat(&self, id: WorkerId, work: Work) -> Result<Directive> {
        self.store().note_heartbeat(id);
        if !self.workers.beat(id, work) {
            // It joined before this server started, or was silent for a while.
            let hello = self.store().worker(id).await?;
            let _admitted = self.admit(hello.role).await?;
            self.workers.add(id, hello, None);
        }
        self.directive(&self.active_config()).await
    }

    /// Forgets a worker, and frees its leases.
    pub fn leave(&self, id: WorkerId) {
        self.store().release(id);
        self.workers.remove(id);
    }

    /// Limits a deterministic run to one self-play worker. Hold the result until the worker is registered.
    async fn admit(&self, role: Role) -> Result<Option<MutexGuard<'_, Admitting>>> {
        if !self.active_config().config.deterministic || role != Role::SelfPlay {
            return Ok(None);
        }
        let admitting = self.locks.admitting.lock().await;
        if self.workers.has_any(role) {
            // The first may just have been killed, so the second is told to try again.
            let message = "a deterministic run has only one self-play worker";
            return Err(HttpError::new(ErrorCode::Overloaded, message));
        }
        Ok(Some(admitting))
    }
}
