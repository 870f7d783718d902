//! The checks that something is really learned, from the kernels up to the whole loop.

use std::{collections::HashSet, num::NonZero};

use anyhow::{Context, Result, ensure};
use spar_api::Generation;
use spar_config::{Architecture, Config, Hardware, Overrides, Source};
use spar_device::Target;
use spar_encoding::Batch;
use spar_engine::{Engine, SearchLimits, exam};
use spar_evaluator::LadderArgs;
use spar_games::{GameRecord, Position, Rules, SearchRecord, Turn, definition::State};
use spar_model::{Agreement, Backend, CpuBackend, Fp32Backend, Model};
use spar_optimizer::OfflineTrainer;
use spar_run::RunReader;
use spar_search::{GameKind, Registry};
use spar_server::{Plan, Server, ServerArgs};
use spar_worker::{Cores, Stop};

use crate::{commands::train::roles, libtorch};

fn random_games(rules: &Rules, count: usize) -> Vec<GameRecord> {
    let mut rng = spar_search::seeded(&[]);
    (0..count).map(|_| GameRecord::random(rules, &mut rng)).collect()
}

/// The game's defaults for a CPU, with these settings over them.
fn config(rules: &Rules, settings: &[(&str, &str)], registry: &Registry) -> Result<Config> {
    let mut source = Source::default();
    source.set("the doctor", "game", &format!("{:?}", rules.name));
    for (key, value) in settings {
        source.set("the doctor", key, value);
    }
    source.resolve(registry, Hardware::Cpu).context("mend the game's default settings")
}

/// Compares every backend with the plain fp32 definition, on a random model.
pub fn backends(GameKind { rules, .. }: &GameKind, target: Target, registry: &Registry) -> Result<String> {
    /// Rounding stays below a third of this.
    const TOLERANCE: f64 = 0.05;
    const MAX_POSITIONS: usize = 512;
    let config = if rules.is_general { config(rules, &[], registry)? } else { Config::default() };
    let model = Model::random(rules.name, config.shape(rules.geometry), 0);
    let mut batch = Batch::new(rules.geometry);
    for game in random_games(rules, if rules.is_general { 10 } else { 2 }) {
        game.replay(rules, |position, _| {
            if position.turn() != Turn::Chance && batch.len() < MAX_POSITIONS {
                position.encode(&mut batch);
            }
        })?;
    }
    let mut backends: Vec<Box<dyn Backend>> =
        CpuBackend::available().into_iter().map(|kind| kind.unchecked(&model)).collect();
    backends.extend(libtorch::backend(&model, target, batch.len())?);
    for backend in &mut backends {
        let found = Agreement::measure(&mut **backend, &mut Fp32Backend::new(&model), &batch)?;
        ensure!(
            found.value_error.max(found.policy_error) <= TOLERANCE,
            "{} disagrees with fp32 ({found:?}), so runs will fall back and be slow; test the hardware, and report this",
            backend.name()
        );
    }
    // An MLP has fewer kernels than there are kinds of backend.
    let mut names: Vec<_> = backends.iter().map(|backend| backend.name()).collect();
    names.dedup();
    Ok(format!("{} agree with fp32", names.join(", ")))
}

fn inputs(position: &Position, rules: &Rules) -> Vec<u64> {
    let mut batch = Batch::new(rules.geometry);
    position.encode(&mut batch);
    batch.words().to_vec()
}

/// Leaves one late position of each game to be trained on, so that no two are alike.
fn keep_late_moves(games: &mut [GameRecord]) {
    for game in games {
        let kept = game.moves.len() * 2 / 3;
        for (index, step) in game.moves.iter_mut().enumerate() {
            if index != kept {
                step.search = None;
            }
        }
    }
}

/// The same for a general game, where a late move may be chance's, or forced, or in a position that other games have
/// too. It leaves each game's last choice of a kind not yet seen.
fn keep_distinct_choices(games: &mut [GameRecord], rules: &Rules) -> Result<()> {
    /// An untrained network gives 0, so this leaves its value something to learn.
    const VALUE: f32 = 0.5;
    let mut seen = HashSet::new();
    for game in games.iter_mut() {
        let mut positions = Vec::new();
        game.replay(rules, |position, _| positions.push(position.clone()))?;
        let is_new_choice = |position: &Position| {
            let is_choice = position.turn() != Turn::Chance && position.legal_actions().count() > 1;
            is_choice && !seen.contains(&inputs(position, rules))
        };
        let kept = positions.iter().rposition(is_new_choice);
        for (index, step) in game.moves.iter_mut().enumerate() {
            step.search = (Some(index) == kept).then(|| SearchRecord::new(VALUE, &[(step.action, 1.0)]));
        }
        if let Some(kept) = kept {
            let images = rules.symmetries.iter().map(|&symmetry| positions[kept].transformed(symmetry));
            seen.extend(images.map(|image| inputs(&image, rules)));
        }
    }
    ensure!(!seen.is_empty(), "no seat has a choice in {} random games; check legal_actions", games.len());
    Ok(())
}

