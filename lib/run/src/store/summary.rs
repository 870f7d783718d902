//! Where the run stands, read in one transaction.

use spar_api::{
    Generation, GenerationInfo, ModelRef, NetworkSize, Parent, Rates, RunState, Status, Strength, Verdict,
};
use spar_config::Config;
use sqlx::{FromRow, SqliteConnection};

use super::{Store, from_json, generations, parse_hash, rounds};
use crate::{
    Folder, RunDir,
    error::{Result, RunError},
};

#[derive(FromRow)]
struct RunRow {
    id: String,
    address: String,
    state: String,
    games: u64,
    positions: u64,
    parent: Option<String>,
}

/// The champion's row, and what decides whether a match or a rating is due.
#[derive(FromRow)]
struct ChampionRow {
    number: u32,
    model: String,
    step: u64,
    /// The gate's verdict on the newest generation.
    verdict: Option<String>,
    has_ladder: bool,
    strength: String,
}

/// The run at one moment.
#[derive(Clone, Debug)]
pub struct Summary {
    /// The run's random id.
    pub id: String,
    /// Where its latest server listened. Empty if a tool opened it last.
    pub address: String,
    /// What it was forked from.
    pub parent: Option<Parent>,
    /// Whether it is training, gating and rating its last weights, or finished.
    pub state: RunState,
    /// Games ever stored, pruned ones included.
    pub games: u64,
    /// Training positions in those games.
    pub positions: u64,
    /// The latest generation.
    pub newest: GenerationInfo,
    /// The result of the newest generation's gate match, if it has had one.
    pub verdict: Option<Verdict>,
    /// Whether self-play may use the newest weights. False if the gate's last verdict was `weaker`, or someone has
    /// chosen the champion by hand since.
    pub trusts_training: bool,
    /// The generation that was promoted last.
    pub champion: ModelRef,
    /// The rating of the latest champion that has one.
    pub strength: Option<Strength>,
    /// The champion's steps, unless it has been rated or the ladder is off.
    unrated_step: Option<u64>,
}

impl Summary {
    pub(super) async fn read(db: &mut SqliteConnection) -> Result<Self> {
        let RunRow { id, address, state, games, positions, parent } =
            sqlx::query_as("SELECT id, address, state, games, positions, parent FROM run")
                .fetch_one(&mut *db)
                .await?;
        let newest = generations::newest(db).await?;
        let select = "SELECT number, model, step, strength,
            (SELECT verdict FROM matches WHERE candidate = ? AND verdict IS NOT NULL) AS verdict,
            (SELECT json ->> '$.ladder.pairs' > 0 FROM configs ORDER BY revision DESC LIMIT 1) AS has_ladder
            FROM ratings, generations WHERE number = (SELECT generation FROM promotions ORDER BY id DESC LIMIT 1)";
        let ChampionRow { number: champion, model: hash, step, verdict, has_ladder, strength } =
            sqlx::query_as(select).bind(newest.generation.0).fetch_one(&mut *db).await?;
        let trusts_training = trusts_training(db, Generation(champion)).await?;
        // This is only a cache, which every start refits, so one that cannot be read must not close the run.
        let strength = match from_json(&strength).unwrap_or(None) {
            Some(stored) => Some(rounds::completed_strength(db, stored).await),
            None => None,
        };
        let is_rated = strength.as_ref().is_some_and(|strength| strength.generation.0 == champion);
        let mut summary = Self {
            id,
            address,
            parent: parent.as_deref().map(from_json).transpose()?,
            state: RunState::from_name(&state).ok_or_else(|| RunError::damaged(&state))?,
            games,
            positions,
            newest,
            verdict: verdict.as_deref().and_then(Verdict::from_name),
            trusts_training,
            champion: ModelRef { generation: Generation(champion), hash: parse_hash(&hash)? },
            strength,
            unrated_step: (has_ladder && !is_rated).then_some(step),
        };
        if summary.state == RunState::Finishing
            && summary.candidate().is_none()
            && summary.unrated_step.is_none()
        {
            summary.state = RunState::Finished;
        }
        Ok(summary)
    }

    /// The newest generation's model.
    pub fn head(&self) -> ModelRef {
        ModelRef { generation: self.newest.generation, hash: self.newest.model }
    }

    /// The newest generation, if it has yet to be gated. Those before it are skipped, and so is one that only
    /// restores the champion's weights.
    pub(crate) fn candidate(&self) -> Option<ModelRef> {
        (self.verdict.is_none() && self.newest.model != self.champion.hash).then(|| self.head())
    }

    /// The champion, if it is due for the ladder: the last one always, and others once training has gone 5% further,
    /// which keeps the ratings to a few hundred players however long the run.
    pub fn to_rate(&self) -> Option<ModelRef> {
        let step = self.unrated_step?;
        let rated = self.strength.as_ref().map_or(0, |strength| strength.step);
        let is_due = match self.state {
            RunState::Running => step > 0 && self.newest.step > rated + rated / 20,
            state => state == RunState::Finishing && self.candidate().is_none(),
        };
        is_due.then_some(self.champion)
    }

    /// The size of the newest generation's network, unless its file in `dir` cannot be read.
    pub fn network(&self, dir: &RunDir) -> Option<NetworkSize> {
        dir.shape_of(Folder::Models, self.newest.model).map(NetworkSize::from)
    }

    /// The status, as far as this summary knows it.
    pub fn status(self, name: &str, config: &Config, seconds: f64) -> Status {
        Status {
            run: self.id,
            name: name.to_owned(),
            parent: self.parent,
            game: config.game.clone(),
            state: self.state,
            seconds: seconds.max(self.newest.seconds),
            games: self.games,
            positions: self.positions,
            step: self.newest.step,
            samples: self.newest.samples,
            reuse: None,
            generation: self.newest.generation,
            champion: self.champion.generation,
            network: None,
            simulations: Some(config.simulations(self.positions)),
            strength: self.strength,
            ranks: 0,
            report: self.newest.report,
            seconds_left: None,
            rates: Rates::default(),
            time: None,
            disk: None,
            alarms: Vec::new(),
            bottleneck: None,
            devices: Vec::new(),
            batch_fill: None,
            workers: Vec::new(),
        }
    }
}

async fn trusts_training(db: &mut SqliteConnection, champion: Generation) -> Result<bool> {
    let select =
        "SELECT verdict, candidate, champion FROM matches WHERE verdict IS NOT NULL ORDER BY id DESC LIMIT 1";
    let last: Option<(String, u32, u32)> = sqlx::query_as(select).fetch_optional(db).await?;
    let Some((verdict, candidate, opponent)) = last else { return Ok(true) };
    let verdict = Verdict::from_name(&verdict).ok_or_else(|| RunError::damaged(verdict))?;
    let winner = Generation(if verdict.promotes() { candidate } else { opponent });
    Ok(verdict != Verdict::Weaker && winner == champion)
}

impl Store {
    /// Reads where the run stands.
    pub async fn summary(&self) -> Result<Summary> {
        let mut db = self.snapshot().await?;
        let summary = Summary::read(&mut db).await?;
        db.commit().await?;
        Ok(summary)
    }
}
