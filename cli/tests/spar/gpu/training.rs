//! The optimizer's steps on a GPU.

use spar_config::Config;
use spar_device::Target;
use spar_games::{Game, GameRecord, Reversi6, Rules};
use spar_model::{Model, Shape};
use spar_optimizer::OfflineTrainer;

use super::stand_in::{ALL_PATHS, Trace, in_own_process, lines_with, target};

const SHAPE: Shape = Shape { geometry: Reversi6::GEOMETRY, blocks: 2, channels: 16, value_units: 8 };

fn trainer_from(model: &Model, target: Target) -> anyhow::Result<OfflineTrainer> {
    let rules = Rules::of::<Reversi6>();
    let mut rng = spar_search::seeded(&[]);
    let games: Vec<_> = (0..20).map(|_| GameRecord::random(&rules, &mut rng)).collect();
    let mut config = Config { game: "reversi6".into(), ..Config::default() };
    config.training.batch_size = 50;
    config.training.warmup_steps = 1;
    // Every step is clipped.
    config.training.max_gradient_norm = 0.1;
    OfflineTrainer::new(&config, rules, model, &games, target)
}

fn new_trainer(target: Target) -> OfflineTrainer {
    trainer_from(&Model::random("reversi6", SHAPE, 0), target).unwrap()
}

/// The losses after ten steps depend on every part of every step before them.
fn assert_trains_as_the_cpu_does(target: Target, tolerance: f64) {
    let [found, expected] = [target, Target::CPU].map(|target| {
        let mut trainer = new_trainer(target);
        trainer.fit(10).unwrap();
        trainer.fit(2).unwrap().by_head()
    });
    for ((head, found), (_, expected)) in found.into_iter().zip(expected) {
        assert!((found / expected - 1.0).abs() < tolerance, "{head}: {found} is not {expected}");
    }
}

#[test]
fn every_fast_path_trains_as_the_cpu_does() {
    let body = || {
        for (paths, tolerance) in [("none", 2e-3), ("streams", 2e-3), (ALL_PATHS, 5e-2)] {
            assert_trains_as_the_cpu_does(target(paths), tolerance);
        }
    };
    in_own_process("", body, |log| assert!(log.contains("fast paths streams,bf16"), "{log}"));
}

#[test]
fn a_step_uploads_once_and_waits_once_on_a_stream_of_high_priority() {
    let body = || {
        for paths in ["none", ALL_PATHS] {
            let mut trainer = new_trainer(target(paths));
            trainer.step().unwrap();
            let trace = Trace::during(|| (0..10).for_each(|_| assert_eq!(trainer.step().unwrap(), 50)));
            println!(
                "ten steps with {paths}: {} waits, {} uploads",
                trace.count("wait"),
                trace.count("upload")
            );
            assert_eq!((trace.count("upload"), trace.count("wait")), (10, 10));
            assert!(trace.0.iter().all(|event| (event.stream >= 100) == (paths == ALL_PATHS)));
        }
    };
    in_own_process("", body, |_| ());
}

#[test]
fn bf16_is_dropped_where_it_is_wrong_or_slow() {
    for (variables, paths, why) in [
        ("STAND_IN_FAULTS=bf16-wrong", ALL_PATHS, "differ"),
        ("STAND_IN_FAULTS=bf16-slow STAND_IN_SLOWDOWN=20", "auto", "slower"),
    ] {
        let body = || assert_trains_as_the_cpu_does(target(paths), 2e-3);
        in_own_process(variables, body, |log| {
            let lines = lines_with(log, "dropping bf16");
            assert!(lines.len() == 1 && lines[0].contains(why), "{log}");
        });
    }
}

#[test]
fn muon_keeps_true_fp32_when_the_environment_asks_for_tf32() {
    let body = || {
        let mut trainer = new_trainer(target("streams"));
        let trace = Trace::during(|| assert_eq!(trainer.step().unwrap(), 50));
        let count = |name: &str| trace.of_kind("kernel").filter(|event| event.name == name).count();
        assert!(count("aten::mm:tf32") > 0 && count("aten::bmm") > 0);
        assert_eq!(count("aten::bmm:tf32") + count("aten::baddbmm:tf32"), 0);
    };
    in_own_process("TORCH_ALLOW_TF32_CUBLAS_OVERRIDE=1", body, |_| ());
}

#[test]
fn gradients_that_are_not_finite_are_noticed_although_they_are_read_late() {
    let body = || {
        let huge = Model::new("reversi6", SHAPE, vec![1e20; SHAPE.weight_count()]).unwrap();
        let error = trainer_from(&huge, target(ALL_PATHS)).unwrap().fit(30).unwrap_err();
        assert!(error.to_string().contains("diverged: gradients"), "{error}");
    };
    in_own_process("", body, |_| ());
}

#[test]
fn short_of_memory_it_splits_the_batch_and_trains_the_same() {
    let body = || assert_trains_as_the_cpu_does(target("streams"), 2e-3);
    in_own_process("STAND_IN_MEMORY_MB=1", body, |log| {
        assert!(log.contains("batches are split") && !log.contains("panicked"), "{log}");
    });
}
