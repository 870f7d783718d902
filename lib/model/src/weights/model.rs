//! A network's weights, with the game and the shape that they belong to.

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use rand_distr::StandardNormal;
use spar_encoding::{Geometry, option_differences, split_options};

use crate::{
    Layer, ModelError, ParameterKind, Shape,
    format::{container, header::Header, onnx},
    network::parameter::Init,
};

/// An immutable network. Its weights are always finite and always fit its shape.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    game: String,
    shape: Shape,
    /// In the order of [`Shape::parameters`].
    weights: Vec<f32>,
}

impl Model {
    /// Takes a flat vector of weights, if it is finite and of the right length.
    pub fn new(game: &str, shape: Shape, weights: Vec<f32>) -> Result<Self, ModelError> {
        container::check_vector(&shape, "", &weights)?;
        Ok(Self { game: game.to_owned(), shape, weights })
    }

    /// Where training starts. The heads are zero, so it gives a uniform policy and a value of 0 everywhere.
    ///
    /// # Panics
    /// For a user's module, which only Python can initialise.
    pub fn untrained(game: &str, shape: Shape, seed: u64) -> Self {
        Self::sampled(game, shape, seed, 0.0)
    }

    /// A network whose heads and biases are random too, for tests and benchmarks.
    pub fn random(game: &str, shape: Shape, seed: u64) -> Self {
        Self::sampled(game, shape, seed, 1.0)
    }

    /// He initialisation (He et al., 2015): each weight is normal, with deviation `gain * sqrt(2 / fan_in)`.
    /// `zero_scale` scales the biases and the layers that training starts at zero.
    fn sampled(game: &str, shape: Shape, seed: u64, zero_scale: f32) -> Self {
        assert!(!shape.is_module(), "only Python initialises a module");
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut weights = Vec::new();
        for parameter in shape.parameters() {
            let gain = match parameter.init {
                Init::He => 1.0,
                Init::ResidualOutput => 0.5 / (shape.blocks as f32).sqrt(),
                Init::ZeroAddend => 0.5 * zero_scale,
                Init::ZeroHead => zero_scale,
            };
            let deviation = match parameter.kind {
                ParameterKind::Matrix => {
                    let fan_in = parameter.range.len() / parameter.operation.outputs(&parameter.dims);
                    gain * (2.0 / fan_in as f32).sqrt()
                }
                ParameterKind::Bias => 0.05 * zero_scale,
            };
            weights.extend(parameter.range.map(|_| deviation * rng.sample::<f32, _>(StandardNormal)));
        }
        Self { game: game.to_owned(), shape, weights }
    }

    /// Reads a model file, or the weights of a checkpoint.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, ModelError> {
        let (header, mut vectors) = container::read(bytes)?;
        Self::new(&header.game, header.shape, vectors.swap_remove(0))
    }

    /// The model file. Equal models give equal bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        container::write(&Header::new(&self.game, self.shape), &[&self.weights])
    }

    /// The model as an ONNX file.
    ///
    /// Its inputs are float32, and those of these that the game has: `planes` and `real_planes`, `[N, planes, rows,
    /// cols]`, and `flags` and `scalars`, `[N, count]`. Each [exported](crate::Head::is_exported) head is an output
    /// under its own name, from the side of the player to move: `policy` has the unmasked logits `[N, actions]`,
    /// `value` is `[N]`, or `[N, values]` if there are several, and `ownership`, given a board, is `[N, squares]`.
    /// A game with those heads also has `wdl`, the probabilities `[N, 3]`, and `margin`, `[N]`.
    pub fn to_onnx(&self) -> Vec<u8> {
        onnx::write(&self.game, self.shape, &self.weights)
    }

    /// The name of its game.
    pub fn game(&self) -> &str {
        &self.game
    }

    /// Its sizes.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// All weights, in the order of [`Shape::parameters`].
    pub fn weights(&self) -> &[f32] {
        &self.weights
    }

    /// A layer's weight and bias.
    pub(crate) fn layer(&self, layer: Layer) -> (&[f32], &[f32]) {
        self.shape.layout().of(layer).map(|range| &self.weights[range]).into()
    }

    /// Fails unless it plays this game, encoded this way.
    pub fn expect_game(&self, game: &str, geometry: Geometry) -> Result<(), ModelError> {
        expect_same((game, geometry), (&self.game, self.shape.geometry))
    }

    /// Fails unless it plays this game, and has this shape or one that can grow into it.
    pub fn expect_within(&self, game: &str, shape: Shape) -> Result<(), ModelError> {
        let expected = if self.shape.fits_within(shape) { self.shape } else { shape };
        expect_same((game, expected), (&self.game, self.shape))
    }
}

fn expect_same<T: PartialEq + std::fmt::Display>(
    expected: (&str, T),
    found: (&str, T),
) -> Result<(), ModelError> {
    let describe = |(game, sizes): (&str, T)| format!("{game}, {sizes}");
    if expected == found {
        return Ok(());
    }
    if let Some(differences) = option_differences(expected.0, found.0) {
        return Err(ModelError::OtherOptions { game: split_options(found.0).0.to_owned(), differences });
    }
    Err(ModelError::Mismatch { expected: describe(expected), found: describe(found) })
}
