//! The checks that every game must pass, run over random games.

use std::collections::HashSet;

use rand::{SeedableRng, rngs::Xoshiro256PlusPlus, seq::IteratorRandom};
use spar_encoding::{Batch, bits};

use crate::{Action, Game, Symmetry};

/// A broken promise of [`Game`], with moves from the start that show it.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{game}: {problem}, after the moves [{}]", moves.join(" "))]
pub struct Violation {
    /// The game's name.
    pub game: &'static str,
    /// What is wrong.
    pub problem: String,
    /// The names of the moves that lead there.
    pub moves: Vec<String>,
}

/// Plays `games` seeded random games of `G` and checks every position on the way.
pub fn check<G: Game>(games: usize) -> Result<(), Violation> {
    let violation = |problem, moves| Violation { game: G::NAME, problem, moves };
    check_constants::<G>().map_err(|problem| violation(problem, Vec::new()))?;
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    for _ in 0..games {
        let (mut game, mut moves) = (G::start(), Vec::new());
        loop {
            if let Err(problem) = check_position(&game, moves.len()) {
                return Err(violation(problem, moves));
            }
            let Some(action) = game.legal_actions().choose(&mut rng) else { break };
            moves.push(game.action_name(action));
            game.play(action);
        }
    }
    Ok(())
}

fn require(holds: bool, problem: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(problem.to_owned()) }
}

fn check_constants<G: Game>() -> Result<(), String> {
    require(G::GEOMETRY.is_supported(), "the geometry is beyond spar's limits")?;
    require(G::SYMMETRIES.first() == Some(&Symmetry::IDENTITY), "the first symmetry is not the identity")?;
    require(G::SYMMETRIES.iter().all(|s| s.fits(G::GEOMETRY)), "a symmetry needs a square board")?;
    require(G::start().outcome().is_none(), "the game is over before it starts")
}

fn check_position<G: Game>(game: &G, moves_made: usize) -> Result<(), String> {
    let actions: Vec<Action> = game.legal_actions().collect();
    require(moves_made <= G::MAX_MOVES, "the game outlasts MAX_MOVES")?;
    require(
        actions.is_empty() == game.outcome().is_some(),
        "legal actions must run out just as the game ends",
    )?;
    require(actions.is_sorted_by(|a, b| a < b), "the legal actions do not ascend")?;
    require(actions.iter().all(|a| a.index() < G::GEOMETRY.actions()), "an action is out of range")?;
    let names: HashSet<String> = actions.iter().map(|&action| game.action_name(action)).collect();
    require(names.len() == actions.len(), "two legal actions share a name")?;
    let plain =
        |name: &String| !name.is_empty() && !name.contains(|c: char| c.is_whitespace() || c.is_uppercase());
    require(names.iter().all(plain), "an action's name is empty, or has a space or a capital")?;
    if !actions.is_empty() {
        Batch::from_words(G::GEOMETRY, encoded(game).words().to_vec()).map_err(|error| error.to_string())?;
    }
    G::SYMMETRIES.iter().try_for_each(|&symmetry| {
        check_symmetry(game, &actions, symmetry).map_err(|problem| format!("{problem} under {symmetry:?}"))
    })
}

fn check_symmetry<G: Game>(game: &G, actions: &[Action], symmetry: Symmetry) -> Result<(), String> {
    let image = game.transformed(symmetry);
    let moved = |square| symmetry.square(square, G::GEOMETRY);
    require(image.outcome() == game.outcome(), "the outcome changes")?;
    require(image.to_move() == game.to_move(), "the player to move changes")?;
    require(
        (0..G::GEOMETRY.squares()).all(|s| image.owner(moved(s)) == game.owner(s)),
        "pieces are misplaced",
    )?;

    let mut images: Vec<Action> = actions.iter().map(|&a| G::transform_action(a, symmetry)).collect();
    for (&action, &action_image) in actions.iter().zip(&images) {
        require(image.legal_actions().any(|legal| legal == action_image), "a legal action becomes illegal")?;
        let (mut played, mut image_played) = (game.clone(), image.clone());
        played.play(action);
        image_played.play(action_image);
        require(played.transformed(symmetry) == image_played, "a move leads elsewhere")?;
    }
    images.sort();
    require(image.legal_actions().eq(images), "the legal actions differ")?;

    // Training moves the bits of the planes instead of encoding the transformed position.
    let mut expected = vec![0; G::GEOMETRY.input_words()];
    let (original, words) = (encoded(game), G::GEOMETRY.plane_words());
    for (from, to) in original.get(0).planes.chunks(words).zip(expected.chunks_mut(words)) {
        bits::of(from).take_while(|&s| s < G::GEOMETRY.squares()).for_each(|s| bits::set(to, moved(s)));
    }
    require(
        actions.is_empty() || encoded(&image).get(0).planes == expected,
        "the planes do not follow the board",
    )
}

fn encoded<G: Game>(game: &G) -> Batch {
    let mut batch = Batch::new(G::GEOMETRY);
    game.encode(&mut batch);
    batch
}
