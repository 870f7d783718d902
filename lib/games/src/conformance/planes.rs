//! Whether the planes say all that matters: positions that the network cannot tell apart must play alike.

use std::{
    collections::{HashMap, hash_map::Entry},
    hash::{DefaultHasher, Hash, Hasher},
};

use super::{Fault, after, caught, names, position::encoded};
use crate::{Action, Game};

/// Bounds the memory, at about a hundred bytes each and their lines.
const MAX_SIGHTINGS: usize = 200_000;

/// The first line that led to each set of planes.
#[derive(Default)]
pub(super) struct Sightings(HashMap<Vec<u64>, Vec<Action>>);

/// The legal moves, and what each leads to, from the mover's side.
fn future<G: Game>(game: &G) -> u64 {
    let mut hasher = DefaultHasher::new();
    for action in game.legal_actions() {
        let next = after(game, action);
        match next.outcome() {
            Some(outcome) => (action, outcome.value_for(game.to_move()) as i8).hash(&mut hasher),
            None => (action, next.to_move() == game.to_move(), encoded(&next).words()).hash(&mut hasher),
        }
    }
    hasher.finish()
}

impl Sightings {
    pub fn add<G: Game>(&mut self, game: &G, line: &[Action]) -> Result<(), Fault> {
        let has_room = self.0.len() < MAX_SIGHTINGS;
        let compare = || {
            if game.outcome().is_some() {
                return Ok(());
            }
            let earlier = match self.0.entry(encoded(game).get(0).planes.to_vec()) {
                Entry::Occupied(earlier) => earlier.into_mut(),
                Entry::Vacant(place) => {
                    if has_room {
                        place.insert(line.to_vec());
                    }
                    return Ok(());
                }
            };
            let twin = earlier.iter().fold(G::start(), |game, &action| after(&game, action));
            if twin == *game || future(&twin) == future(game) {
                return Ok(());
            }
            Err(format!(
                "the planes omit part of the state: they are the same as after [{}], where the moves or their results \
                 differ; add a plane for what differs, from the side of the player to move",
                names::<G>(earlier).join(" ")
            ))
        };
        caught(compare).map_err(|problem| (problem, line.to_vec()))
    }

    /// Two random games hardly ever meet, so this also tries each line's last moves in another order, and its last
    /// but one replaced by the last: near misses are where omitted state shows.
    pub fn along<G: Game>(&mut self, actions: &[Action]) -> Result<(), Fault> {
        let mut games = vec![G::start()];
        for (made, &action) in actions.iter().enumerate() {
            games.push(after(&games[made], action));
            self.add(&games[made + 1], &actions[..=made])?;
            let Some(back) = made.checked_sub(2) else { continue };
            let [first, second, third] = [actions[back], actions[back + 1], action];
            for ending in [&[third, second, first][..], &[first, third], &[second, first, third]] {
                let play = |game: G, &action: &Action| {
                    game.legal_actions().any(|legal| legal == action).then(|| after(&game, action))
                };
                let line = [&actions[..back], ending].concat();
                let end = caught(|| Ok(ending.iter().try_fold(games[back].clone(), play)));
                if let Some(game) = end.map_err(|problem| (problem, line.clone()))? {
                    self.add(&game, &line)?;
                }
            }
        }
        Ok(())
    }
}
