//! The run's curves. The charts, the CSV and TensorBoard all take their figures, and the names of those, from here.

use std::collections::BTreeMap;

use spar_api::{Generation, Losses, TrainingReport};
use sqlx::FromRow;

use super::{Store, from_json, now_ms, signed, to_json};
use crate::error::{Result, blocking};

/// Metrics by name, such as `speed/games`.
pub type Figures = BTreeMap<String, f64>;

/// The figures of one moment.
pub struct Point {
    /// Its position along its track, which rises from 1.
    pub key: u64,
    /// Optimizer steps so far.
    pub step: u64,
    /// The run's clock.
    pub seconds: f64,
    /// Milliseconds since the Unix epoch.
    pub created_ms: u64,
    /// What was measured.
    pub figures: Figures,
}

/// A sequence of points with one source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Track {
    /// Each trained generation, by its number.
    Generations,
    /// Each rated champion, by its steps.
    Ratings,
    /// The server's readings, by their ids.
    Readings,
}

impl Track {
    /// Every track.
    pub const ALL: [Self; 3] = [Self::Generations, Self::Ratings, Self::Readings];

    /// A figure that every point of this track has, and no point of another.
    pub const fn marker(self) -> &'static str {
        match self {
            Self::Generations => "progress/generation",
            Self::Ratings => "rating/elo",
            Self::Readings => "progress/games",
        }
    }
}

fn training_figures(generation: u64, report: &TrainingReport) -> Figures {
    let mut figures = Figures::from([
        (Track::Generations.marker().into(), generation as f64),
        ("optimizer/learning_rate".into(), report.learning_rate),
        ("optimizer/gradient_norm".into(), report.gradient_norm),
    ]);
    for (set, losses) in [("training", report.training), ("validation", report.validation)] {
        let heads = losses.into_iter().flat_map(Losses::measured);
        figures.extend(heads.map(|(head, loss)| (format!("{set}/{head}"), loss)));
    }
    figures
}

/// Looks up the keys from `?1` to `?2` in strides of `?3`, so that a long run costs no more than a short one.
macro_rules! strided {
    ($select:literal) => {
        concat!(
            "WITH RECURSIVE wanted (key) AS (SELECT ?1 UNION ALL SELECT min(key + ?3, ?2) FROM wanted WHERE key < ?2) ",
            $select,
            " ORDER BY key"
        )
    };
}

/// `json` is a training report or a reading's figures, by the track.
#[derive(FromRow)]
struct PointRow {
    key: u64,
    step: u64,
    seconds: f64,
    created_ms: u64,
    json: String,
}

impl Store {
    /// Appends a point to [`Track::Readings`].
    pub async fn add_reading(&self, figures: &Figures) -> Result<()> {
        let mut db = self.write().await?;
        let insert = sqlx::query(
            "INSERT INTO readings (figures, step, seconds, created_ms)
             SELECT ?, step, ?, ? FROM generations ORDER BY number DESC LIMIT 1",
        );
        insert.bind(to_json(figures)).bind(self.clock.seconds()).bind(now_ms()).execute(&mut *db).await?;
        Ok(db.commit().await?)
    }

    /// Evenly spaced points from the first to the last, about `limit` of them at most. Ratings are few, and all come.
    pub async fn points(&self, track: Track, limit: u32) -> Result<Vec<Point>> {
        let last = self.last_key(track).await?;
        self.points_in(track, [1, last], last.div_ceil(u64::from(limit.max(1)))).await
    }

    /// The next page of points after a key, with none skipped.
    pub async fn points_after(&self, track: Track, key: u64) -> Result<Vec<Point>> {
        let last = self.last_key(track).await?;
        self.points_in(track, [key + 1, if track == Track::Ratings { last } else { last.min(key + 1000) }], 1)
            .await
    }

    /// The last `count` generations or readings.
    pub async fn latest_points(&self, track: Track, count: u64) -> Result<Vec<Point>> {
        let last = self.last_key(track).await?;
        self.points_in(track, [last.saturating_sub(count) + 1, last], 1).await
    }

    async fn last_key(&self, track: Track) -> Result<u64> {
        let select = match track {
            Track::Generations => "SELECT max(number) FROM generations",
            Track::Ratings => {
                "SELECT max(step) FROM generations WHERE number = (SELECT max(generation) FROM rounds)"
            }
            Track::Readings => "SELECT max(id) FROM readings",
        };
        Ok(sqlx::query_scalar::<_, Option<u64>>(select).fetch_one(self.readers()).await?.unwrap_or(0))
    }

    async fn points_in(&self, track: Track, [first, last]: [u64; 2], stride: u64) -> Result<Vec<Point>> {
        let select = match track {
            _ if first > last => return Ok(Vec::new()),
            Track::Ratings => return self.ratings_from(first).await,
            Track::Generations => {
                strided!(
                    "SELECT key, step, seconds, created_ms, report AS json FROM wanted CROSS JOIN generations ON number = key"
                )
            }
            Track::Readings => {
                strided!(
                    "SELECT key, step, seconds, created_ms, figures AS json FROM wanted CROSS JOIN readings ON id = key"
                )
            }
        };
        let select = sqlx::query_as(select).bind(signed(first)).bind(signed(last)).bind(signed(stride));
        let rows: Vec<PointRow> = select.fetch_all(self.readers()).await?;
        let point = move |PointRow { key, step, seconds, created_ms, json }| {
            let figures = if track == Track::Readings {
                from_json(&json)?
            } else {
                training_figures(key, &from_json(&json)?)
            };
            Ok(Point { key, step, seconds, created_ms, figures })
        };
        blocking(move || rows.into_iter().map(point).collect()).await
    }

    async fn ratings_from(&self, first_step: u64) -> Result<Vec<Point>> {
        let ladder = self.ladder().await?;
        let select = "SELECT number, seconds, created_ms FROM generations WHERE number IN (SELECT generation FROM rounds)";
        let rows: Vec<(u32, f64, u64)> = sqlx::query_as(select).fetch_all(self.readers()).await?;
        let times: BTreeMap<Generation, (f64, u64)> =
            rows.into_iter().map(|(number, seconds, ms)| (Generation(number), (seconds, ms))).collect();
        let points = ladder.generations.iter().filter(|rated| rated.step >= first_step).filter_map(|rated| {
            let elo = rated.elo?;
            let &(seconds, created_ms) = times.get(&rated.model.generation)?;
            let mistakes = rated.exam.map(|exam| f64::from(exam.mistakes) / f64::from(exam.positions.max(1)));
            let returns = rated.mean_return.map(|mean| {
                [("return/mean", mean.value), ("return/low", mean.low), ("return/high", mean.high)]
            });
            let gain = rated.gain_per_doubling.map(|gain| {
                [("gain/per_doubling", gain.value), ("gain/low", gain.low), ("gain/high", gain.high)]
            });
            let figures =
                [(Track::Ratings.marker(), elo.value), ("rating/low", elo.low), ("rating/high", elo.high)]
                    .into_iter()
                    .chain(mistakes.map(|share| ("exam/mistakes", share)))
                    .chain(returns.into_iter().chain(gain).flatten());
            let figures = figures.map(|(name, value)| (name.to_owned(), value)).collect();
            Some(Point { key: rated.step, step: rated.step, seconds, created_ms, figures })
        });
        Ok(points.collect())
    }
}
