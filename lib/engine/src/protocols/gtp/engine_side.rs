//! The engine's side of GTP: answers a controller's commands with a model. Passes may be sent or left out.

use std::{
    io::{BufRead, Write},
    time::Instant,
};

use anyhow::Result;
use spar_games::{Goal, Outcome, Patience, Player, Rules, notation};

use super::board::GtpBoard;
use crate::{
    Engine, SearchLimitArgs,
    protocols::{
        clock::{Clock, Period, parse_seconds},
        lines,
    },
};

const COMMANDS: &str = "protocol_version name version known_command list_commands quit boardsize clear_board komi \
                        play genmove reg_genmove undo showboard final_score set_game list_games time_settings time_left";

/// The text of a success or of a failure.
type Reply = std::result::Result<String, String>;

struct GtpSession {
    rules: Rules,
    engine: Engine,
    flags: SearchLimitArgs,
    /// What `time_settings` gave, with which each game starts.
    full_clock: Option<Clock>,
    /// Each side's clock now.
    clocks: [Option<Clock>; 2],
    /// Whether `time_settings` said that there is no limit, which no `time_left` changes.
    is_unlimited: bool,
    board: GtpBoard,
    /// The board before each play, for `undo`.
    history: Vec<GtpBoard>,
}

/// Answers commands until `quit` or the end of the input.
pub fn serve(
    rules: Rules,
    engine: Engine,
    flags: SearchLimitArgs,
    input: impl BufRead,
    mut output: impl Write,
) -> Result<()> {
    let board = GtpBoard::new(&rules);
    let mut session = GtpSession {
        rules,
        engine,
        flags,
        full_clock: None,
        clocks: [None; 2],
        is_unlimited: false,
        board,
        history: Vec::new(),
    };
    for line in lines::read(input) {
        let too_long = line.is_none();
        let line = line.unwrap_or_default().to_lowercase();
        let line = line.split('#').next().unwrap_or_default();
        let words: Vec<&str> =
            line.split(|c: char| c.is_whitespace() || c.is_control()).filter(|w| !w.is_empty()).collect();
        let (id, words) = match words.as_slice() {
            [] if !too_long => continue,
            [id, rest @ ..] if id.bytes().all(|byte| byte.is_ascii_digit()) => (*id, rest),
            words => ("", words),
        };
        let reply = if too_long { Err("line too long".into()) } else { session.answer(words) };
        match reply {
            Ok(text) => write!(output, "={id} {text}\n\n")?,
            Err(text) => write!(output, "?{id} {text}\n\n")?,
        }
        output.flush()?;
        if words == ["quit"] {
            break;
        }
    }
    Ok(())
}

fn parse_colour(word: &str) -> std::result::Result<Player, String> {
    match word {
        "b" | "black" => Ok(Player::First),
        "w" | "white" => Ok(Player::Second),
        _ => Err("syntax error".into()),
    }
}

fn parse_period(seconds: &str, stones: &str) -> std::result::Result<Period, &'static str> {
    let (seconds, moves) = parse_seconds(seconds).zip(stones.parse().ok()).ok_or("syntax error")?;
    Ok(Period { seconds, moves })
}

