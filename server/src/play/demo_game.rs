//! The demo game (`Exhibition` in the API): the champion against itself. Everyone watches the same game, and it
//! advances only while someone is watching.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use spar_api::{Exhibition, ModelRef};
use spar_engine::SearchLimits;
use spar_games::{Action, Rules};
use spar_run::store::{Store, now_ms};

use super::{
    analysis::AnalysisService,
    playthrough::{Playthrough, Window},
};
use crate::error::Result;

const LIMITS: SearchLimits = SearchLimits::counted(100, false).within(Duration::from_millis(100));
const BETWEEN_MOVES: Duration = Duration::from_millis(700);
const BETWEEN_GAMES: Duration = Duration::from_secs(4);
/// Random opening moves, without which every game without chance would be the same.
const RANDOM_MOVES: usize = 3;
/// A general game may last for hours, so only this many of its latest turns are kept.
const KEPT_TURNS: usize = 250;

#[derive(Clone)]
struct GameInPlay {
    champion: ModelRef,
    number: u64,
    /// The seed of its dice.
    seed: u64,
    replay: Playthrough,
    /// When the next move is due. None while it is being searched.
    due: Option<Instant>,
}

pub(crate) struct DemoGame {
    store: Arc<Store>,
    rules: Rules,
    analysis: Arc<AnalysisService>,
    /// None until someone has asked for it.
    game: Mutex<Option<GameInPlay>>,
}

impl DemoGame {
    pub fn new(store: Arc<Store>, rules: Rules, analysis: Arc<AnalysisService>) -> Self {
        Self { store, rules, analysis, game: Mutex::default() }
    }

    /// The game as it stands, without its first `from` moves. If a move is due, it is made in the background.
    pub async fn current(self: Arc<Self>, from: usize) -> Result<Exhibition> {
        if self.game.lock().is_none() {
            let first = self.new_game(1).await?;
            self.game.lock().get_or_insert(first);
        }
        let mut current = self.game.lock();
        let game = current.as_mut().expect("it was just filled");
        if game.due.take_if(|due| *due <= Instant::now()).is_some() {
            let demo = self.clone();
            let game = game.clone();
            tokio::spawn(async move {
                let next = demo.advance(game.clone()).await;
                *demo.game.lock() =
                    Some(next.unwrap_or(GameInPlay { due: Some(Instant::now() + BETWEEN_GAMES), ..game }));
            });
        }
        Ok(Exhibition {
            generation: game.champion.generation,
            number: game.number,
            line: game.replay.line(from),
        })
    }

    async fn new_game(&self, number: u64) -> Result<GameInPlay> {
        let rules = &self.rules;
        let champion = self.store.summary().await?.champion;
        let seed = now_ms() as u64;
        let random_moves = if rules.has_chance { 0 } else { RANDOM_MOVES.min(rules.max_moves / 8) };
        let opening = rules.start().play_opening(random_moves, &mut spar_search::seeded(&[seed]));
        let mut replay = Playthrough::of_actions(rules, opening, Window::ALL)?;
        replay.play_chance(seed)?;
        Ok(GameInPlay { champion, number, seed, replay, due: Some(Instant::now() + BETWEEN_MOVES) })
    }

    async fn advance(&self, mut game: GameInPlay) -> Result<GameInPlay> {
        if game.replay.position().outcome().is_some() {
            return self.new_game(game.number + 1).await;
        }
        if self.rules.is_general {
            // In so long a game, the champion that began it could be pruned.
            game.champion = self.store.summary().await?.champion;
            game.replay.keep_latest(KEPT_TURNS);
        }
        let advice =
            self.analysis.analyze(game.champion.hash, game.replay.position().clone(), LIMITS).await?;
        game.replay.play(Action(advice.best.action), Some(advice.opinion))?;
        game.replay.play_chance(game.seed)?;
        let pause = if game.replay.position().outcome().is_some() { BETWEEN_GAMES } else { BETWEEN_MOVES };
        Ok(GameInPlay { due: Some(Instant::now() + pause), ..game })
    }
}
