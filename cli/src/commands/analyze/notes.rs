//! Judges each move of a game against the engine's own choice.

use anyhow::Result;
use serde::Serialize;
use spar_engine::{Analysis, Engine, SearchLimits};
use spar_games::{Action, MAX_PLAYERS, Position, Rules, Turn, notation::WrittenGame, outcome_at};

/// The least loss of value, which is in -1..=1, that earns each annotation: blunder, mistake and inaccuracy.
const MARKS: [(f32, &str); 3] = [(0.6, "??"), (0.3, "?"), (0.15, "?!")];
/// The number of evenly spaced draws over which chance is averaged. It is exact for up to two dice, and it bounds the
/// work however often in a row chance moves.
const DRAWS: u32 = 720;

pub(super) const SEATS: [&str; MAX_PLAYERS] =
    ["first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth"];

/// One move of a game.
#[derive(Serialize)]
pub(super) struct Note {
    pub number: usize,
    /// None for chance's move.
    #[serde(skip)]
    pub seat: Option<usize>,
    /// One of [`SEATS`], or `chance`. Programs read it, so it is the same in every game.
    pub player: &'static str,
    pub played: String,
    /// None for chance's move.
    #[serde(flatten)]
    pub judgement: Option<Judgement>,
}

/// Values are expected final returns of the player who moves.
#[derive(Serialize)]
pub(super) struct Judgement {
    pub value: f32,
    pub best: String,
    pub best_value: f32,
    /// Whether the solver proved both values.
    pub exact: bool,
    pub mark: &'static str,
}

pub(super) struct Annotator<'a> {
    pub engine: &'a mut Engine,
    pub limits: SearchLimits,
    pub rules: Rules,
}

fn after(position: &Position, action: Action) -> Position {
    let mut next = position.clone();
    assert!(next.play(action), "written games and the engine's moves are legal");
    next
}

impl Annotator<'_> {
    pub fn annotate(&mut self, game: &WrittenGame) -> Result<Vec<Note>> {
        let mut position = game.start.clone();
        let mut analysis = self.think(&position)?;
        let mut notes = Vec::new();
        for (number, &action) in (1..).zip(&game.moves) {
            let next = after(&position, action);
            let next_analysis = self.think(&next)?;
            let seat = position.turn().seat();
            let judged = seat.zip(analysis);
            let judge = |(seat, before)| self.judge(&position, seat, action, &before, next_analysis.as_ref());
            notes.push(Note {
                number,
                seat,
                player: seat.map_or("chance", |seat| SEATS[seat]),
                played: position.action_name(action),
                judgement: judged.map(judge).transpose()?,
            });
            position = next;
            analysis = next_analysis;
        }
        Ok(notes)
    }

    /// None unless a seat is to move.
    fn think(&mut self, position: &Position) -> Result<Option<Analysis>> {
        let analysis = position.turn().seat().map(|_| self.engine.think(position, self.limits, &|| false));
        Ok(analysis.transpose()?)
    }

    /// `before` is the analysis of the position, and `next` that of the one after the action.
    fn judge(
        &mut self,
        position: &Position,
        seat: usize,
        action: Action,
        before: &Analysis,
        next: Option<&Analysis>,
    ) -> Result<Judgement> {
        let mut best_value = before.returns[seat];
        let mut value = best_value;
        if action != before.action {
            value = match next {
                Some(next) => next.returns[seat],
                None => self.expected_return(&after(position, action), seat, DRAWS)?,
            };
            // Outside minimax games, the root's returns average over all the moves that the search has tried.
            if !self.rules.is_minimax() {
                best_value = self.expected_return(&after(position, before.action), seat, DRAWS)?;
            }
        }
        let so_far = position.returns()[seat];
        let scaled = |earned: f32| self.rules.geometry.value_scale().to_value(earned - so_far);
        let loss = scaled(best_value) - scaled(value);
        // A move after which the game is over needs no proof.
        let is_next_exact = next.is_none_or(|next| next.exact.is_some());
        Ok(Judgement {
            // Adding zero turns a draw's -0.0 into 0.0.
            value: value + 0.0,
            best: position.action_name(before.action),
            best_value: best_value + 0.0,
            exact: before.exact.is_some() && is_next_exact,
            mark: MARKS.iter().find(|(least, _)| loss >= *least).map_or("", |(_, mark)| mark),
        })
    }

    /// A seat's expected final return. It averages over chance's outcomes, so that a move is not judged by the luck that
    /// followed it. `draws` is this position's share of [`DRAWS`], and so of the search's limits.
    fn expected_return(&mut self, position: &Position, seat: usize, draws: u32) -> Result<f32> {
        match position.turn() {
            Turn::Over => Ok(position.returns()[seat]),
            Turn::Seat(_) => {
                let limits = SearchLimits {
                    simulations: (self.limits.simulations * draws).div_ceil(DRAWS),
                    time: self.limits.time.map(|time| time * draws / DRAWS),
                    ..self.limits
                };
                Ok(self.engine.think(position, limits, &|| false)?.returns[seat])
            }
            Turn::Chance => {
                let mut mean = 0.0;
                for (outcome, count) in spread(position, draws) {
                    let expected = self.expected_return(&after(position, outcome), seat, count)?;
                    mean += expected * count as f32 / draws as f32;
                }
                Ok(mean)
            }
        }
    }
}

/// Divides evenly spaced draws among chance's outcomes, and leaves out those that get none.
fn spread(position: &Position, draws: u32) -> Vec<(Action, u32)> {
    let (outcomes, probabilities): (Vec<_>, Vec<_>) = position.chance_outcomes().unzip();
    let mut counts = vec![0; outcomes.len()];
    for draw in 0..draws {
        let quantile = (draw as f32 + 0.5) / draws as f32;
        counts[outcome_at(probabilities.iter().copied(), quantile)] += 1;
    }
    outcomes.into_iter().zip(counts).filter(|&(_, count)| count > 0).collect()
}
