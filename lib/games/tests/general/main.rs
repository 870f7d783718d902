//! General games: the adapter, the conformance check, and the rules of the built-in ones.

mod adapter;
mod backgammon;
mod chess;
mod conformance;
mod faulty;
mod game_2048;
mod go;
mod manual;
mod options;
mod pig;
mod reversi3;

use spar_games::{GeneralGame, Position, Rules, general::GeneralDefinition};

fn rules<G: GeneralGame>(options: &str) -> Rules {
    Rules::new(GeneralDefinition::<G>::new(options).unwrap()).unwrap()
}

/// The position after some named actions and outcomes.
fn after_names(start: &Position, names: &str) -> Position {
    let mut position = start.clone();
    for name in names.split_whitespace() {
        let action =
            position.parse_action(name).unwrap_or_else(|| panic!("{name} is illegal in {position:?}"));
        assert!(position.play(action));
    }
    position
}

/// The names of the legal actions, in alphabetical order.
fn legal_names(position: &Position) -> Vec<String> {
    let mut names: Vec<String> =
        position.legal_actions().map(|action| position.action_name(action)).collect();
    names.sort();
    names
}
