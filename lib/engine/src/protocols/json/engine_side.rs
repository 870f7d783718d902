//! Answers requests with a model's move, its policy and each seat's value.

use std::{
    collections::BTreeMap,
    io::{BufRead, Write},
};

use anyhow::Result;
use serde::Serialize;
use serde_json::value::RawValue;
use spar_games::{
    Position, Returns, Rules, Turn,
    notation::{self, Cause},
};

use super::request::{Members, Request};
use crate::{Analysis, Engine, PositionWithPass, SearchLimitArgs, protocols::lines};

/// Room for the longest game, of 100,000 moves, with names of 36 letters.
const MAX_LINE_BYTES: u64 = 4 << 20;
/// The legal moves that an error's text names. That is enough for the rolls of two dice.
const MAX_NAMED_MOVES: usize = 36;

#[derive(Serialize)]
struct Answer<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a RawValue>,
    #[serde(flatten)]
    reply: Reply,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Reply {
    Move { r#move: String, seat: usize, policy: BTreeMap<String, f32>, values: Vec<f32> },
    Chance { error: &'static str, outcomes: BTreeMap<String, f32> },
    Over { error: &'static str, returns: Vec<f32> },
    Illegal { error: String, legal: Vec<String> },
    Invalid { error: String },
}

impl Reply {
    /// The refusal of a move or an outcome, with those that would do in its place.
    fn illegal(cause: &Cause, position: &Position) -> Self {
        let legal: Vec<String> =
            position.legal_actions().map(|action| position.action_name(action)).collect();
        if legal.is_empty() {
            return Self::Invalid { error: cause.to_string() };
        }
        let kind = if position.turn() == Turn::Chance { "outcomes" } else { "legal moves" };
        let (named, others) = legal.split_at(legal.len().min(MAX_NAMED_MOVES));
        let more = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
        Self::Illegal { error: format!("{cause}; the {kind} are {}{more}", named.join(", ")), legal }
    }
}

/// The moves of the last request, and where they led.
struct Line {
    start: Option<String>,
    moves: Vec<String>,
    end: PositionWithPass,
}

struct Session {
    rules: Rules,
    engine: Engine,
    flags: SearchLimitArgs,
    /// A controller sends a game again after each move. Replaying a long one would take longer than searching.
    last: Option<Line>,
}

/// Answers each line that is not blank, until the input ends.
pub fn serve(
    rules: Rules,
    engine: Engine,
    flags: SearchLimitArgs,
    input: impl BufRead,
    mut output: impl Write,
) -> Result<()> {
    let mut session = Session { rules, engine, flags, last: None };
    for line in lines::read_up_to(input, MAX_LINE_BYTES) {
        let answer = match line.as_deref().map(str::trim) {
            Some("") => continue,
            Some(line) => session.answer(line)?,
            None => {
                let error = format!("the line is longer than {} MiB", MAX_LINE_BYTES >> 20);
                Answer { id: None, reply: Reply::Invalid { error } }
            }
        };
        let mut bytes = serde_json::to_vec(&answer)?;
        bytes.push(b'\n');
        output.write_all(&bytes)?;
        output.flush()?;
    }
    Ok(())
}

impl Session {
    /// Fails only if the network cannot be run.
    fn answer<'a>(&mut self, line: &'a str) -> Result<Answer<'a>> {
        let mut members = Members::parse(line);
        let id = members.as_mut().ok().and_then(Members::take_id);
        let reply = match members.and_then(Members::into_request) {
            Ok(Request { position, moves, sims }) => match self.replay(position, moves) {
                Ok(end) => self.reply(&end, sims)?,
                Err(refusal) => refusal,
            },
            Err(error) => Reply::Invalid { error },
        };
        Ok(Answer { id, reply })
    }

    fn replay(&mut self, start: Option<String>, moves: Vec<String>) -> Result<Position, Reply> {
        let known = self.last.take().filter(|last| last.start == start && moves.starts_with(&last.moves));
        let (mut board, played) = match (known, &start) {
            (Some(last), _) => (last.end, last.moves.len()),
            (None, Some(text)) => {
                let position = notation::parse_position(text, &self.rules)
                    .map_err(|cause| Reply::Invalid { error: cause.to_string() })?;
                notation::check_komi_of(&position, &self.rules).map_err(|error| Reply::Invalid { error })?;
                (PositionWithPass::new(position), 0)
            }
            (None, None) => (PositionWithPass::new(self.rules.start()), 0),
        };
        for (index, name) in moves.iter().enumerate().skip(played) {
            board.position.resume();
            match notation::parse_word(&board.position, name) {
                Some(action) => board = board.after(action),
                None if board.is_pass_due(&self.rules) && name.eq_ignore_ascii_case("pass") => {
                    board.pass_pending = false;
                }
                None => {
                    let cause = notation::why_illegal(&board.position, index, name);
                    return Err(Reply::illegal(&cause, &board.position));
                }
            }
        }
        let position = board.position.clone();
        self.last = Some(Line { start, moves, end: board });
        Ok(position)
    }

    fn reply(&mut self, position: &Position, sims: Option<u32>) -> Result<Reply> {
        let seat = match position.turn() {
            Turn::Seat(seat) => seat,
            Turn::Chance => {
                let named = |(outcome, probability)| (position.action_name(outcome), probability);
                let error = "it is chance's turn; draw one of the outcomes, and add it to the moves";
                return Ok(Reply::Chance {
                    error,
                    outcomes: position.chance_outcomes().map(named).collect(),
                });
            }
            Turn::Over => {
                return Ok(Reply::Over { error: "the game is over", returns: listed(position.returns()) });
            }
        };
        let limits = SearchLimitArgs { sims, ..SearchLimitArgs::default() }.or(self.flags).limits();
        let analysis = self.engine.think_afresh(position, limits)?;
        Ok(Reply::Move {
            r#move: position.action_name(analysis.action),
            seat,
            policy: policy(position, &analysis),
            values: listed(analysis.returns),
        })
    }
}

/// Adding zero turns -0.0 into 0.0.
fn listed(returns: Returns) -> Vec<f32> {
    returns.iter().map(|earned| earned + 0.0).collect()
}

/// Each legal action's share of the visits. With no visits it is the network's policy, and the solver's move gets all.
fn policy(position: &Position, analysis: &Analysis) -> BTreeMap<String, f32> {
    if analysis.moves.is_empty() {
        let certain = |action| (position.action_name(action), f32::from(action == analysis.action));
        return position.legal_actions().map(certain).collect();
    }
    let visits = analysis.simulations();
    let shares = analysis.moves.iter().map(|root_move| {
        let share = if visits == 0 { root_move.prior } else { root_move.visits as f32 / visits as f32 };
        (position.action_name(root_move.action), share)
    });
    let unsearched = position.legal_actions().map(|action| (position.action_name(action), 0.0));
    let mut policy: BTreeMap<_, _> = unsearched.collect();
    policy.extend(shares);
    policy
}
