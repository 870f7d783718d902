//! Time management: game clocks as controllers report them, and how much of one to spend on a move.

use std::time::Duration;

use spar_games::{Position, Rules};

/// One side's time, in seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Clock {
    /// What is left of the main time, which has to last for the rest of the game.
    main: f64,
    /// The Fischer increment, which is added after each move.
    increment: f64,
    overtime: Option<Overtime>,
}

/// An overtime period: `moves` must be made within `seconds`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Period {
    pub seconds: f64,
    pub moves: u32,
}

/// Canadian byo-yomi: once the main time is spent, each period is followed by a new one.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Overtime {
    /// A whole period. It has at least one move.
    full: Period,
    /// What is left of the current period. It has at least one move.
    left: Period,
}

impl Overtime {
    fn new(period: Period) -> Self {
        Self { full: period, left: period }
    }

    fn after(self, seconds: f64) -> Self {
        match self.left.moves - 1 {
            0 => Self::new(self.full),
            moves => Self { left: Period { seconds: self.left.seconds - seconds, moves }, ..self },
        }
    }

    fn seconds_per_move(self) -> f64 {
        self.left.seconds.max(0.0) / f64::from(self.left.moves)
    }
}

/// Parses a time that a controller sent. It must be finite, and not negative.
pub fn parse_seconds(text: &str) -> Option<f64> {
    text.parse().ok().filter(|seconds| (0.0..1e9).contains(seconds))
}

impl Clock {
    /// From GTP's `time_settings`. None if there is no limit, which is written as a period with no moves, or as no time
    /// at all.
    pub fn from_time_settings(main: f64, period: Period) -> Option<Self> {
        let has_overtime = period.seconds > 0.0;
        let is_limited = if has_overtime { period.moves > 0 } else { main > 0.0 };
        is_limited.then(|| Self {
            main,
            increment: 0.0,
            overtime: has_overtime.then(|| Overtime::new(period)),
        })
    }

    /// From GTP's `time_left`, and the clock that `time_settings` gave, if it was sent.
    ///
    /// A count of moves should mean that the main time is over. But a period cannot hold more than its full length,
    /// so any more is main time that the controller has added in.
    pub fn from_time_left(left: Period, settings: Option<Self>) -> Self {
        let full = match settings {
            Some(clock) => clock.overtime.map(|overtime| overtime.full),
            None => (left.moves > 0).then_some(left),
        };
        match full {
            Some(full) if left.moves > 0 => {
                let in_period = Period { seconds: left.seconds.min(full.seconds), moves: left.moves };
                let overtime = Some(Overtime { full, left: in_period });
                Self { main: left.seconds - in_period.seconds, increment: 0.0, overtime }
            }
            _ => Self { main: left.seconds, increment: 0.0, overtime: full.map(Overtime::new) },
        }
    }

    /// The clock after a move that took `seconds`.
    pub fn after(self, seconds: f64) -> Self {
        match self.overtime {
            Some(overtime) if seconds > self.main => {
                Self { main: 0.0, overtime: Some(overtime.after(seconds - self.main)), ..self }
            }
            _ => Self { main: self.main - seconds + self.increment, ..self },
        }
    }

    /// An even share of the main time and of the period, less a margin for the controller's own delays:
    /// `0.9 * (main / moves_to_go + period_seconds / period_moves) - 10 ms`. Half of the empty squares, plus two, estimates
    /// `moves_to_go`.
    pub fn time_for_move(&self, rules: &Rules, position: &Position) -> Duration {
        let empty = (0..rules.geometry.squares()).filter(|&square| position.owner(square).is_none()).count();
        let moves_to_go = empty.min(rules.max_moves) / 2 + 2;
        let of_main = self.main.max(0.0) / moves_to_go as f64;
        let of_period = self.overtime.map_or(0.0, Overtime::seconds_per_move);
        Duration::from_secs_f64((0.9 * (of_main + of_period) - 0.01).max(0.001))
    }

