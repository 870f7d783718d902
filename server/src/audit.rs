//! `spar check`: the run's invariants, verified from its rows and files alone.

use anyhow::{Result, ensure};
use serde::Serialize;
use spar_games::{Player, Rules};
use spar_model::Shape;

use sqlx::SqliteConnection;

use crate::{
    run_dir::RunDir,
    store::{Store, allowance, decode_record, parse_hash},
};

/// Queries that find nothing in a whole run. Each row that they return describes a problem.
const RULES: [&str; 10] = [
    "SELECT 'the database: ' || integrity_check FROM pragma_integrity_check WHERE integrity_check != 'ok'",
    "SELECT count(*) || ' rows of ' || \"table\" || ' refer to a missing row of ' || parent
     FROM pragma_foreign_key_check GROUP BY \"table\", parent",
    "SELECT 'the run counts ' || games || ' games, but ' || found || ' are stored or recorded as pruned'
     FROM run, (SELECT (SELECT count(*) FROM games) + coalesce(sum(last_id - first_id + 1), 0) AS found FROM pruned_games)
     WHERE games != found",
    "SELECT 'generation ' || g.number || ' does not follow from the one before'
     FROM generations g LEFT JOIN generations p ON p.number = g.number - 1
     WHERE g.number > 0 AND (p.number IS NULL OR g.step <= p.step OR g.samples <= p.samples)",
    "SELECT 'generation ' || g.number || ' was published under a stale or unknown epoch'
     FROM generations g JOIN generations p ON p.number = g.number - 1
     WHERE g.epoch < p.epoch OR g.epoch > (SELECT coalesce(max(epoch), 0) FROM leases WHERE job = 'training')",
    "SELECT 'game ' || number || ' of worker ' || worker || ' was stored again after it had been pruned'
     FROM pruned_numbers JOIN games USING (worker) WHERE number BETWEEN first_number AND last_number",
    "SELECT 'there is no champion' WHERE NOT EXISTS (SELECT * FROM promotions)",
    "SELECT 'generation ' || p.generation || ' was promoted without beating the champion before it'
     FROM (SELECT *, lag(generation) OVER (ORDER BY id) AS before FROM promotions) p
     LEFT JOIN matches m ON m.id = p.match_id AND m.verdict IN ('stronger', 'ahead')
     WHERE p.before IS NOT NULL AND p.event IS NULL AND (m.candidate IS NOT p.generation OR m.champion IS NOT p.before)",
    "SELECT 'match ' || id || ' was won, but nobody was promoted' FROM matches
     WHERE verdict IN ('stronger', 'ahead') AND NOT EXISTS (SELECT * FROM promotions WHERE match_id = matches.id)",
    "SELECT 'generation ' || number || ' was a champion, but has been pruned' FROM generations
     WHERE pruned_ms IS NOT NULL AND number IN (SELECT generation FROM promotions)",
];

/// What an audit found.
#[derive(Debug, Default, Serialize)]
pub struct Audit {
    /// Games replayed.
    pub games: u64,
    /// Model files read.
    pub models: u64,
    /// Empty if the run is whole. At most a hundred are listed.
    pub problems: Vec<String>,
}

impl Audit {
    pub(crate) async fn run(dir: &RunDir, store: &Store, rules: &Rules, shape: Shape) -> Self {
        let mut audit = Self::default();
        let checked = async {
            let _held = dir.hold_files();
            let mut db = store.snapshot().await?;
            audit.note("the newest checkpoint", check_checkpoint(&mut db, dir).await);
            for rule in RULES {
                let problems: Vec<String> = sqlx::query_scalar(rule).fetch_all(&mut *db).await?;
                problems.into_iter().take(10).for_each(|problem| audit.add(problem));
            }
            audit.check_generations(&mut db, dir, rules, shape).await?;
            audit.check_games(&mut db, rules).await
        };
        let checked = checked.await;
        audit.note("the database", checked);
        audit
    }

