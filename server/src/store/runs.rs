//! The run as a whole: its creation, its configs and where it stands.

use spar_model::FileHash;
use spar_protocol::{
    Config,
    api::{
        Allowance, Epoch, EventKind, Generation, GenerationInfo, Job, ModelRef, Parent, Rates, Reuse,
        RunState, Status, Strength, Verdict,
    },
};
use sqlx::SqliteConnection;

use super::{
    Store, from_json,
    generations::{self, NewGeneration},
    now_ms, parse_hash, signed, to_json,
};
use crate::error::{Refusal, Result};

/// The run at one moment.
#[derive(Clone, Debug)]
pub(crate) struct Summary {
    pub id: String,
    pub address: String,
    pub parent: Option<Parent>,
    pub state: RunState,
    pub games: u64,
    pub positions: u64,
    pub newest: GenerationInfo,
    /// The gate's word on the newest generation.
    pub verdict: Option<Verdict>,
    /// False while the latest word on training's weights is against them: the gate's last verdict was `weaker`, or
    /// someone has chosen the champion since.
    pub trusts_training: bool,
    pub champion: ModelRef,
    pub strength: Option<Strength>,
    /// The champion's steps, unless it has been rated or the ladder is off.
    unrated_step: Option<u64>,
}

impl Summary {
    pub(super) async fn read(db: &mut SqliteConnection) -> Result<Self> {
        let (id, address, state, games, positions, parent): (
            String,
            String,
            String,
            u64,
            u64,
            Option<String>,
        ) = sqlx::query_as("SELECT id, address, state, games, positions, parent FROM run")
            .fetch_one(&mut *db)
            .await?;
        let newest = generations::newest(db).await?;
        let (champion, hash, step, verdict, has_ladder, strength): (u32, String, u64, Option<String>, bool, String) = sqlx::query_as(
            "SELECT number, model, step, (SELECT verdict FROM matches WHERE candidate = ? AND verdict IS NOT NULL),
                    (SELECT json ->> '$.ladder.pairs' > 0 FROM configs ORDER BY revision DESC LIMIT 1), strength
             FROM ratings, generations WHERE number = (SELECT generation FROM promotions ORDER BY id DESC LIMIT 1)",
        )
        .bind(newest.generation.0)
        .fetch_one(&mut *db)
        .await?;
        let trusts_training = trusts_training(db, Generation(champion)).await?;
        // This is only a cache, which every start refits, so one that cannot be read must not close the run.
        let strength: Option<Strength> = from_json(&strength).unwrap_or(None);
        let is_rated = strength.as_ref().is_some_and(|strength| strength.generation.0 == champion);
        let mut summary = Self {
            id,
            address,
            parent: parent.as_deref().map(from_json).transpose()?,
            state: RunState::from_name(&state).ok_or_else(|| Refusal::damaged(&state))?,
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

    pub fn head(&self) -> ModelRef {
        ModelRef { generation: self.newest.generation, hash: self.newest.model }
    }

    /// The newest generation, if it has yet to be gated. Those before it are skipped, and so is one that only
    /// restores the champion's weights.
    pub fn candidate(&self) -> Option<ModelRef> {
        (self.verdict.is_none() && self.newest.model != self.champion.hash).then(|| self.head())
    }

    /// The champion, if it is due for the ladder: the last one always, and others once training has gone 5% further,
    /// which keeps the league to a few hundred players however long the run.
    pub fn to_rate(&self) -> Option<ModelRef> {
        let (step, rated) = (self.unrated_step?, self.strength.as_ref().map_or(0, |strength| strength.step));
        let is_due = match self.state {
            RunState::Running => step > 0 && self.newest.step > rated + rated / 20,
            state => state == RunState::Finishing && self.candidate().is_none(),
        };
        is_due.then_some(self.champion)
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
    let verdict = Verdict::from_name(&verdict).ok_or_else(|| Refusal::damaged(verdict))?;
    let winner = Generation(if verdict.promotes() { candidate } else { opponent });
    Ok(verdict != Verdict::Weaker && winner == champion)
}

async fn latest_config(db: &mut SqliteConnection) -> Result<Option<(u32, Config)>> {
    let row: Option<(u32, String)> =
        sqlx::query_as("SELECT revision, json FROM configs ORDER BY revision DESC LIMIT 1")
            .fetch_optional(db)
            .await?;
    row.map(|(revision, json)| Ok((revision, from_json(&json)?))).transpose()
}

pub(crate) async fn allowance(db: &mut SqliteConnection, revision: u32) -> Result<Allowance> {
    let select = "SELECT positions, allowed, json ->> '$.replay.reuse' FROM configs WHERE revision = ?";
    let (positions, samples, reuse) = sqlx::query_as(select).bind(revision).fetch_one(db).await?;
    Ok(Allowance { positions, samples, reuse })
}

pub(crate) fn describe_changes(old: &Config, new: &Config) -> String {
    let changes =
        old.differences(new).into_iter().map(|(key, old, new)| format!("{key} from {old} to {new}"));
    format!("Changed {}.", changes.collect::<Vec<_>>().join(", "))
}

async fn add_config(db: &mut SqliteConnection, config: &Config, previous: Option<u32>) -> Result<u32> {
    let (mut positions, mut allowed) = (0, 0);
    if let Some(previous) = previous {
        let summary = Summary::read(db).await?;
        // Until training has begun, the new limit covers every position.
        if summary.newest.step > 0 {
            (positions, allowed) = (summary.positions, allowance(db, previous).await?.at(summary.positions));
        }
    }
    let insert =
        "INSERT INTO configs (json, positions, allowed, created_ms) VALUES (?, ?, ?, ?) RETURNING revision";
    let insert =
        sqlx::query_scalar(insert).bind(to_json(config)).bind(signed(positions)).bind(signed(allowed));
    Ok(insert.bind(now_ms()).fetch_one(db).await?)
}

impl Store {
    /// Puts `config` in force and records how it differs, unless it is in force already. Returns its revision.
    async fn adopt(&self, db: &mut SqliteConnection, config: &Config) -> Result<u32> {
        let Some((revision, latest)) = latest_config(db).await? else {
            return add_config(db, config, None).await;
        };
        if latest == *config {
            return Ok(revision);
        }
        self.insert_event(db, EventKind::Settings, &describe_changes(&latest, config)).await?;
        add_config(db, config, Some(revision)).await
    }

    /// The same, while the run is being served.
    pub async fn change_config(&self, config: &Config) -> Result<(u32, Allowance)> {
        let mut db = self.write().await?;
        let revision = self.adopt(&mut db, config).await?;
        let allowance = allowance(&mut db, revision).await?;
        db.commit().await?;
        Ok((revision, allowance))
    }

    /// Marks the run as running under `config`, and returns that config's revision. A new run is created with the
    /// `first` model as generation 0 and as champion. `about` says what is serving it, for the record.
    pub async fn start(
        &self,
        config: &Config,
        address: &str,
        about: &str,
        first: Option<(FileHash, Option<&Parent>)>,
    ) -> Result<u32> {
        let mut db = self.write().await?;
        let revision = self.adopt(&mut db, config).await?;
        if let Some((model, parent)) = first {
            sqlx::query("INSERT INTO run VALUES (1, lower(hex(randomblob(8))), '', '', 0, 0, ?, 0, ?)")
                .bind(now_ms())
                .bind(parent.map(to_json))
                .execute(&mut *db)
                .await?;
            generations::insert(&mut db, Generation(0), &NewGeneration::untrained(model), revision, 0.0)
                .await?;
            let crown = sqlx::query("INSERT INTO promotions (generation, created_ms) VALUES (0, ?)");
            crown.bind(now_ms()).execute(&mut *db).await?;
        }
        super::rounds::refit(&mut db).await?;
        sqlx::query("UPDATE run SET state = 'running', address = ?").bind(address).execute(&mut *db).await?;
        let text = match first {
            Some((_, Some(parent))) => format!("Created from {parent}, by {about}."),
            Some(_) => format!("Created by {about}."),
            None => format!("Started again by {about}."),
        };
        self.insert_event(&mut db, EventKind::Start, &text).await?;
        db.commit().await?;
        self.clock.set_going(true);
        Ok(revision)
    }

    /// The optimizer of this epoch has published its last weights, or there is none to wait for.
    pub async fn end_training(&self, epoch: Option<Epoch>) -> Result<()> {
        let mut db = self.write().await?;
        if let Some(epoch) = epoch {
            super::leases::check(&mut db, Job::Training, epoch).await?;
        }
        sqlx::query("UPDATE run SET state = 'finishing' WHERE state = 'running'").execute(&mut *db).await?;
        Ok(db.commit().await?)
    }

    /// Makes this another run than the one that it was copied from.
    pub async fn renew_id(&self) -> Result<()> {
        sqlx::query("UPDATE run SET id = lower(hex(randomblob(8)))").execute(&self.writer).await?;
        Ok(())
    }

    /// Ends the run, whatever was under way.
    pub async fn end(&self) -> Result<()> {
        sqlx::query("UPDATE run SET state = 'finished'").execute(&self.writer).await?;
        Ok(())
    }

    pub async fn config(&self) -> Result<Config> {
        let latest = latest_config(&mut *self.snapshot().await?).await?;
        latest.map(|(_, config)| config).ok_or_else(|| Refusal::damaged("it has no config"))
    }

    pub async fn summary(&self) -> Result<Summary> {
        let mut db = self.snapshot().await?;
        let summary = Summary::read(&mut db).await?;
        db.commit().await?;
        Ok(summary)
    }

    /// The samples trained and the samples allowed for each position, up to a generation. None before training.
    pub async fn reuse(&self, generation: Generation) -> Result<Option<Reuse>> {
        let mut db = self.snapshot().await?;
        let select = "SELECT config, samples, positions FROM generations WHERE number = ?";
        let (revision, samples, positions): (u32, u64, u64) =
            sqlx::query_as(select).bind(generation.0).fetch_one(&mut *db).await?;
        let allowed = allowance(&mut db, revision).await?.at(positions);
        db.commit().await?;
        let per_position = |count: u64| count as f64 / positions.max(1) as f64;
        Ok((samples > 0).then(|| Reuse { achieved: per_position(samples), target: per_position(allowed) }))
    }
}
