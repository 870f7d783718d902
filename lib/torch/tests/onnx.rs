//! ONNX Runtime against libtorch. Run it with `--ignored`, and with `SPAR_TEST_PYTHON` set.

use std::{env, fs, process::Command};

use spar_encoding::Geometry;
use spar_model::{Head, HeadLoss, HeadOutput, Model, Shape};
use spar_torch::Network;
use tch::{Kind, Tensor, kind::FLOAT_CPU};

#[test]
#[ignore = "needs SPAR_TEST_PYTHON, a Python with onnx and onnxruntime"]
fn onnx_runtime_gives_libtorchs_outputs() {
    let python = env::var_os("SPAR_TEST_PYTHON").expect("SPAR_TEST_PYTHON must name a Python");
    assert!([Head::Policy, Head::Value, Head::Ownership].into_iter().all(Head::is_exported));
    let dir = tempfile::tempdir().unwrap();
    tch::manual_seed(1);
    for geometry in [
        Geometry::placement(8, 8, 4),
        Geometry::placement(6, 7, 3).with_action_planes(3).with_extra_actions(2),
    ] {
        let model = Model::random("test", Shape::resnet(geometry, 4, 32, 64), 1);
        fs::write(dir.path().join("model.onnx"), model.to_onnx()).unwrap();
        for batch in [1, 64] {
            let planes = Tensor::rand(
                [batch, geometry.planes as i64, geometry.rows as i64, geometry.cols as i64],
                FLOAT_CPU,
            )
            .round();
            planes.write_npy(dir.path().join("planes.npy")).unwrap();
            let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/onnx/run.py");
            assert!(Command::new(&python).arg(script).current_dir(dir.path()).status().unwrap().success());

            let input = Tensor::cat(&[&planes, &planes.narrow(1, 0, 1).ones_like()], 1);
            let outputs = Network::new(model.shape(), &Tensor::from_slice(model.weights()), Kind::Float)
                .forward(&spar_model::TowerInput { board: Some(input), vector: None });
            for head in Head::ALL.into_iter().filter(|head| head.is_exported()) {
                let name = head.name();
                let mut expected = match head.loss() {
                    HeadLoss::SoftmaxCrossEntropy => outputs[head].shallow_clone(),
                    HeadLoss::TanhCrossEntropy => outputs[head].tanh(),
                };
                if head.output() == HeadOutput::Scalar {
                    expected = expected.squeeze_dim(1);
                }
                let found = Tensor::read_npy(dir.path().join(format!("{name}.npy"))).unwrap();
                assert_eq!(found.size(), expected.size(), "{name}");
                let error = (found - expected).abs().max().double_value(&[]);
                println!("{name} at batch {batch}: {error:e}");
                assert!(error < 1e-4, "{name}: {error}");
            }
        }
    }
}