    fn add(&mut self, problem: String) {
        if self.problems.len() < 100 {
            self.problems.push(problem);
        }
    }

    fn note(&mut self, subject: impl std::fmt::Display, checked: Result<()>) {
        if let Err(error) = checked {
            self.add(format!("{subject}: {error:#}"));
        }
    }

    async fn check_generations(
        &mut self,
        db: &mut SqliteConnection,
        dir: &RunDir,
        rules: &Rules,
        shape: Shape,
    ) -> Result<()> {
        let rows: Vec<(u32, String, bool, u64, u64, u32)> = sqlx::query_as(
            "SELECT number, model, pruned_ms IS NULL, samples, positions, config FROM generations ORDER BY number",
        )
        .fetch_all(&mut *db)
        .await?;
        for (number, hash, kept, samples, positions, config) in rows {
            let allowed = allowance(db, config).await?.at(positions);
            let check = || {
                ensure!(samples <= allowed, "{samples} samples exceed the reuse limit of {allowed}");
                if kept {
                    dir.model(parse_hash(&hash)?)?.expect_within(rules.name, shape)?;
                }
                Ok(())
            };
            self.note(format_args!("generation {number}"), check());
            self.models += u64::from(kept);
        }
        Ok(())
    }

    async fn check_games(&mut self, db: &mut SqliteConnection, rules: &Rules) -> Result<()> {
        let pruned: Vec<(i64, i64, u64)> =
            sqlx::query_as("SELECT first_id, last_id, position_end FROM pruned_games")
                .fetch_all(&mut *db)
                .await?;
        let past_pruned = |mut at: (i64, u64)| {
            while let Some(&(_, last, end)) =
                pruned.iter().find(|&&(first, last, _)| first == at.0 + 1 && last >= first)
            {
                at = (last, end);
            }
            at
        };
        // The last game's index, and the positions up to it.
        let mut at = (0, 0);
        loop {
            let select = "SELECT id, position_end, result, format, record FROM games WHERE id > ? ORDER BY id LIMIT 1000";
            let rows: Vec<(i64, u64, i8, u32, Vec<u8>)> =
                sqlx::query_as(select).bind(at.0).fetch_all(&mut *db).await?;
            if rows.is_empty() {
                break;
            }
            for (id, position_end, result, format, record) in rows {
                let (before, positions) = past_pruned(at);
                let check = || {
                    ensure!(id == before + 1, "game {} before it is missing", before + 1);
                    let record = decode_record(format, &record)?;
                    let (_, outcome) = record.replay(rules, |_, _| ())?;
                    ensure!(
                        outcome.value_for(Player::First) == f32::from(result),
                        "its result is not that of its moves"
                    );
                    ensure!(
                        positions + record.positions() as u64 == position_end,
                        "its positions are miscounted"
                    );
                    Ok(())
                };
                self.note(format_args!("game {id}"), check());
                (at, self.games) = ((id, position_end), self.games + 1);
            }
        }
        let (counted, found): (u64, u64) =
            (sqlx::query_scalar("SELECT positions FROM run").fetch_one(db).await?, past_pruned(at).1);
        ensure!(counted == found, "the run counts {counted} positions, but its games have {found}");
        Ok(())
    }
}

/// Whether training can go on from the newest generation.
async fn check_checkpoint(db: &mut SqliteConnection, dir: &RunDir) -> Result<()> {
    let select = "SELECT number, checkpoint, step, samples FROM generations ORDER BY number DESC LIMIT 1";
    let (number, hash, step, samples): (u32, Option<String>, u64, u64) =
        sqlx::query_as(select).fetch_one(db).await?;
    ensure!(hash.is_some() || number == 0, "generation {number} has none");
    let Some(hash) = hash else { return Ok(()) };
    let progress = dir.checkpoint(parse_hash(&hash)?)?.progress();
    ensure!((progress.step, progress.samples) == (step, samples), "it is not that of generation {number}");
    Ok(())
}
