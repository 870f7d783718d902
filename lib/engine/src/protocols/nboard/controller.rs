//! The controller's side of NBoard: asks an outside engine for moves.

use spar_games::{
    Action, Player, Rules,
    notation::{self, Format, WrittenGame},
};

use crate::{
    Bot, MoveError, MoveRequest, ShouldStop,
    protocols::{
        process::Process,
        reply::{legal_move, text_after},
    },
};

/// A running engine.
pub(in crate::protocols) struct NBoardController {
    process: Process,
    rules: Rules,
    next_ping: u64,
}

impl NBoardController {
    /// Sets the engine's search depth, and waits until it is ready.
    pub fn connect(
        process: Process,
        rules: Rules,
        depth: u8,
        should_stop: ShouldStop<'_>,
    ) -> Result<Self, MoveError> {
        process.send(&format!("nboard 2\nset depth {depth}"));
        let mut controller = Self { process, rules, next_ping: 0 };
        controller.synchronise(should_stop)?;
        Ok(controller)
    }

    /// Sends a ping, and discards whatever comes before its pong.
    fn synchronise(&mut self, should_stop: ShouldStop<'_>) -> Result<(), MoveError> {
        let number = self.next_ping;
        self.next_ping += 1;
        self.process.send(&format!("ping {number}"));
        let pong = ["pong".to_owned(), number.to_string()];
        self.process.wait_for(should_stop, |line| line.split_whitespace().eq(&pong).then_some(()))
    }
}

impl Bot for NBoardController {
    fn choose(&mut self, request: MoveRequest<'_>) -> Result<Action, MoveError> {
        let MoveRequest { game, position, should_stop, .. } = request;
        let ggf = notation::write_game(game, &self.rules, Format::Ggf).map_err(anyhow::Error::from)?;
        let unclosed = ggf.trim_end().trim_end_matches(";)");
        let pass = trailing_pass(game, position.to_move());
        self.process.send(&format!("set game {unclosed}{pass};)"));
        // The engine may still be writing about the previous position.
        self.synchronise(should_stop)?;
        self.process.send("go");
        let name = self.process.wait_for(should_stop, parse_move)?;
        legal_move(&name, position, &self.rules)
    }
}

/// The GGF tag of a pass that follows the game's last move, if there is one. A written game leaves it out.
fn trailing_pass(game: &WrittenGame, to_move: Player) -> &'static str {
    let mut before = game.clone();
    let last_move = before.moves.pop();
    if last_move.is_none() || before.end().to_move() != to_move {
        return "";
    }
    match to_move {
        Player::First => "W[PA]",
        Player::Second => "B[PA]",
    }
}

/// The move of `=== MOVE[/EVAL[/SECONDS]]`. Edax has spaces for the slashes.
fn parse_move(line: &str) -> Option<String> {
    let name = text_after("===", line)?.split(['/', ' ']).next()?;
    (!name.is_empty()).then(|| name.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocols::reply::BANNERS;

    #[test]
    fn banners_are_no_replies() {
        for line in BANNERS {
            assert_eq!(parse_move(line), None, "{line}");
        }
    }

    #[test]
    fn replies_are_read_in_each_dialect() {
        for line in ["=== d6", "=== d6/-1.00/0.5", "=== d6 -1.00 0.0"] {
            assert_eq!(parse_move(line).as_deref(), Some("d6"));
        }
    }
}
