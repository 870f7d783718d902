//! Who sits where in the games of a pair, and what each player has made of them.

use std::cmp::Ordering;

use spar_games::Returns;

/// The seating of a pair's games.
///
/// The players move round the seats by one from game to game, so that each has every seat once. If there are fewer
/// players than seats, copies of the last fill the rest. In a game for one, each player has a game of its own.
#[derive(Clone, Copy, Debug)]
pub struct Rotation {
    /// The game's seats.
    pub seats: usize,
    /// The players that take part.
    pub players: usize,
}

impl Rotation {
    /// How many games a pair has.
    pub fn games(self) -> usize {
        if self.seats == 1 { self.players } else { self.seats }
    }

    /// The player that has a seat in one of the games.
    pub fn player_at(self, game: usize, seat: usize) -> usize {
        if self.seats == 1 {
            return game;
        }
        ((seat + self.seats - game) % self.seats).min(self.players - 1)
    }

    /// The outcome of a pair whose games, in order, ended with these returns.
    pub fn outcome(self, games: impl IntoIterator<Item = Returns>) -> PairOutcome {
        let mut finishes = Vec::new();
        for (game, returns) in games.into_iter().enumerate() {
            // Players who are alone are compared across their games, which had the same opening and dice.
            let contest = if self.seats == 1 { 0 } else { game };
            for (seat, &earned) in returns.iter().enumerate() {
                finishes.push(Finish { contest, player: self.player_at(game, seat), earned });
            }
        }
        PairOutcome { finishes }
    }
}

/// What a player earned in one seat of one game.
#[derive(Clone, Copy, Debug)]
struct Finish {
    /// Finishes of the same contest are compared with one another.
    contest: usize,
    player: usize,
    earned: f32,
}

/// What every player earned in the games of a pair.
#[derive(Clone, Debug)]
pub struct PairOutcome {
    finishes: Vec<Finish>,
}

impl PairOutcome {
    /// The outcome of two players who have each earned this much in a game for one, with the same opening and dice.
    pub fn alone(returns: [f64; 2]) -> Self {
        Rotation { seats: 1, players: 2 }
            .outcome(returns.map(|earned| Returns::from_fn(1, |_| earned as f32)))
    }

    /// A player's mean return over the seats that it had.
    pub fn mean_return(&self, player: usize) -> f64 {
        let total: f64 = self.finishes_of(player).map(|own| f64::from(own.earned)).sum();
        total / self.finishes_of(player).count() as f64
    }

    /// The share of its opponents that a player finished above, with a tie counting half. With `opponent`, only that
    /// one counts. Equal players score one half, as does a player who has no opponent.
    pub fn score(&self, player: usize, opponent: Option<usize>) -> f64 {
        let comparisons = || self.finishes_of(player).flat_map(|own| self.comparisons(own, opponent));
        let lead: i32 = comparisons().map(|order| order as i32).sum();
        0.5 + 0.5 * f64::from(lead) / comparisons().count().max(1) as f64
    }

    /// For each seat that a player had, how it compared with the best of its opponents, or with `opponent`. `Greater`
    /// is first place alone. A player who has no opponent has no places.
    pub fn places(&self, player: usize, opponent: Option<usize>) -> impl Iterator<Item = Ordering> {
        self.finishes_of(player).filter_map(move |own| self.comparisons(own, opponent).min())
    }

    fn finishes_of(&self, player: usize) -> impl Iterator<Item = Finish> {
        self.finishes.iter().copied().filter(move |finish| finish.player == player)
    }

    fn comparisons(&self, own: Finish, opponent: Option<usize>) -> impl Iterator<Item = Ordering> {
        let is_rival = move |other: &&Finish| {
            other.contest == own.contest
                && other.player != own.player
                && opponent.is_none_or(|opponent| other.player == opponent)
        };
        let rivals = self.finishes.iter().filter(is_rival);
        rivals.map(move |other| own.earned.partial_cmp(&other.earned).unwrap_or(Ordering::Equal))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn returns(by_seat: &[f32]) -> Returns {
        Returns::from_fn(by_seat.len(), |seat| by_seat[seat])
    }

    #[test]
    fn every_player_has_every_seat_once() {
        for seats in 2..=8 {
            let rotation = Rotation { seats, players: seats };
            for seat in 0..seats {
                let mut players: Vec<_> =
                    (0..rotation.games()).map(|game| rotation.player_at(game, seat)).collect();
                players.sort_unstable();
                assert_eq!(players, Vec::from_iter(0..seats));
            }
        }
    }

    #[test]
    fn one_of_two_players_takes_each_seat_against_copies_of_the_other() {
        let rotation = Rotation { seats: 3, players: 2 };
        let seating = [0, 1, 2].map(|game| [0, 1, 2].map(|seat| rotation.player_at(game, seat)));
        assert_eq!(seating, [[0, 1, 1], [1, 0, 1], [1, 1, 0]]);
    }

    #[test]
    fn if_the_seat_decides_the_game_every_player_scores_one_half() {
        for players in [2, 4] {
            let outcome = Rotation { seats: 4, players }.outcome([returns(&[9.0, 2.0, 2.0, -1.0]); 4]);
            for player in 0..players {
                assert_eq!((outcome.score(player, None), outcome.mean_return(player)), (0.5, 3.0));
            }
        }
    }

    #[test]
    fn a_score_is_the_share_of_opponents_that_finish_below() {
        // Player 0 is first, then shares the last place, and then shares the first.
        let games = [[3.0, 1.0, 2.0], [5.0, 0.0, 0.0], [0.0, 6.0, 6.0]].map(|game| returns(&game));
        let outcome = Rotation { seats: 3, players: 3 }.outcome(games);
        assert!((outcome.score(0, None) - (1.0 + 0.25 + 0.75) / 3.0).abs() < 1e-12);
        assert_eq!(
            Vec::from_iter(outcome.places(0, None)),
            [Ordering::Greater, Ordering::Less, Ordering::Equal]
        );
        assert_eq!(outcome.mean_return(0), 3.0);
    }

    #[test]
    fn players_who_are_alone_are_compared_across_their_games() {
        let outcome =
            Rotation { seats: 1, players: 3 }.outcome([[5.0], [7.0], [5.0]].map(|game| returns(&game)));
        assert_eq!([0, 1, 2].map(|player| outcome.score(player, None)), [0.25, 1.0, 0.25]);
        assert_eq!((outcome.score(0, Some(2)), outcome.mean_return(1)), (0.5, 7.0));
    }
}
