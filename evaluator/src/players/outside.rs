//! The controller's side of GTP and NBoard.

use std::{fmt, path::Path, time::Duration};

use anyhow::{anyhow, ensure};
use spar_games::{
    Action, Player, Rules,
    notation::{self, Format, WrittenGame},
};

use super::{
    Interrupt, Mover, Trouble, Turn,
    process::{Process, quote},
    reply::{GtpReply, parse_gtp_reply, parse_nboard_move},
};

/// What an outside engine speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Protocol {
    /// The Go Text Protocol.
    Gtp,
    /// NBoard 2, for Reversi.
    NBoard {
        /// The engine's search depth.
        depth: u8,
    },
}

/// A command that starts an engine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OutsideEngine {
    protocol: Protocol,
    command: Vec<String>,
    timeout: Duration,
}

impl OutsideEngine {
    /// The command is split into words as a shell would, but no shell runs it.
    pub(super) fn new(protocol: Protocol, command: &str) -> Result<Self, String> {
        let command = shlex::split(command)
            .filter(|words| !words.is_empty())
            .ok_or("the command is empty or has an open quote")?;
        Ok(Self { protocol, command, timeout: Duration::from_secs(60) })
    }

    /// It forfeits the game if an answer takes longer than this, which is a minute by default.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// The program's name, and the depth if there is one.
    pub(super) fn short_name(&self) -> String {
        let program = Path::new(&self.command[0])
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .replace(char::is_control, "?");
        if let Protocol::NBoard { depth } = self.protocol { format!("{program}:{depth}") } else { program }
    }

    /// Fails unless it starts and greets us.
    pub(crate) fn check(&self, name: &str, rules: &Rules, interrupt: Interrupt<'_>) -> anyhow::Result<()> {
        ensure!(self.protocol == Protocol::Gtp || rules.is_reversi(), "{name}: NBoard is only for Reversi");
        // Some engines load large tables first.
        let patient = Self { timeout: self.timeout.max(Duration::from_secs(5)), ..self.clone() };
        match patient.greet(rules, interrupt) {
            Ok(_) | Err(Trouble::Interrupted) => Ok(()),
            Err(why) => Err(anyhow!("the engine {name} does not work: {why}")),
        }
    }

    pub(super) fn seat(&self, rules: Rules) -> OutsidePlayer {
        OutsidePlayer { engine: self.clone(), rules, process: None, known: None, pings: 0 }
    }

    fn greet(&self, rules: &Rules, interrupt: Interrupt<'_>) -> Result<Process, Trouble> {
        let mut process = Process::start(&self.command)?;
        match self.protocol {
            Protocol::Gtp => self.greet_in_gtp(&mut process, rules, interrupt)?,
            Protocol::NBoard { depth } => {
                process.send(&format!("nboard 2\nset depth {depth}"));
                self.ping(&mut process, 0, interrupt)?;
            }
        }
        Ok(process)
    }

    /// Sets the board's size, and gets past any banner whose lines look like replies, such as `= Welcome`.
    fn greet_in_gtp(
        &self,
        process: &mut Process,
        rules: &Rules,
        interrupt: Interrupt<'_>,
    ) -> Result<(), Trouble> {
        let command = format!("boardsize {}", rules.geometry.cols);
        let mut previous = self.ask(process, &command, interrupt)?;
        if previous.is_empty() {
            return Ok(());
        }
        // The reply should be empty, so this is a banner, or an engine that says more than it should. The command is
        // sent again to tell them apart: a banner comes only once, and the engine's own words come twice in a row.
        let mut latest = self.ask(process, &command, interrupt)?;
        while latest != previous {
            previous = latest;
            latest = self.read_reply(process, &command, interrupt)?;
        }
        Ok(())
    }

    /// One GTP command, and the first line of its reply.
    fn ask(&self, process: &mut Process, command: &str, interrupt: Interrupt<'_>) -> Result<String, Trouble> {
        process.send(command);
        self.read_reply(process, command, interrupt)
    }

    fn read_reply(
        &self,
        process: &mut Process,
        command: &str,
        interrupt: Interrupt<'_>,
    ) -> Result<String, Trouble> {
        match process.expect(self.timeout, interrupt, parse_gtp_reply)? {
            GtpReply::Success(text) => Ok(text),
            GtpReply::Failure(line) => {
                Err(Trouble::Forfeit(format!("it answered {command:?} with {}", quote(&line))))
            }
        }
    }

