//! Group commit: uploads that arrive while one transaction is on its way to the disk share the next.

use std::sync::Arc;

use spar_protocol::api::{ErrorCode, Stored};
use sqlx::{Connection, SqlitePool};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

use super::{CheckedGame, Store, games::Counts};
use crate::error::{Refusal, Result};

const MAX_WAITING: usize = 4096;
const MAX_WAITING_BYTES: usize = 256 << 20;
/// A transaction takes no further upload once it has so many games, since every other write waits for it.
const FULL_TRANSACTION: usize = 512;

struct Upload {
    games: Vec<CheckedGame>,
    reply: oneshot::Sender<Result<Stored>>,
    _room: OwnedSemaphorePermit,
}

/// Its task ends when this is dropped.
pub(super) struct Uploads {
    queue: mpsc::Sender<Upload>,
    room: Arc<Semaphore>,
}

impl Uploads {
    pub fn start(writer: SqlitePool) -> Self {
        let (sender, mut queue) = mpsc::channel::<Upload>(MAX_WAITING);
        tokio::spawn(async move {
            while let Some(first) = queue.recv().await {
                let (mut games, mut group) = (first.games.len(), vec![first]);
                while let Some(next) = (games < FULL_TRANSACTION).then(|| queue.try_recv().ok()).flatten() {
                    games += next.games.len().max(1);
                    group.push(next);
                }
                let failed = |error: Refusal| group.iter().map(|_| Err(error.clone())).collect();
                let replies: Vec<Result<Stored>> = commit(&writer, &group).await.unwrap_or_else(failed);
                // A worker that has gone will send its games again.
                group.into_iter().zip(replies).for_each(|(upload, reply)| drop(upload.reply.send(reply)));
            }
        });
        Self { queue: sender, room: Arc::new(Semaphore::new(MAX_WAITING_BYTES)) }
    }
}

/// An upload that is refused leaves the others standing. A failure of the database fails them all.
async fn commit(writer: &SqlitePool, group: &[Upload]) -> Result<Vec<Result<Stored>>> {
    let mut db = writer.begin_with("BEGIN IMMEDIATE").await?;
    let (mut counts, mut replies) = (Counts::read(&mut db).await?, Vec::new());
    for upload in group {
        let mut after = counts;
        // Each statement is a trip to SQLite's thread, and a single game that is refused leaves nothing to undo.
        let reply = if upload.games.len() <= 1 {
            unless_fatal(after.insert(&mut db, &upload.games).await)?
        } else {
            let mut savepoint = db.begin().await?;
            let reply = unless_fatal(after.insert(&mut savepoint, &upload.games).await)?;
            if reply.is_ok() {
                savepoint.commit().await?
            } else {
                savepoint.rollback().await?
            }
            reply
        };
        if reply.is_ok() {
            counts = after;
        }
        replies.push(reply);
    }
    counts.write(&mut db).await?;
    db.commit().await?;
    Ok(replies)
}

fn unless_fatal(reply: Result<Stored>) -> Result<Result<Stored>> {
    match reply {
        Err(error) if error.0.code != ErrorCode::BadRequest => Err(error),
        reply => Ok(reply),
    }
}

impl Store {
    /// Stores all of the games or none. One that has been sent before is not stored again.
    pub async fn add_games(&self, games: Vec<CheckedGame>) -> Result<Stored> {
        let (reply, replied) = oneshot::channel();
        let busy = || Refusal::new(ErrorCode::Overloaded, "too many games are waiting for the disk");
        let bytes: usize = games.iter().map(CheckedGame::bytes).sum();
        let _room = self.uploads.room.clone().try_acquire_many_owned(bytes as u32).map_err(|_| busy())?;
        self.uploads.queue.try_send(Upload { games, reply, _room }).map_err(|_| busy())?;
        replied.await.map_err(|_| busy())?
    }
}
