//! Plays a pair: one opening and one stream of dice, with a game for each rotation of the seats.

use std::iter;

use rand::Rng as _;
use serde::{Deserialize, Serialize};
use spar_games::{
    Action, Player, Returns, Rules,
    notation::{Reason, Termination},
};
use spar_search::{GameKind, Rng};

use super::{Opening, PairOutcome, Rotation};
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
    /// Every move from the opening's starting position, the opening's own and chance's included.
    pub moves: Vec<Action>,
    /// For the pair's player 0: 0 for a loss, 1 for a draw and 2 for a win. With `returns`, those count instead.
    pub half_points: usize,
    /// Each seat's return, unless the game is minimax.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub returns: Option<Vec<f32>>,
    /// Set if the game ended by a forfeit.
    pub forfeit: Option<Forfeit>,
    /// The index of the player who resigned, if one did.
    pub resigned: Option<usize>,
}

impl GameResult {
    /// Each seat's return, if this is game number `index` of its pair. That is also the seat of player 0.
    fn returns_by_seat(&self, index: usize) -> Returns {
        let own = self.half_points as f32 - 1.0;
        match &self.returns {
            Some(returns) => Returns::from_fn(returns.len(), |seat| returns[seat]),
            None => Returns::from_fn(2, |seat| if seat == index { own } else { -own }),
        }
    }

    /// How the game was decided, unless it was played to its end. `first_mover` is the index of the player who had
    /// [`Player::First`].
    pub fn termination(&self, first_mover: usize) -> Option<Termination> {
        let (loser, reason) = match &self.forfeit {
            Some(forfeit) if forfeit.timed_out => (forfeit.player, Reason::Time),
            Some(forfeit) => (forfeit.player, Reason::Forfeit),
            None => (self.resigned?, Reason::Resignation),
        };
        let winner = if loser == first_mover { Player::Second } else { Player::First };
        Some(Termination::won_by(winner, reason))
    }
}

/// The outcome of a pair's games, which are in the order of `rotation`.
pub fn pair_outcome(rotation: Rotation, games: &[GameResult]) -> PairOutcome {
    rotation.outcome(games.iter().enumerate().map(|(index, game)| game.returns_by_seat(index)))
}

/// Plays an opening once for each [`Rotation`] of the bots. A forfeit or a resignation is a result, not an error.
pub fn play_pair(
    rules: &Rules,
    opening: &Opening,
    bots: &mut [Box<dyn Bot>],
    rng: &mut Rng,
    should_stop: ShouldStop<'_>,
) -> Result<Vec<GameResult>, MoveError> {
    let rotation = Rotation { seats: rules.players(), players: bots.len() };
    let play = |game| {
        let seating: Vec<usize> = (0..rotation.seats).map(|seat| rotation.player_at(game, seat)).collect();
        play_game(rules, opening, bots, &seating, rng, should_stop)
    };
    (0..rotation.games()).map(play).collect()
}

/// `seating` has the index of the bot in each seat.
fn play_game(
    rules: &Rules,
    opening: &Opening,
    bots: &mut [Box<dyn Bot>],
    seating: &[usize],
    rng: &mut Rng,
    should_stop: ShouldStop<'_>,
) -> Result<GameResult, MoveError> {
    let Opening { mut game, mut dice } = opening.clone();
    let mut position = game.end();
    let mut has_moved = vec![false; bots.len()];
    loop {
        game.moves.extend(iter::from_fn(|| position.play_chance(&mut dice)));
        let Some(seat) = position.turn().seat() else {
            let own_seat = seating.iter().position(|&player| player == 0).unwrap_or(0);
            let half_points = (position.returns().against_best_other(own_seat) as i32 + 1) as usize;
            let returns = (!rules.is_minimax()).then(|| position.returns().to_vec());
            return Ok(GameResult { moves: game.moves, half_points, returns, forfeit: None, resigned: None });
        };
        let player = seating[seat];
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
        // Only an outside engine loses like this, and those play nothing but minimax games.
        let loss = |moves| GameResult {
            moves,
            half_points: 2 * player,
            returns: None,
            forfeit: None,
            resigned: None,
        };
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

/// Plays a pair from each opening, on this thread.
pub fn play_match(
    game: &GameKind,
    players: &[&Entrant],
    openings: &[Opening],
    should_stop: ShouldStop<'_>,
) -> Result<Vec<PairOutcome>, MoveError> {
    let rotation = Rotation { seats: game.rules.players(), players: players.len() };
    let mut bots: Vec<_> = players.iter().map(|player| player.new_bot(game)).collect();
    let play = |(opening, index): (&Opening, u64)| {
        // Where openings have no moves, only their dice tell those of two calls apart.
        let seed = if game.rules.is_minimax() { index } else { opening.dice.clone().next_u64() };
        let games =
            play_pair(&game.rules, opening, &mut bots, &mut spar_search::seeded(&[seed]), should_stop)?;
        Ok(pair_outcome(rotation, &games))
    };
    openings.iter().zip(0..).map(play).collect()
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