    fn ping(&self, process: &mut Process, number: u64, interrupt: Interrupt<'_>) -> Result<(), Trouble> {
        process.send(&format!("ping {number}"));
        let pong = ["pong".to_owned(), number.to_string()];
        process.expect(self.timeout, interrupt, |line| line.split_whitespace().eq(&pong).then_some(()))
    }
}

impl fmt::Display for OutsideEngine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let command = serde_json::json!(self.command);
        match self.protocol {
            Protocol::Gtp => write!(f, "gtp:{command}"),
            Protocol::NBoard { depth } => write!(f, "nboard:{depth}:{command}"),
        }
    }
}

/// Starts its engine when it is first needed, and again after a forfeit.
pub(super) struct OutsidePlayer {
    engine: OutsideEngine,
    rules: Rules,
    process: Option<Process>,
    /// The moves on a GTP engine's own board.
    known: Option<Vec<Action>>,
    pings: u64,
}

impl OutsidePlayer {
    /// Passes are never sent, which every engine accepts.
    fn gtp_move(&mut self, process: &mut Process, turn: &Turn<'_>) -> Result<String, Trouble> {
        if !turn.game.has_standard_start(&self.rules) {
            return Err(anyhow!(
                "GTP cannot set up a position, so its openings must begin at the usual start"
            )
            .into());
        }
        let mut ask = |command: &str| self.engine.ask(process, command, turn.interrupt);
        let colour = |side| if side == Player::First { "black" } else { "white" };
        let known = match self.known.take() {
            Some(known) if turn.game.moves.starts_with(&known) => known.len(),
            _ => ask("clear_board").map(|_| 0)?,
        };
        let mut position = turn.game.start.clone();
        for (index, &action) in turn.game.moves.iter().enumerate() {
            if index >= known {
                let name = notation::gtp_name(&position, action, &self.rules);
                ask(&format!("play {} {name}", colour(position.to_move())))?;
            }
            assert!(position.play(action), "a written game is legal");
        }
        ask(&format!("genmove {}", colour(position.to_move())))
    }

    fn nboard_move(&mut self, process: &mut Process, turn: &Turn<'_>) -> Result<String, Trouble> {
        let ggf = notation::write_game(turn.game, &self.rules, Format::Ggf).map_err(anyhow::Error::from)?;
        // A written game stops at its last move, but the engine must also be told of a pass that follows it.
        let before = WrittenGame {
            moves: turn.game.moves.split_last().map_or(&[][..], |(_, rest)| rest).into(),
            ..turn.game.clone()
        };
        let pass = match turn.position.to_move() {
            mover if turn.game.moves.is_empty() || before.end().to_move() != mover => "",
            Player::First => "W[PA]",
            Player::Second => "B[PA]",
        };
        process.send(&format!("set game {}{pass};)", ggf.trim_end().trim_end_matches(";)")));
        // Whatever it still had to say about the position before comes ahead of the pong.
        self.pings += 1;
        self.engine.ping(process, self.pings, turn.interrupt)?;
        process.send("go");
        process.expect(self.engine.timeout, turn.interrupt, parse_nboard_move)
    }
}

impl Mover for OutsidePlayer {
    /// On any trouble the process is dropped, and so killed.
    fn choose(&mut self, turn: Turn<'_>) -> Result<Action, Trouble> {
        let mut process =
            self.process.take().map_or_else(|| self.engine.greet(&self.rules, turn.interrupt), Ok)?;
        let name = match self.engine.protocol {
            Protocol::Gtp => self.gtp_move(&mut process, &turn)?,
            Protocol::NBoard { .. } => self.nboard_move(&mut process, &turn)?,
        };
        let illegal = || match name.to_lowercase().as_str() {
            "resign" => Trouble::Resigned,
            _ => Trouble::Forfeit(format!("it played the illegal move {}", quote(&name))),
        };
        let action = notation::parse_gtp_name(turn.position, &name, &self.rules).ok_or_else(illegal)?;
        (self.process, self.known) = (Some(process), Some([&turn.game.moves[..], &[action]].concat()));
        Ok(action)
    }
}
