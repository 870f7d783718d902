//! Another program as a player: its command, its protocol, and when it is started.

use std::{fmt, path::Path, time::Duration};

use anyhow::{anyhow, ensure};
use spar_games::{Action, Rules};

use super::{
    gtp::{self, GtpController},
    nboard::{self, NBoardController},
    process::Process,
    uci::{self, UciController, UciSettings},
};
use crate::{Bot, MoveError, MoveRequest, ShouldStop};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
/// The least time that a trial start allows, since some engines load large tables first.
const MIN_CHECK_TIMEOUT: Duration = Duration::from_secs(5);

/// What an outside engine speaks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Protocol {
    /// The Go Text Protocol.
    Gtp,
    /// NBoard 2, for Reversi.
    NBoard {
        /// The engine's search depth.
        depth: u8,
    },
    /// The Universal Chess Interface.
    Uci(UciSettings),
}

/// How to start an outside engine and talk to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OutsideEngine {
    protocol: Protocol,
    command: Vec<String>,
    timeout: Duration,
}

impl OutsideEngine {
    /// The command is split into words as a shell would, but no shell runs it.
    pub(crate) fn new(protocol: Protocol, command: &str) -> Result<Self, String> {
        let command = shlex::split(command)
            .filter(|words| !words.is_empty())
            .ok_or("the command is empty or has an open quote")?;
        Ok(Self { protocol, command, timeout: DEFAULT_TIMEOUT })
    }

    /// Sets how long a reply may take before the engine forfeits the game. The default is a minute.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Gives a UCI engine this long for each move, unless it has a limit of its own.
    pub fn with_move_time(mut self, move_time: Option<Duration>) -> Self {
        if let Protocol::Uci(settings) = &mut self.protocol
            && !settings.has_limit()
        {
            settings.move_time = move_time;
        }
        self
    }

    /// The program's name, and the depth if there is one.
    pub(crate) fn short_name(&self) -> String {
        let program = Path::new(&self.command[0]).file_name().unwrap_or_default();
        let program = program.to_string_lossy().replace(char::is_control, "?");
        match self.protocol {
            Protocol::Gtp | Protocol::Uci(_) => program,
            Protocol::NBoard { depth } => format!("{program}:{depth}"),
        }
    }

    /// Starts the engine once, and fails unless it completes the protocol's handshake.
    pub fn check(&self, name: &str, rules: &Rules, should_stop: ShouldStop<'_>) -> anyhow::Result<()> {
        let speaks_uci = matches!(self.protocol, Protocol::Uci(_));
        ensure!(
            uci::supports(rules) || !speaks_uci,
            "{name} cannot play {}: UCI is only for chess",
            rules.name
        );
        ensure!(
            speaks_uci || !uci::supports(rules),
            "{name} cannot play chess: name a chess engine as uci:COMMAND"
        );
        ensure!(
            speaks_uci || gtp::supports(rules),
            "{name} cannot play {}: GTP and NBoard engines play only board games for two, without chance or \
             scores; choose a model or a baseline",
            rules.name
        );
        if let Protocol::NBoard { .. } = self.protocol {
            ensure!(nboard::supports(rules), "{name}: NBoard is only for Reversi");
        }
        match self.start(*rules, self.timeout.max(MIN_CHECK_TIMEOUT), should_stop) {
            Ok(_) | Err(MoveError::Interrupted) => Ok(()),
            Err(why) => Err(anyhow!("the engine {name} does not work: {why}")),
        }
    }

    pub(crate) fn new_bot(&self, rules: Rules) -> Box<dyn Bot> {
        Box::new(OutsideBot { engine: self.clone(), rules, controller: None })
    }

    fn start(
        &self,
        rules: Rules,
        timeout: Duration,
        should_stop: ShouldStop<'_>,
    ) -> Result<Box<dyn Bot>, MoveError> {
        let thinking_time = match &self.protocol {
            Protocol::Uci(settings) => settings.move_time.unwrap_or_default(),
            _ => Duration::ZERO,
        };
        let process = Process::start(&self.command, timeout.saturating_add(thinking_time))?;
        Ok(match self.protocol {
            Protocol::Uci(ref settings) => {
                Box::new(UciController::connect(process, rules, settings, should_stop)?)
            }
            Protocol::Gtp => Box::new(GtpController::connect(process, rules, should_stop)?),
            Protocol::NBoard { depth } => {
                Box::new(NBoardController::connect(process, rules, depth, should_stop)?)
            }
        })
    }
}

/// The engine's fingerprint in a tournament's journal.
impl fmt::Display for OutsideEngine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let command = serde_json::json!(self.command);
        match self.protocol {
            Protocol::Gtp => write!(f, "gtp:{command}"),
            Protocol::Uci(ref settings) => write!(f, "uci:{command}, {settings}"),
            Protocol::NBoard { depth } => write!(f, "nboard:{depth}:{command}"),
        }
    }
}

/// Starts its engine for the first move, and again after any error.
struct OutsideBot {
    engine: OutsideEngine,
    rules: Rules,
    controller: Option<Box<dyn Bot>>,
}

impl Bot for OutsideBot {
    fn choose(&mut self, request: MoveRequest<'_>) -> Result<Action, MoveError> {
        let mut controller = match self.controller.take() {
            Some(controller) => controller,
            None => self.engine.start(self.rules, self.engine.timeout, request.should_stop)?,
        };
        // An error drops the controller, which kills the process.
        let action = controller.choose(request)?;
        self.controller = Some(controller);
        Ok(action)
    }
}
