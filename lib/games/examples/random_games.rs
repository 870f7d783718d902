//! Prints seeded random games of a built-in general game, for `tests/test_open_spiel_chance.py`:
//! `random_games GAME COUNT`.
//!
//! Each line is one turn as JSON. On chance's turn it has the `outcomes` with their probabilities, and the one that is
//! `drawn`. Otherwise it has every position that the mover's actions can `reach` before somebody else acts, and the
//! index of the one that is `chosen`. The next game begins once a position is over.

use std::{
    collections::{BTreeMap, HashSet},
    env,
    error::Error,
    io::{self, BufWriter, Write},
};

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use serde_json::{Value, json};
use spar_games::{
    GeneralGame, GeneralGameVisitor, Position, Rules, Turn, after,
    general::{GeneralDefinition, split_options},
    visit_builtin_general,
};

struct Finder<'a> {
    game: &'a str,
    found: Result<Rules, Box<dyn Error>>,
}

fn set_up<G: GeneralGame>(options: &str) -> Result<Rules, Box<dyn Error>> {
    Ok(Rules::new(GeneralDefinition::<G>::new(options)?)?)
}

impl GeneralGameVisitor for Finder<'_> {
    fn visit<G: GeneralGame>(&mut self) {
        let (name, options) = split_options(self.game);
        if name == G::NAME {
            self.found = set_up::<G>(options);
        }
    }
}

fn describe(position: &Position) -> Value {
    let turn = match position.turn() {
        Turn::Seat(seat) => json!(seat),
        Turn::Chance => json!("chance"),
        Turn::Over => json!("over"),
    };
    json!({ "text": position.text(), "turn": turn, "returns": *position.returns() })
}

fn ends_of_turn(start: &Position) -> Vec<Position> {
    let mut ends = Vec::new();
    let mut seen = HashSet::new();
    let mut unexpanded = vec![start.clone()];
    while let Some(position) = unexpanded.pop() {
        for next in position.legal_actions().map(|action| after(&position, action)) {
            if seen.insert(next.clone()) {
                if next.turn() == start.turn() { unexpanded.push(next) } else { ends.push(next) }
            }
        }
    }
    ends
}

fn play_turn(position: &mut Position, rng: &mut impl RngExt) -> Value {
    let before = position.clone();
    if let Some(drawn) = position.play_chance(rng) {
        let named = |(outcome, probability)| (before.action_name(outcome), probability);
        let outcomes: BTreeMap<String, f32> = before.chance_outcomes().map(named).collect();
        return json!({ "outcomes": outcomes, "drawn": before.action_name(drawn), "after": describe(position) });
    }
    let mut ends = ends_of_turn(position);
    let reach: Vec<Value> = ends.iter().map(describe).collect();
    let chosen = rng.random_range(0..ends.len());
    *position = ends.swap_remove(chosen);
    json!({ "reach": reach, "chosen": chosen })
}

fn main() -> Result<(), Box<dyn Error>> {
    let [_, game, count] = &env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: random_games GAME COUNT".into());
    };
    let mut finder = Finder { game, found: Err(format!("{game} is no built-in general game").into()) };
    visit_builtin_general(&mut finder);
    let rules = finder.found?;
    let mut output = BufWriter::new(io::stdout().lock());
    for seed in 0..count.parse()? {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut position = rules.start();
        while position.turn() != Turn::Over {
            writeln!(output, "{}", play_turn(&mut position, &mut rng))?;
        }
    }
    Ok(output.flush()?)
}
