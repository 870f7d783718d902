//! libtorch against the plain fp32 definition. With a GPU present, the same checks run on it too.

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use spar_device::Device;
use spar_encoding::{Batch, Geometry, bits};
use spar_model::{Agreement, Fp32Backend, Model, Shape};
use spar_torch::{Precision, TorchBackend};

fn positions(geometry: Geometry, count: usize) -> Batch {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(count as u64);
    let mut batch = Batch::new(geometry);
    for _ in 0..count {
        let (planes, legal) = batch.push_blank();
        for plane in planes.chunks_mut(geometry.plane_words()) {
            (0..geometry.squares())
                .filter(|_| rng.random_bool(0.3))
                .for_each(|square| bits::set(plane, square));
        }
        (0..geometry.actions()).rev().step_by(3).for_each(|action| bits::set(legal, action));
    }
    batch
}

#[test]
fn both_precisions_match_the_definition_at_any_batch_size() {
    let wide = Geometry::placement(7, 11, 3).with_action_planes(3).with_extra_actions(2);
    for device in [Device::Cpu, Device::Auto]
        .map(|device| spar_torch::tch_device(spar_torch::resolve(device, 0).unwrap()))
    {
        for geometry in [Geometry::placement(8, 8, 4), wide] {
            let model = Model::random("test", Shape::resnet(geometry, 2, 16, 20), 1);
            // On a GPU, fp32 convolutions round their inputs to TF32.
            let single = if device.is_cuda() { 2e-3 } else { 1e-5 };
            for (precision, tolerance, name) in
                [(Precision::Single, single, "fp32"), (Precision::Half, 5e-3, "fp16")]
            {
                let mut backend = TorchBackend::new(&model, device, precision).unwrap();
                for count in [1, 37, 5, 37] {
                    let batch = positions(geometry, count);
                    let found =
                        Agreement::measure(&mut backend, &mut Fp32Backend::new(&model), &batch).unwrap();
                    assert!(
                        found.value_error < tolerance && found.policy_error < tolerance,
                        "{name}: {found:?}"
                    );
                }
            }
        }
    }
}

#[test]
fn a_missing_cuda_device_is_an_error_and_not_the_cpu() {
    let error = spar_torch::resolve("cuda:99".parse().unwrap(), 0).unwrap_err();
    assert!(error.to_string().contains("cuda:99 is not available"));
    assert!("gpu".parse::<Device>().is_err());
}
