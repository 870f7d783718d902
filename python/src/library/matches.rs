//! Matches among models, baselines and Python functions.

use std::{num::NonZero, panic, thread};

use anyhow::{Result, anyhow, bail};
use pyo3::prelude::*;
use spar_engine::{
    Openings, SearchLimits,
    matches::tournament::{Schedule, Tournament},
    players::{Entrant, PlayerKind, PlayerSpec},
};
use spar_games::{Action, Position};
use spar_worker::{Cores, Stop};

use super::{
    NativeRules,
    engine::{SIGNAL_PERIOD, is_interrupted},
    model::NativeModel,
    position::NativePosition,
};
use crate::{
    failure::{self, Failure, raising},
    threads::attach,
};

#[derive(FromPyObject)]
pub enum Player<'py> {
    /// With its simulations.
    Model(Bound<'py, NativeModel>, u32),
    Baseline(String),
    /// It is given a `Position`.
    Function(Py<PyAny>),
}

impl Player<'_> {
    fn into_entrant(self, name: &str, rules: &NativeRules) -> Result<Entrant> {
        let mut entrant = match self {
            Self::Model(model, simulations) => {
                model.get().expect_playable(rules)?;
                Entrant::model(
                    name,
                    model.get().model.clone().into(),
                    SearchLimits::counted(simulations, true),
                    None,
                )
            }
            Self::Baseline(text) => match text.parse::<PlayerSpec>().map_err(|why| anyhow!(why))?.kind {
                PlayerKind::Baseline(baseline) => Entrant::baseline(baseline),
                PlayerKind::OpenSpielMcts(simulations) => Entrant::open_spiel_mcts(simulations)?,
                _ => bail!("{text:?} is none of random, greedy, mcts:N, alphabeta:N and openspiel-mcts:N"),
            },
            Self::Function(function) => {
                let own_name = name.to_owned();
                let game = rules.game.rules.name;
                Entrant::function(name, move |position, _| Ok(ask(&own_name, &function, position, game)))
            }
        };
        name.clone_into(&mut entrant.name);
        Ok(entrant)
    }
}

/// A function's move. If it fails, the match ends, since a forfeit would hide the mistake.
fn ask(name: &str, function: &Py<PyAny>, position: &Position, game: &'static str) -> Action {
    attach(|py| {
        let answer =
            function.bind(py).call1((NativePosition::new(position.clone(), game),)).unwrap_or_else(|error| {
                let message =
                    format!("the player {name} raised an exception\n{}", failure::describe(py, &error));
                Failure { message, cause: Some(error) }.raise()
            });
        let legal = Vec::from_iter(position.legal_actions().map(|action| action.0));
        let action = answer.extract().ok().filter(|action| legal.contains(action)).unwrap_or_else(|| {
            let message = format!(
                "the player {name} chose {answer:?} in {position:?}, where the legal actions are {legal:?}"
            );
            Failure { message, cause: None }.raise()
        });
        Action(action)
    })
}

#[pyfunction]
pub fn play_match(
    py: Python<'_>,
    rules: &NativeRules,
    players: Vec<(String, Player<'_>)>,
    pairs: usize,
    seed: u64,
) -> PyResult<String> {
    raising(py, || {
        let game = rules.game;
        // Threads would only wait for one another in Python, and a user's function need not be safe to call from several.
        let runs_python = game.rules.is_in_python()
            || players.iter().any(|(_, player)| matches!(player, Player::Function(_)));
        let threads = NonZero::new(if runs_python { 1 } else { Cores::new(None).total() })
            .unwrap_or(NonZero::<usize>::MIN);
        let players = players
            .into_iter()
            .map(|(name, player)| player.into_entrant(&name, rules))
            .collect::<Result<_>>()?;
        let openings = Openings::usual(&game.rules);
        let tournament = Tournament { game, players, schedule: Schedule::Match, pairs, openings, seed };
        py.detach(|| play_until_interrupted(&tournament, threads))
    })
}

/// Python delivers signals only to its main thread, so the calling thread waits for them while others play.
fn play_until_interrupted(tournament: &Tournament, threads: NonZero<usize>) -> Result<String> {
    let stop = Stop::default();
    thread::scope(|scope| {
        let playing = scope.spawn(|| {
            let _done = stop.on_drop();
            tournament.run(None, threads, &|| stop.is_set(), |_| ())
        });
        while !stop.sleep(SIGNAL_PERIOD) && !is_interrupted() {}
        stop.set();
        let report = playing.join().unwrap_or_else(|panic| panic::resume_unwind(panic))?;
        Ok(serde_json::to_string(&report)?)
    })
}
