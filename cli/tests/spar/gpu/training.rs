//! The optimizer's steps on a GPU.

use spar_config::Config;
use spar_device::Target;
use spar_games::{Game, GameRecord, Reversi6, Rules};
use spar_model::{Model, Shape};
use spar_optimizer::OfflineTrainer;
use spar_torch::{
    GraphedFunction, Priority, Stream,
    tch::{Kind, Tensor},
};

use super::stand_in::{ALL_PATHS, Trace, in_own_process, lines_with, target};

const SHAPE: Shape = Shape::resnet(Reversi6::GEOMETRY, 2, 16, 8);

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
    assert_shape_trains_as_the_cpu_does(SHAPE, target, tolerance);
}

fn assert_shape_trains_as_the_cpu_does(shape: Shape, target: Target, tolerance: f64) {
    let [found, expected] = [target, Target::CPU].map(|target| {
        let mut trainer = trainer_from(&Model::random("reversi6", shape, 0), target).unwrap();
        trainer.fit(10).unwrap();
        trainer.fit(2).unwrap().by_head()
    });
    for ((head, found), (_, expected)) in found.into_iter().zip(expected) {
        assert!((found - expected).abs() <= tolerance * expected, "{head}: {found} is not {expected}");
    }
}

#[test]
fn every_fast_path_trains_as_the_cpu_does() {
    let body = || {
        for (paths, tolerance) in
            [("none", 2e-3), ("streams", 2e-3), ("streams,graphs", 2e-3), (ALL_PATHS, 5e-2)]
        {
            for shape in [SHAPE, Shape::mlp(SHAPE.geometry, 2, 80, 8)] {
                assert_shape_trains_as_the_cpu_does(shape, target(paths), tolerance);
            }
        }
    };
    in_own_process("", body, |log| assert!(log.contains("fast paths streams,graphs,bf16"), "{log}"));
}

#[test]
fn a_step_waits_once_on_a_stream_of_high_priority_and_with_graphs_launches_few_kernels() {
    let body = || {
        for paths in ["none", ALL_PATHS] {
            let mut trainer = new_trainer(target(paths));
            trainer.step().unwrap();
            let trace = Trace::during(|| (0..10).for_each(|_| assert_eq!(trainer.step().unwrap(), 50)));
            println!(
                "ten steps with {paths}: {} waits, {} kernels",
                trace.count("wait"),
                trace.count("kernel")
            );
            // One upload is the batch, and the other is the update's coefficients.
            assert_eq!((trace.count("upload"), trace.count("wait")), (20, 10));
            assert_eq!(trace.count("graph") == 20 && trace.count("kernel") <= 150, paths == ALL_PATHS);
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
fn graphs_follow_the_learning_rate_from_step_to_step() {
    let body = || {
        let [with_graphs, without] = ["streams,graphs", "streams"].map(|paths| {
            let mut trainer = new_trainer(target(paths));
            trainer.fit(3).unwrap();
            // These steps have a much lower rate.
            (0..3).for_each(|_| assert_eq!(trainer.step().unwrap(), 50));
            trainer.fit(3).unwrap().by_head()
        });
        for ((head, found), (_, expected)) in with_graphs.into_iter().zip(without) {
            assert!((found - expected).abs() <= 1e-4 * expected, "{head}: {found} is not {expected}");
        }
    };
    in_own_process("", body, |log| assert!(!log.contains("dropping"), "{log}"));
}

#[test]
fn graphs_are_dropped_where_they_are_wrong_or_fail_and_training_is_the_same() {
    for (fault, why) in
        [("graphs-wrong", "differ"), ("capture-fails", "fails"), ("late-capture-fails", "fails")]
    {
        let body = || (0..2).for_each(|_| assert_trains_as_the_cpu_does(target("streams,graphs"), 2e-3));
        in_own_process(&format!("STAND_IN_FAULTS={fault}"), body, |log| {
            let lines = lines_with(log, "dropping graphs");
            assert!(lines.len() == 1 && lines[0].contains(why), "{fault}: {log}");
        });
    }
}

#[test]
fn a_capture_that_waits_for_the_device_fails_and_later_captures_work() {
    let body = || {
        let device = spar_torch::tch_device(target(ALL_PATHS).device);
        let stream = Stream::new(device, Priority::High).unwrap();
        let numbers = stream.run(|| Ok(Tensor::from_slice(&[1_f32, 2.0]).to(device))).unwrap();
        for _ in 0..2 {
            let waits = GraphedFunction::capture(&stream, [&numbers], |[x]| Ok((x * 2).double_value(&[0])));
            assert!(waits.is_err());
            let doubles = GraphedFunction::capture(&stream, [&numbers], |[x]| Ok(x * 2)).unwrap();
            let doubled = stream.run(|| Ok(doubles.call([&numbers])?.copy())).unwrap();
            assert_eq!(stream.download(&doubled).unwrap().wait().unwrap(), [2.0, 4.0]);
        }
    };
    in_own_process("", body, |log| assert!(!log.contains("panicked"), "{log}"));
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
    let body = || {
        for paths in ["streams", "streams,graphs"] {
            assert_trains_as_the_cpu_does(target(paths), 2e-3);
        }
    };
    in_own_process("STAND_IN_MEMORY_MB=1", body, |log| {
        assert!(log.contains("batches are split") && !log.contains("panicked"), "{log}");
    });
}

#[test]
fn a_backward_pass_that_runs_out_of_memory_holds_none_afterwards() {
    let body = || {
        let device = spar_torch::tch_device(target("none").device);
        let stream = Stream::default_of(device);
        let backward = stream.run(|| {
            let weight = Tensor::ones([1], (Kind::Float, device)).set_requires_grad(true);
            // Each branch keeps 2 MB for its gradient. The second is still queued when the first fails.
            let branch = || weight.expand([500_000], false).exp().sum(None);
            let loss = branch() + branch();
            spar_torch::gradient(&loss, &weight)
        });
        assert!(backward.unwrap_err().is_out_of_memory());
        let four_megabytes = stream.run(|| Ok(Tensor::ones([1_000_000], (Kind::Float, device))));
        assert!(four_megabytes.is_ok());
    };
    in_own_process("STAND_IN_MEMORY_MB=5", body, |_| ());
}
