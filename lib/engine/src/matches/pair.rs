//! Plays a pair: two players, one opening, and a game with each colour.

use serde::{Deserialize, Serialize};
use spar_games::{
    Action, Outcome, Player,
    notation::{Loss, Termination, WrittenGame},
};
use spar_rating::Tally;
use spar_search::{GameKind, Rng};

use crate::{Bot, MoveError, MoveRequest, ShouldStop, players::Entrant};

/// A loss by crashing, timing out or playing an illegal move.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "StoredForfeit")]
pub struct Forfeit {
    /// The loser's index in the pair: 0 or 1.
    pub player: usize,
    /// What it did, as a clause such as "it exited".
    pub reason: String,
    /// Whether it ran out of time.
    pub timed_out: bool,
}

/// A forfeit as a journal has it.
#[derive(Deserialize)]
struct StoredForfeit {
    player: usize,
    reason: String,
    timed_out: Option<bool>,
}

impl From<StoredForfeit> for Forfeit {
    fn from(stored: StoredForfeit) -> Self {
        // The journals of spar 0.1.0 record a timeout only by these words.
        let timed_out = stored.timed_out.unwrap_or(stored.reason.starts_with("it gave no answer within"));
        Self { player: stored.player, reason: stored.reason, timed_out }
    }
}

/// One game of a pair. Tournament journals store it as JSON, so the fields' names are fixed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GameResult {
    /// Every move from the opening's starting position, the opening's own included.
    pub moves: Vec<Action>,
    /// For the pair's player 0: 0 for a loss, 1 for a draw and 2 for a win.
    pub half_points: usize,
    /// Set if the game ended by a forfeit.
    pub forfeit: Option<Forfeit>,
    /// The index of the player who resigned, if one did.
    pub resigned: Option<usize>,
}

impl GameResult {
    /// How the game was decided, unless it was played to its end. `first_mover` is the index of the player who had
    /// [`Player::First`].
    pub fn termination(&self, first_mover: usize) -> Option<Termination> {
        let (loser, loss) = match &self.forfeit {
            Some(forfeit) if forfeit.timed_out => (forfeit.player, Loss::Time),
            Some(forfeit) => (forfeit.player, Loss::Forfeit),
            None => (self.resigned?, Loss::Resignation),
        };
        let winner = if loser == first_mover { Player::Second } else { Player::First };
        Some(Termination { winner, loss })
    }
}

/// A side's score in a finished game: 0 for a loss, 1 for a draw and 2 for a win.
pub fn half_points(outcome: Outcome, side: Player) -> usize {
    (outcome.value_for(side) + 1.0) as usize
}

/// Player 0 has [`Player::First`] in the first game. A forfeit or a resignation is a result, not an error.
pub fn play_pair(
    opening: &WrittenGame,
    mut bots: [&mut dyn Bot; 2],
    rng: &mut Rng,
    should_stop: ShouldStop<'_>,
) -> Result<[GameResult; 2], MoveError> {
    let first = play_game(opening, &mut bots, Player::First, rng, should_stop)?;
    let second = play_game(opening, &mut bots, Player::Second, rng, should_stop)?;
    Ok([first, second])
}

/// `side` is that of player 0.
fn play_game(
    opening: &WrittenGame,
    bots: &mut [&mut dyn Bot; 2],
    side: Player,
    rng: &mut Rng,
    should_stop: ShouldStop<'_>,
) -> Result<GameResult, MoveError> {
    let mut game = opening.clone();
    let mut position = opening.end();
    let mut has_moved = [false; 2];
    loop {
        if let Some(outcome) = position.outcome() {
            let half_points = half_points(outcome, side);
            return Ok(GameResult { moves: game.moves, half_points, forfeit: None, resigned: None });
        }
        let player = usize::from(position.to_move() != side);
        let request = MoveRequest {
            game: &game,
            position: &position,
            is_first_turn: !has_moved[player],
            rng,
            should_stop,
        };
        let choice = bots[player].choose(request);
        has_moved[player] = true;
        // A search that was cut short did not give the player's best move, so the game does not count.
        if should_stop() {
            return Err(MoveError::Interrupted);
        }
        let loss = |moves| GameResult { moves, half_points: 2 * player, forfeit: None, resigned: None };
        match choice {
            Ok(action) => {
                assert!(position.play(action), "a player checks its own moves");
                game.moves.push(action);
            }
            Err(error @ (MoveError::Forfeit(_) | MoveError::TimedOut(_))) => {
                let timed_out = matches!(error, MoveError::TimedOut(_));
                let forfeit = Forfeit { player, reason: error.to_string(), timed_out };
                return Ok(GameResult { forfeit: Some(forfeit), ..loss(game.moves) });
            }
            Err(MoveError::Resigned) => return Ok(GameResult { resigned: Some(player), ..loss(game.moves) }),
            Err(error) => return Err(error),
        }
    }
}

/// Plays a pair from each opening, on this thread. Returns the first player's pentanomial counts.
pub fn play_match(
    game: &GameKind,
    players: [&Entrant; 2],
    openings: &[WrittenGame],
    should_stop: ShouldStop<'_>,
) -> Result<Tally, MoveError> {
    let [mut first, mut second] = players.map(|player| player.new_bot(game));
    let mut counts = Tally::default();
    for (opening, index) in openings.iter().zip(0..) {
        let mut rng = spar_search::seeded(&[index]);
        let games = play_pair(opening, [&mut *first, &mut *second], &mut rng, should_stop)?;
        counts.add_pair(games.iter().map(|game| game.half_points).sum());
    }
    Ok(counts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timeout_in_a_journal_of_the_first_release_is_still_a_timeout() {
        let timed_out = |json: &str| serde_json::from_str::<Forfeit>(json).unwrap().timed_out;
        assert!(timed_out(r#"{"player": 1, "reason": "it gave no answer within 1s"}"#));
        assert!(!timed_out(r#"{"player": 1, "reason": "it exited"}"#));
        assert!(timed_out(r#"{"player": 1, "reason": "in other words", "timed_out": true}"#));
    }
}
