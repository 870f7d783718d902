//! Two players, one opening, and a game with each colour.

use serde::{Deserialize, Serialize};
use spar_games::{
    Action, Player,
    notation::{Loss, Termination, WrittenGame},
};
use spar_rating::Tally;
use spar_search::{GameKind, Rng};

use crate::players::{Entrant, Interrupt, Mover, TIMEOUT_REASON, Trouble, Turn};

/// A game that a player lost by misbehaving.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Forfeit {
    /// 0 or 1, of the pair's players.
    pub player: usize,
    pub reason: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Played {
    /// From the opening's start, its own moves included.
    pub moves: Vec<Action>,
    /// 0, 1 or 2, for the first of the pair's players.
    pub half_points: usize,
    pub forfeit: Option<Forfeit>,
    /// Which of the pair's players gave it up, if one did.
    pub resigned: Option<usize>,
}

impl Played {
    /// How it was decided, unless it was played to its end. `first_mover` is the one of the pair's players who was Black.
    pub fn termination(&self, first_mover: usize) -> Option<Termination> {
        let (loser, loss) = match &self.forfeit {
            Some(forfeit) if forfeit.reason.starts_with(TIMEOUT_REASON) => (forfeit.player, Loss::Time),
            Some(forfeit) => (forfeit.player, Loss::Forfeit),
            None => (self.resigned?, Loss::Resignation),
        };
        let winner = if loser == first_mover { Player::Second } else { Player::First };
        Some(Termination { winner, loss })
    }
}

/// The first player moves first in the first game. A forfeit is a result, not an error.
pub(crate) fn play_pair(
    opening: &WrittenGame,
    mut players: [&mut dyn Mover; 2],
    rng: &mut Rng,
    interrupt: Interrupt<'_>,
) -> Result<[Played; 2], Trouble> {
    let mut play = |side: Player| {
        let (mut game, mut position, mut has_moved) = (opening.clone(), opening.end(), [false; 2]);
        loop {
            if let Some(outcome) = position.outcome() {
                return Ok(Played {
                    moves: game.moves,
                    half_points: (outcome.value_for(side) + 1.0) as usize,
                    forfeit: None,
                    resigned: None,
                });
            }
            let player = usize::from(position.to_move() != side);
            let is_first_turn = !std::mem::replace(&mut has_moved[player], true);
            match players[player].choose(Turn {
                game: &game,
                position: &position,
                is_first_turn,
                rng,
                interrupt,
            }) {
                // A move that was cut short is not the player's best, so the game does not count.
                _ if interrupt() => return Err(Trouble::Interrupted),
                Ok(action) => {
                    assert!(position.play(action), "a player checks its own moves");
                    game.moves.push(action);
                }
                Err(Trouble::Forfeit(reason)) => {
                    return Ok(Played {
                        moves: game.moves,
                        half_points: 2 * player,
                        forfeit: Some(Forfeit { player, reason }),
                        resigned: None,
                    });
                }
                Err(Trouble::Resigned) => {
                    return Ok(Played {
                        moves: game.moves,
                        half_points: 2 * player,
                        forfeit: None,
                        resigned: Some(player),
                    });
                }
                Err(trouble) => return Err(trouble),
            }
        }
    };
    Ok([play(Player::First)?, play(Player::Second)?])
}

/// A pair from each opening, on this thread. The tally is the first player's.
pub fn play_match(
    game: &GameKind,
    players: [&Entrant; 2],
    openings: &[WrittenGame],
    interrupt: Interrupt<'_>,
) -> Result<Tally, Trouble> {
    let ([mut first, mut second], mut tally) = (players.map(|player| player.seat(game)), Tally::default());
    for (opening, index) in openings.iter().zip(0..) {
        let games =
            play_pair(opening, [&mut *first, &mut *second], &mut spar_search::seeded(&[index]), interrupt)?;
        tally.add_pair(games.iter().map(|game| game.half_points).sum());
    }
    Ok(tally)
}
