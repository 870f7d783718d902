//! What the search asks of every position: whose turn it is, the legal actions, and the returns. It is read from Python
//! once, and checked.

use pyo3::{intern, prelude::*, types::PyBool};
use smallvec::SmallVec;
use spar_games::{Action, ReturnRange, Returns, Turn};

use super::{Facts, Fault, require};

/// `sparzero.CHANCE`
const CHANCE: i64 = -1;
/// How far probabilities may be from summing to one, and returns from their range, by rounding.
const TOLERANCE: f32 = 1e-4;

pub struct Summary {
    pub turn: Turn,
    /// The legal actions, or chance's outcomes, ascending.
    pub actions: SmallVec<[Action; 16]>,
    /// One for each of chance's outcomes.
    pub probabilities: Vec<f32>,
    /// Zero unless the game is over or has points along the way.
    pub returns: Returns,
}

/// Converts what a method has returned, or says what it should have been.
pub fn expect<'py, T: FromPyObjectOwned<'py>>(
    value: &Bound<'py, PyAny>,
    method: &str,
    expected: &str,
) -> Result<T, Fault> {
    value.extract().map_err(|_| wrong_type(value, method, expected))
}

#[cold]
pub fn wrong_type(value: &Bound<'_, PyAny>, method: &str, expected: &str) -> Fault {
    let shown: String = format!("{value:?}").chars().take(200).collect();
    Fault::Contract(format!("{method}() must give {expected}, and gives {shown}"))
}

impl Summary {
    /// Asks a position's Python object.
    pub fn read(facts: &Facts, object: &Bound<'_, PyAny>) -> Result<Self, Fault> {
        let py = object.py();
        let is_over = object.call_method0(intern!(py, "is_terminal"))?.is_truthy()?;
        let player = if is_over {
            None
        } else {
            let player = object.call_method0(intern!(py, "current_player"))?;
            Some(expect(&player, "current_player", "a player's number or sparzero.CHANCE")?)
        };
        let mut summary = Self::new(facts, player)?;
        match summary.turn {
            Turn::Seat(_) => {
                summary.read_actions(facts, &object.call_method0(intern!(py, "legal_actions"))?)?
            }
            Turn::Chance => summary.read_outcomes(&object.call_method0(intern!(py, "chance_outcomes"))?)?,
            Turn::Over => {}
        }
        if summary.has_returns(facts) {
            summary.returns = read_returns(facts, "returns", &object.call_method0(intern!(py, "returns"))?)?;
        }
        Ok(summary)
    }

    /// With no actions yet. `player` is None once the game is over.
    pub fn new(facts: &Facts, player: Option<i64>) -> Result<Self, Fault> {
        let turn = match player {
            None => Turn::Over,
            Some(CHANCE) => {
                require!(
                    facts.has_chance,
                    "it is chance's turn, and the method chance_outcomes() is missing"
                );
                Turn::Chance
            }
            Some(player) => Turn::Seat(checked_seat(facts, "current_player", player)?),
        };
        let returns = Returns::zero(facts.geometry.players);
        Ok(Self { turn, actions: SmallVec::new(), probabilities: Vec::new(), returns })
    }

    pub fn has_returns(&self, facts: &Facts) -> bool {
        self.turn == Turn::Over || facts.geometry.has_points
    }

    fn read_actions(&mut self, facts: &Facts, listed: &Bound<'_, PyAny>) -> Result<(), Fault> {
        let wrong = || wrong_type(listed, "legal_actions", "the numbers of the legal actions");
        let count = facts.geometry.actions();
        for item in listed.try_iter().map_err(|_| wrong())? {
            let item = item?;
            let action = item
                .extract::<i64>()
                .ok()
                .filter(|_| !item.is_exact_instance_of::<PyBool>())
                .ok_or_else(wrong)?;
            require!(
                (0..count as i64).contains(&action),
                "legal_actions() lists {action}, and with num_actions = {count} the actions are 0 to {}",
                count - 1
            );
            self.actions.push(Action(action as u16));
        }
        self.actions.sort_unstable();
        let listed_count = self.actions.len();
        // Two ways to one move may list it twice.
        self.actions.dedup();
        let is_mask = listed_count == count
            && self.actions.len() < count
            && self.actions.iter().all(|action| action.0 <= 1);
        require!(!is_mask, "legal_actions() must give the numbers of the legal actions, and not a mask");
        self.expect_an_action()
    }

