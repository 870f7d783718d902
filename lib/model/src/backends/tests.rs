//! The backends against one another.

use std::num::NonZero;

use spar_encoding::{Batch, Geometry, NetworkOutputs};

use crate::{
    Agreement, Backend, Backprop, CpuBackend, FloatKernel, Fp32Backend, Head, Int8Backend, Int8Kernel, Model,
    Pass, Shape, probe,
};

/// Odd, wide and tiny boards, tile remainders, several action planes and extra actions.
pub fn shapes() -> impl Iterator<Item = Shape> {
    let sizes = [
        (8, 8, 4, 32),
        (6, 7, 3, 48),
        (3, 3, 2, 16),
        (1, 1, 1, 16),
        (15, 15, 5, 32),
        (2, 19, 9, 64),
        (4, 9, 2, 48),
        (9, 9, 5, 32),
    ];
    let classic = sizes.into_iter().enumerate().map(|(index, (rows, cols, planes, channels))| {
        let geometry = Geometry::placement(rows, cols, planes)
            .with_action_planes(1 + index % 3)
            .with_extra_actions(index % 2);
        Shape::resnet(geometry, 1 + index % 3, channels, 24)
    });
    classic.chain(Shape::examples())
}

fn int8_shapes() -> impl Iterator<Item = Shape> {
    shapes().filter(|&shape| Int8Backend::supports(shape))
}

pub fn outputs(backend: &mut dyn Backend, batch: &Batch) -> NetworkOutputs {
    let mut outputs = NetworkOutputs::default();
    backend.evaluate(batch, &mut outputs).unwrap();
    outputs
}

fn assert_close(found: &NetworkOutputs, expected: &NetworkOutputs, tolerance: f32, case: &str) {
    let numbers = |outputs: &NetworkOutputs| -> Vec<f32> {
        outputs
            .iter()
            .flat_map(|output| output.values().chain(output.logits.iter().copied()).collect::<Vec<_>>())
            .collect()
    };
    let found = numbers(found);
    let expected = numbers(expected);
    assert_eq!(found.len(), expected.len(), "{case}");
    for (found, expected) in found.iter().zip(expected) {
        assert!((found - expected).abs() < tolerance, "{case}: {found} is not {expected}");
    }
}

#[test]
fn every_kernel_gives_the_portable_kernels_bits() {
    for shape in int8_shapes() {
        // Equal weights and a full board are the worst case for saturation.
        let extreme = Model::new("test", shape, vec![0.01; shape.weight_count()]).unwrap();
        for model in [Model::random("test", shape, 1), extreme] {
            let batch = probe(shape.geometry, 8);
            let expected = outputs(&mut Int8Backend::new(&model, Int8Kernel::PORTABLE), &batch);
            for kernel in Int8Kernel::available() {
                assert_eq!(
                    outputs(&mut Int8Backend::new(&model, kernel), &batch),
                    expected,
                    "{kernel:?} {shape}"
                );
            }
        }
    }
}

#[test]
fn the_portable_kernel_is_close_to_fp32() {
    for shape in int8_shapes() {
        let model = Model::random("test", shape, 2);
        let mut int8 = Int8Backend::new(&model, Int8Kernel::PORTABLE);
        let mut fp32 = Fp32Backend::new(&model);
        let found = Agreement::measure(&mut int8, &mut fp32, &probe(shape.geometry, 40)).unwrap();
        assert!(found.value_error < 0.01 && found.policy_error < 0.015, "{shape}: {found:?}");
        assert!(found.first_choice >= 0.9, "{shape}: {found:?}");
    }
}

#[test]
fn every_float_kernel_matches_fp32() {
    for shape in shapes() {
        let model = Model::random("test", shape, 2);
        let batch = probe(shape.geometry, 67);
        let expected = outputs(&mut Fp32Backend::new(&model), &batch);
        for kernel in FloatKernel::available() {
            let found = outputs(&mut *CpuBackend::Winograd(kernel).unchecked(&model), &batch);
            assert_eq!(found.get(66).values().count(), shape.geometry.values());
            assert_close(&found, &expected, 1e-4, &format!("{kernel:?} {shape}"));
        }
    }
}

#[test]
fn an_mlp_in_int16_is_within_a_few_thousandths_of_fp32() {
    let wide = Shape { blocks: 1, channels: 2048, ..Shape::examples()[0] };
    for shape in shapes().filter(|shape| !shape.architecture.is_spatial()).chain([wide]) {
        let batch = probe(shape.geometry, if shape == wide { 2 } else { 67 });
        // Equal weights make the largest sums, which must not overflow.
        let extreme = vec![1.0 / shape.channels as f32; shape.weight_count()];
        for model in [Model::random("test", shape, 2), Model::new("test", shape, extreme).unwrap()] {
            let expected = outputs(&mut Fp32Backend::new(&model), &batch);
            for kernel in Int8Kernel::available() {
                let found = outputs(&mut *CpuBackend::Int8(kernel).unchecked(&model), &batch);
                let tolerance = if shape == wide { 1e-2 } else { 2e-3 };
                assert_close(&found, &expected, tolerance, &format!("{kernel:?} {shape}"));
            }
        }
    }
}

