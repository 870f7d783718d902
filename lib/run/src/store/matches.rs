//! The gate's matches, and the promotions that follow from them.

use std::time::Duration;

use spar_api::{
    Epoch, GateJob, Generation, Job, MatchId, MatchInfo, MatchReport, MatchResult, RunState, WorkerId,
};
use sqlx::{FromRow, SqliteConnection};

use super::{Store, Summary, from_json, leases, now_ms, rounds, to_json};
use crate::error::{Result, RunError};

#[derive(FromRow)]
struct FinishedMatchRow {
    id: u32,
    candidate: u32,
    champion: u32,
    result: String,
}

#[derive(FromRow)]
struct MatchRow {
    candidate: u32,
    champion: u32,
    epoch: u32,
    result: Option<String>,
}

fn info(row: FinishedMatchRow) -> Result<MatchInfo> {
    let result: MatchResult = from_json(&row.result)?;
    Ok(MatchInfo {
        id: MatchId(row.id),
        candidate: Generation(row.candidate),
        champion: Generation(row.champion),
        result,
        score: result.pairs.score(),
    })
}

/// The finished matches of the generations from one to another, by candidate.
pub(super) async fn of_candidates(
    db: &mut SqliteConnection,
    [first, last]: [Generation; 2],
) -> Result<Vec<MatchInfo>> {
    let select = "SELECT id, candidate, champion, result FROM matches
                  WHERE candidate BETWEEN ? AND ? AND result IS NOT NULL ORDER BY candidate";
    sqlx::query_as(select).bind(first.0).bind(last.0).fetch_all(db).await?.into_iter().map(info).collect()
}

/// The latest finished matches, newest first.
pub(super) async fn latest(db: &mut SqliteConnection, limit: u32) -> Result<Vec<MatchInfo>> {
    let select = "SELECT id, candidate, champion, result FROM matches WHERE result IS NOT NULL ORDER BY id DESC LIMIT ?";
    sqlx::query_as(select).bind(limit).fetch_all(db).await?.into_iter().map(info).collect()
}

impl Store {
    /// Opens a match for the newest generation, unless it has had one or another worker has the lease.
    /// A repeat gets the same match, for as long as its candidate is still the newest and the champion the same.
    pub async fn claim_gate(&self, worker: WorkerId, term: Duration) -> Result<Option<GateJob>> {
        let mut db = self.write().await?;
        let summary = Summary::read(&mut db).await?;
        if summary.state == RunState::Finished || !self.expiries.is_open_to(Job::Gate, worker) {
            return Ok(None);
        }
        let Some(candidate) = summary.candidate() else { return Ok(None) };
        let champion = summary.champion;
        let under_way: Option<(u32, u32)> = sqlx::query_as(
            "SELECT id, epoch FROM matches JOIN leases USING (epoch)
             WHERE job = ? AND holder = ? AND candidate = ? AND champion = ?",
        )
        .bind(Job::Gate.as_str())
        .bind(worker.0)
        .bind(candidate.generation.0)
        .bind(champion.generation.0)
        .fetch_optional(&mut *db)
        .await?;
        let (id, epoch) = match under_way {
            Some((id, epoch)) => (id, Epoch(epoch)),
            None => {
                let epoch = leases::grant(&mut db, Job::Gate, worker).await?;
                let open = sqlx::query_scalar(
                    "INSERT INTO matches (candidate, champion, epoch, created_ms) VALUES (?, ?, ?, ?) RETURNING id",
                );
                let open = open
                    .bind(candidate.generation.0)
                    .bind(champion.generation.0)
                    .bind(epoch.0)
                    .bind(now_ms());
                (open.fetch_one(&mut *db).await?, epoch)
            }
        };
        self.expiries.extend(Job::Gate, worker, term);
        db.commit().await?;
        Ok(Some(GateJob { epoch, id: MatchId(id), candidate, champion }))
    }

    /// Records a match's result, and promotes its candidate if it passed against the current champion.
    pub async fn finish_match(&self, id: MatchId, MatchReport { epoch, result }: MatchReport) -> Result<()> {
        let mut db = self.write().await?;
        let select =
            sqlx::query_as("SELECT candidate, champion, epoch, result FROM matches WHERE id = ?").bind(id.0);
        let row: Option<MatchRow> = select.fetch_optional(&mut *db).await?;
        let MatchRow { candidate, champion, epoch: own_epoch, result: recorded } =
            row.ok_or_else(|| RunError::not_found(format_args!("match {id}")))?;
        if own_epoch != epoch.0 {
            return Err(RunError::stale(format!("match {id} does not belong to epoch {epoch}")));
        }
        if let Some(recorded) = recorded {
            let repeat = from_json::<MatchResult>(&recorded)? == result;
            return if repeat {
                Ok(())
            } else {
                Err(RunError::stale(format!("match {id} has another result already")))
            };
        }
        leases::check(&mut db, Job::Gate, epoch).await?;
        if Summary::read(&mut db).await?.champion.generation.0 != champion {
            return Err(RunError::stale(format!("generation {champion} is no longer the champion")));
        }
        sqlx::query("UPDATE matches SET verdict = ?, result = ?, finished_ms = ? WHERE id = ?")
            .bind(result.verdict.as_str())
            .bind(to_json(&result))
            .bind(now_ms())
            .bind(id.0)
            .execute(&mut *db)
            .await?;
        if result.verdict.promotes() {
            let promote =
                sqlx::query("INSERT INTO promotions (generation, match_id, created_ms) VALUES (?, ?, ?)");
            promote.bind(candidate).bind(id.0).bind(now_ms()).execute(&mut *db).await?;
        }
        // The outlook depends on the latest matches.
        rounds::refit(&mut db).await?;
        db.commit().await?;
        self.expiries.end(Job::Gate);
        Ok(())
    }

    /// The latest finished matches, newest first.
    pub async fn matches(&self, limit: u32) -> Result<Vec<MatchInfo>> {
        latest(&mut *self.readers().acquire().await?, limit).await
    }
}
