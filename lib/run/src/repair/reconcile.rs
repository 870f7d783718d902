//! Turns salvaged rows into a run that keeps every invariant, and counts what is missing from them.

use spar_config::Config;
use sqlx::{AssertSqlSafe, FromRow, SqliteConnection};

use crate::{
    directory::{Folder, RunDir},
    error::Result,
    store::{allowance, games_in_page_after, now_ms, records::RecordRow, refit, signed, to_json},
};

/// Tables whose ids count up with no gap, and what people call their rows.
const NUMBERED: [(&str, &str); 4] = [
    ("readings", "chart readings"),
    ("events", "events"),
    ("matches", "gate matches"),
    ("promotions", "promotions"),
];

pub(super) struct Reconciled {
    /// Such as `Lost: 12 games.`
    pub notes: Vec<String>,
    pub has_pruned_games: bool,
}

/// Makes `config` the active one, and records `reason` as the repair's event.
pub(super) async fn reconcile(
    db: &mut SqliteConnection,
    dir: &RunDir,
    config: &Config,
    reason: &str,
) -> Result<Reconciled> {
    let mut losses = Vec::new();
    for (table, name) in NUMBERED {
        losses.push((count(db, format!("SELECT coalesce(max(id), 0) - count(*) FROM {table}")).await?, name));
    }
    let pruned =
        count(db, "SELECT coalesce(sum(last_id - first_id + 1), 0) FROM pruned_games".into()).await?;
    let gaps = order_games(db).await?;
    losses.push((gaps - pruned, "games"));
    order_generations(db, dir).await?;
    activate_config(db, config).await?;
    record(db, reason).await?;

    let model_files = dir.list(Folder::Models).len();
    sqlx::query(AssertSqlSafe(format!("CREATE TEMP TABLE model_files AS SELECT {model_files} AS count")))
        .execute(&mut *db)
        .await?;
    let generations = count(db, "SELECT count(*) FROM generations".into()).await?;
    sqlx::raw_sql(include_str!("reconcile.sql")).execute(&mut *db).await?;
    let placeholders = count(db, "SELECT count(*) FROM generations".into()).await? - generations;
    losses.push((placeholders, "generations' records"));
    raise_allowances(db).await?;
    refit(db).await?;

    let losses = losses.into_iter().rev().filter(|(count, _)| *count > 0);
    let notes: Vec<String> = losses.map(|(count, name)| format!("Lost: {count} {name}.")).collect();
    for note in &notes {
        record(db, note).await?;
    }
    Ok(Reconciled { notes, has_pruned_games: pruned > 0 })
}

async fn count(db: &mut SqliteConnection, query: String) -> Result<i64> {
    Ok(sqlx::query_scalar(AssertSqlSafe(query)).fetch_one(db).await?)
}

async fn record(db: &mut SqliteConnection, text: &str) -> Result<()> {
    let insert = "INSERT INTO events (kind, text, step, seconds, created_ms)
                  SELECT 'repair', ?, coalesce(max(step), 0), coalesce(max(seconds), 0.0), ? FROM generations";
    sqlx::query(insert).bind(text).bind(now_ms()).execute(db).await?;
    Ok(())
}

/// A point in the sequence of games: a game's id, and the run's positions up to its end.
#[derive(Clone, Copy, Default)]
struct GameCount {
    id: u64,
    positions: u64,
}

/// Records the games after `last` and up to `end` as removed, and returns how many they are.
async fn record_gap(db: &mut SqliteConnection, last: GameCount, end: GameCount) -> Result<i64> {
    if end.id > last.id {
        let insert = sqlx::query("INSERT INTO pruned_games VALUES (?, ?, ?, ?)");
        let insert = insert.bind(signed(last.id + 1)).bind(signed(end.id)).bind(signed(end.positions));
        insert.bind(now_ms()).execute(db).await?;
    }
    Ok(signed(end.id - last.id))
}

