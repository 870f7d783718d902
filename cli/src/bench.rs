//! `spar bench`: one thread each, and always a 4x32 Reversi network, so that figures compare across machines.

use std::{
    fs,
    io::{self, Write},
    num::NonZero,
    path::{Path, PathBuf},
    sync::atomic::AtomicU32,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use serde::Serialize;
use spar_encoding::{Answers, Batch};
use spar_evaluator::LadderArgs;
use spar_model::{Agreement, Backend, FileHash, Int8Backend, Kernel, Model};
use spar_protocol::{
    Config, Cores, InferenceSite, Session, Stop,
    api::{Generation, ModelRef, Role, WorkerId},
    config::Overrides,
};
use spar_search::{GameKind, Registry};
use spar_selfplay::{Driver, TrainingGames};
use spar_server::{Engine, Plan, RunReader, Server, ServerArgs};
use spar_torch::{Device, Precision, TorchBackend};

use crate::{model_arg, roles};

const SAMPLE_POSITIONS: usize = 4096;
/// libtorch and self-play take turns this many times, so that a busy moment hits both. The median counts.
const TURNS: usize = 5;

#[derive(clap::Args)]
pub struct Args {
    /// A 4x32 Reversi model [default: one trained on the spot for a few seconds]
    #[arg(long, value_name = "MODEL")]
    model: Option<PathBuf>,
    /// The length of each measurement
    #[arg(long, value_name = "DURATION", default_value = "1s", value_parser = humantime::parse_duration)]
    period: Duration,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    cpu: String,
    kernel: &'static str,
    libtorch_batch_size: usize,
    libtorch_evals_per_second: f64,
    selfplay_evals_per_second: f64,
    selfplay_to_libtorch: f64,
    null_http_evals_per_second: f64,
    int8_first_choice_agreement: f64,
    int8_value_error: f64,
    /// The bare backend, for each kernel that this CPU can run.
    kernel_evals_per_second: serde_json::Map<String, serde_json::Value>,
}

pub fn run(args: &Args, registry: &Registry) -> Result<()> {
    let report = serde_json::to_value(measure(args, registry)?)?;
    let mut out = io::stdout().lock();
    if args.json {
        return Ok(writeln!(out, "{report}")?);
    }
    for (name, value) in report.as_object().into_iter().flatten() {
        writeln!(out, "{name:<30}{}", value.as_str().map_or_else(|| value.to_string(), str::to_owned))?;
    }
    Ok(())
}

fn measure(args: &Args, registry: &Registry) -> Result<Report> {
    let (scratch, period) = (tempfile::tempdir()?, args.period);
    let (config, game) = (Config::default(), registry.get("reversi")?);
    let model = match &args.model {
        Some(name) => model_arg::load(name, registry)?.0,
        None => train_briefly(&scratch.path().join("brief"), registry)?,
    };
    let shape = model.shape();
    ensure!(
        (model.game(), shape.blocks, shape.channels) == ("reversi", 4, 32),
        "the model is {}, {shape}; a 4x32 Reversi model is needed",
        model.game()
    );

    tracing::info!("measuring");
    spar_torch::set_threads(1);
    let numbers = AtomicU32::new(0);
    let mut selfplay = SelfPlay::new(&config, &game, &numbers, &model);
    let positions = selfplay.positions()?;
    let mut libtorch = TorchBackend::new(&model, Device::Cpu.resolve()?, Precision::Single)?;
    let agreement =
        Agreement::measure(&mut Int8Backend::new(&model, Kernel::best()), &mut libtorch, &positions)?;

    let mut best = (0.0, 0);
    for size in [8, 16, 32, 64, 128, 256, 512] {
        let rate = backend_rate(&mut libtorch, &positions, size, period / 2)?;
        best = if rate > best.0 { (rate, size) } else { best };
    }
    let turn = |_| {
        Ok((backend_rate(&mut libtorch, &positions, best.1, period)?, rate(period, || selfplay.round())?))
    };
    let (libtorch_rates, selfplay_rates): (Vec<f64>, Vec<f64>) =
        (0..TURNS).map(turn).collect::<Result<_>>()?;
    let (libtorch_rate, selfplay_rate) = (median(libtorch_rates), median(selfplay_rates));
    let kernel_rate = |kernel: Kernel| {
        let rate = backend_rate(&mut Int8Backend::new(&model, kernel), &positions, 64, period / 2)?;
        Ok((kernel.name().to_owned(), rate.into()))
    };
    let rounded = |figure: f64| (figure * 1e4).round() / 1e4;
    Ok(Report {
        cpu: cpu_name(),
        kernel: Kernel::best().name(),
        libtorch_batch_size: best.1,
        libtorch_evals_per_second: libtorch_rate,
        selfplay_evals_per_second: selfplay_rate,
        selfplay_to_libtorch: rounded(selfplay_rate / libtorch_rate),
        int8_first_choice_agreement: rounded(agreement.first_choice),
        int8_value_error: rounded(agreement.value_error),
        kernel_evals_per_second: Kernel::available().into_iter().map(kernel_rate).collect::<Result<_>>()?,
        null_http_evals_per_second: null_http_rate(&scratch.path().join("null"), registry, 2 * period)?,
    })
}

/// The worker's own loop, with the int8 backend in the same thread.
struct SelfPlay<'a> {
    game: &'a GameKind,
    driver: Driver,
    games: TrainingGames<'a>,
    backend: Box<dyn Backend>,
}

