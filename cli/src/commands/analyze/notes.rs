//! Judges each move of a game against the engine's own choice.

use anyhow::Result;
use serde::{Serialize, Serializer};
use spar_engine::Analysis;
use spar_games::{
    Action, Position,
    notation::{Mark, WrittenGame},
};

use super::{
    analyst::{Analyst, after, listed},
    sides::ORDINALS,
};

/// The least loss of value, which is in -1..=1, that earns each annotation: blunder, mistake and inaccuracy.
const MARKS: [(f32, Mark); 3] = [(0.6, Mark::Blunder), (0.3, Mark::Mistake), (0.15, Mark::Inaccuracy)];
/// The most moves of a better line.
const MAX_BETTER_LINE: usize = 6;

/// One move of a game.
#[derive(Serialize)]
pub(super) struct Note {
    pub number: usize,
    /// None for chance's move.
    #[serde(skip)]
    pub seat: Option<usize>,
    /// One of [`ORDINALS`], or `chance`.
    pub player: &'static str,
    pub played: String,
    /// None for chance's move.
    #[serde(flatten)]
    pub judgement: Option<Judgement>,
}

/// Values are expected final returns, after the move that was played and after the best one.
#[derive(Serialize)]
pub(super) struct Judgement {
    /// For the player who moves.
    value: f32,
    /// By seat.
    pub values: Vec<f32>,
    pub best: String,
    /// For the player who moves.
    best_value: f32,
    /// By seat.
    pub best_values: Vec<f32>,
    /// Whether the solver proved both values.
    pub exact: bool,
    #[serde(serialize_with = "as_symbol")]
    pub mark: Option<Mark>,
    /// The best move as PGN writes it.
    #[serde(skip)]
    pub best_as_written: String,
    /// The principal variation, which begins with the best move.
    #[serde(skip)]
    pub best_line: Vec<Action>,
}

impl Judgement {
    /// Empty for a move that is good enough.
    pub fn symbol(&self) -> &'static str {
        self.mark.map_or("", Mark::symbol)
    }
}

fn as_symbol<S: Serializer>(mark: &Option<Mark>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(mark.map_or("", Mark::symbol))
}

/// An analysis, and its principal variation, which the next search would replace.
struct Searched {
    analysis: Analysis,
    line: Vec<Action>,
}

impl Analyst<'_> {
    pub fn annotate(&mut self, game: &WrittenGame) -> Result<Vec<Note>> {
        if game.moves.is_empty() {
            return Ok(Vec::new());
        }
        let mut position = game.start.clone();
        let mut analysis = self.think_for_seat(&position)?;
        let mut notes = Vec::new();
        for (number, &action) in (1..).zip(&game.moves) {
            if position.outcome().is_some() {
                position.resume();
                analysis = self.think_for_seat(&position)?;
            }
            let next =
                if number == game.moves.len() { game.undecided_end() } else { after(&position, action) };
            let next_analysis = self.think_for_seat(&next)?;
            let seat = position.turn().seat();
            let judged = seat.zip(analysis);
            let judge = |(seat, before)| {
                self.judge(&position, seat, action, before, next_analysis.as_ref().map(|next| &next.analysis))
            };
            notes.push(Note {
                number,
                seat,
                player: seat.map_or("chance", |seat| ORDINALS[seat]),
                played: position.action_name(action),
                judgement: judged.map(judge).transpose()?,
            });
            position = next;
            analysis = next_analysis;
        }
        Ok(notes)
    }

    /// None unless a seat is to move.
    fn think_for_seat(&mut self, position: &Position) -> Result<Option<Searched>> {
        if position.turn().seat().is_none() {
            return Ok(None);
        }
        let analysis = self.think(position)?;
        let is_solved = analysis.moves.is_empty();
        let mut line =
            if is_solved { vec![analysis.action] } else { self.engine.principal_variation(analysis.action) };
        line.truncate(MAX_BETTER_LINE);
        Ok(Some(Searched { analysis, line }))
    }

    /// `before` is the analysis of the position, and `next` that of the one after the action.
    fn judge(
        &mut self,
        position: &Position,
        seat: usize,
        action: Action,
        Searched { analysis: before, line }: Searched,
        next: Option<&Analysis>,
    ) -> Result<Judgement> {
        let mut after_best = before.returns;
        let mut after_played = after_best;
        if action != before.action {
            after_played = match next {
                Some(next) => next.returns,
                None => self.expected_returns(&after(position, action))?,
            };
            // Outside minimax games, the root's returns average over all the moves that the search has tried.
            if !self.rules.is_minimax() {
                after_best = self.expected_returns(&after(position, before.action))?;
            }
        }
        let values = listed(after_played);
        let best_values = listed(after_best);
        let so_far = position.returns()[seat];
        let scaled = |earned: f32| self.rules.geometry.value_scale().to_value(earned - so_far);
        let loss = scaled(best_values[seat]) - scaled(values[seat]);
        // A move after which the game is over needs no proof.
        let is_next_exact = next.is_none_or(|next| next.exact.is_some());
        Ok(Judgement {
            value: values[seat],
            values,
            best: position.action_name(before.action),
            best_value: best_values[seat],
            best_values,
            exact: before.exact.is_some() && is_next_exact,
            mark: MARKS.iter().find(|(least, _)| loss >= *least).map(|&(_, mark)| mark),
            best_as_written: self
                .rules
                .notation
                .pgn_name(position, before.action)
                .unwrap_or_else(|| position.action_name(before.action)),
            best_line: line,
        })
    }
}
