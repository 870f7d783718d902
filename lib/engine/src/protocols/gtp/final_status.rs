//! Which stones are dead, and whether a game of Go is settled. The network's policy plays the position to its end several
//! times, and a point belongs to whoever mostly ends up with it.

use std::time::Instant;

use rand::seq::IndexedRandom;
use spar_games::{Position, Rules, notation::Stones};
use spar_model::BackendError;
use spar_search::Rng;

use super::as_go;
use crate::{Engine, SearchLimits};

const PLAYOUTS: usize = 24;
/// A point's fate counts as known if this share of the playouts agrees on it.
const CERTAIN_SHARE: f32 = 0.7;
/// A game is settled once this share of its points is known.
const SETTLED_SHARE: f32 = 0.95;

/// What GTP calls a stone at the end of a game.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Status {
    Alive,
    Dead,
    Seki,
}

pub(super) struct FinalStatus {
    rules: Rules,
    position: Position,
    /// For each point, the playouts in which it counted for Black, for White and for nobody.
    fates: Vec<[usize; 3]>,
    /// Black's margin in each playout.
    margins: Vec<f32>,
}

/// Draws each move from the network's policy. None if the deadline comes first.
fn play_out(
    engine: &mut Engine,
    mut position: Position,
    deadline: Option<Instant>,
    rng: &mut Rng,
) -> Result<Option<Position>, BackendError> {
    while position.outcome().is_none() {
        if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            return Ok(None);
        }
        let analysis = engine.think(&position, SearchLimits::counted(0, false), &|| false)?;
        // The engine's priors are softened to the square root of the policy.
        let drawn = analysis.moves.choose_weighted(rng, |root_move| root_move.prior.powi(2));
        assert!(
            position.play(drawn.map_or(analysis.action, |root_move| root_move.action)),
            "the search's moves are legal"
        );
    }
    Ok(Some(position))
}

impl FinalStatus {
    /// None if the deadline comes before the playouts are done.
    pub fn estimate(
        engine: &mut Engine,
        position: &Position,
        rules: &Rules,
        deadline: Option<Instant>,
    ) -> Result<Option<Self>, BackendError> {
        let mut status = Self {
            rules: *rules,
            position: position.clone(),
            fates: vec![[0; 3]; rules.geometry.squares()],
            margins: Vec::new(),
        };
        let mut start = position.clone();
        start.resume();
        let mut rng = spar_search::seeded(&[]);
        for _ in 0..PLAYOUTS {
            let Some(end) = play_out(engine, start.clone(), deadline, &mut rng)? else { return Ok(None) };
            for (point, fates) in status.fates.iter_mut().enumerate() {
                fates[end.territory(point).unwrap_or(2)] += 1;
            }
            status.margins.push(end.margin().unwrap_or(0.0));
        }
        Ok(Some(status))
    }

    /// The index in `fates` that most playouts agree on, if they do.
    fn known_fate(&self, point: usize) -> Option<usize> {
        self.fates[point].iter().position(|&count| count as f32 >= CERTAIN_SHARE * PLAYOUTS as f32)
    }

    fn neighbours(&self, point: usize) -> impl Iterator<Item = usize> + use<> {
        let size = self.rules.geometry.cols;
        let left = (!point.is_multiple_of(size)).then(|| point - 1);
        let right = Some(point + 1).filter(|next| !next.is_multiple_of(size));
        let below = Some(point + size).filter(|&next| next < size * size);
        [left, right, point.checked_sub(size), below].into_iter().flatten()
    }

    /// Each chain of stones, with its status.
    pub fn chains(&self) -> Vec<(Vec<usize>, Status)> {
        let mut is_seen = vec![false; self.fates.len()];
        let mut chains = Vec::new();
        for first in 0..self.fates.len() {
            let Some(seat) = self.position.owner_seat(first).filter(|_| !is_seen[first]) else { continue };
            is_seen[first] = true;
            let mut chain = vec![first];
            let mut next = 0;
            while let Some(&point) = chain.get(next) {
                for neighbour in
                    self.neighbours(point).filter(|&near| self.position.owner_seat(near) == Some(seat))
                {
                    if !std::mem::replace(&mut is_seen[neighbour], true) {
                        chain.push(neighbour);
                    }
                }
                next += 1;
            }
            chain.sort_unstable();
            let status = self.status_of(&chain, seat);
            chains.push((chain, status));
        }
        chains
    }

    fn status_of(&self, chain: &[usize], seat: usize) -> Status {
        let lost: usize = chain.iter().map(|&point| self.fates[point][1 - seat]).sum();
        let mut liberties = chain.iter().flat_map(|&point| self.neighbours(point));
        if lost as f32 >= CERTAIN_SHARE * (PLAYOUTS * chain.len()) as f32 {
            Status::Dead
        } else if liberties.any(|point| self.known_fate(point) == Some(2)) {
            Status::Seki
        } else {
            Status::Alive
        }
    }

    fn dead_stones(&self) -> Vec<usize> {
        self.chains()
            .into_iter()
            .filter(|(_, status)| *status == Status::Dead)
            .flat_map(|(chain, _)| chain)
            .collect()
    }

    /// Black's margin once the dead stones are taken off the board.
    pub fn margin_without_dead_stones(&self) -> Option<f32> {
        let dead = self.dead_stones();
        let mut stones = Stones::of(&self.position, &self.rules);
        for points in &mut stones.points {
            points.retain(|point| !dead.contains(point));
        }
        as_go(&self.rules)?.set_up(&stones, &self.rules).ok()?.start.margin()
    }

    /// Whether the player to move loses nothing if the game ends now. Unless `dead_stones_are_removed`, they count as alive.
    pub fn can_end(&self, dead_stones_are_removed: bool) -> bool {
        let seat = self.position.to_move().seat();
        let for_mover = |margin: f32| if seat == 0 { margin } else { -margin };
        let has_stones_to_capture =
            self.dead_stones().iter().any(|&point| self.position.owner_seat(point) != Some(seat));
        let counted = match dead_stones_are_removed {
            true => self.margin_without_dead_stones(),
            false => self.position.margin().filter(|_| !has_stones_to_capture),
        };
        let Some(counted) = counted.map(for_mover) else { return false };
        let known = (0..self.fates.len()).filter_map(|point| self.known_fate(point)).count();
        let mut played_out: Vec<f32> = self.margins.iter().copied().map(for_mover).collect();
        played_out.sort_by(f32::total_cmp);
        let keeps_the_result = counted > 0.0 || played_out.iter().all(|&margin| margin < 0.0);
        known as f32 >= SETTLED_SHARE * self.fates.len() as f32
            && counted >= played_out[PLAYOUTS / 2]
            && keeps_the_result
    }
}
