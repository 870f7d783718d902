//! A lane's answers, its use of the device, and its ways out of trouble.

use std::{sync::Arc, thread};

use spar_encoding::{Geometry, NetworkOutputs, bits};
use spar_games::{Game, Reversi8};
use spar_model::{Backend, Fp32Backend, HashedModel, Model, ModelRunner, Shape, probe};
use spar_torch::{InferenceDevice, Lane};

use super::stand_in::{ALL_PATHS, Trace, in_own_process, lines_with, target};

const SMALL: Shape = Shape::resnet(Reversi8::GEOMETRY, 1, 16, 8);

fn model(shape: Shape, seed: u64) -> HashedModel {
    Arc::new(Model::random("test", shape, seed)).into()
}

fn lane(paths: &str, max_batch: usize) -> Lane {
    Lane::new(InferenceDevice::new(target(paths), max_batch))
}

/// Compares every number with the network's definition, as a share of the largest.
fn assert_right(lane: &mut Lane, model: &HashedModel, positions: usize, tolerance: f32) {
    let batch = probe(model.model.shape().geometry, positions);
    let mut found = NetworkOutputs::default();
    let mut expected = NetworkOutputs::default();
    lane.evaluate(model, &batch, &mut found).unwrap();
    Fp32Backend::new(&model.model).evaluate(&batch, &mut expected).unwrap();
    let numbers = |answers: &NetworkOutputs| -> Vec<f32> {
        answers
            .iter()
            .flat_map(|answer| [&[answer.value], answer.other_values, answer.logits].concat())
            .collect()
    };
    let found = numbers(&found);
    let expected = numbers(&expected);
    let largest = expected.iter().fold(1.0, |largest, number| number.abs().max(largest));
    assert_eq!(found.len(), expected.len());
    for (found, expected) in found.iter().zip(&expected) {
        assert!((found - expected).abs() < tolerance * largest, "{found} is not {expected}");
    }
}

#[test]
fn every_fast_path_gives_the_answers_of_the_definition_for_any_network_and_batch() {
    let body = || {
        // The last has more legal actions than the buffers allow for on average.
        let geometries = [
            Geometry::placement(1, 1, 1),
            Geometry::placement(7, 11, 3).with_action_planes(3).with_extra_actions(2),
            Geometry::placement(9, 9, 7).with_action_planes(9).with_extra_actions(11),
        ];
        let classic = geometries.map(|geometry| Shape::resnet(geometry, 2, 16, 21));
        for shape in classic.into_iter().chain(Shape::examples()) {
            let models = [0, 1].map(|seed| model(shape, seed));
            for (paths, tolerance) in
                [("none", 1e-5), ("streams,fusion,graphs", 1e-5), ("fp16", 1e-2), (ALL_PATHS, 1e-2)]
            {
                let mut lane = lane(paths, 20);
                for (turn, positions) in [1, 45, 5, 5, 20].into_iter().enumerate() {
                    assert_right(&mut lane, &models[turn % 2], positions, tolerance);
                }
            }
        }
    };
    in_own_process("", body, |log| assert!(!log.contains("dropping"), "{log}"));
}

#[test]
fn a_batch_waits_once_and_a_new_generation_is_a_copy() {
    let body = || {
        let shape = Shape { blocks: 6, ..SMALL };
        let first = model(shape, 0);
        let second = model(shape, 1);
        let legal: usize = probe(shape.geometry, 30).iter().map(|position| bits::count(position.legal)).sum();
        for (paths, most_kernels) in [("none", 66), ("streams,fp16,fusion", 55), (ALL_PATHS, 1)] {
            let mut lane = lane(paths, 32);
            assert_right(&mut lane, &first, 30, 1e-2);
            let batch = Trace::during(|| assert_right(&mut lane, &first, 30, 1e-2));
            println!(
                "a batch at 6 blocks with {paths}: {} kernels, {} wait",
                batch.count("kernel"),
                batch.count("wait")
            );
            assert!(batch.count("kernel") <= most_kernels);
            assert_eq!(["upload", "download", "wait"].map(|kind| batch.count(kind)), [1, 1, 1]);
            let number_size = if paths == "none" { 4 } else { 2 };
            assert_eq!(
                batch.of_kind("download").next().unwrap().name,
                ((30 + legal) * number_size).to_string()
            );

            let switch = Trace::during(|| assert_right(&mut lane, &second, 30, 1e-2));
            assert_eq!((switch.count("capture"), switch.count("kernel")), (0, batch.count("kernel") + 1));
        }
    };
    in_own_process("", body, |_| ());
}

