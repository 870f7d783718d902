//! The names of the readings about self-play's games that alarms depend on.

/// The mean number of moves, chance's included. A reading without it has seen no self-play game.
pub const LENGTH: &str = "games/length";
/// Distinct openings, as a share of the games. It is taken only where the players alone must vary their games.
pub const OPENING_VARIETY: &str = "games/opening_variety";
/// The share of a general game's games that its cap on moves has ended.
pub const CAPPED: &str = "games/capped";
/// The geometric mean of the number of legal actions in a general game.
pub const BRANCHING: &str = "games/branching";