    /// The clock of `player` (`B` or `W`) at the end of a GGF game: its start from `TI`, `TB` or `TW`, less the times of
    /// its moves. None if the game has no clock.
    pub fn from_ggf(ggf: &str, player: char) -> Option<Self> {
        let tags = ggf
            .split(']')
            .filter_map(|tag| tag.split_once('['))
            .map(|(name, value)| (name.trim_matches(['(', ';', ' ']), value));
        let clock_tag = format!("T{player}");
        let move_tag = player.to_string();
        // START[/INCREMENT[/EXTENSION]]
        let (_, setting) = tags.clone().rfind(|(name, _)| *name == "TI" || *name == clock_tag)?;
        let mut parts = setting.split('/').map(parse_ggf_time);
        let main = parts.next()?.filter(|start| *start > 0.0)?;
        let increment = parts.next().flatten().unwrap_or(0.0);
        let mut clock = Self { main, increment, overtime: None };
        for (_, value) in tags.filter(|(name, _)| *name == move_tag) {
            // MOVE[/EVAL[/TIME]]
            let spent = value.split('/').nth(2).and_then(parse_ggf_time);
            clock = clock.after(spent.unwrap_or(0.0));
        }
        Some(clock)
    }
}

/// The seconds of a time such as `1:30:00`, `15:00` or `2.5`.
fn parse_ggf_time(text: &str) -> Option<f64> {
    let mut seconds = 0.0;
    for part in text.split(':') {
        seconds = 60.0 * seconds + parse_seconds(part)?;
    }
    (seconds < 1e9).then_some(seconds)
}

#[cfg(test)]
mod tests {
    use spar_games::Reversi8;

    use super::*;

    #[test]
    fn a_game_never_uses_up_its_clock() {
        let rules = Rules::of::<Reversi8>();
        let mut clock = Clock { main: 10.0, ..Clock::default() };
        let mut position = rules.start();
        let mut rng = spar_search::seeded(&[1]);
        while position.outcome().is_none() {
            if position.to_move() == spar_games::Player::First {
                clock = clock.after(clock.time_for_move(&rules, &position).as_secs_f64() + 0.005);
            }
            position.play_random(&mut rng);
        }
        assert!((0.2..2.0).contains(&clock.main), "{clock:?}");
    }

    fn period(seconds: f64, moves: u32) -> Period {
        Period { seconds, moves }
    }

    /// At the start of Reversi, where the main time has to last for 32 moves.
    fn milliseconds(clock: Clock) -> u32 {
        let rules = Rules::of::<Reversi8>();
        (clock.time_for_move(&rules, &rules.start()).as_secs_f64() * 1e3).round() as u32
    }

    #[test]
    fn a_move_gets_its_share_of_a_period_and_of_the_main_time_however_they_are_reported() {
        let byo_yomi = Clock::from_time_settings(9.0, period(1.0, 1));
        let canadian = Clock::from_time_settings(0.0, period(30.0, 5));
        let absolute = Clock::from_time_settings(32.0, period(0.0, 0));
        for (settings, left, expected) in [
            (byo_yomi, period(10.0, 1), 1143),
            (byo_yomi, period(9.0, 0), 1143),
            (byo_yomi, period(1.0, 1), 890),
            (canadian, period(20.0, 2), 8990),
            (canadian, period(0.0, 0), 5390),
            (absolute, period(32.0, 1), 890),
            (None, period(32.0, 0), 890),
            (None, period(10.0, 5), 1790),
        ] {
            assert_eq!(
                milliseconds(Clock::from_time_left(left, settings)),
                expected,
                "{settings:?} {left:?}"
            );
        }
    }

    #[test]
    fn periods_are_counted_and_renewed_when_the_controller_says_nothing() {
        let mut clock = Clock::from_time_settings(1.0, period(10.0, 2)).unwrap();
        // The first move spends the main time, and two seconds of the period.
        for (seconds, expected) in [(3.0, 7190), (7.0, 4490), (1.0, 8090), (0.0001, 4490)] {
            clock = clock.after(seconds);
            assert_eq!(milliseconds(clock), expected);
        }
    }

    #[test]
    fn ggf_clocks_count_each_sides_own_moves() {
        let left = |ggf, player| Clock::from_ggf(ggf, player).map(|clock| clock.main);
        let ggf = "(;TI[1:00/2/0:30]TW[10]B[f5/1.0/12.5]W[d6//3]B[c3];)";
        assert_eq!([left(ggf, 'B'), left(ggf, 'W')], [Some(51.5), Some(7.0)]);
        assert_eq!(["(;TI[0//0];)", "(;TI[inf];)", "(;B[f5];)"].map(|ggf| left(ggf, 'B')), [None; 3]);
    }
}