impl<'a> SelfPlay<'a> {
    fn new(config: &'a Config, game: &'a GameKind, numbers: &'a AtomicU32, model: &Model) -> Self {
        let named = ModelRef { generation: Generation(0), hash: FileHash::of(&model.to_bytes()) };
        let games = TrainingGames::new(config, game.rules, WorkerId(0), numbers, named);
        Self {
            game,
            driver: Driver::new(game, config.selfplay.games_per_thread),
            games,
            backend: Int8Backend::load(model),
        }
    }

    fn round(&mut self) -> Result<usize> {
        self.driver.round(&mut self.games, &mut self.backend)
    }

    /// Positions from whole games, leaving out those with only one move, on which any two backends agree.
    fn positions(&mut self) -> Result<Batch> {
        let mut batch = Batch::new(self.game.rules.geometry);
        while batch.len() < SAMPLE_POSITIONS {
            self.round()?;
            for played in self.games.finished.drain(..) {
                played.record.replay(&self.game.rules, |position, _| {
                    if batch.len() < SAMPLE_POSITIONS && position.legal_actions().nth(1).is_some() {
                        position.encode(&mut batch);
                    }
                })?;
            }
        }
        Ok(batch)
    }
}

/// Evaluations a second, after one call to warm up.
fn rate(period: Duration, mut work: impl FnMut() -> Result<usize>) -> Result<f64> {
    work()?;
    let (start, mut evaluations) = (Instant::now(), work()?);
    while start.elapsed() < period {
        evaluations += work()?;
    }
    Ok((evaluations as f64 / start.elapsed().as_secs_f64()).round())
}

fn backend_rate(backend: &mut dyn Backend, positions: &Batch, size: usize, period: Duration) -> Result<f64> {
    let (mut batch, mut answers) = (Batch::new(positions.geometry()), Answers::default());
    positions.iter().take(size).for_each(|position| batch.push(position));
    rate(period, || Ok(backend.evaluate(&batch, &mut answers).map(|()| size)?))
}

fn median(mut rates: Vec<f64>) -> f64 {
    rates.sort_by(f64::total_cmp);
    rates[rates.len() / 2]
}

fn scratch_run(dir: &Path, setting: &str, registry: &Registry) -> Result<Plan> {
    let overrides = Overrides { set: vec![setting.into(), "ladder.pairs=0".into()], ..Overrides::default() };
    Plan::new(&ServerArgs::private(dir, overrides, Device::Cpu), registry)
}

/// Quantisation is only worth measuring on a network that has opinions.
fn train_briefly(dir: &Path, registry: &Registry) -> Result<Model> {
    tracing::info!("training a network to measure");
    let server = Server::start(scratch_run(dir, "stop.steps=300", registry)?)?;
    roles::run(
        &server,
        Engine::Int8,
        &Cores::new(None),
        &LadderArgs::default(),
        registry,
        &Stop::default(),
        |_| (),
    )?;
    let newest = server.status()?.generation;
    server.shut_down()?;
    RunReader::open(dir)?.model(Some(newest))
}

/// A real worker against a real server, which stores its games but whose backend does nothing.
fn null_http_rate(dir: &Path, registry: &Registry, period: Duration) -> Result<f64> {
    let mut plan = scratch_run(dir, "selfplay.games_per_thread=512", registry)?;
    plan.engine = Engine::Null;
    let server = Server::start(plan)?;
    let options =
        spar_selfplay::Options { cores: Cores::new(NonZero::new(1)), inference: InferenceSite::Server };
    let (stop, mut measured) = (Stop::default(), Ok(0.0));
    Session::serve(server.url(), (Role::SelfPlay, "server"), registry, &stop, |session| {
        thread::scope(|scope| {
            scope.spawn(|| {
                let (_stop, mut seen) = (stop.on_drop(), 0);
                let progress = || {
                    stop.sleep(period / 4);
                    let before = std::mem::replace(&mut seen, session.work().evaluations);
                    Ok((seen - before) as usize)
                };
                measured = rate(period, progress);
            });
            spar_selfplay::play(session, &options)
        })
    })?;
    server.shut_down()?;
    measured
}

fn cpu_name() -> String {
    let info = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let name = info.lines().find_map(|line| line.strip_prefix("model name")?.split_once(':'));
    name.map_or(std::env::consts::ARCH, |(_, name)| name.trim()).to_owned()
}