/// Drops games whose positions do not follow on, records every gap, and sets the run's counts. Returns the number of
/// games in the gaps.
async fn order_games(db: &mut SqliteConnection) -> Result<i64> {
    sqlx::query("DELETE FROM pruned_games").execute(&mut *db).await?;
    sqlx::query("DELETE FROM games WHERE id = 0").execute(&mut *db).await?;
    let mut last = GameCount::default();
    let mut cursor = 0;
    let mut gaps = 0;
    loop {
        let select = "SELECT id, position_end, format, record FROM games WHERE id > ? ORDER BY id LIMIT ?";
        let count = games_in_page_after(db, cursor).await?;
        let rows: Vec<RecordRow> =
            sqlx::query_as(select).bind(cursor).bind(count).fetch_all(&mut *db).await?;
        if rows.is_empty() {
            break;
        }
        for row in rows {
            cursor = signed(row.id);
            let start = row.position_end.checked_sub(row.decode()?.positions() as u64);
            let is_next = row.id == last.id + 1;
            match start.filter(|&start| start == last.positions || (!is_next && start > last.positions)) {
                Some(start) => {
                    gaps += record_gap(db, last, GameCount { id: row.id - 1, positions: start }).await?;
                    last = GameCount { id: row.id, positions: row.position_end };
                }
                None => {
                    sqlx::query("DELETE FROM games WHERE id = ?").bind(cursor).execute(&mut *db).await?;
                }
            }
        }
    }
    let insert =
        "INSERT OR IGNORE INTO run VALUES (1, lower(hex(randomblob(8))), 'running', '', 0, 0, ?, 0, NULL)";
    sqlx::query(insert).bind(now_ms()).execute(&mut *db).await?;
    let (id, positions) = sqlx::query_as("SELECT games, positions FROM run").fetch_one(&mut *db).await?;
    if id > last.id && positions > last.positions {
        gaps += record_gap(db, last, GameCount { id, positions }).await?;
        last = GameCount { id, positions };
    }
    let update = sqlx::query("UPDATE run SET games = ?, positions = ?");
    update.bind(signed(last.id)).bind(signed(last.positions)).execute(db).await?;
    Ok(gaps)
}

/// The columns of a generation that never fall from one to the next.
#[derive(Clone, Copy, Default, FromRow)]
struct OrderRow {
    number: u32,
    step: u64,
    samples: u64,
    epoch: u32,
}

impl OrderRow {
    fn may_follow(self, earlier: Self) -> bool {
        earlier.step <= self.step && earlier.samples <= self.samples && earlier.epoch <= self.epoch
    }
}

/// Takes steps and samples from the checkpoints, which have hashes, and drops generations that are out of order.
async fn order_generations(db: &mut SqliteConnection, dir: &RunDir) -> Result<()> {
    for hash in dir.list(Folder::Checkpoints) {
        if let Ok(progress) = dir.checkpoint(hash).map(|checkpoint| checkpoint.progress()) {
            let update = sqlx::query("UPDATE generations SET step = ?, samples = ? WHERE checkpoint = ?");
            let update = update.bind(signed(progress.step)).bind(signed(progress.samples));
            update.bind(hash.to_string()).execute(&mut *db).await?;
        }
    }
    let select = "SELECT number, step, samples, epoch FROM generations ORDER BY number";
    let rows: Vec<OrderRow> = sqlx::query_as(select).fetch_all(&mut *db).await?;
    let mut last = OrderRow::default();
    for (index, &row) in rows.iter().enumerate() {
        // One figure that is too high must not put every later row out of order.
        let is_spike =
            rows.get(index + 1).is_some_and(|&next| next.may_follow(last) && !next.may_follow(row));
        if row.may_follow(last) && !is_spike {
            last = row;
        } else {
            sqlx::query("DELETE FROM generations WHERE number = ?")
                .bind(row.number)
                .execute(&mut *db)
                .await?;
        }
    }
    Ok(())
}

/// Replaces the latest config's settings, and keeps its allowance.
async fn activate_config(db: &mut SqliteConnection, config: &Config) -> Result<()> {
    let upsert = "INSERT INTO configs SELECT coalesce(max(revision), 1), ?, 0, 0, ? FROM configs WHERE true
                  ON CONFLICT DO UPDATE SET json = excluded.json";
    sqlx::query(upsert).bind(to_json(config)).bind(now_ms()).execute(db).await?;
    Ok(())
}

/// Samples that have been trained stay allowed, even if the games or the config that allowed them are lost.
async fn raise_allowances(db: &mut SqliteConnection) -> Result<()> {
    let select = "SELECT config, samples, positions FROM generations UNION ALL
                  SELECT (SELECT max(revision) FROM configs), max(samples), (SELECT positions FROM run) FROM generations";
    let rows: Vec<(u32, u64, u64)> = sqlx::query_as(select).fetch_all(&mut *db).await?;
    for (revision, samples, positions) in rows {
        let excess = samples.saturating_sub(allowance(db, revision).await?.at(positions));
        if excess > 0 {
            let update = sqlx::query("UPDATE configs SET allowed = allowed + ? WHERE revision = ?");
            update.bind(signed(excess)).bind(revision).execute(&mut *db).await?;
        }
    }
    Ok(())
}
