//! The ladder's rounds, and the ratings that are fitted to them.

use spar_api::{Generation, Ladder, LadderRound, ModelRef, RatedGeneration, Strength, WorkerId};
use sqlx::SqliteConnection;

use super::{Store, from_json, matches, now_ms, parse_hash, to_json, workers};
use crate::{
    error::{Result, RunError, blocking},
    ratings::{self, Circumstances, Rejections, Round},
};

/// Fits the ratings to the rounds that were played at the active config's `ladder.simulations`.
async fn fit(db: &mut SqliteConnection) -> Result<(Option<Strength>, Ladder)> {
    let simulations: u32 = sqlx::query_scalar(
        "SELECT json ->> '$.ladder.simulations' FROM configs ORDER BY revision DESC LIMIT 1",
    )
    .fetch_one(&mut *db)
    .await?;
    let select = "SELECT model, step, seconds, json FROM rounds JOIN generations ON number = generation
                  WHERE simulations = ? ORDER BY number";
    let rows: Vec<(String, u64, f64, String)> =
        sqlx::query_as(select).bind(simulations).fetch_all(&mut *db).await?;
    let circumstances = circumstances(db, simulations).await?;
    let select = "SELECT generation FROM promotions WHERE generation IN (SELECT generation FROM rounds WHERE simulations = ?)
                  ORDER BY id DESC LIMIT 1";
    let latest = sqlx::query_scalar(select).bind(simulations).fetch_optional(&mut *db).await?.map(Generation);
    blocking(move || {
        let round = |(hash, step, seconds, json): &(String, u64, f64, String)| {
            let played: LadderRound = from_json(json)?;
            Ok(Round {
                model: ModelRef { generation: played.generation, hash: parse_hash(hash)? },
                step: *step,
                seconds: *seconds,
                played,
            })
        };
        Ok(ratings::fit(&rows.iter().map(round).collect::<Result<Vec<_>>>()?, latest, &circumstances))
    })
    .await
}

/// Fits the ratings again, and stores them.
pub(crate) async fn refit(db: &mut SqliteConnection) -> Result<()> {
    let (strength, ladder) = fit(db).await?;
    sqlx::query("REPLACE INTO ratings VALUES (1, ?, ?)")
        .bind(to_json(&strength))
        .bind(to_json(&ladder))
        .execute(db)
        .await?;
    Ok(())
}

/// The stored strength. Release 0.1.0 stored only the ratings, so until such a run is started again, the rest is
/// worked out on reading.
pub(super) async fn completed_strength(db: &mut SqliteConnection, stored: Strength) -> Strength {
    if !stored.outlook.text.is_empty() {
        return stored;
    }
    match fit(db).await {
        Ok((Some(fitted), _)) => Strength { elo: stored.elo, against: stored.against, ..fitted },
        _ => stored,
    }
}

async fn circumstances(db: &mut SqliteConnection, simulations: u32) -> Result<Circumstances> {
    let select = "SELECT coalesce(parent ->> '$.inherited_steps', 0) FROM run";
    let inherited_steps = sqlx::query_scalar(select).fetch_one(&mut *db).await?;
    Ok(Circumstances { simulations, inherited_steps, rejections: rejections(db).await? })
}

async fn rejections(db: &mut SqliteConnection) -> Result<Rejections> {
    let latest = matches::latest(db, Rejections::MATCHES).await?;
    let select = "SELECT generation FROM promotions ORDER BY id DESC LIMIT 1";
    let champion = sqlx::query_scalar(select).fetch_optional(&mut *db).await?.unwrap_or(0);
    let candidate = latest.first().map_or(0, |last| last.candidate.0);
    let select = sqlx::query_scalar("SELECT step FROM generations WHERE number = ?").bind(candidate);
    let step = select.fetch_optional(db).await?.unwrap_or(0);
    Ok(Rejections::of(&latest, step, Generation(champion)))
}

impl Store {
    pub(crate) async fn rejections(&self) -> Result<Rejections> {
        rejections(&mut *self.readers().acquire().await?).await
    }

    /// Stores a round, in place of the worker's earlier report of it if that had fewer slices. It needs no lease: rounds only add up.
    pub async fn add_round(&self, worker: WorkerId, round: &LadderRound) -> Result<()> {
        let mut db = self.write().await?;
        workers::find(&mut db, worker).await?;
        // A repaired run may have a champion's rounds without its promotion.
        let select = sqlx::query_scalar::<_, bool>(
            "SELECT ? IN (SELECT generation FROM promotions UNION ALL SELECT generation FROM rounds)",
        );
        if !select.bind(round.generation.0).fetch_one(&mut *db).await? {
            return Err(RunError::invalid(format!("generation {} has not been champion", round.generation)));
        }
        // The worker played by the config that it was given when it joined.
        sqlx::query(
            "INSERT INTO rounds SELECT ?, id, configs.json ->> '$.ladder.simulations', ?, ?
             FROM workers JOIN configs ON revision = config WHERE id = ?
             ON CONFLICT DO UPDATE SET json = excluded.json
             WHERE excluded.json ->> '$.slices' > rounds.json ->> '$.slices'",
        )
        .bind(round.generation.0)
        .bind(to_json(round))
        .bind(now_ms())
        .bind(worker.0)
        .execute(&mut *db)
        .await?;
        refit(&mut db).await?;
        Ok(db.commit().await?)
    }

    /// The ratings as last fitted.
    pub async fn ladder(&self) -> Result<Ladder> {
        let mut db = self.snapshot().await?;
        let json: String = sqlx::query_scalar("SELECT ladder FROM ratings").fetch_one(&mut *db).await?;
        let mut ladder: Ladder = from_json(&json)?;
        // Release 0.1.0 stored neither the champions' times nor their gains.
        if ladder.generations.last().is_some_and(|latest| latest.seconds == 0.0) {
            let (_, fitted) = fit(&mut db).await?;
            for (stored, fitted) in ladder.generations.iter_mut().zip(fitted.generations) {
                *stored = RatedGeneration { elo: stored.elo, ..fitted };
            }
        }
        db.commit().await?;
        Ok(ladder)
    }
}
