//! The champion against itself, endlessly. Everyone watches the same game, and it moves only while someone does.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use spar_evaluator::Effort;
use spar_games::Action;
use spar_protocol::api::{Exhibition, ModelRef};

use super::boards::Playthrough;
use crate::{error::Result, run::Run, store::now_ms};

const EFFORT: Effort = Effort::counted(100, false).within(Duration::from_millis(100));
const BETWEEN_MOVES: Duration = Duration::from_millis(700);
const BETWEEN_GAMES: Duration = Duration::from_secs(4);
/// Without them every game would be the same.
const RANDOM_MOVES: usize = 3;

#[derive(Clone)]
struct Show {
    champion: ModelRef,
    number: u64,
    replay: Playthrough,
    /// When it goes on. None while the champion is thinking.
    due: Option<Instant>,
}

#[derive(Default)]
pub(crate) struct Showcase(Mutex<Option<Show>>);

impl Run {
    /// The game as it stands. If a move is due, it is made in the background.
    pub async fn exhibition(self: Arc<Self>) -> Result<Exhibition> {
        if self.showcase.0.lock().is_none() {
            let first = self.new_show(1).await?;
            self.showcase.0.lock().get_or_insert(first);
        }
        let mut showcase = self.showcase.0.lock();
        let show = showcase.as_mut().expect("it was just filled");
        if show.due.take_if(|due| *due <= Instant::now()).is_some() {
            let (run, show) = (self.clone(), show.clone());
            tokio::spawn(async move {
                let next = run.next_show(show.clone()).await;
                *run.showcase.0.lock() =
                    Some(next.unwrap_or(Show { due: Some(Instant::now() + BETWEEN_GAMES), ..show }));
            });
        }
        Ok(Exhibition {
            generation: show.champion.generation,
            number: show.number,
            line: show.replay.clone().line(),
        })
    }

    async fn new_show(&self, number: u64) -> Result<Show> {
        let (rules, champion) = (&self.game.rules, self.store.summary().await?.champion);
        let mut rng = spar_search::seeded(&[now_ms() as u64]);
        let opening = rules.start().play_opening(RANDOM_MOVES.min(rules.max_moves / 8), &mut rng);
        Ok(Show {
            champion,
            number,
            replay: Playthrough::of_actions(rules, opening)?,
            due: Some(Instant::now() + BETWEEN_MOVES),
        })
    }

    async fn next_show(&self, mut show: Show) -> Result<Show> {
        if show.replay.position.outcome().is_some() {
            return self.new_show(show.number + 1).await;
        }
        let advice = self.advise(show.champion.hash, show.replay.position.clone(), EFFORT).await?;
        show.replay.play(Action(advice.best.action), Some(advice.opinion))?;
        let pause = if show.replay.position.outcome().is_some() { BETWEEN_GAMES } else { BETWEEN_MOVES };
        Ok(Show { due: Some(Instant::now() + pause), ..show })
    }
}
