//! ONNX Runtime against libtorch. Run it with `--ignored`, and with `SPAR_TEST_PYTHON` set.

use std::{env, fs, process::Command};

use spar_encoding::{Batch, Geometry, Inputs, bits, reals};
use spar_model::{Head, HeadLoss, HeadOutput, Model, Shape, probe};
use spar_torch::{Network, Unpacker};
use tch::{Device, Kind, Tensor};

/// Each input of the ONNX file, unpacked as its documentation says.
fn onnx_inputs(batch: &Batch) -> Vec<(&'static str, Tensor)> {
    let geometry = batch.geometry();
    let Geometry { rows, cols, .. } = geometry;
    let squares = geometry.squares();
    let bit = |words: &[u64], index: usize| f32::from(bits::of(words).any(|set| set == index));
    let tensor = |dims: &[usize], number: &dyn Fn(Inputs<'_>, usize) -> f32| {
        let mut numbers = Vec::new();
        for position in batch.iter() {
            let inputs = geometry.split_inputs(position.planes);
            numbers.extend((0..dims.iter().product()).map(|index| number(inputs, index)));
        }
        let dims: Vec<i64> = [batch.len()].iter().chain(dims).map(|&dim| dim as i64).collect();
        Tensor::from_slice(&numbers).view(dims.as_slice())
    };
    let plane_bit = |inputs: Inputs<'_>, index: usize| {
        bit(inputs.each_bit_plane(geometry).nth(index / squares).unwrap(), index % squares)
    };
    let real = |inputs: Inputs<'_>, index| reals::get(inputs.reals, index);
    let mut inputs = vec![
        ("planes", tensor(&[geometry.planes, rows, cols], &plane_bit)),
        ("real_planes", tensor(&[geometry.real_planes, rows, cols], &real)),
        ("flags", tensor(&[geometry.flags], &|inputs, index| bit(inputs.flags, index))),
        (
            "scalars",
            tensor(&[geometry.scalars], &|inputs, index| {
                real(inputs, geometry.real_planes * squares + index)
            }),
        ),
    ];
    inputs.retain(|(_, tensor)| tensor.numel() > 0);
    inputs
}

#[test]
#[ignore = "needs SPAR_TEST_PYTHON, a Python with onnx and onnxruntime"]
fn onnx_runtime_gives_libtorchs_outputs() {
    let python = env::var_os("SPAR_TEST_PYTHON").expect("SPAR_TEST_PYTHON must name a Python");
    assert!([Head::Policy, Head::Value, Head::Ownership].into_iter().all(Head::is_exported));
    let dir = tempfile::tempdir().unwrap();
    let wide = Geometry::placement(6, 7, 3).with_action_planes(3).with_extra_actions(2);
    let classic = [Geometry::placement(8, 8, 4), wide].map(|geometry| Shape::resnet(geometry, 4, 32, 64));
    for shape in classic.into_iter().chain(Shape::examples()) {
        let geometry = shape.geometry;
        let model = Model::random("test", shape, 1);
        fs::write(dir.path().join("model.onnx"), model.to_onnx()).unwrap();
        for batch in [1, 64] {
            let positions = probe(geometry, batch);
            Tensor::write_npz(&onnx_inputs(&positions), dir.path().join("inputs.npz")).unwrap();
            let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/onnx/run.py");
            assert!(
                Command::new(&python).arg(script).current_dir(dir.path()).status().unwrap().success(),
                "{shape}"
            );

            let words: Vec<i64> = positions.words().iter().map(|word| word.cast_signed()).collect();
            let words = Tensor::from_slice(&words).view([batch as i64, -1]);
            let input = Unpacker::new(shape, Kind::Float, Device::Cpu).input(&words);
            let outputs =
                Network::new(shape, &Tensor::from_slice(model.weights()), Kind::Float).forward(&input);
            for head in Head::ALL.into_iter().filter(|head| head.is_exported() && head.width(geometry) > 0) {
                let name = head.name();
                let mut expected = match head.loss(geometry) {
                    HeadLoss::SoftmaxCrossEntropy => outputs[head].shallow_clone(),
                    HeadLoss::TanhCrossEntropy => outputs[head].tanh(),
                    HeadLoss::WdlCrossEntropy => {
                        let wdl = outputs[head].softmax(1, None);
                        assert!(
                            Tensor::read_npy(dir.path().join("wdl.npy"))
                                .unwrap()
                                .allclose(&wdl, 0.0, 1e-4, false)
                        );
                        wdl.narrow(1, 0, 1) - wdl.narrow(1, 2, 1)
                    }
                };
                if head.output() == HeadOutput::Scalar && geometry.values() == 1 {
                    expected = expected.squeeze_dim(1);
                }
                let found = Tensor::read_npy(dir.path().join(format!("{name}.npy"))).unwrap();
                assert_eq!(found.size(), expected.size(), "{name}");
                let error = (found - expected).abs().max().double_value(&[]);
                println!("{name} at batch {batch}: {error:e}");
                assert!(error < 1e-4, "{shape} {name}: {error}");
            }
        }
    }
}
