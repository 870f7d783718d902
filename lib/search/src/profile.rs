//! A game's branching and length, measured in a few seeded random games.

use spar_games::{
    Rules, Turn,
    definition::{SizedState, random_action},
};

/// Enough to find the stage of a game that has the most moves.
const SAMPLED_GAMES: usize = 16;

/// What random games are like. A decision is a move of a seat's, forced or not. Chance's moves before the first decision
/// count only towards `moves`, since no search and no training sample has them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GameProfile {
    /// The mean number of legal actions, at the decision where that is highest.
    pub branching: usize,
    /// The share of decisions that are another seat's than the one before.
    pub alternation: f64,
    /// The mean number of a chance node's outcomes.
    pub chance_width: f64,
    /// Chance nodes for each decision, including afterstates.
    pub chance_nodes: f64,
    /// Afterstates for each decision.
    pub afterstates: f64,
    /// The mean number of decisions in a game.
    pub decisions: f64,
    /// The mean number of moves in a game, including chance's.
    pub moves: f64,
}

/// Sums over the sampled games.
#[derive(Default)]
struct Counts {
    moves: usize,
    decisions: usize,
    seat_changes: usize,
    chance_nodes: usize,
    outcomes: usize,
    afterstates: usize,
}

impl GameProfile {
    /// The positions of `rules` must downcast to `S`.
    pub(crate) fn measure<S: SizedState>(rules: &Rules) -> Self {
        let mut rng = crate::seeded(&[]);
        let start = rules.start().downcast::<S>().expect("the rules are those of this state").clone();
        // Each game, with the seat that made its last decision.
        let mut games = vec![(start, None); SAMPLED_GAMES];
        let mut counts = Counts::default();
        let mut branching = 0;
        // The games advance by one decision each, so that they are at the same stage.
        for _ in 0..rules.max_moves {
            let mut legal_actions = 0;
            for (game, last_seat) in &mut games {
                while let Some(action) = random_action(game, &mut rng) {
                    let seat = game.turn().seat();
                    counts.add(game, *last_seat);
                    legal_actions += seat.map_or(0, |_| game.candidate_actions().count());
                    game.play(action);
                    if seat.is_some() {
                        *last_seat = seat;
                        break;
                    }
                }
            }
            if legal_actions == 0 {
                break;
            }
            branching = branching.max(legal_actions.div_ceil(SAMPLED_GAMES));
        }
        let ratio = |sum: usize, count: usize| sum as f64 / count.max(1) as f64;
        Self {
            branching,
            alternation: ratio(counts.seat_changes, counts.decisions),
            chance_width: ratio(counts.outcomes, counts.chance_nodes),
            chance_nodes: ratio(counts.chance_nodes, counts.decisions),
            afterstates: ratio(counts.afterstates, counts.decisions),
            decisions: ratio(counts.decisions, SAMPLED_GAMES),
            moves: ratio(counts.moves, SAMPLED_GAMES),
        }
    }
}

impl Counts {
    /// Counts the move that is about to be made.
    fn add(&mut self, game: &impl SizedState, last_seat: Option<usize>) {
        self.moves += 1;
        match game.turn() {
            Turn::Seat(seat) => {
                self.decisions += 1;
                self.seat_changes += usize::from(last_seat != Some(seat));
            }
            Turn::Chance if last_seat.is_some() => {
                self.chance_nodes += 1;
                self.outcomes += game.chance_outcomes().len();
                self.afterstates += usize::from(game.afterstate_seat().is_some());
            }
            Turn::Chance | Turn::Over => {}
        }
    }
}
