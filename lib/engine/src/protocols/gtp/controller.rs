//! The controller's side of GTP: asks an outside engine for moves.

use anyhow::anyhow;
use spar_games::{
    Action, Position, Rules,
    notation::{self, Stones},
};

use super::{as_go, colour_name};
use crate::{
    Bot, MoveError, MoveRequest, ShouldStop,
    protocols::{
        process::{Process, quote},
        reply::{legal_move, text_after},
    },
};

/// A running engine. After an error its board is unknown, so it must be dropped.
pub(in crate::protocols) struct GtpController {
    process: Process,
    rules: Rules,
    /// The start and the moves on the engine's own board. None before its first `clear_board`.
    known_game: Option<(Position, Vec<Action>)>,
    /// The command that asks for a move.
    genmove: &'static str,
}

/// KGS's form of `genmove`, under which an engine captures every dead stone before it passes.
const CLEANUP: &str = "kgs-genmove_cleanup";

impl GtpController {
    /// Tells the engine the board's size, and in Go also the komi and how the game is scored.
    pub fn connect(process: Process, rules: Rules, should_stop: ShouldStop<'_>) -> Result<Self, MoveError> {
        let mut controller = Self { process, rules, known_game: None, genmove: "genmove" };
        controller.set_size(should_stop)?;
        if as_go(&rules).is_some() {
            if controller.knows("kgs-rules", should_stop)? {
                controller.try_to_ask("kgs-rules chinese", should_stop)?;
            }
            if controller.knows(CLEANUP, should_stop)? {
                controller.genmove = CLEANUP;
            }
            controller.set_up(&rules.start(), should_stop)?;
        }
        Ok(controller)
    }

    /// It also gets past any banner whose lines look like replies, such as `= Welcome`.
    fn set_size(&mut self, should_stop: ShouldStop<'_>) -> Result<(), MoveError> {
        let command = format!("boardsize {}", self.rules.geometry.cols);
        let mut previous = self.ask(&command, should_stop)?;
        if previous.is_empty() {
            return Ok(());
        }
        // The reply should be empty, so this is a banner, or an engine that says more than it should. The command is
        // sent again to tell them apart: a banner comes only once, and a real reply comes twice in a row.
        let mut latest = self.ask(&command, should_stop)?;
        while latest != previous {
            previous = latest;
            latest = self.read_reply(&command, should_stop)?;
        }
        Ok(())
    }

    fn knows(&mut self, command: &str, should_stop: ShouldStop<'_>) -> Result<bool, MoveError> {
        Ok(self.try_to_ask(&format!("known_command {command}"), should_stop)?
            == GtpReply::Success("true".into()))
    }

    /// Clears the engine's board, and gives it a start's komi and stones.
    fn set_up(&mut self, start: &Position, should_stop: ShouldStop<'_>) -> Result<(), MoveError> {
        self.ask("clear_board", should_stop)?;
        if as_go(&self.rules).is_none() {
            return Ok(());
        }
        let Stones { points, to_move, komi } = Stones::of(start, &self.rules);
        self.ask(&format!("komi {}", komi.unwrap_or(0.0)), should_stop)?;
        let vertices = points.map(|points| {
            Vec::from_iter(points.into_iter().map(|point| start.action_name(Action(point as u16))))
        });
        // As a handicap, some engines would give White a point for each stone. So the stones are played.
        for side in [to_move, to_move.opponent()] {
            for vertex in &vertices[side.seat()] {
                self.ask(&format!("play {} {vertex}", colour_name(side)), should_stop)?;
            }
        }
        Ok(())
    }

    /// Sends a command that may fail.
    fn try_to_ask(&mut self, command: &str, should_stop: ShouldStop<'_>) -> Result<GtpReply, MoveError> {
        self.process.send(command);
        self.process.wait_for(should_stop, parse_reply)
    }

    /// Sends a command, and returns the first line of its reply.
    fn ask(&mut self, command: &str, should_stop: ShouldStop<'_>) -> Result<String, MoveError> {
        self.process.send(command);
        self.read_reply(command, should_stop)
    }

    fn read_reply(&mut self, command: &str, should_stop: ShouldStop<'_>) -> Result<String, MoveError> {
        match self.process.wait_for(should_stop, parse_reply)? {
            GtpReply::Success(text) => Ok(text),
            GtpReply::Failure(line) => {
                Err(MoveError::Forfeit(format!("it answered {command:?} with {}", quote(&line))))
            }
        }
    }
}

impl Bot for GtpController {
    /// Sends only the moves that the engine does not know yet. Forced passes are left out, which every engine accepts.
    fn choose(&mut self, request: MoveRequest<'_>) -> Result<Action, MoveError> {
        let MoveRequest { game, should_stop, .. } = request;
        if !game.has_standard_start(&self.rules) && as_go(&self.rules).is_none() {
            return Err(anyhow!(
                "GTP cannot set up a position, so its openings must begin at the usual start"
            )
            .into());
        }
        let already_sent = match self.known_game.take() {
            Some((start, moves)) if start == game.start && game.moves.starts_with(&moves) => moves.len(),
            _ => {
                self.set_up(&game.start, should_stop)?;
                0
            }
        };
        let mut position = game.start.clone();
        for (index, &action) in game.moves.iter().enumerate() {
            position.resume();
            if index >= already_sent {
                let name = notation::gtp_name(&position, action, &self.rules);
                self.ask(&format!("play {} {name}", colour_name(position.to_move())), should_stop)?;
            }
            assert!(position.play(action), "a written game is legal");
        }
        let name = self.ask(&format!("{} {}", self.genmove, colour_name(position.to_move())), should_stop)?;
        let action = legal_move(&name, request.position, &self.rules)?;
        self.known_game = Some((game.start.clone(), [&game.moves[..], &[action]].concat()));
        Ok(action)
    }
}

/// The first line of a reply.
#[derive(Debug, PartialEq, Eq)]
enum GtpReply {
    /// The text after `=`.
    Success(String),
    /// The whole line, with its `?`.
    Failure(String),
}

fn parse_reply(line: &str) -> Option<GtpReply> {
    match text_after("=", line) {
        Some(text) => Some(GtpReply::Success(text.to_owned())),
        None => text_after("?", line).map(|_| GtpReply::Failure(line.to_owned())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocols::reply::BANNERS;

    #[test]
    fn banners_are_no_replies() {
        for line in BANNERS {
            assert_eq!(parse_reply(line), None, "{line}");
        }
        assert_eq!(parse_reply("=== Engine 1.0 ==="), None);
    }

    #[test]
    fn replies_are_read_in_each_dialect() {
        for (line, text) in [("=", ""), ("= F5", "F5"), ("=f5", "f5"), ("=\t4", "4")] {
            assert_eq!(parse_reply(line), Some(GtpReply::Success(text.into())));
        }
        assert_eq!(parse_reply("? illegal move"), Some(GtpReply::Failure("? illegal move".into())));
    }
}
