//! Prints seeded random games of a built-in game without chance, for `tests/test_go_and_chess_rules.py`:
//! `random_moves GAME COUNT`.
//!
//! Each line is one game as JSON. It has the `legal` moves before each of its `moves`, how it ends, and its `file`.

use std::{
    env,
    error::Error,
    io::{self, BufWriter, Write},
};

use rand::{SeedableRng, rngs::Xoshiro256PlusPlus, seq::IteratorRandom};
use serde_json::{Value, json};
use spar_games::{
    Rules, Turn, builtin_rules,
    notation::{Format, WrittenGame, write_game},
};

/// Every other game keeps to the candidate actions. In Go, the others also fill their own eyes.
fn play_game(rules: &Rules, seed: u64) -> Result<Value, Box<dyn Error>> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut game = WrittenGame::starting_at(rules.start());
    let mut position = rules.start();
    let mut legal = Vec::new();
    let mut moves = Vec::new();
    while position.turn() != Turn::Over {
        let names = Vec::from_iter(position.legal_actions().map(|action| position.action_name(action)));
        legal.push(names.join(" "));
        let action = if seed.is_multiple_of(2) {
            position.candidate_actions().choose(&mut rng)
        } else {
            position.legal_actions().choose(&mut rng)
        };
        let action = action.ok_or("there is no move")?;
        moves.push(position.action_name(action));
        game.moves.push(action);
        assert!(position.play(action));
    }
    let format = if rules.notation.stones().is_some() { Format::Sgf } else { Format::Pgn };
    Ok(json!({
        "legal": legal,
        "moves": moves,
        "end": position.position_text(),
        "returns": *position.returns(),
        "margin": position.margin(),
        "file": write_game(&game, rules, format)?,
    }))
}

fn main() -> Result<(), Box<dyn Error>> {
    let [_, name, count] = &env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: random_moves GAME COUNT".into());
    };
    let rules = builtin_rules().into_iter().find(|rules| rules.name == name).ok_or("no such game")?;
    let mut output = BufWriter::new(io::stdout().lock());
    for seed in 0..count.parse()? {
        writeln!(output, "{}", play_game(&rules, seed)?)?;
    }
    Ok(output.flush()?)
}
