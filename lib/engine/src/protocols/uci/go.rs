//! The arguments of UCI's `go`, and the search limits that follow from them.

use std::time::Duration;

use spar_games::{Action, Player, Position};

use crate::{MAX_SIMULATIONS, SearchLimitArgs, SearchLimits, protocols::depth::simulations_at};

/// How many more moves a clock is taken to have to last for, unless the controller says.
const USUAL_MOVES_TO_GO: u64 = 25;
/// Far more than any game lasts, in milliseconds.
const MAX_NUMBER: i128 = 1 << 40;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct GoArguments {
    /// Empty allows every move.
    pub search_moves: Vec<Action>,
    pub is_infinite: bool,
    pub is_pondering: bool,
    /// The mover's clock and its increment, in milliseconds.
    time_left: Option<u64>,
    increment: u64,
    moves_to_go: Option<u64>,
    move_time: Option<u64>,
    simulations: Option<u32>,
}

impl GoArguments {
    /// As the protocol asks, a word that is not understood is skipped. A clock that has run out may be negative.
    pub fn parse(words: &[&str], position: &Position) -> Self {
        let mut go = Self::default();
        let [own_time, own_increment] =
            if position.to_move() == Player::First { ["wtime", "winc"] } else { ["btime", "binc"] };
        let mut has_search_moves = false;
        for (index, &word) in words.iter().enumerate() {
            let number = words.get(index + 1).and_then(|next| next.parse::<i128>().ok());
            let number = number.map(|number| number.clamp(0, MAX_NUMBER) as u64);
            let count = number.map(|number| number.min(MAX_SIMULATIONS.into()) as u32);
            match word {
                "infinite" => go.is_infinite = true,
                "ponder" => go.is_pondering = true,
                "searchmoves" => has_search_moves = true,
                "movestogo" => go.moves_to_go = number.filter(|&moves| moves > 0),
                "movetime" => go.move_time = number,
                "nodes" => go.limit_simulations(count),
                "depth" => go.limit_simulations(count.map(simulations_at)),
                "mate" => go.limit_simulations(count.map(|moves| simulations_at(8 + 2 * moves))),
                _ if word == own_time => go.time_left = number,
                _ if word == own_increment => go.increment = number.unwrap_or(0),
                _ if has_search_moves => go.search_moves.extend(position.parse_action(word)),
                _ => {}
            }
        }
        go
    }

    fn limit_simulations(&mut self, limit: Option<u32>) {
        self.simulations = self.simulations.into_iter().chain(limit).min();
    }

    /// Whether the mover's clock is running.
    pub fn has_clock(&self) -> bool {
        self.time_left.is_some()
    }

    /// An even share of the clock and most of the increment, but never most of what is left. `overhead` is the time that
    /// each move loses on its way to the controller.
    fn share_of_clock(&self, overhead: Duration) -> Option<Duration> {
        let left = Duration::from_millis(self.time_left?).saturating_sub(overhead);
        let moves_to_go = self.moves_to_go.unwrap_or(USUAL_MOVES_TO_GO).min(2 * USUAL_MOVES_TO_GO) as u32;
        let share = left / moves_to_go + Duration::from_millis(self.increment) * 3 / 4;
        Some(share.saturating_sub(overhead).min(left * 2 / 3))
    }

    /// Every limit that is given holds, the flags' too. With none at all, the flags' default does.
    pub fn limits(&self, flags: SearchLimitArgs, overhead: Duration) -> SearchLimits {
        let times =
            [self.move_time.map(Duration::from_millis), self.share_of_clock(overhead), flags.move_time];
        let time = times.into_iter().flatten().min();
        let simulations = [self.simulations, flags.sims].into_iter().flatten().min();
        match (time, simulations) {
            (None, None) => flags.limits(),
            _ => SearchLimits { simulations: simulations.unwrap_or(MAX_SIMULATIONS), time, ..flags.limits() },
        }
    }
}

#[cfg(test)]
mod tests {
    use spar_search::Registry;

    use super::*;

    fn limits(arguments: &str) -> (u32, Option<u128>) {
        let start = Registry::builtin().get("chess").unwrap().rules.start();
        let go = GoArguments::parse(&Vec::from_iter(arguments.split(' ')), &start);
        let limits = go.limits(SearchLimitArgs::default(), Duration::from_millis(10));
        (limits.simulations, limits.time.map(|time| time.as_millis()))
    }

    #[test]
    fn each_form_gives_its_limits_and_the_tightest_holds() {
        assert_eq!(limits(""), (400, None));
        assert_eq!(limits("depth 2"), (72, None));
        assert_eq!(limits("nodes 50 depth 20 movetime 30"), (50, Some(30)));
        assert_eq!(limits("wtime 10010 btime 1 winc 100 binc 9000"), (MAX_SIMULATIONS, Some(465)));
        assert_eq!(limits("wtime 3010 movestogo 1"), (MAX_SIMULATIONS, Some(2000)));
        assert_eq!(limits("wtime 40 winc 5000"), (MAX_SIMULATIONS, Some(20)));
        assert_eq!(limits("wtime -5 nodes 99999999999999999999"), (MAX_SIMULATIONS, Some(0)));
    }
}
