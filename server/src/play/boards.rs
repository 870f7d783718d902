//! From one position, its moves and its search to what the browser draws.

use spar_api::{Board, Candidate, Drawing, DrawnCell, Move, Opinion};
use spar_games::{Action, Layout, Picture, Player, Position, Returns, Rules, SearchRecord, Turn};

use super::look::css_colour;

/// More would not be seen on a board.
const MAX_CANDIDATES: usize = 12;

/// The seat to move. On chance's turn and at the end of a general game it is 0.
pub fn mover(position: &Position) -> usize {
    position.turn().seat().unwrap_or_else(|| usize::from(position.to_move() == Player::Second))
}

/// `last_outcome` is chance's latest outcome before this position.
pub fn board(rules: &Rules, position: &Position, last_outcome: Option<Move>) -> Board {
    let piece = |square| position.owner_seat(square).map_or('.', |seat| char::from(b'0' + seat as u8));
    let turn = position.turn();
    let picture = position.picture().map(drawing);
    Board {
        squares: (0..rules.geometry.squares()).map(piece).collect(),
        to_move: mover(position) as u8,
        result: position.outcome().map(|outcome| outcome.value_for(Player::First) as i8),
        is_chance: turn == Turn::Chance,
        returns: (turn == Turn::Over || rules.geometry.has_points).then(|| position.returns().to_vec()),
        last_outcome,
        text: if picture.is_none() { position.text() } else { None },
        picture,
    }
}

fn drawing(picture: Picture) -> Drawing {
    let (layout, cols) = match picture.layout {
        Layout::Grid { cols } => ("grid", Some(cols)),
        Layout::Backgammon => ("backgammon", None),
        other => unreachable!("the page cannot draw {other:?}"),
    };
    let cells = picture.cells.into_iter().map(|cell| DrawnCell {
        piece: cell.piece,
        count: (cell.count > 1).then_some(cell.count),
        label: (!cell.label.is_empty()).then_some(cell.label),
        colour: cell.colour.map(css_colour),
        territory: cell.territory,
    });
    Drawing {
        layout: layout.into(),
        cols,
        cells: cells.collect(),
        dice: picture.dice.into_iter().map(u32::from).collect(),
        seat_notes: picture.seat_notes,
        caption: picture.caption,
    }
}

fn named(position: &Position, action: Action, probability: Option<f32>) -> Move {
    let footprint = position.footprint(action);
    let name = position.action_name(action);
    Move { action: action.0, name, from: footprint.from, to: footprint.to, probability }
}

/// A legal action, or on chance's turn one of its outcomes.
pub fn describe(position: &Position, action: Action) -> Move {
    let outcome = position.chance_outcomes().find(|&(outcome, _)| outcome == action);
    named(position, action, outcome.map(|(_, probability)| probability))
}

pub fn legal_moves(position: &Position) -> Vec<Move> {
    if position.turn() == Turn::Chance {
        let outcomes = position.chance_outcomes();
        return outcomes.map(|(outcome, probability)| named(position, outcome, Some(probability))).collect();
    }
    position.legal_actions().map(|action| named(position, action, None)).collect()
}

/// The mover's expected final return in the game's units, from its value on the network's scale.
pub fn expected_return(rules: &Rules, position: &Position, value: f32) -> f32 {
    position.returns()[mover(position)] + rules.geometry.value_scale().to_return(value)
}

/// What the mover's value tells of each seat's final return: of another seat's, only in a zero-sum game.
pub fn known_returns(rules: &Rules, position: &Position, value: f32) -> Vec<Option<f32>> {
    let own = expected_return(rules, position, value);
    let others = rules.geometry.returns.is_zero_sum().then_some(0.0 - own);
    let mover = mover(position);
    (0..rules.players()).map(|seat| if seat == mover { Some(own) } else { others }).collect()
}

/// `value` is for the player to move, and the weights need not add up to 1. Without `returns`, they follow from it.
pub fn opinion(
    rules: &Rules,
    position: &Position,
    value: f32,
    returns: Option<Returns>,
    mut weights: Vec<(Action, f32)>,
) -> Opinion {
    let total: f32 = weights.iter().map(|(_, weight)| weight).sum();
    weights.sort_by(|a, b| b.1.total_cmp(&a.1));
    let shares = weights.into_iter().map(|(action, weight)| (action, weight / total));
    let policy = shares.filter(|&(_, share)| share >= 0.005).take(MAX_CANDIDATES);
    let is_negated = rules.geometry.returns.is_zero_sum() && mover(position) == 1;
    Opinion {
        value: if is_negated { 0.0 - value } else { value },
        returns: match returns {
            Some(returns) => returns.iter().copied().map(Some).collect(),
            None => known_returns(rules, position, value),
        },
        policy: policy
            .map(|(action, share)| Candidate { choice: describe(position, action), share })
            .collect(),
    }
}

pub fn recorded_opinion(rules: &Rules, position: &Position, search: &SearchRecord) -> Opinion {
    let weights = search.weights().iter().map(|&(action, weight)| (action, f32::from(weight)));
    opinion(rules, position, search.value(), None, weights.collect())
}
