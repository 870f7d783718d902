//! The controller's side of GTP: asks an outside engine for moves.

use anyhow::anyhow;
use spar_games::{Action, Player, Rules, notation};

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
    /// The moves on the engine's own board. None before its first `clear_board`.
    known_moves: Option<Vec<Action>>,
}

impl GtpController {
    /// Sets the board's size, and gets past any banner whose lines look like replies, such as `= Welcome`.
    pub fn connect(process: Process, rules: Rules, should_stop: ShouldStop<'_>) -> Result<Self, MoveError> {
        let mut controller = Self { process, rules, known_moves: None };
        let command = format!("boardsize {}", rules.geometry.cols);
        let mut previous = controller.ask(&command, should_stop)?;
        if previous.is_empty() {
            return Ok(controller);
        }
        // The reply should be empty, so this is a banner, or an engine that says more than it should. The command is
        // sent again to tell them apart: a banner comes only once, and a real reply comes twice in a row.
        let mut latest = controller.ask(&command, should_stop)?;
        while latest != previous {
            previous = latest;
            latest = controller.read_reply(&command, should_stop)?;
        }
        Ok(controller)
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
    /// Sends only the moves that the engine does not know yet. Passes are left out, which every engine accepts.
    fn choose(&mut self, request: MoveRequest<'_>) -> Result<Action, MoveError> {
        let MoveRequest { game, should_stop, .. } = request;
        if !game.has_standard_start(&self.rules) {
            return Err(anyhow!(
                "GTP cannot set up a position, so its openings must begin at the usual start"
            )
            .into());
        }
        let already_sent = match self.known_moves.take() {
            Some(known) if game.moves.starts_with(&known) => known.len(),
            _ => {
                self.ask("clear_board", should_stop)?;
                0
            }
        };
        let mut position = game.start.clone();
        for (index, &action) in game.moves.iter().enumerate() {
            if index >= already_sent {
                let name = notation::gtp_name(&position, action, &self.rules);
                self.ask(&format!("play {} {name}", colour(position.to_move())), should_stop)?;
            }
            assert!(position.play(action), "a written game is legal");
        }
        let name = self.ask(&format!("genmove {}", colour(position.to_move())), should_stop)?;
        let action = legal_move(&name, request.position, &self.rules)?;
        self.known_moves = Some([&game.moves[..], &[action]].concat());
        Ok(action)
    }
}

fn colour(side: Player) -> &'static str {
    if side == Player::First { "black" } else { "white" }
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
