//! The real roles, set up to be measured.

use std::{panic, path::Path, sync::atomic::AtomicU32, thread, time::Duration};

use anyhow::Result;
use spar_api::{Generation, Hello, ModelRef, Role, WorkerId};
use spar_config::{Config, InferenceSite, Overrides};
use spar_device::Device;
use spar_encoding::Batch;
use spar_engine::{Driver, LeafCounts};
use spar_evaluator::LadderArgs;
use spar_games::{GameRecord, Rules};
use spar_model::{Backend, CpuBackend, FileHash, Model, Shape};
use spar_run::RunReader;
use spar_search::{GameKind, Registry};
use spar_selfplay::TrainingGames;
use spar_server::{Plan, Server, ServerArgs};
use spar_worker::{Cores, Session, Stop};

use super::timing;
use crate::commands::train::roles;

/// The worker's own loop, with this CPU's backend in the same thread.
pub struct SelfPlay<'a> {
    driver: Driver,
    games: TrainingGames<'a>,
    backend: Box<dyn Backend>,
}

impl<'a> SelfPlay<'a> {
    pub fn new(config: &'a Config, game: &GameKind, numbers: &'a AtomicU32, model: &Model) -> Self {
        let named = ModelRef { generation: Generation(0), hash: FileHash::of(&model.to_bytes()) };
        Self {
            driver: Driver::with_cache(game, config.selfplay.games_per_thread, config.selfplay.cache),
            games: TrainingGames::new(config, game, WorkerId(0), numbers, named),
            backend: CpuBackend::best().load(model),
        }
    }

    pub fn round(&mut self) -> Result<LeafCounts> {
        self.driver.round(&mut self.games, &mut self.backend)
    }

    /// Plays a round, drops any games that finish, and returns how many positions the network evaluated.
    pub fn round_without_records(&mut self) -> Result<usize> {
        let counts = self.round()?;
        self.games.finished.clear();
        Ok(counts.evaluated)
    }

    /// Plays until so many games have finished.
    pub fn records(&mut self, count: usize) -> Result<Vec<GameRecord>> {
        while self.games.finished.len() < count {
            self.round()?;
        }
        Ok(self.games.finished.drain(..).map(|played| played.record).collect())
    }
}

/// The games' positions, leaving out those with only one move, on which any two backends agree.
pub fn positions(rules: &Rules, records: &[GameRecord]) -> Result<Batch> {
    let mut batch = Batch::new(rules.geometry);
    for record in records {
        record.replay(rules, |position, _| {
            if position.legal_actions().nth(1).is_some() {
                position.encode(&mut batch);
            }
        })?;
    }
    Ok(batch)
}

/// A run on a network that has this shape from the start.
pub fn scratch_run(
    dir: &Path,
    shape: Shape,
    settings: &[&str],
    device: Device,
    registry: &Registry,
) -> Result<Plan> {
    let Shape { architecture, blocks, channels, value_units, .. } = shape;
    let network = format!(
        "network={{architecture='{architecture}', blocks={blocks}, channels={channels}, value_units={value_units}, growth=0}}"
    );
    let set = settings.iter().chain(&["ladder.pairs=0", &network]).map(|&text| text.to_owned()).collect();
    Plan::new(&ServerArgs::private(dir, Overrides { set, ..Overrides::default() }, device), registry)
}

/// Runs all the roles until the plan's limit, and returns the last weights.
pub fn train(plan: Plan, registry: &Registry) -> Result<Model> {
    let dir = plan.run.dir.clone();
    let server = Server::start(plan.clone())?;
    roles::run(
        &server,
        &plan,
        &Cores::new(None),
        &LadderArgs::default(),
        registry,
        &Stop::default(),
        |_| (),
    )?;
    let newest = server.status()?.generation;
    server.shut_down()?;
    RunReader::open(&dir)?.model(Some(newest))
}

/// Evaluations a second of a real worker against a real server, which also stores its games.
pub fn http_rate(plan: Plan, cores: Cores, period: Duration, registry: &Registry) -> Result<f64> {
    with_http_selfplay(plan, cores, registry, |evaluation_rate| evaluation_rate(period))
}

/// Calls `measure` while that worker plays, with a function that gives its evaluations a second over a period.
pub fn with_http_selfplay(
    plan: Plan,
    cores: Cores,
    registry: &Registry,
    mut measure: impl FnMut(&dyn Fn(Duration) -> Result<f64>) -> Result<f64>,
) -> Result<f64> {
    let server = Server::start(plan)?;
    let options = spar_selfplay::Options {
        cores,
        inference: InferenceSite::Server,
        games_per_thread: None,
        shared_process: None,
    };
    let stop = Stop::default();
    let mut measured = Ok(0.0);
    Session::serve(server.url(), Hello::new(Role::SelfPlay, "server"), registry, &stop, |session| {
        let evaluation_rate = |period: Duration| {
            let mut seen = 0;
            timing::rate(period, || {
                stop.sleep(period / 4);
                let before = std::mem::replace(&mut seen, session.work().evaluations);
                Ok((seen - before) as usize)
            })
        };
        thread::scope(|scope| {
            let player = scope.spawn(|| {
                let _halt = session.halt.on_drop();
                spar_selfplay::play(session, &options)
            });
            let stop_playing = stop.on_drop();
            // The first answer waits for the model to load, and on a GPU for its fast paths to be checked.
            while session.work().evaluations == 0 && !session.halt.sleep(Duration::from_millis(10)) {}
            measured = measure(&evaluation_rate);
            drop(stop_playing);
            player.join().unwrap_or_else(|panic| panic::resume_unwind(panic))
        })
    })?;
    server.shut_down()?;
    measured
}
