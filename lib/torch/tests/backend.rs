//! libtorch against the plain fp32 definition. With a GPU present, the same checks run on it too.

use std::sync::Arc;

use spar_device::{Device, Target};
use spar_encoding::Geometry;
use spar_model::{Agreement, Fp32Backend, Model, Shape, probe};
use spar_torch::{LaneBackend, Precision, TorchBackend};

fn shapes() -> Vec<Shape> {
    let wide = Geometry::placement(7, 11, 3).with_action_planes(3).with_extra_actions(2);
    let classic = [Geometry::placement(8, 8, 4), wide].map(|geometry| Shape::resnet(geometry, 2, 16, 20));
    classic.into_iter().chain(Shape::examples()).collect()
}

#[test]
fn a_lane_matches_the_definition_for_every_kind_of_network() {
    for shape in shapes() {
        let model = Arc::new(Model::random("test", shape, 1));
        let mut lane = LaneBackend::new(model.clone(), Target::CPU, 20).unwrap();
        for count in [1, 37, 5] {
            let batch = probe(shape.geometry, count);
            let found = Agreement::measure(&mut lane, &mut Fp32Backend::new(&model), &batch).unwrap();
            assert!(found.value_error < 1e-5 && found.policy_error < 1e-5, "{shape}: {found:?}");
        }
    }
}

#[test]
fn both_precisions_match_the_definition_at_any_batch_size() {
    for device in [Device::Cpu, Device::Auto]
        .map(|device| spar_torch::tch_device(spar_torch::resolve(device, 0).unwrap()))
    {
        for shape in shapes() {
            let model = Model::random("test", shape, 1);
            // On a GPU, fp32 convolutions round their inputs to TF32.
            let single = if device.is_cuda() { 2e-3 } else { 1e-5 };
            for (precision, tolerance, name) in
                [(Precision::Single, single, "fp32"), (Precision::Half, 5e-3, "fp16")]
            {
                let mut backend = TorchBackend::new(&model, device, precision).unwrap();
                for count in [1, 37, 5, 37] {
                    let batch = probe(shape.geometry, count);
                    let found =
                        Agreement::measure(&mut backend, &mut Fp32Backend::new(&model), &batch).unwrap();
                    assert!(
                        found.value_error < tolerance && found.policy_error < tolerance,
                        "{name} {shape}: {found:?}"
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
