//! The one way to name a player on a command line.

use std::{path::Path, str::FromStr};

use spar_config::is_player_name;
use spar_search::Baseline;

use super::ModelPath;
use crate::{
    engine::limits::{SearchLimitArgs, parse_move_time, parse_simulations},
    protocols::{OutsideEngine, Protocol, uci::UciSettings},
};

/// What kind of player a spec names.
#[derive(Clone, Debug, PartialEq)]
pub enum PlayerKind {
    /// `random`, `greedy`, `mcts:PLAYOUTS`, `rave:PLAYOUTS` or `alphabeta:DEPTH`.
    Baseline(Baseline),
    /// `MODEL[,sims=N][,move-time=100ms][,no-solver]`
    Model(ModelPath, SearchLimitArgs),
    /// `gtp:COMMAND`, `uci:COMMAND[,SETTING]...` or `nboard:DEPTH:COMMAND`.
    Outside(OutsideEngine),
    /// `openspiel-mcts:SIMULATIONS`
    OpenSpielMcts(u32),
}

/// A player as a command line gives it: `[NAME=]PLAYER`.
#[derive(Clone, Debug, PartialEq)]
pub struct PlayerSpec {
    /// `NAME`, or a name made from `PLAYER`.
    pub name: String,
    /// What `PLAYER` means.
    pub kind: PlayerKind,
}

impl FromStr for PlayerSpec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_name = |name: &str| is_player_name(name) && !name.contains(':');
        let (given_name, rest) = match text.split_once('=') {
            Some((name, rest)) if is_name(name) && existing_model(text).is_none() => (Some(name), rest),
            _ => (None, text),
        };
        let kind = parse_kind(rest)?;
        let name = match (given_name, &kind) {
            (Some(name), _) => name.to_owned(),
            (None, PlayerKind::Baseline(baseline)) => baseline.to_string(),
            (None, PlayerKind::Outside(engine)) => engine.short_name(),
            (None, PlayerKind::Model(..) | PlayerKind::OpenSpielMcts(_)) => {
                rest.replace(char::is_control, "?")
            }
        };
        Ok(Self { name, kind })
    }
}

/// A path may hold any character, so a path that exists wins over every other reading except a baseline's name.
fn parse_kind(text: &str) -> Result<PlayerKind, String> {
    let baseline = text.parse().map(PlayerKind::Baseline);
    if baseline.is_ok() {
        return baseline;
    }
    if let Some(model) = existing_model(text) {
        return Ok(model);
    }
    match text.split_once(':').unwrap_or((text, "")) {
        ("gtp", command) => OutsideEngine::new(Protocol::Gtp, command).map(PlayerKind::Outside),
        ("uci", rest) => {
            let (command, settings) = UciSettings::split_off(rest)?;
            OutsideEngine::new(Protocol::Uci(settings), command).map(PlayerKind::Outside)
        }
        ("nboard", rest) => {
            let parts =
                rest.split_once(':').and_then(|(depth, command)| Some((depth.parse().ok()?, command)));
            let (depth, command) = parts.ok_or("expected nboard:DEPTH:COMMAND")?;
            OutsideEngine::new(Protocol::NBoard { depth }, command).map(PlayerKind::Outside)
        }
        ("openspiel-mcts", count) => match count.parse() {
            Ok(count @ 2..=1_000_000) => Ok(PlayerKind::OpenSpielMcts(count)),
            _ => Err(format!("{text:?} needs a number from 2 to 1000000")),
        },
        ("random" | "greedy" | "mcts" | "rave" | "alphabeta", _) => baseline,
        _ => parse_model(text).map(|(path, limits)| PlayerKind::Model(path, limits)),
    }
}

fn existing_model(text: &str) -> Option<PlayerKind> {
    let (path, limits) = parse_model(text).ok()?;
    path.exists().then_some(PlayerKind::Model(path, limits))
}

/// Takes `,option`s off the end, until what is left is a path that exists or has no more options.
fn parse_model(mut text: &str) -> Result<(ModelPath, SearchLimitArgs), String> {
    let mut limits = SearchLimitArgs::default();
    loop {
        let path = ModelPath::resolve(Path::new(text));
        let (rest, option) = match text.rsplit_once(',') {
            Some((rest, option)) if !path.exists() && !option.contains('/') => (rest, option),
            _ => return Ok((path, limits)),
        };
        match option.split_once('=').unwrap_or((option, "")) {
            ("sims" | "move-time", _) if limits.has_budget() => {
                return Err("give one of sims= and move-time=".into());
            }
            ("sims", count) => limits.sims = Some(parse_simulations(count)?),
            ("move-time", time) => limits.move_time = Some(parse_move_time(time)?),
            ("no-solver", "") => limits.no_solver = true,
            (name, number) => limits.tuning.set(name, number).unwrap_or_else(|| {
                Err(format!(
                    "there is no run or file {text:?}, and {option:?} is not sims=N, move-time=DURATION, no-solver, \
                     exploration=X, prior-temperature=X or lcb=X"
                ))
            })?,
        }
        text = rest;
    }
}

#[cfg(test)]
mod tests {
    use rand::seq::IndexedRandom;
    use spar_api::Generation;

    use super::*;

    #[test]
    fn each_form_gives_its_name_and_kind() {
        let parse = |text: &str| text.parse::<PlayerSpec>().unwrap();
        assert_eq!(
            parse("ab=alphabeta:4"),
            PlayerSpec { name: "ab".into(), kind: PlayerKind::Baseline(Baseline::AlphaBeta(4)) }
        );
        let limits = SearchLimitArgs { sims: Some(9), no_solver: true, ..SearchLimitArgs::default() };
        let path = ModelPath::Generation("runs/a".into(), Generation(3));
        assert_eq!(parse("runs/a@3,sims=9,no-solver").kind, PlayerKind::Model(path, limits));
        assert_eq!(parse("alphabeta:04"), parse("alphabeta:4"));
        assert_eq!(parse("run,move-time=1s").name, "run,move-time=1s");
        assert_eq!(parse("gtp:/usr/games/gtp-rhino --level=3").name, "gtp-rhino");
        assert_eq!(parse("nboard:5:'my engines/ntest' x").name, "ntest:5");
        for bad in [
            "mcts:0",
            "alphabeta",
            "gtp:",
            "gtp:'open",
            "nboard:ntest",
            "uci:stockfish,UCI_Elo=1350",
            "uci:stockfish,nodes=0",
            "uci:stockfish,option.Hash=1\nquit",
            "run,sim=4",
            "run,sims=1,move-time=1s",
            "run,move-time=5",
        ] {
            assert!(bad.parse::<PlayerSpec>().is_err(), "{bad}");
        }
    }

    #[test]
    fn any_text_parses_or_is_refused_and_names_are_printable() {
        let pieces = [
            "gtp",
            "nboard",
            "uci",
            "option.",
            "mcts",
            ":",
            "=",
            ",",
            "sims",
            "move-time",
            "3",
            "1s",
            "'",
            "\\",
            " ",
            "\u{e9}",
            "\n",
            "/",
            "\0",
        ];
        let mut rng = spar_search::seeded(&[]);
        for length in (0..20_000).map(|round| round % 9) {
            let text: String = (0..length).map(|_| *pieces.choose(&mut rng).unwrap()).collect();
            assert!(
                !text.parse::<PlayerSpec>().is_ok_and(|spec| spec.name.contains(char::is_control)),
                "{text:?}"
            );
        }
    }
}
