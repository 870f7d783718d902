//! The checks that something is really learned, from the kernels up to the whole loop.

use std::{num::NonZero, sync::Arc};

use anyhow::{Context, Result, ensure};
use spar_encoding::Batch;
use spar_evaluator::{Effort, LadderArgs, Thinker, exam};
use spar_games::{GameRecord, Rules};
use spar_model::{Agreement, Backend, CpuBackend, Fp32Backend, Model};
use spar_optimizer::Drill;
use spar_protocol::{
    Config, Cores, Stop,
    api::Generation,
    config::{Hardware, Overrides, Source},
};
use spar_search::{GameKind, Registry};
use spar_server::{Plan, RunReader, Server, ServerArgs};
use spar_torch::{LaneBackend, Target};

use crate::roles;

fn random_games(rules: &Rules, count: usize) -> Vec<GameRecord> {
    let mut rng = spar_search::seeded(&[]);
    (0..count).map(|_| GameRecord::random(rules, &mut rng)).collect()
}

pub fn backends(GameKind { rules, .. }: &GameKind, target: Target) -> Result<String> {
    /// Rounding stays below a third of this.
    const TOLERANCE: f64 = 0.05;
    let (model, mut batch) =
        (Model::random(rules.name, Config::default().shape(rules.geometry), 0), Batch::new(rules.geometry));
    for game in random_games(rules, 2) {
        game.replay(rules, |position, _| position.encode(&mut batch))?;
    }
    let mut backends: Vec<Box<dyn Backend>> =
        CpuBackend::available().into_iter().map(|kind| kind.unchecked(&model)).collect();
    backends.push(Box::new(LaneBackend::new(Arc::new(model.clone()), target, batch.len())?));
    for backend in &mut backends {
        let found = Agreement::measure(&mut **backend, &mut Fp32Backend::new(&model), &batch)?;
        ensure!(
            found.value_error.max(found.policy_error) <= TOLERANCE,
            "{} disagrees with fp32 ({found:?}), so runs will fall back and be slow; test the hardware, and report this",
            backend.name()
        );
    }
    Ok(format!(
        "{} agree with fp32",
        backends.iter().map(|backend| backend.name()).collect::<Vec<_>>().join(", ")
    ))
}

/// Random moves can be predicted only by learning them by heart.
pub fn fit(GameKind { rules, .. }: &GameKind, target: Target, registry: &Registry) -> Result<String> {
    const POSITIONS: usize = 32;
    let mut settings = Source::default();
    for (key, value) in [
        ("game", format!("{:?}", rules.name).as_str()),
        ("training", "{batch_size = 32, warmup_steps = 10, learning_rate = 0.003, average_share = 0}"),
        ("replay", "{validation_share = 0, window_share = 1}"),
    ] {
        settings.set("the doctor", key, value);
    }
    let config = settings.resolve(registry, Hardware::Cpu).context("mend the game's DEFAULTS")?;
    // One late position of each game, so that no two are alike.
    let mut games = random_games(rules, POSITIONS);
    for game in &mut games {
        let kept = game.moves.len() * 2 / 3;
        game.moves
            .iter_mut()
            .enumerate()
            .filter(|(index, _)| *index != kept)
            .for_each(|(_, step)| step.search = None);
    }
    let model = Model::untrained(rules.name, config.shape(rules.geometry), 0);
    let mut drill = Drill::new(&config, *rules, &model, &games, target)?;
    let first = drill.fit(10)?;
    for round in 1..=40 {
        let now = drill.fit(50)?;
        if now.policy <= first.policy / 3.0 && now.value <= first.value / 3.0 {
            return Ok(format!(
                "it fits one batch: the policy's loss falls from {:.2} to {:.2} in {} steps",
                first.policy,
                now.policy,
                50 * round
            ));
        }
    }
    anyhow::bail!(
        "it cannot fit {POSITIONS} positions; check that write_planes tells positions apart, and try --device cpu"
    )
}

/// The solver is the judge, and the bare network the candidate.
pub fn whole_loop(target: Target) -> Result<String> {
    let (registry, dir) = (Registry::builtin(), tempfile::tempdir()?);
    let game = registry.get("tictactoe")?;
    let questions = exam::generate(&game, 200, &|| false).unwrap_or_default();
    let mistakes = |generation| {
        let model = RunReader::open(dir.path())?.model(Some(generation))?;
        let thinker = Thinker::new(&game, &model, NonZero::<usize>::MIN);
        let effort = Effort::counted(0, false);
        anyhow::Ok(exam::grade(&mut [thinker], effort, &questions, &|| false)?.mistakes as usize)
    };
    let (mut before, mut after) = (0, 0);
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
        let (processor, server, cores) =
            (plan.processors.first(), Server::start(plan)?, Cores::new(NonZero::new(2)));
        roles::run(&server, processor, &cores, &LadderArgs::default(), &registry, &Stop::default(), |_| ())?;
        let newest = server.status()?.generation;
        server.shut_down()?;
        (before, after) = (mistakes(Generation(0))?, mistakes(newest)?);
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