/// Checks that training can overfit one batch. Its moves are random, so they can only be memorised.
pub fn fit(
    GameKind { rules, .. }: &GameKind,
    network: Option<&str>,
    target: Target,
    registry: &Registry,
) -> Result<String> {
    const POSITIONS: usize = 32;
    let settings = [
        ("training", "{batch_size = 32, warmup_steps = 10, learning_rate = 0.003, average_share = 0}"),
        ("replay", "{validation_share = 0, window_share = 1}"),
    ];
    let mut config = config(rules, &settings, registry)?;
    if let Some(network) = network {
        config.network.architecture = Architecture::Module;
        config.network.module = spar_interpreter::require(network)?.load_network(network)?;
        spar_interpreter::module_layout(&config.network.module, rules.geometry)?;
    }
    let mut games = random_games(rules, POSITIONS);
    if rules.is_general {
        keep_distinct_choices(&mut games, rules)?;
    } else {
        keep_late_moves(&mut games);
    }
    let model = spar_interpreter::untrained(rules.name, config.shape(rules.geometry), 0)?;
    let mut trainer = OfflineTrainer::new(&config, *rules, &model, &games, target)?;
    let first = trainer.fit(10)?;
    let mut now = first;
    for round in 1..=40 {
        now = trainer.fit(50)?;
        if now.policy <= first.policy / 3.0 && now.value <= first.value / 3.0 {
            return Ok(format!(
                "it fits one batch: the policy's loss falls from {:.2} to {:.2} in {} steps",
                first.policy,
                now.policy,
                50 * round
            ));
        }
    }
    let method = match rules.is_general {
        _ if rules.is_in_python() => "observation",
        true => "observe",
        false => "write_planes",
    };
    anyhow::bail!(
        "it cannot fit {POSITIONS} positions: the policy's loss goes from {:.2} to {:.2}, and the value's from {:.3} to \
         {:.3}; check that {method} tells positions apart, and try --device cpu",
        first.policy,
        now.policy,
        first.value,
        now.value
    )
}

/// Trains tic-tac-toe with all the roles, and grades the network's moves, without search, against the solver's.
pub fn whole_loop(target: Target) -> Result<String> {
    let registry = Registry::builtin();
    let dir = tempfile::tempdir()?;
    let game = registry.get("tictactoe")?;
    let questions = exam::generate(&game, 200, &|| false).unwrap_or_default();
    let mistakes = |generation| {
        let model = RunReader::open(dir.path())?.model(Some(generation))?;
        let engine = Engine::new(&game, &model, NonZero::<usize>::MIN);
        let limits = SearchLimits::counted(0, false);
        anyhow::Ok(exam::grade(&mut [engine], limits, &questions, &|| false)?.mistakes as usize)
    };
    let mut before = 0;
    let mut after = 0;
    // The first is nearly always enough. The others keep an unlucky run from condemning a healthy host.
    for steps in [600, 1500, 3000] {
        let set = [
            "game=tictactoe",
            "training.batch_size=128",
            "ladder.pairs=0",
            "gate.time_share=0.001",
            "retention.min_free_mb=0",
        ];
        let set = set.map(String::from).into_iter().chain([format!("stop.steps={steps}")]).collect();
        let mut args =
            ServerArgs::private(dir.path(), Overrides { set, ..Overrides::default() }, target.device.into());
        args.gpu.fast_paths = target.policy;
        let plan = Plan::new(&args, &registry)?;
        let server = Server::start(plan.clone())?;
        let cores = Cores::new(NonZero::new(2));
        roles::run(&server, &plan, &cores, &LadderArgs::default(), &registry, &Stop::default(), |_| ())?;
        let newest = server.status()?.generation;
        server.shut_down()?;
        before = mistakes(Generation(0))?;
        after = mistakes(newest)?;
        if 3 * after < before {
            let count = questions.len();
            return Ok(format!(
                "it learns tic-tac-toe: mistakes in {count} solved positions fall from {before} to {after}"
            ));
        }
    }
    anyhow::bail!(
        "it does not learn tic-tac-toe: {before} mistakes became {after}; try --device cpu, and report this"
    )
}
