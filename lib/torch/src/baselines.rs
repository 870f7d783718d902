//! The baselines that `spar bench` compares spar with.

use std::time::{Duration, Instant};

use spar_model::Shape;
use tch::{
    Device, Kind, Reduction, TchError, Tensor,
    nn::{self, Module, ModuleT, OptimizerConfig},
};

/// Training as it is usually written with tch: `nn` layers in NCHW with batch norm, a policy and a value head, and
/// Adam. Its one batch is made beforehand, so only the step is timed.
pub struct BaselineTraining {
    stem: nn::SequentialT,
    blocks: Vec<nn::SequentialT>,
    policy: nn::Conv2D,
    value: nn::Sequential,
    optimizer: nn::Optimizer,
    /// The planes, and the targets of the policy and the value.
    batch: [Tensor; 3],
}

impl BaselineTraining {
    /// A tower of this size.
    pub fn new(shape: Shape, batch_size: usize, device: Device) -> Result<Self, TchError> {
        let store = nn::VarStore::new(device);
        let geometry = shape.geometry;
        let size = batch_size as i64;
        let planes = geometry.planes as i64;
        let rows = geometry.rows as i64;
        let cols = geometry.cols as i64;
        let channels = shape.channels as i64;
        let units = shape.value_units as i64;
        let root = &store.root();
        let same_padding = nn::ConvConfig { padding: 1, bias: false, ..Default::default() };
        let conv = |inputs| {
            nn::seq_t().add(nn::conv2d(root, inputs, channels, 3, same_padding)).add(nn::batch_norm2d(
                root,
                channels,
                Default::default(),
            ))
        };
        let linear = |inputs, outputs| nn::linear(root, inputs, outputs, Default::default());
        let random = |dims: &[i64]| Tensor::rand(dims, (Kind::Float, device));
        Ok(Self {
            stem: conv(planes).add_fn(Tensor::relu),
            blocks: (0..shape.blocks)
                .map(|_| conv(channels).add_fn(Tensor::relu).add(conv(channels)))
                .collect(),
            policy: nn::conv2d(root, channels, 1, 1, Default::default()),
            value: nn::seq().add(linear(channels, units)).add_fn(Tensor::relu).add(linear(units, 1)),
            optimizer: nn::Adam::default().build(&store, 1e-5)?,
            batch: [
                random(&[size, planes, rows, cols]).round(),
                random(&[size, rows * cols]).softmax(1, None),
                random(&[size, 1]),
            ],
        })
    }

    /// Takes a step, and returns how many samples it trained on.
    pub fn step(&mut self) -> usize {
        let [planes, policy, value] = &self.batch;
        let mut trunk = self.stem.forward_t(planes, true);
        for block in &self.blocks {
            trunk = (block.forward_t(&trunk, true) + trunk).relu();
        }
        let likelihood = self.policy.forward(&trunk).flatten(1, -1).log_softmax(1, None) * policy;
        let values = self.value.forward(&trunk.mean_dim([2, 3].as_slice(), false, None)).tanh();
        let size = planes.size()[0];
        self.optimizer
            .backward_step(&(values.mse_loss(value, Reduction::Mean) - likelihood.sum(None) / size));
        size as usize
    }
}

/// A large matrix product in fp16, which is as near to its peak as a GPU comes.
pub struct MatrixProduct(Tensor);

impl MatrixProduct {
    /// Makes a matrix of up to 8,192 rows, or a smaller one on a device that is too slow for that.
    pub fn new(device: Device) -> Self {
        const LONG_ENOUGH: Duration = Duration::from_millis(20);
        let mut side = 256;
        loop {
            let product =
                Self((Tensor::randn([side, side], (Kind::Float, device)) / 64.0).to_kind(Kind::Half));
            product.run();
            let start = Instant::now();
            product.run();
            if side == 8192 || start.elapsed() > LONG_ENOUGH {
                return product;
            }
            side *= 2;
        }
    }

    /// Squares it, waits for the result, and returns the floating-point operations.
    pub fn run(&self) -> usize {
        self.0.mm(&self.0).double_value(&[0, 0]);
        2 * (self.0.size()[0] as usize).pow(3)
    }
}
