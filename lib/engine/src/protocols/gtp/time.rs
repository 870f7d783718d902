//! GTP's commands about time, and the two clocks that they keep.

use spar_games::Player;

use super::{SYNTAX_ERROR, parse_colour};
use crate::protocols::clock::{Clock, Period, parse_seconds};

#[derive(Default)]
pub(super) struct Clocks {
    /// What the settings gave, with which each game starts.
    full: Option<Clock>,
    /// Each side's clock now.
    current: [Option<Clock>; 2],
    /// Whether the settings said that there is no limit, which no `time_left` changes.
    is_unlimited: bool,
    /// Whether overtime is Japanese byo-yomi, in which `time_left` counts periods and not moves.
    counts_periods: bool,
}

fn parse_period(seconds: &str, stones: &str) -> Option<Period> {
    Some(Period { seconds: parse_seconds(seconds)?, moves: stones.parse().ok()? })
}

impl Clocks {
    /// Takes `time_settings`, `kgs-time_settings` or `time_left`, with its arguments.
    pub fn answer(&mut self, words: &[&str]) -> Result<(), String> {
        let done = match *words {
            ["time_settings", main, seconds, stones]
            | ["kgs-time_settings", "canadian", main, seconds, stones] => {
                self.set(main, parse_period(seconds, stones), false)
            }
            ["kgs-time_settings", "none"] => self.set("0", parse_period("0", "0"), false),
            ["kgs-time_settings", "absolute", main] => self.set(main, parse_period("0", "0"), false),
            // Each move stays within one period, so none is ever used up.
            ["kgs-time_settings", "byoyomi", main, seconds, periods] => {
                match parse_period(seconds, periods) {
                    Some(Period { moves: 0, .. }) => self.set(main, parse_period("0", "0"), false),
                    period => self.set(main, period.map(|period| Period { moves: 1, ..period }), true),
                }
            }
            ["time_left", colour, seconds, stones] => {
                let side = parse_colour(colour)?;
                parse_period(seconds, stones).map(|left| self.set_time_left(side, left))
            }
            _ => None,
        };
        done.ok_or(SYNTAX_ERROR.into())
    }

    fn set(&mut self, main: &str, period: Option<Period>, counts_periods: bool) -> Option<()> {
        let full = Clock::from_time_settings(parse_seconds(main)?, period?);
        *self = Self { full, current: [full; 2], is_unlimited: full.is_none(), counts_periods };
        Some(())
    }

    fn set_time_left(&mut self, side: Player, mut left: Period) {
        if self.counts_periods {
            left.moves = left.moves.min(1);
        }
        self.current[side.seat()] = (!self.is_unlimited).then(|| Clock::from_time_left(left, self.full));
    }

    /// For a new game.
    pub fn reset(&mut self) {
        self.current = [self.full; 2];
    }

    pub fn of(&self, side: Player) -> Option<Clock> {
        self.current[side.seat()]
    }

    /// Not every controller sends `time_left`.
    pub fn spend(&mut self, side: Player, seconds: f64) {
        self.current[side.seat()] = self.of(side).map(|clock| clock.after(seconds));
    }
}
