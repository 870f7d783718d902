//! A champion's exam on solved positions.

use std::{num::NonZero, time::Instant};

use spar_engine::{
    Engine, MoveError, ShouldStop,
    exam::{self, ExamPosition},
};

use spar_worker::ThreadTime;

use super::{
    games::{Games, SEARCHES_AT_ONCE},
    round::Round,
};

/// The first attempt at generating the positions may take this many seconds, whatever the exam's share of the time.
const FIRST_ATTEMPT_SECONDS: f64 = 2.0;
/// Each later attempt waits until it can have this many times as long as the one before.
const PATIENCE_GROWTH: f64 = 3.0;

#[derive(Default)]
pub(super) struct Exam {
    /// None until they have been generated. With slow rules, that may never be affordable.
    positions: Option<Vec<ExamPosition>>,
    /// What the next attempt at generating them needs, or else what the last exam took.
    seconds_needed: f64,
}

impl Exam {
    /// The seconds that an exam needs, unless the game has none.
    pub fn seconds_needed(&self) -> Option<f64> {
        self.positions.as_ref().is_none_or(|positions| !positions.is_empty()).then_some(self.seconds_needed)
    }

    /// What an exam takes, if its positions are ready.
    pub fn grading_seconds(&self) -> Option<f64> {
        self.positions.as_ref().map(|_| self.seconds_needed)
    }

    /// Grades the round's champion, or first tries for `seconds` to generate the positions. Also returns what that cost.
    pub fn take(
        &mut self,
        games: &mut Games<'_>,
        round: &mut Round,
        seconds: f64,
        should_stop: ShouldStop<'_>,
    ) -> (f64, Result<(), MoveError>) {
        let stopwatch = games.stopwatch();
        let Some(positions) = &self.positions else {
            let session = games.session;
            let limit = seconds.max(FIRST_ATTEMPT_SECONDS);
            let start = Instant::now();
            let gives_up = || start.elapsed().as_secs_f64() > limit || should_stop();
            self.positions = exam::generate(&session.game, session.config.ladder.exam_positions, &gives_up);
            self.seconds_needed = if self.positions.is_some() { 0.0 } else { PATIENCE_GROWTH * limit };
            return (stopwatch.stop_local(), Ok(()));
        };
        let outcome = grade(games, round, positions, should_stop);
        self.seconds_needed = if games.batcher().is_some() {
            stopwatch.stop_shared(ThreadTime::default())
        } else {
            stopwatch.stop_local()
        };
        (self.seconds_needed, outcome)
    }
}

fn grade(
    games: &mut Games<'_>,
    round: &mut Round,
    positions: &[ExamPosition],
    should_stop: ShouldStop<'_>,
) -> Result<(), MoveError> {
    let game = &games.session.game;
    let model = games.download(round.champion().model)?;
    let mut engines = match games.batcher() {
        Some(batcher) => {
            (0..SEARCHES_AT_ONCE).map(|_| Engine::sharing_batcher(game, &model, batcher)).collect()
        }
        None => vec![Engine::new(game, &model.model, NonZero::<usize>::MIN)],
    };
    round.add_exam(exam::grade(&mut engines, games.limits(), positions, should_stop)?.score());
    Ok(())
}
