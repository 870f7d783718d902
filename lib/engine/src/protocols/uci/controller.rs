//! The controller's side of UCI: asks an outside engine for moves.

use spar_games::{Action, Rules};

use super::{STANDARD_FEN, UciSettings};
use crate::{
    Bot, MoveError, MoveRequest, ShouldStop,
    protocols::process::{Process, quote},
};

/// A running engine.
pub(in crate::protocols) struct UciController {
    process: Process,
    rules: Rules,
    go_command: String,
}

/// Fails unless one of an engine's `option` lines, given without `option name`, allows this value. An engine would
/// ignore it silently, and the match would measure something else.
fn check_option(declared: &[String], name: &str, value: &str) -> Result<(), String> {
    let mut options = declared.iter().filter_map(|line| line.split_once(" type "));
    let found = options.find(|(own, _)| own.trim().eq_ignore_ascii_case(name));
    let (_, kind) = found.ok_or_else(|| format!("it has no option {}", quote(name)))?;
    let number_after =
        |key| kind.split_whitespace().skip_while(|&word| word != key).nth(1)?.parse::<i64>().ok();
    match (kind.split_whitespace().next(), number_after("min"), number_after("max")) {
        (Some("spin"), Some(least), Some(most))
            if !value.parse().is_ok_and(|number| (least..=most).contains(&number)) =>
        {
            Err(format!("its option {name} must be from {least} to {most}"))
        }
        (Some("check"), ..) if value.parse::<bool>().is_err() => {
            Err(format!("its option {name} must be true or false"))
        }
        _ => Ok(()),
    }
}

impl UciController {
    /// Sets the engine's options, and waits until it is ready.
    pub fn connect(
        mut process: Process,
        rules: Rules,
        settings: &UciSettings,
        should_stop: ShouldStop<'_>,
    ) -> Result<Self, MoveError> {
        let mut declared = Vec::new();
        process.send("uci");
        process.wait_for(should_stop, |line| {
            declared.extend(line.strip_prefix("option name ").map(str::to_owned));
            (line == "uciok").then_some(())
        })?;
        for (name, value) in &settings.options {
            check_option(&declared, name, value).map_err(MoveError::Forfeit)?;
            process.send(&format!("setoption name {name} value {value}"));
        }
        let mut controller = Self { process, rules, go_command: settings.go_command() };
        controller.synchronise(should_stop)?;
        Ok(controller)
    }

    fn synchronise(&mut self, should_stop: ShouldStop<'_>) -> Result<(), MoveError> {
        self.process.send("isready");
        self.process.wait_for(should_stop, |line| (line == "readyok").then_some(()))
    }
}

impl Bot for UciController {
    fn choose(&mut self, request: MoveRequest<'_>) -> Result<Action, MoveError> {
        let MoveRequest { game, position, is_first_turn, should_stop, .. } = request;
        if is_first_turn {
            self.process.send("ucinewgame");
            self.synchronise(should_stop)?;
        }
        let mut command = match game.start.position_text().filter(|fen| fen != STANDARD_FEN) {
            Some(fen) => format!("position fen {fen}"),
            None => "position startpos".to_owned(),
        };
        let mut replayed = game.start.clone();
        for (index, &action) in game.moves.iter().enumerate() {
            command += if index == 0 { " moves " } else { " " };
            command += &replayed.action_name(action);
            assert!(replayed.play_on(action), "a written game is legal");
        }
        self.process.send(&command);
        self.process.send(&self.go_command);
        let name = self.process.wait_for(should_stop, |line| {
            let mut words = line.split_whitespace();
            (words.next() == Some("bestmove")).then(|| words.next().unwrap_or_default().to_owned())
        })?;
        let illegal = || MoveError::Forfeit(format!("it played the illegal move {}", quote(&name)));
        self.rules.notation.parse_word(position, &name).ok_or_else(illegal)
    }
}
