//! Sends finished games to the server, holding each until it is acknowledged.

use std::{
    sync::Once,
    time::{Duration, Instant},
};

use crossbeam_channel::Receiver;
use spar_api::{
    ProtocolVersion, Stored,
    frames::{MAX_UPLOAD_BYTES, PlayedGame, Upload},
};
use spar_worker::{ClientError, Session};

/// Games that may wait for the server. Beyond this, play pauses, so memory stays bounded.
pub(crate) const MAX_QUEUED_GAMES: usize = 2048;
/// Each upload costs the server an fsync, so games that finish close together travel together.
const BATCHING_DELAY: Duration = Duration::from_millis(50);

/// Uploads until every sender is gone and the queue is empty.
pub(crate) fn upload(session: &Session, queue: Receiver<PlayedGame>) -> Result<(), ClientError> {
    while let Ok(first) = queue.recv() {
        let deadline = Instant::now() + BATCHING_DELAY;
        let mut games = vec![first];
        games.extend(std::iter::from_fn(|| queue.recv_deadline(deadline).ok()).take(MAX_QUEUED_GAMES / 2));
        if let Err(error) = send(session, &games) {
            tracing::warn!(
                "leaving with {} finished games that were not acknowledged",
                games.len() + queue.len()
            );
            return Err(error);
        }
    }
    Ok(())
}

/// Uploads these games, in as many requests as their size needs.
pub(crate) fn send(session: &Session, games: &[PlayedGame]) -> Result<(), ClientError> {
    for Upload { games, frame, thinned_to } in ProtocolVersion::CURRENT.encode_uploads(games) {
        // Only a `Game` can be this long, since its cap on moves has no limit.
        if frame.len() > MAX_UPLOAD_BYTES {
            let moves = games[0].record.moves.len();
            tracing::warn!("dropping a game of {moves} moves, which no upload can hold; end games sooner");
            continue;
        }
        if let Some(entries) = thinned_to {
            warn_of_thinning(&games[0], entries);
        }
        session.client.post_frame::<Stored>(&format!("workers/{}/games", session.worker), frame)?;
        let numbers = || games.iter().map(|game| game.number).collect::<Vec<u32>>();
        tracing::debug!("acknowledged: worker {} games {:?}", session.worker, numbers());
    }
    Ok(())
}

fn warn_of_thinning(game: &PlayedGame, entries: usize) {
    static WARNING: Once = Once::new();
    WARNING.call_once(|| {
        tracing::warn!(
            "a game of {} moves exceeds the {} MiB of an upload, so each of its policy targets keeps only its {entries} \
             likeliest actions; later games are thinned without a warning, and a lower cap on moves avoids it",
            game.record.moves.len(),
            MAX_UPLOAD_BYTES >> 20
        );
    });
}
