//! How the network and the search grow with a run, so that one config serves ten minutes and a week.

use spar_encoding::Geometry;
use spar_model::Shape;

use super::{Architecture, Config, Network};

/// Blocks and channels. Each size costs from 1.25 to 2.4 times the one before.
const RESNET_SIZES: [(usize, usize); 14] = [
    (2, 32),
    (3, 32),
    (4, 32),
    (4, 48),
    (4, 64),
    (6, 64),
    (8, 64),
    (8, 96),
    (10, 96),
    (10, 128),
    (15, 128),
    (15, 192),
    (20, 256),
    (40, 256),
];

/// The same for an MLP, which gains more from width than from depth.
const MLP_SIZES: [(usize, usize); 14] = [
    (1, 64),
    (2, 64),
    (2, 96),
    (2, 128),
    (2, 192),
    (2, 256),
    (3, 256),
    (3, 384),
    (4, 384),
    (4, 512),
    (4, 768),
    (5, 1024),
    (5, 1536),
    (6, 2048),
];

impl Config {
    /// The shape that a run starts with. That of a module lacks its tensors if this process does not have its code.
    pub fn shape(&self, geometry: Geometry) -> Shape {
        let Network { architecture, blocks, channels, value_units, .. } = self.network;
        if architecture == Architecture::Module {
            return Shape::module(
                geometry,
                spar_interpreter::module_layout(&self.network.module, geometry).ok(),
            );
        }
        Shape { architecture, geometry, blocks, channels, value_units, module: None }
    }

    /// The shape that it may grow to.
    pub fn largest_shape(&self, geometry: Geometry) -> Shape {
        let first = self.shape(geometry);
        let Network { max_blocks, max_channels, growth, .. } = &self.network;
        if *growth == 0.0 || first.is_module() {
            return first;
        }
        Shape { blocks: first.blocks.max(*max_blocks), channels: first.channels.max(*max_channels), ..first }
    }

    /// Every model that the run may have stored fits within this, whatever limits its growth has had.
    pub fn shape_bound(&self, geometry: Geometry) -> Shape {
        if self.network.architecture == Architecture::Module {
            return Shape::module(geometry, None);
        }
        let channels = self.network.architecture.max_channels();
        Shape { blocks: Shape::MAX_BLOCKS, channels, ..self.shape(geometry) }
    }

    /// The next shape, if a run of so many samples has outgrown this one.
    pub fn next_shape(&self, shape: Shape, samples: u64) -> Option<Shape> {
        if (samples as f64) < self.network.growth * shape.weight_count() as f64 {
            return None;
        }
        let sizes = match shape.architecture {
            Architecture::ResNet => RESNET_SIZES,
            Architecture::Mlp => MLP_SIZES,
            Architecture::Module => return None,
        };
        let largest = self.largest_shape(shape.geometry);
        let grown = |(blocks, channels): (usize, usize)| Shape {
            blocks: blocks.min(largest.blocks).max(shape.blocks),
            channels: channels.min(largest.channels).max(shape.channels),
            ..shape
        };
        sizes.into_iter().chain([(largest.blocks, largest.channels)]).map(grown).find(|&next| next != shape)
    }

    /// Self-play's simulations a move, once a run has so many positions.
    pub fn simulations(&self, positions: u64) -> u32 {
        self.selfplay.simulations.max((self.selfplay.simulation_growth * (positions as f64).cbrt()) as u32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sizes(network: Network, samples: u64) -> Vec<(usize, usize)> {
        let config = Config { network, ..Config::default() };
        let geometry = Geometry::placement(8, 8, 8);
        let shapes =
            std::iter::successors(Some(config.shape(geometry)), |&shape| config.next_shape(shape, samples));
        let within = shapes.inspect(|shape| assert!(shape.fits_within(config.largest_shape(geometry))));
        within.map(|shape| (shape.blocks, shape.channels)).collect()
    }

    #[test]
    fn a_network_grows_from_its_first_size_to_its_largest_and_never_shrinks() {
        let network = Network {
            architecture: Architecture::ResNet,
            module: String::new(),
            blocks: 3,
            channels: 16,
            max_blocks: 5,
            max_channels: 80,
            growth: 10.0,
            value_units: 64,
        };
        assert_eq!(
            sizes(network.clone(), u64::MAX),
            [(3, 16), (3, 32), (4, 32), (4, 48), (4, 64), (5, 64), (5, 80)]
        );
        assert_eq!(sizes(network.clone(), 700_000), [(3, 16), (3, 32), (4, 32)]);
        assert_eq!(sizes(Network { growth: 0.0, ..network.clone() }, u64::MAX), [(3, 16)]);
        assert_eq!(sizes(Network { blocks: 9, channels: 96, ..network }, u64::MAX), [(9, 96)]);
    }

    #[test]
    fn an_mlp_grows_through_its_own_sizes() {
        let network = Network {
            architecture: Architecture::Mlp,
            channels: 128,
            max_blocks: 3,
            max_channels: 384,
            ..Network::default()
        };
        assert_eq!(sizes(network, u64::MAX), [(2, 128), (2, 192), (2, 256), (3, 256), (3, 384)]);
    }

    #[test]
    fn a_network_beyond_its_limits_keeps_its_size() {
        let config = Config::default();
        let grown = Shape { blocks: 10, channels: 128, ..config.shape(Geometry::placement(8, 8, 8)) };
        assert_eq!(config.next_shape(grown, u64::MAX), None);
    }

    #[test]
    fn simulations_double_for_eight_times_the_positions() {
        let mut config = Config::default();
        config.selfplay.simulations = 16;
        config.selfplay.simulation_growth = 0.5;
        assert_eq!(
            [0, 1000, 1_000_001, 8_000_001].map(|positions| config.simulations(positions)),
            [16, 16, 50, 100]
        );
    }
}