impl GtpSession {
    fn answer(&mut self, words: &[&str]) -> Reply {
        let is_known = |command: &str| COMMANDS.split(' ').any(|known| known == command);
        let game = self.rules.protocol_name();
        match *words {
            ["protocol_version"] => Ok("2".into()),
            ["name"] => Ok("spar".into()),
            ["version"] => Ok(env!("CARGO_PKG_VERSION").into()),
            ["known_command", command] => Ok(is_known(command).to_string()),
            ["list_commands"] => Ok(COMMANDS.replace(' ', "\n")),
            ["list_games"] => Ok(game.into()),
            ["set_game", name] if name.eq_ignore_ascii_case(game) || name == self.rules.name => {
                Ok(String::new())
            }
            ["set_game", ..] => Err(format!("unsupported game: this model plays {}", self.rules.name)),
            ["boardsize", width] => self.set_size(width, None),
            ["boardsize", width, height] => self.set_size(width, Some(height)),
            ["clear_board"] => self.clear(),
            ["quit"] | ["komi", _] => Ok(String::new()),
            ["time_settings", main, seconds, stones] => {
                let main = parse_seconds(main).ok_or("syntax error")?;
                self.full_clock = Clock::from_time_settings(main, parse_period(seconds, stones)?);
                self.clocks = [self.full_clock; 2];
                self.is_unlimited = self.full_clock.is_none();
                Ok(String::new())
            }
            ["time_left", colour, seconds, stones] => {
                let clock = Clock::from_time_left(parse_period(seconds, stones)?, self.full_clock);
                self.clocks[parse_colour(colour)? as usize] = (!self.is_unlimited).then_some(clock);
                Ok(String::new())
            }
            ["play", colour, name] => {
                self.play(parse_colour(colour)?, name)?;
                Ok(String::new())
            }
            ["reg_genmove", colour] => self.choose(parse_colour(colour)?),
            ["genmove", colour] => self.choose_and_play(parse_colour(colour)?),
            ["undo"] => {
                self.board = self.history.pop().ok_or("cannot undo")?;
                Ok(String::new())
            }
            ["showboard"] => Ok(self.board.diagram(&self.rules)),
            ["final_score"] => self.score(),
            [command, ..] if is_known(command) => Err("syntax error".into()),
            _ => Err("unknown command".into()),
        }
    }

    /// The standard gives only the width. Controllers of other games add the height.
    fn set_size(&mut self, width: &str, height: Option<&str>) -> Reply {
        let spar_games::Geometry { rows, cols, .. } = self.rules.geometry;
        if width.parse() == Ok(cols) && height.is_none_or(|height| height.parse() == Ok(rows)) {
            return self.clear();
        }
        tracing::error!(
            "asked for a board of {width}x{}, but this model plays {} on {cols}x{rows}",
            height.unwrap_or(width),
            self.rules.name
        );
        Err("unacceptable size".into())
    }

    fn clear(&mut self) -> Reply {
        self.board = GtpBoard::new(&self.rules);
        self.clocks = [self.full_clock; 2];
        self.engine.forget();
        self.history.clear();
        Ok(String::new())
    }

    fn play(&mut self, side: Player, name: &str) -> std::result::Result<(), String> {
        let next = self.board.after(side, name, &self.rules).ok_or("illegal move")?;
        self.history.push(std::mem::replace(&mut self.board, next));
        Ok(())
    }

    fn choose(&mut self, side: Player) -> Reply {
        let position = self.board.position()?;
        if self.board.must_pass(side) {
            return Ok("pass".into());
        }
        if side != position.to_move() {
            return Err("wrong color".into());
        }
        let limits = match self.clocks[side as usize] {
            Some(clock) if !self.flags.has_budget() => {
                self.flags.timed(clock.time_for_move(&self.rules, position))
            }
            _ => self.flags.limits(),
        };
        let action = self.engine.choose(position, limits, &|| false).map_err(|error| error.to_string())?;
        Ok(notation::gtp_name(position, action, &self.rules))
    }

    fn choose_and_play(&mut self, side: Player) -> Reply {
        let start = Instant::now();
        let name = self.choose(side)?;
        self.play(side, &name)?;
        // Not every controller sends `time_left`.
        if let Some(clock) = &mut self.clocks[side as usize] {
            *clock = clock.after(start.elapsed().as_secs_f64());
        }
        Ok(name)
    }

    /// The margin is the solver's score, such as discs in Reversi, or 1 in a game that has no solver.
    fn score(&self) -> Reply {
        let position = self.board.position().map_err(|_| "cannot score")?;
        let Outcome::Win(winner) = position.outcome().ok_or("cannot score")? else { return Ok("0".into()) };
        let colour = if winner == Player::First { 'B' } else { 'W' };
        let solution = self
            .rules
            .solver()
            .and_then(|mut solver| solver.solve(position, Goal::Score, &mut Patience::endless()));
        let margin = solution.map_or(1, |solution| solution.score.abs());
        Ok(format!("{colour}+{margin}"))
    }
}
