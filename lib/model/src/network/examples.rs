//! Small networks that between them have every kind of input and output, for the tests of each backend.

use spar_encoding::{Geometry, ReturnRange};

use super::shape::Shape;

impl Shape {
    /// Both architectures on each kind of game that they can play, with sizes that fill no whole word or SIMD block.
    #[doc(hidden)]
    pub fn examples() -> Vec<Self> {
        let returns = ReturnRange::Bounded { min: 0.0, max: 1.0 };
        let seats = |geometry: Geometry, players| geometry.with_players(players, returns, false);
        let geometries = [
            Geometry::flat(151).with_flags(403).with_scalars(3),
            seats(Geometry::flat(2).with_scalars(5), 3),
            seats(Geometry::flat(4).with_board(4, 4, 17), 1),
            seats(Geometry::placement(10, 10, 3).with_extra_actions(1), 3),
            seats(
                Geometry::placement(3, 5, 2)
                    .with_action_planes(2)
                    .with_real_planes(3)
                    .with_flags(70)
                    .with_scalars(2),
                8,
            ),
            Geometry::placement(5, 4, 3).with_flags(9).with_scalars(1),
            Geometry::flat(19).with_board(2, 3, 0).with_real_planes(1),
            Geometry::placement(3, 3, 0).with_flags(18),
            Geometry::placement(3, 4, 2).with_extra_actions(1).with_margin(),
            Geometry::placement(4, 3, 2)
                .with_action_planes(9)
                .with_extra_actions(3)
                .with_max_legal_actions(7)
                .with_wdl()
                .with_margin(),
        ];
        let mut shapes = Vec::new();
        for (index, geometry) in geometries.into_iter().enumerate() {
            shapes.push(Self::mlp(geometry, 1 + index % 2, [144, 16, 112, 32][index % 4], 24));
            if geometry.has_board() {
                shapes.push(Self::resnet(geometry, 1 + index % 2, 16, 24));
            }
        }
        shapes
    }
}
