//! How much of a clock to spend on one move.

use std::time::Duration;

use spar_games::{Position, Rules};

/// One side's time, in seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Clock {
    /// What is left of the main time, which has to last for the rest of the game.
    main: f64,
    /// What each move earns, once it is made.
    increment: f64,
    overtime: Option<Overtime>,
}

/// So many seconds for so many moves.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Period {
    pub seconds: f64,
    pub moves: u32,
}

/// Canadian byo-yomi: once the main time is spent, each period is followed by a new one. Both have at least one move.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Overtime {
    full: Period,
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

/// A time that a controller sent: finite, and not negative.
pub fn parse_seconds(text: &str) -> Option<f64> {
    text.parse().ok().filter(|seconds| (0.0..1e9).contains(seconds))
}

impl Clock {
    /// From GTP's `time_settings`. None if there is no limit: a period for no moves says so, and so does no time at all.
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

    /// After a move that took so long.
    pub fn after(self, seconds: f64) -> Self {
        match self.overtime {
            Some(overtime) if seconds > self.main => {
                Self { main: 0.0, overtime: Some(overtime.after(seconds - self.main)), ..self }
            }
            _ => Self { main: self.main - seconds + self.increment, ..self },
        }
    }

    /// An even share of the main time and of the period, less a margin for the controller's own delays.
    pub fn time_for_move(&self, rules: &Rules, position: &Position) -> Duration {
        let empty = (0..rules.geometry.squares()).filter(|&square| position.owner(square).is_none()).count();
        let moves_to_go = empty.min(rules.max_moves) / 2 + 2;
        let of_main = self.main.max(0.0) / moves_to_go as f64;
        let of_period = self.overtime.map_or(0.0, Overtime::seconds_per_move);
        Duration::from_secs_f64((0.9 * (of_main + of_period) - 0.01).max(0.001))
    }

    /// `player`'s clock in a GGF game: its start from `TI`, `TB` or `TW`, less the times of its moves.
    pub fn from_ggf(ggf: &str, player: char) -> Option<Self> {
        let tags = ggf
            .split(']')
            .filter_map(|tag| tag.split_once('['))
            .map(|(name, value)| (name.trim_matches(['(', ';', ' ']), value));
        // As in 1:30:00, 15:00 or 2.5.
        let seconds = |text: &str| {
            text.split(':')
                .try_fold(0.0, |sum, part| Some(60.0 * sum + parse_seconds(part)?))
                .filter(|sum| *sum < 1e9)
        };
        let (own_clock, own_move) = (format!("T{player}"), player.to_string());
        let (_, setting) = tags.clone().rfind(|(name, _)| *name == "TI" || *name == own_clock)?;
        let mut parts = setting.split('/').map(seconds);
        let (start, increment) =
            (parts.next()?.filter(|start| *start > 0.0)?, parts.next().flatten().unwrap_or(0.0));
        let spent = tags
            .filter(|(name, _)| *name == own_move)
            .map(|(_, value)| value.split('/').nth(2).and_then(seconds).unwrap_or(0.0));
        Some(spent.fold(Self { main: start, increment, overtime: None }, Self::after))
    }
}

#[cfg(test)]
mod tests {
    use spar_games::Reversi8;

    use super::*;

    #[test]
    fn a_game_never_uses_up_its_clock() {
        let rules = Rules::of::<Reversi8>();
        let mut clock = Clock { main: 10.0, ..Clock::default() };
        let (mut position, mut rng) = (rules.start(), spar_search::seeded(&[1]));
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
