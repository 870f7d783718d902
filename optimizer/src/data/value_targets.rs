//! The targets of the value head: TD(λ) returns (Sutton, 1988), with `λ = 1 - value_blend`.

use spar_config::Replay;
use spar_games::{GameRecord, MoveRecord, Position, Returns, Rules, Turn};

/// What the value targets need to know of one move, and of the position before it.
#[derive(Clone, Copy)]
pub(super) enum Ply {
    /// A seat's move after a search.
    Searched {
        seat: usize,
        /// The search's value for that seat.
        value: f32,
        /// Whether the move is one that the search gave no weight, such as a weak opponent's.
        is_off_policy: bool,
        /// Each seat's points so far.
        earned: Returns,
    },
    /// Chance's move, in a position that is trained on from a seat's side.
    Afterstate { seat: usize, earned: Returns },
    /// Any other move of chance's.
    Chance,
    /// A seat's move without a search, as in an opening.
    Random,
}

impl Ply {
    pub fn new(position: &Position, step: &MoveRecord) -> Self {
        match (position.turn(), &step.search, position.afterstate_seat()) {
            (Turn::Seat(seat), Some(search), _) => {
                let is_off_policy = step.is_off_policy();
                Self::Searched { seat, is_off_policy, value: search.value(), earned: position.returns() }
            }
            (Turn::Chance, _, Some(seat)) => Self::Afterstate { seat, earned: position.returns() },
            (Turn::Chance, _, None) => Self::Chance,
            _ => Self::Random,
        }
    }

    /// The seat from whose side the position before it is trained on, if it is.
    pub fn trained_seat(&self) -> Option<usize> {
        match *self {
            Self::Searched { seat, .. } | Self::Afterstate { seat, .. } => Some(seat),
            Self::Chance | Self::Random => None,
        }
    }
}

/// Before a random move, stops training on the afterstates that lead up to it, since their returns are not known.
/// Returns how many there were.
pub(super) fn drop_last_afterstates(plies: &mut [Ply]) -> usize {
    let mut dropped = 0;
    for ply in plies.iter_mut().rev().take_while(|ply| matches!(ply, Ply::Afterstate { .. } | Ply::Chance)) {
        dropped += usize::from(matches!(ply, Ply::Afterstate { .. }));
        *ply = Ply::Chance;
    }
    dropped
}

/// The game's returns, of which `replay.margin_share` depends on the margin of victory, if the game has one.
pub(super) fn graded_returns(
    record: &GameRecord,
    end: &Position,
    rules: &Rules,
    settings: &Replay,
) -> Returns {
    let returns = record.returns(end);
    let is_graded = settings.margin_share > 0.0 && rules.is_minimax();
    let Some(margin) = is_graded.then(|| rules.final_margin(end)).flatten() else { return returns };
    let scale = settings.value_of_margin(margin.abs());
    Returns::from_fn(2, |seat| scale * returns[seat])
}

/// The targets of the plies that are trained on, `[plies, values]`, each from its own seat onwards.
///
/// Going backwards from the game's returns, a search with the value `v` moves its seat's expected return from `later`
/// to `later + value_blend * (v - later)`. The other seats' stay, unless the game is zero-sum. Chance's luck is part of
/// the return. What follows a random move says nothing about the position before it, so there `later` is `v` itself.
/// The same holds for an off-policy move, unless that turned out better than `v` in a game without luck: then the search
/// has missed something, and the network must learn of it.
pub(super) fn value_targets(plies: &[Ply], returns: Returns, rules: &Rules, value_blend: f32) -> Vec<f32> {
    let geometry = rules.geometry;
    let scale = geometry.value_scale();
    let mut later = returns;
    let mut blend = value_blend;
    let mut reversed = Vec::new();
    for ply in plies.iter().rev() {
        let (seat, earned) = match *ply {
            Ply::Random => {
                blend = 1.0;
                continue;
            }
            Ply::Chance => continue,
            Ply::Afterstate { seat, earned } => (seat, earned),
            Ply::Searched { seat, value, is_off_policy, earned } => {
                let searched = earned[seat] + scale.to_return(value);
                let was_missed = rules.is_minimax() && later[seat] > searched;
                if is_off_policy && !was_missed {
                    blend = 1.0;
                }
                later[seat] += blend * (searched - later[seat]);
                if geometry.returns.is_zero_sum() {
                    later[1 - seat] = -later[seat];
                }
                blend = value_blend;
                (seat, earned)
            }
        };
        let seats = (seat..seat + geometry.values()).map(|seat| seat % geometry.players);
        reversed.extend(seats.rev().map(|seat| scale.to_value(later[seat] - earned[seat])));
    }
    reversed.reverse();
    reversed
}

#[cfg(test)]
mod tests {
    use spar_games::{GameRecord, SearchRecord};
    use spar_search::Registry;

    use super::*;

    /// The targets of a finished game, in which each of a seat's moves was searched and found to have `value`.
    fn targets(game: &str, moves: &str, value: f32, value_blend: f32) -> Vec<f32> {
        let rules = Registry::builtin().get(game).unwrap().rules;
        let mut position = rules.start();
        let mut record = GameRecord::default();
        for name in moves.split(' ') {
            let action = position.parse_action(name).unwrap();
            let search = position.turn().seat().map(|_| SearchRecord::new(value, &[(action, 1.0)]));
            record.moves.push(MoveRecord { action, search });
            assert!(position.play(action));
        }
        let mut plies = Vec::new();
        record.replay(&rules, |position, step| plies.push(Ply::new(position, step))).unwrap();
        value_targets(&plies, position.returns(), &rules, value_blend)
    }

    #[test]
    fn values_blend_across_chance_and_afterstates_take_the_next_target() {
        // Each pair is a decision and its afterstate. The second seat wins.
        assert_eq!(targets("pig,goal=5", "roll 1 roll 6", 0.0, 0.5), [-0.25, -0.5, 0.5, 1.0]);
    }

    #[test]
    fn three_seats_count_from_the_mover_and_a_search_moves_only_its_own() {
        let first = [[-0.5, 0.5, -1.0], [-1.0, 0.5, -1.0]];
        let second = [[0.5, -1.0, -1.0], [1.0, -1.0, -1.0]];
        assert_eq!(targets("pig3,goal=5", "roll 1 roll 6", 0.0, 0.5), [first, second].concat().concat());
    }

    #[test]
    fn with_points_the_target_is_what_is_still_to_come() {
        let game = "2048,start=64 64 8 16 16 4 32 64 8 16 8 16 16 8 16 8";
        let scale = Registry::builtin().get(game).unwrap().rules.geometry.value_scale();
        let points: Vec<f32> =
            targets(game, "left d1-2", 0.0, 0.0).into_iter().map(|v| scale.to_return(v).round()).collect();
        assert_eq!(points, [128.0, 0.0]);
    }
}