#[test]
fn an_mlp_that_overflows_gives_outputs_that_are_not_finite() {
    let shape = Shape::examples()[0];
    let model = Model::new("test", shape, vec![1e20; shape.weight_count()]).unwrap();
    for kind in CpuBackend::available() {
        assert!(!outputs(&mut *kind.unchecked(&model), &probe(shape.geometry, 5)).is_finite(), "{kind}");
    }
}

#[test]
fn a_grown_model_gives_the_same_answers() {
    for shape in shapes() {
        let model = Model::random("test", shape, 5);
        let batch = probe(shape.geometry, 3);
        for (blocks, channels) in [(1, 0), (0, 16), (2, 32)] {
            let larger =
                Shape { blocks: shape.blocks + blocks, channels: shape.channels + channels, ..shape };
            let grown = model.grown(larger, 6).unwrap();
            assert_eq!(
                outputs(&mut Fp32Backend::new(&grown), &batch),
                outputs(&mut Fp32Backend::new(&model), &batch)
            );
            assert!(grown.grown(shape, 6).is_err());
        }
    }
}

#[test]
fn an_answer_does_not_depend_on_the_batch() {
    let both = [Shape::resnet(Geometry::placement(8, 8, 4), 1, 32, 24), Shape::examples()[0]];
    for (kind, shape) in CpuBackend::available().into_iter().flat_map(|kind| both.map(|shape| (kind, shape)))
    {
        let mut backend = kind.unchecked(&Model::random("test", shape, 3));
        let batch = probe(shape.geometry, 9);
        for (position, expected) in batch.iter().zip(outputs(&mut *backend, &batch).iter()) {
            let mut alone = Batch::new(shape.geometry);
            alone.push(position);
            assert_eq!(outputs(&mut *backend, &alone).get(0), expected, "{kind}");
        }
    }
}

#[test]
fn every_float_kernel_multiplies_matrices() {
    for (rows, depth, columns) in [(1, 1, 16), (13, 7, 48), (32, 288, 80)] {
        // Small whole numbers, whose products and sums are exact.
        let left: Vec<f32> = (0..rows * depth).map(|i| (i % 7) as f32 - 3.0).collect();
        let right: Vec<f32> = (0..depth * columns).map(|i| (i % 5) as f32 - 2.0).collect();
        let element = |i: usize| -> f32 {
            (0..depth).map(|k| left[i / columns * depth + k] * right[k * columns + i % columns]).sum()
        };
        let expected: Vec<f32> = (0..rows * columns).map(element).collect();
        for kernel in FloatKernel::available() {
            let mut found = vec![f32::NAN; rows * columns];
            kernel.matrix_product(&left, &right, &mut found, columns);
            assert_eq!(found, expected, "{kernel:?}");
        }
    }
}

#[test]
fn a_gradient_in_bf16_is_within_a_few_percent_of_that_in_fp32() {
    let Some(bf16) = FloatKernel::bf16() else { return };
    for shape in shapes().filter(|shape| shape.architecture.is_spatial()) {
        let model = Model::random("test", shape, 4);
        // An odd number, so that on some boards a tile has no partner in its lanes.
        let batch = probe(shape.geometry, 19);
        let [exact, rounded] = [FloatKernel::best(), bf16].map(|kernel| {
            let pass = Pass { threads: NonZero::<usize>::MIN, gives_up: &|| false, on_helper_end: &|| () };
            // Leaving the outputs as they are makes the loss half the sum of their squares.
            Backprop::new(shape, kernel, [true; Head::COUNT])
                .gradient(model.weights(), &batch, pass, |_, _| ())
                .0
                .to_vec()
        });
        assert_ne!(exact, rounded);
        for parameter in shape.parameters() {
            let pairs = || exact[parameter.range.clone()].iter().zip(&rounded[parameter.range.clone()]);
            let error = pairs().map(|(exact, rounded)| (exact - rounded).powi(2)).sum::<f32>().sqrt();
            let length = pairs().map(|(exact, _)| exact.powi(2)).sum::<f32>().sqrt();
            // Rounding also switches the units that are nearest to zero on or off.
            assert!(error <= 0.15 * length, "{shape} {}: {error} of {length}", parameter.name());
        }
        let error: f32 = exact.iter().zip(&rounded).map(|(exact, rounded)| (exact - rounded).powi(2)).sum();
        assert!(error.sqrt() < 0.05 * exact.iter().map(|exact| exact.powi(2)).sum::<f32>().sqrt(), "{shape}");
    }
}