#[test]
fn lanes_share_weights_and_capture_on_their_own_streams_while_others_work() {
    let body = || {
        let device = InferenceDevice::new(target(ALL_PATHS), 64);
        let shared = model(SMALL, 0);
        let mut first = Lane::new(device.clone());
        assert_right(&mut first, &shared, 1, 1e-2);
        let work = || {
            let mut lane = Lane::new(device.clone());
            (1..=64).for_each(|positions| assert_right(&mut lane, &shared, positions, 1e-2));
            lane
        };
        let trace = Trace::during(|| {
            thread::scope(|scope| [(); 3].map(|()| scope.spawn(work)).map(|lane| lane.join().unwrap()));
        });
        let streams: std::collections::HashSet<u32> =
            trace.of_kind("graph").map(|event| event.stream).collect();
        assert_eq!(streams.len(), 3);
        let weight_bytes = |name: &String| name.parse::<usize>().unwrap() > 2 * SMALL.weight_count();
        assert!(!trace.of_kind("upload").any(|event| weight_bytes(&event.name)));
    };
    in_own_process("", body, |log| assert!(!log.contains("dropping"), "{log}"));
}

#[test]
fn a_fast_path_that_fails_is_wrong_or_loses_is_dropped_with_one_line() {
    for (fault, dropped, why, remaining) in [
        ("no-fusion", "fusion", "fails", "streams,fp16,graphs"),
        ("capture-fails", "graphs", "fails", "streams,fp16,fusion"),
        ("fp16-wrong", "fp16", "differ", "streams,fusion,graphs"),
        ("fusion-wrong", "fusion", "differ", "streams,fp16,graphs"),
        ("graphs-wrong", "graphs", "differ", "streams,fp16,fusion"),
        ("fp16-slow", "fp16", "slower", "streams,fusion,graphs"),
        ("fusion-slow", "fusion", "slower", "streams,fp16,graphs"),
    ] {
        let (paths, clock) = if why == "slower" { ("auto", 100) } else { (ALL_PATHS, 0) };
        let body = || assert_right(&mut lane(paths, 8), &model(SMALL, 0), 8, 1e-2);
        in_own_process(&format!("STAND_IN_FAULTS={fault} STAND_IN_SLOWDOWN={clock}"), body, |log| {
            let lines = lines_with(log, &format!("dropping {dropped}"));
            assert!(lines.len() == 1 && lines[0].contains(why), "{fault}: {log}");
            // A busy machine may make another path lose too.
            assert!(
                paths == "auto" || log.ends_with(&format!("fast paths {remaining},autotune\n")),
                "{fault}: {log}"
            );
        });
    }
}

#[test]
fn a_capture_that_fails_later_leaves_the_device_usable() {
    let body = || {
        let mut lane = lane(ALL_PATHS, 1024);
        let model = model(SMALL, 0);
        for positions in [1, 17, 33, 65, 129, 1] {
            assert_right(&mut lane, &model, positions, 1e-2);
        }
    };
    in_own_process("STAND_IN_FAULTS=late-capture-fails", body, |log| {
        assert!(log.contains("fast paths streams,fp16,fusion,graphs"), "{log}");
        assert_eq!(lines_with(log, "dropping graphs").len(), 1, "{log}");
    });
}

#[test]
fn a_model_that_overflows_fp16_runs_in_fp32_and_others_do_not() {
    let body = || {
        let weights = model(SMALL, 0).model.weights().iter().map(|weight| 100.0 * weight).collect();
        let large = Arc::new(Model::new("test", SMALL, weights).unwrap()).into();
        let mut lane = lane(ALL_PATHS, 8);
        for _ in 0..2 {
            assert_right(&mut lane, &large, 8, 1e-4);
        }
        assert_eq!(spar_model::fallbacks(), 1);
        let trace = Trace::during(|| assert_right(&mut lane, &model(SMALL, 1), 1, 1e-2));
        let legal = bits::count(probe(SMALL.geometry, 1).get(0).legal);
        assert_eq!(trace.of_kind("download").next().unwrap().name, (2 * (1 + legal)).to_string());
    };
    in_own_process("", body, |log| assert_eq!(lines_with(log, "overflows").len(), 1, "{log}"));
}

#[test]
fn short_of_memory_it_evicts_models_and_splits_batches() {
    // Each model takes 0.3 MB, so not all that it would like to keep fit.
    let many_models = || {
        let mut lane = lane("streams,fp16,fusion", 2);
        let shape = Shape { blocks: 2, channels: 64, ..SMALL };
        (0..20).for_each(|seed| assert_right(&mut lane, &model(shape, seed), 2, 1e-2));
    };
    in_own_process("STAND_IN_MEMORY_MB=5", many_models, |log| assert!(!log.contains("WARN"), "{log}"));

    let large_batch = || {
        let mut lane = lane("streams,fp16,fusion", 512);
        (0..2).for_each(|seed| assert_right(&mut lane, &model(SMALL, seed), 500, 1e-2));
    };
    in_own_process("STAND_IN_MEMORY_MB=2", large_batch, |log| {
        assert_eq!(lines_with(log, "batches are split").len(), 1, "{log}");
    });

    let hopeless = || {
        let error = lane(ALL_PATHS, 512).evaluate(
            &model(SMALL, 0),
            &probe(SMALL.geometry, 1),
            &mut NetworkOutputs::default(),
        );
        assert!(error.unwrap_err().to_string().contains("does not fit in the memory of cuda:0"));
    };
    in_own_process("STAND_IN_MEMORY_MB=0.01", hopeless, |log| assert!(!log.contains("panicked"), "{log}"));
}
