//! The evaluation cache: remembers a network's outputs, so that a position is not evaluated again in any of its symmetries.
//!
//! It also does the work of keeping a tree from move to move, which Gumbel search cannot.

mod key;

use spar_encoding::{Encoded, Geometry, NetworkOutput, bits};
use spar_games::{Action, Rules};

pub use self::key::CacheKey;
use self::key::{PositionHasher, SYMMETRIES};

/// Room for each output, on average. Longer ones are evicted sooner.
const FLOATS_PER_ENTRY: usize = 12;

#[derive(Clone, Copy, Default)]
struct Slot {
    hash: u64,
    /// The floats written up to the end of its output. 0 in an empty slot.
    end: u64,
}

/// One thread's most recent evaluations, for any number of models.
pub struct EvaluationCache {
    geometry: Geometry,
    hasher: PositionHasher,
    /// Where each symmetry sends each action.
    actions: Vec<[u16; SYMMETRIES]>,
    slots: Vec<Slot>,
    /// Each output's values, followed by its logits in the canonical order. Its length is a power of two.
    ring: Vec<f32>,
    written: u64,
    /// Scratch: the places of a position's legal actions in the canonical order, the same sorted, and a hit's output.
    places: Vec<u16>,
    sorted: Vec<u16>,
    output: Vec<f32>,
}

impl EvaluationCache {
    /// Room for about this many evaluations, at 80 bytes each.
    pub fn new(rules: &Rules, entries: usize) -> Self {
        let geometry = rules.geometry;
        let symmetry = |index: usize| rules.symmetries[index % rules.symmetries.len()];
        let actions: Vec<[u16; SYMMETRIES]> = (0..geometry.actions())
            .map(|action| {
                std::array::from_fn(|s| rules.transform_action(Action(action as u16), symmetry(s)).0)
            })
            .collect();
        Self {
            geometry,
            hasher: PositionHasher::new(rules, &actions),
            slots: vec![Slot::default(); entries.next_power_of_two()],
            ring: vec![
                0.0;
                (entries * FLOATS_PER_ENTRY)
                    .max(geometry.values() + geometry.actions())
                    .next_power_of_two()
            ],
            actions,
            written: 0,
            places: Vec::new(),
            sorted: Vec::new(),
            output: Vec::new(),
        }
    }

    /// The memory of a cache with room for this many evaluations.
    pub fn bytes(entries: usize) -> usize {
        entries.next_power_of_two() * size_of::<Slot>()
            + (entries * FLOATS_PER_ENTRY).next_power_of_two() * size_of::<f32>()
    }

    /// The key of a position. `model` is any number that tells the model from the others.
    pub fn key(&self, model: u64, position: Encoded<'_>) -> CacheKey {
        self.hasher.key(model, position)
    }

    /// What was put in for this position or a mirror image of it, with the logits in this position's order.
    pub fn get(&mut self, key: CacheKey, position: Encoded<'_>) -> Option<NetworkOutput<'_>> {
        let slot = self.slots[self.slot(key)];
        if slot.hash != key.hash || slot.end == 0 {
            return None;
        }
        self.rank_actions(key, position);
        let values = self.geometry.values();
        let start = slot.end.checked_sub((values + self.places.len()) as u64)?;
        if self.written - start > self.ring.len() as u64 {
            return None;
        }
        let at = |offset: usize| self.ring[(start as usize + offset) & (self.ring.len() - 1)];
        self.output.clear();
        self.output.extend((1..values).map(at));
        self.output.extend(self.places.iter().map(|&place| at(values + usize::from(place))));
        let (other_values, logits) = self.output.split_at(values - 1);
        Some(NetworkOutput { value: at(0), other_values, logits })
    }

    /// Remembers the network's output for a position.
    pub fn put(&mut self, key: CacheKey, position: Encoded<'_>, output: NetworkOutput<'_>) {
        self.rank_actions(key, position);
        let start = self.written as usize;
        let mask = self.ring.len() - 1;
        let values = self.geometry.values();
        for (offset, value) in output.values().enumerate() {
            self.ring[(start + offset) & mask] = value;
        }
        for (&place, &logit) in self.places.iter().zip(output.logits) {
            self.ring[(start + values + usize::from(place)) & mask] = logit;
        }
        self.written += (values + self.places.len()) as u64;
        let slot = self.slot(key);
        self.slots[slot] = Slot { hash: key.hash, end: self.written };
    }

    fn slot(&self, key: CacheKey) -> usize {
        key.hash as usize & (self.slots.len() - 1)
    }

    /// Sets `places` to the rank of each legal action among the legal actions of the canonical form.
    fn rank_actions(&mut self, key: CacheKey, position: Encoded<'_>) {
        self.places.clear();
        self.places.extend(bits::of(position.legal).map(|action| self.actions[action][key.symmetry]));
        if self.geometry.actions() <= 64 {
            let images = self.places.iter().fold(0_u64, |images, image| images | 1 << image);
            for image in &mut self.places {
                *image = (images & !(u64::MAX << *image)).count_ones() as u16;
            }
        } else {
            self.sorted.clone_from(&self.places);
            self.sorted.sort_unstable();
            for image in &mut self.places {
                *image = self.sorted.partition_point(|other| other < image) as u16;
            }
        }
    }
}