    pub fn expect_an_action(&self) -> Result<(), Fault> {
        require!(
            !self.actions.is_empty(),
            "a player is to move and has no legal action; give it an action that passes, or end the game"
        );
        Ok(())
    }

    fn read_outcomes(&mut self, listed: &Bound<'_, PyAny>) -> Result<(), Fault> {
        let wrong = || {
            wrong_type(listed, "chance_outcomes", "pairs of an outcome from 0 to 65,535 and its probability")
        };
        let mut outcomes = Vec::new();
        for pair in listed.try_iter().map_err(|_| wrong())? {
            let pair = pair?;
            let read = || PyResult::Ok((pair.get_item(0)?.extract()?, pair.get_item(1)?.extract()?));
            outcomes.push(read().map_err(|_| wrong())?);
        }
        self.set_outcomes(outcomes)
    }

    /// Outcomes that cannot happen are dropped, and one that is listed several times gets the sum of its probabilities.
    pub fn set_outcomes(&mut self, mut outcomes: Vec<(u16, f32)>) -> Result<(), Fault> {
        outcomes.sort_unstable_by_key(|&(outcome, _)| outcome);
        let mut sum = 0.0;
        for (outcome, probability) in outcomes.into_iter().filter(|&(_, probability)| probability != 0.0) {
            require!(probability > 0.0, "chance_outcomes() gives {outcome} the probability {probability}");
            sum += f64::from(probability);
            match self.probabilities.last_mut() {
                Some(earlier) if self.actions.last() == Some(&Action(outcome)) => *earlier += probability,
                _ => {
                    self.actions.push(Action(outcome));
                    self.probabilities.push(probability);
                }
            }
        }
        require!(
            (sum - 1.0).abs() <= f64::from(TOLERANCE),
            "the probabilities of chance_outcomes() sum to {}, and not to 1; divide each by their sum",
            sum as f32
        );
        Ok(())
    }
}

pub fn checked_seat(facts: &Facts, method: &str, player: i64) -> Result<usize, Fault> {
    let players = facts.geometry.players;
    require!(
        (0..players as i64).contains(&player),
        "{method}() gives {player}, and with num_players = {players} the players are 0 to {}",
        players - 1
    );
    Ok(player as usize)
}

/// A finite number for each seat, in any range.
pub fn read_numbers(facts: &Facts, method: &str, listed: &Bound<'_, PyAny>) -> Result<Returns, Fault> {
    let players = facts.geometry.players;
    let read =
        || listed.try_iter()?.map(|number| number?.extract()).collect::<PyResult<SmallVec<[f32; 8]>>>();
    match read() {
        Ok(numbers) if numbers.len() == players && numbers.iter().all(|number| number.is_finite()) => {
            Ok(Returns::from_fn(players, |seat| numbers[seat]))
        }
        _ => Err(wrong_type(
            listed,
            method,
            &format!("a list with a finite number for each of the {players} players"),
        )),
    }
}

pub fn read_returns(facts: &Facts, method: &str, listed: &Bound<'_, PyAny>) -> Result<Returns, Fault> {
    checked_returns(facts, method, read_numbers(facts, method, listed)?)
}

pub fn checked_returns(facts: &Facts, method: &str, returns: Returns) -> Result<Returns, Fault> {
    let range = facts.geometry.returns;
    let (min, max) = range.bounds().unwrap_or((f32::MIN, f32::MAX));
    let slack = range.bounds().map_or(0.0, |_| TOLERANCE * max.abs().max(min.abs()));
    let is_in_range = returns.iter().all(|earned| (min - slack..=max + slack).contains(earned));
    let is_balanced = !range.is_zero_sum() || (returns[0] + returns[1]).abs() <= slack;
    let is_result = range != ReturnRange::WinDrawLoss || returns[0].fract() == 0.0;
    require!(
        is_in_range && is_balanced && is_result,
        "{method}() gives {:?}, and the game was taken to have {range}; mend it, or state the class's min_utility, \
         max_utility and zero_sum, and start a new run",
        &returns[..]
    );
    Ok(returns)
}
