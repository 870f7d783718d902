//! `spar check`: the run's invariants, verified from its rows and files alone.

use anyhow::{Result, ensure};
use serde::Serialize;
use spar_games::{Player, Rules};
use spar_model::Shape;
use sqlx::{FromRow, SqliteConnection};

use crate::{
    directory::RunDir,
    recovery::gives_finite_outputs,
    store::{
        SampleCountRow, Store, allowance, games_in_page_after, integrity, parse_hash,
        records::ScoredRecordRow,
    },
};

/// Invariants that are too slow to check at every start. Each row that a query returns describes a violation.
const RULES: [&str; 5] = [
    "SELECT 'the database: ' || integrity_check FROM pragma_integrity_check WHERE integrity_check != 'ok'",
    "SELECT 'the run counts ' || games || ' games, but ' || found || ' are stored or recorded as pruned'
     FROM run, (SELECT (SELECT count(*) FROM games) + coalesce(sum(last_id - first_id + 1), 0) AS found FROM pruned_games)
     WHERE games != found",
    "SELECT 'game ' || number || ' of worker ' || worker || ' was stored again after it had been pruned'
     FROM pruned_numbers JOIN games USING (worker) WHERE number BETWEEN first_number AND last_number",
    "SELECT 'generation ' || p.generation || ' was promoted without beating the champion before it'
     FROM (SELECT *, lag(generation) OVER (ORDER BY id) AS before FROM promotions) p
     LEFT JOIN matches m ON m.id = p.match_id AND m.verdict IN ('stronger', 'ahead', 'close')
     WHERE p.before IS NOT NULL AND p.event IS NULL AND (m.candidate IS NOT p.generation OR m.champion IS NOT p.before)",
    "SELECT 'match ' || id || ' was won, but nobody was promoted' FROM matches
     WHERE verdict IN ('stronger', 'ahead', 'close') AND NOT EXISTS (SELECT * FROM promotions WHERE match_id = matches.id)",
];

#[derive(FromRow)]
struct ReuseRow {
    number: u32,
    #[sqlx(flatten)]
    counts: SampleCountRow,
}

#[derive(FromRow)]
struct CheckpointRow {
    number: u32,
    checkpoint: Option<String>,
    step: u64,
    samples: u64,
}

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
        let _held = dir.hold_files();
        let mut audit = Self::default();
        let checked = async {
            let mut db = store.snapshot().await?;
            audit.note("the newest checkpoint", check_checkpoint(&mut db, dir).await);
            audit.check_database(&mut db, rules).await?;
            audit.check_models(&mut db, dir, rules, shape).await
        };
        let checked = checked.await;
        audit.note("the database", checked);
        audit
    }

    /// Checks the database alone, without the models and the checkpoints.
    pub(crate) async fn of_database(store: &Store, rules: &Rules) -> Self {
        let mut audit = Self::default();
        let checked = async { audit.check_database(&mut *store.snapshot().await?, rules).await }.await;
        audit.note("the database", checked);
        audit
    }

    async fn check_database(&mut self, db: &mut SqliteConnection, rules: &Rules) -> Result<()> {
        for problem in integrity::check(db).await? {
            self.add(problem.text);
        }
        let mut problems = integrity::find_in(db, integrity::FOREIGN_KEY_CHECK, "games").await?;
        for rule in RULES {
            problems.extend(integrity::find(db, rule).await?.into_iter().take(10));
        }
        for problem in problems {
            self.add(problem);
        }
        self.check_reuse(db).await?;
        self.check_games(db, rules).await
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

    async fn check_reuse(&mut self, db: &mut SqliteConnection) -> Result<()> {
        let select = "SELECT number, samples, positions, config FROM generations ORDER BY number";
        let rows: Vec<ReuseRow> = sqlx::query_as(select).fetch_all(&mut *db).await?;
        for ReuseRow { number, counts } in rows {
            let SampleCountRow { config, samples, positions } = counts;
            let allowed = allowance(db, config).await?.at(positions);
            if samples > allowed {
                self.add(format!(
                    "generation {number}: {samples} samples exceed the reuse limit of {allowed}"
                ));
            }
        }
        Ok(())
    }

    async fn check_models(
        &mut self,
        db: &mut SqliteConnection,
        dir: &RunDir,
        rules: &Rules,
        shape: Shape,
    ) -> Result<()> {
        let select = "SELECT number, model, number IN ((SELECT max(number) FROM generations),
                                                       (SELECT generation FROM promotions ORDER BY id DESC LIMIT 1))
                      FROM generations WHERE pruned_ms IS NULL ORDER BY number";
        let rows: Vec<(u32, String, bool)> = sqlx::query_as(select).fetch_all(db).await?;
        for (number, hash, is_in_use) in rows {
            let check = || {
                let model = dir.model(parse_hash(&hash)?)?;
                model.expect_within(rules.name, shape)?;
                ensure!(!is_in_use || gives_finite_outputs(&model), "its outputs are not finite");
                Ok(())
            };
            self.note(format_args!("generation {number}"), check());
            self.models += 1;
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
            let select =
                "SELECT id, position_end, result, format, record FROM games WHERE id > ? ORDER BY id LIMIT ?";
            let count = games_in_page_after(db, at.0).await?;
            let rows: Vec<ScoredRecordRow> =
                sqlx::query_as(select).bind(at.0).bind(count).fetch_all(&mut *db).await?;
            if rows.is_empty() {
                break;
            }
            for ScoredRecordRow { record: row, result } in rows {
                let id = row.id as i64;
                let position_end = row.position_end;
                let (before, positions) = past_pruned(at);
                let check = || {
                    ensure!(id == before + 1, "game {} before it is missing", before + 1);
                    let record = row.decode()?;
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
                at = (id, position_end);
                self.games += 1;
            }
        }
        let counted: u64 = sqlx::query_scalar("SELECT positions FROM run").fetch_one(db).await?;
        let (_, found) = past_pruned(at);
        ensure!(counted == found, "the run counts {counted} positions, but its games have {found}");
        Ok(())
    }
}

/// Whether training can go on from the newest generation.
async fn check_checkpoint(db: &mut SqliteConnection, dir: &RunDir) -> Result<()> {
    let select = "SELECT number, checkpoint, step, samples FROM generations ORDER BY number DESC LIMIT 1";
    let CheckpointRow { number, checkpoint: hash, step, samples } =
        sqlx::query_as(select).fetch_one(db).await?;
    ensure!(hash.is_some() || number == 0, "generation {number} has none");
    let Some(hash) = hash else { return Ok(()) };
    let progress = dir.checkpoint(parse_hash(&hash)?)?.progress();
    ensure!((progress.step, progress.samples) == (step, samples), "it is not that of generation {number}");
    Ok(())
}
