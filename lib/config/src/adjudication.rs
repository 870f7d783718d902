//! When the values of a game's searches call for a resignation or a draw. Self-play acts on it, and the server counts
//! how often it would have been false.

use spar_games::{Outcome, Player, Rules};

use crate::Adjudication;

impl Adjudication {
    /// Whether any game of these rules may be adjudicated.
    pub fn applies_to(&self, rules: &Rules) -> bool {
        rules.is_minimax() && (self.resign_value > 0.0 || self.draw_value > 0.0)
    }
}

/// Follows the searches of one game.
#[derive(Clone, Copy, Debug, Default)]
pub struct Adjudicator {
    /// The result that the latest searches all expect, and how many they are.
    streak: Option<(Outcome, usize)>,
    /// The first player to have been found winning.
    pub first_win: Option<Player>,
    /// Whether the game has at any time been found drawn.
    pub was_drawn: bool,
}

impl Adjudicator {
    /// Takes the next search's value, for the player to move. Gives the result if that is now plain.
    pub fn observe(&mut self, settings: &Adjudication, mover: Player, value: f32) -> Option<Outcome> {
        let size = f64::from(value.abs());
        let (expected, needed) = if settings.resign_value > 0.0 && size >= settings.resign_value {
            (Outcome::Win(if value > 0.0 { mover } else { mover.opponent() }), settings.resign_moves)
        } else if size < settings.draw_value {
            (Outcome::Draw, settings.draw_moves)
        } else {
            self.streak = None;
            return None;
        };
        let before = self.streak.filter(|&(earlier, _)| earlier == expected).map_or(0, |(_, length)| length);
        self.streak = Some((expected, before + 1));
        if before + 1 < needed {
            return None;
        }
        match expected {
            Outcome::Win(winner) => _ = self.first_win.get_or_insert(winner),
            Outcome::Draw => self.was_drawn = true,
        }
        Some(expected)
    }

    /// For a game that was searched to its end: whether a resignation would have been false. None if none was due.
    pub fn is_false_resignation(&self, result: Outcome) -> Option<bool> {
        self.first_win.map(|winner| result != Outcome::Win(winner))
    }

    /// The same for a draw.
    pub fn is_false_draw(&self, result: Outcome) -> Option<bool> {
        self.was_drawn.then_some(result != Outcome::Draw)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The verdicts of alternating players, whose values are given for the first.
    fn verdicts(values: &[f32]) -> (Vec<Option<Outcome>>, Adjudicator) {
        let settings = Adjudication {
            resign_value: 0.9,
            resign_moves: 2,
            draw_value: 0.1,
            draw_moves: 3,
            ..Default::default()
        };
        let mut adjudicator = Adjudicator::default();
        let movers = [(Player::First, 1.0), (Player::Second, -1.0)].into_iter().cycle();
        let observe = |(value, (mover, sign)): (&f32, _)| adjudicator.observe(&settings, mover, sign * value);
        (values.iter().zip(movers).map(observe).collect(), adjudicator)
    }

    #[test]
    fn both_sides_must_agree_for_several_moves_in_a_row() {
        let second_wins = Outcome::Win(Player::Second);
        let (found, adjudicator) = verdicts(&[0.95, -0.95, 0.5, -0.95, -0.95, 0.0, 0.0, 0.05]);
        assert_eq!(found, [None, None, None, None, Some(second_wins), None, None, Some(Outcome::Draw)]);
        assert_eq!(adjudicator.is_false_resignation(second_wins), Some(false));
        assert_eq!(adjudicator.is_false_resignation(Outcome::Draw), Some(true));
        assert_eq!(adjudicator.is_false_draw(second_wins), Some(true));
        assert_eq!(verdicts(&[0.5, 0.95]).1.is_false_resignation(Outcome::Draw), None);
    }
}
