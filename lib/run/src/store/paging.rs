//! How many games are read at a time: a number of them, or fewer if they are long.

use spar_api::frames::MAX_UPLOAD_BYTES;
use sqlx::SqliteConnection;

/// The most games in a page.
pub(super) const PAGE_GAMES: u32 = 1000;
/// A page ends with the game at which its records reach this size. Decoded, they take up to twenty times as much. It
/// exceeds an upload with its checksums, so that a deterministic run's burst of games comes in one page.
pub(super) const PAGE_BYTES: usize = 2 * MAX_UPLOAD_BYTES;

/// How many of the games whose records have these sizes make one page. It is 0 only if there are none.
pub(super) fn games_in_page(sizes: &[u32]) -> u32 {
    let mut bytes = 0;
    let has_room = |&&size: &&u32| {
        let has_room = bytes < PAGE_BYTES;
        bytes += size as usize;
        has_room
    };
    sizes.iter().take_while(has_room).count() as u32
}

/// How many of the games that follow an index make one page.
pub(crate) async fn games_in_page_after(db: &mut SqliteConnection, index: i64) -> sqlx::Result<u32> {
    // SQLite finds the length of a blob without reading it.
    let select = sqlx::query_scalar("SELECT length(record) FROM games WHERE id > ? ORDER BY id LIMIT ?");
    Ok(games_in_page(&select.bind(index).bind(PAGE_GAMES).fetch_all(db).await?))
}
