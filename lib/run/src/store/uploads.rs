//! Group commit: uploads that arrive while one transaction is on its way to the disk share the next.

use std::sync::Arc;

use spar_api::Stored;
use sqlx::{Connection, SqlitePool};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

use super::new_games::{CheckedGame, Counts};
use crate::error::{Result, RunError};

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
                let mut games = first.games.len();
                let mut group = vec![first];
                while games < FULL_TRANSACTION
                    && let Ok(next) = queue.try_recv()
                {
                    games += next.games.len().max(1);
                    group.push(next);
                }
                let failed = |error: RunError| group.iter().map(|_| Err(error.clone())).collect();
                let replies: Vec<Result<Stored>> = commit(&writer, &group).await.unwrap_or_else(failed);
                for (upload, reply) in group.into_iter().zip(replies) {
                    // A worker that has gone will send its games again.
                    let _ = upload.reply.send(reply);
                }
            }
        });
        Self { queue: sender, room: Arc::new(Semaphore::new(MAX_WAITING_BYTES)) }
    }

    /// Queues the games, and waits until their transaction is on disk.
    pub async fn add(&self, games: Vec<CheckedGame>) -> Result<Stored> {
        let (reply, replied) = oneshot::channel();
        let busy = || RunError::Overloaded("too many games are waiting for the disk".into());
        let bytes: usize = games.iter().map(CheckedGame::bytes).sum();
        let _room = self.room.clone().try_acquire_many_owned(bytes as u32).map_err(|_| busy())?;
        self.queue.try_send(Upload { games, reply, _room }).map_err(|_| busy())?;
        replied.await.map_err(|_| busy())?
    }
}

/// An upload that is refused leaves the others standing. A failure of the database fails them all.
async fn commit(writer: &SqlitePool, group: &[Upload]) -> Result<Vec<Result<Stored>>> {
    let mut db = writer.begin_with("BEGIN IMMEDIATE").await?;
    let mut counts = Counts::read(&mut db).await?;
    let mut replies = Vec::new();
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
        Err(error) if !matches!(error, RunError::Invalid(_)) => Err(error),
        reply => Ok(reply),
    }
}
