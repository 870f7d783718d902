//! The positions of a batched game. Each is a row of the game's arrays, kept as bytes.
//!
//! A move is only noted at first. When any position that waits is asked about, all those that wait on that thread are
//! computed in one call to Python.

use std::{
    cell::RefCell,
    ptr,
    sync::{Arc, OnceLock, Weak},
};

use parking_lot::Mutex;
use pyo3::{
    buffer::{Element, PyBuffer},
    prelude::*,
    types::PyBytes,
};
use spar_games::{Action, Returns, Turn};

use super::{
    Fault, Game, Line, observation,
    summary::{Summary, checked_returns},
};
use crate::{threads::attach, watchdog};

thread_local! {
    /// The rows whose moves were noted on this thread, and may not have been computed yet.
    static WAITING: RefCell<Vec<Weak<Row>>> = const { RefCell::new(Vec::new()) };
}

pub struct Row {
    game: &'static Game,
    /// The move that leads here. None for a position that was handed in.
    origin: Option<Move>,
    computed: OnceLock<Computed>,
    /// The rows after each move from here that are still in use, so that playing it again computes nothing.
    children: Mutex<Vec<(Action, Weak<Row>)>>,
}

struct Move {
    /// The bytes of the position before it.
    before: Arc<[u8]>,
    action: Action,
    line: Line,
}

pub struct Computed {
    bytes: Arc<[u8]>,
    pub summary: Summary,
    /// `[input_words]`, and zero unless a seat is to move.
    pub inputs: Box<[u64]>,
}

impl Row {
    /// The position with these bytes.
    pub fn read(game: &'static Game, bytes: &Bound<'_, PyAny>) -> Result<Arc<Self>, Fault> {
        let computed = advance(game, bytes, 1, None)?.remove(0);
        Ok(Arc::new(Self { game, origin: None, computed: computed.into(), children: Mutex::default() }))
    }

    /// The position after an action. `line` ends with that.
    pub fn after(&self, action: Action, line: &Line) -> Arc<Self> {
        let before = self.computed().bytes.clone();
        let mut children = self.children.lock();
        children.retain(|(_, child)| child.strong_count() > 0);
        let known = children.iter().find(|(other, _)| *other == action);
        if let Some(child) = known.and_then(|(_, child)| child.upgrade()) {
            return child;
        }
        let origin = Some(Move { before, action, line: line.clone() });
        let child =
            Arc::new(Self { game: self.game, origin, computed: OnceLock::new(), children: Mutex::default() });
        children.push((action, Arc::downgrade(&child)));
        WAITING.with_borrow_mut(|waiting| waiting.push(Arc::downgrade(&child)));
        child
    }

    pub fn is_computed(&self) -> bool {
        self.computed.get().is_some()
    }

    #[inline]
    pub fn computed(&self) -> &Computed {
        if !self.is_computed() {
            self.compute_with_those_waiting();
        }
        self.computed.get().expect("it has just been computed")
    }

    pub fn object<'py>(&self, py: Python<'py>) -> Bound<'py, PyAny> {
        PyBytes::new(py, &self.computed().bytes).into_any()
    }

    fn compute_with_those_waiting(&self) {
        let waiting = Vec::from_iter(WAITING.take().iter().filter_map(Weak::upgrade));
        let is_companion =
            |row: &&Self| ptr::eq(row.game, self.game) && !ptr::eq(*row, self) && !row.is_computed();
        let mut rows = vec![self];
        rows.extend(waiting.iter().map(Arc::as_ref).filter(is_companion));
        attach(|py| {
            let watch = watchdog::watch(self.game, &self.origin().line);
            let Err(fault) = compute(py, &rows) else { return };
            drop(watch);
            // Computing them one at a time finds the moves that lead to the fault.
            for row in &rows {
                self.game.ask(&row.origin().line, |py| compute(py, &[row]));
            }
            self.game.fail(py, fault, &self.origin().line)
        });
    }

    fn origin(&self) -> &Move {
        self.origin.as_ref().expect("a position that was handed in is computed at once")
    }
}

fn compute(py: Python<'_>, rows: &[&Row]) -> Result<(), Fault> {
    let before = Vec::from_iter(rows.iter().map(|row| &row.origin().before[..])).concat();
    let actions = rows.iter().map(|row| row.origin().action.0).collect();
    let results = advance(rows[0].game, &PyBytes::new(py, &before), rows.len(), Some(actions))?;
    for (row, computed) in rows.iter().zip(results) {
        // Another thread may have computed it meanwhile.
        let _ = row.computed.set(computed);
    }
    Ok(())
}

/// What `advance` returns. Python has checked that each array has a row of the right size for each position.
#[derive(FromPyObject)]
struct Answer<'py> {
    rows: Bound<'py, PyBytes>,
    is_terminal: PyBuffer<u8>,
    players: PyBuffer<i64>,
    legal: PyBuffer<u8>,
    probabilities: PyBuffer<f32>,
    returns: PyBuffer<f32>,
    observations: PyBuffer<f32>,
}

/// An array with a row for each position.
struct Table<T> {
    numbers: Vec<T>,
    width: usize,
}

impl<T: Element> Table<T> {
    fn new(py: Python<'_>, buffer: &PyBuffer<T>, count: usize) -> PyResult<Self> {
        Ok(Self { numbers: buffer.to_vec(py)?, width: buffer.item_count() / count })
    }

    fn row(&self, index: usize) -> &[T] {
        &self.numbers[index * self.width..][..self.width]
    }
}

/// Plays an action in each of `count` positions, or none, and reads the positions that result.
fn advance(
    game: &Game,
    before: &Bound<'_, PyAny>,
    count: usize,
    actions: Option<Vec<u16>>,
) -> Result<Vec<Computed>, Fault> {
    let py = before.py();
    let facts = &game.facts;
    let method = game.methods.advance.as_ref().expect("only a batched game has rows");
    let answer: Answer<'_> = method.bind(py).call1((before, actions))?.extract()?;
    let is_terminal = answer.is_terminal.to_vec(py)?;
    let players = answer.players.to_vec(py)?;
    let legal = Table::new(py, &answer.legal, count)?;
    let probabilities = Table::new(py, &answer.probabilities, count)?;
    let returns = Table::new(py, &answer.returns, count)?;
    let observations = Table::new(py, &answer.observations, count)?;
    let rows = answer.rows.as_bytes();

    let read = |(index, bytes): (usize, &[u8])| {
        let mut summary = Summary::new(facts, (is_terminal[index] == 0).then_some(players[index]))?;
        let mut inputs = vec![0; facts.geometry.input_words()].into_boxed_slice();
        match summary.turn {
            Turn::Seat(seat) => {
                let is_legal = (0..).zip(legal.row(index)).filter(|&(_, &flag)| flag != 0);
                summary.actions.extend(is_legal.map(|(action, _)| Action(action)));
                summary.expect_an_action()?;
                if !facts.observation_shape.is_empty() {
                    observation::pack(facts, observations.row(index), seat, &mut inputs)?;
                }
            }
            Turn::Chance => summary
                .set_outcomes((0..=u16::MAX).zip(probabilities.row(index).iter().copied()).collect())?,
            Turn::Over => {}
        }
        if summary.has_returns(facts) {
            let earned = Returns::from_fn(facts.geometry.players, |seat| returns.row(index)[seat]);
            summary.returns = checked_returns(facts, "returns", earned)?;
        }
        Ok(Computed { bytes: bytes.into(), summary, inputs })
    };
    rows.chunks(rows.len() / count).enumerate().map(read).collect()
}
