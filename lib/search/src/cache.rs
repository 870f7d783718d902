//! The evaluation cache: remembers a network's outputs, so that a position is not evaluated again in any of its symmetries.
//!
//! It also does the work of keeping a tree from move to move, which Gumbel search cannot.

use rand::Rng as _;
use spar_encoding::{Encoded, Geometry, NetworkOutput, bits};
use spar_games::{Action, Rules};

/// A board has at most this many.
const SYMMETRIES: usize = 8;
/// Room for each output, on average. Longer ones are evicted sooner.
const FLOATS_PER_ENTRY: usize = 12;

/// A position under one model, up to symmetry. Two different ones collide about once in 2^60 lookups a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CacheKey {
    hash: u64,
    /// The symmetry that takes the position to its canonical form: the one with the least hash.
    symmetry: usize,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    hash: u64,
    /// The floats written up to the end of its output. 0 in an empty slot.
    end: u64,
}

/// One thread's most recent evaluations, for any number of models.
pub struct EvaluationCache {
    geometry: Geometry,
    /// Zobrist keys: for each bit of an encoded position, a random number for its image under each symmetry.
    codes: Vec<[u64; SYMMETRIES]>,
    /// Where each symmetry sends each action.
    actions: Vec<[u16; SYMMETRIES]>,
    slots: Vec<Slot>,
    /// Values, each followed by its logits in the canonical order. Its length is a power of two.
    ring: Vec<f32>,
    written: u64,
    /// Scratch: the places of a position's legal actions in the canonical order, the same sorted, and a hit's logits.
    places: Vec<u16>,
    sorted: Vec<u16>,
    logits: Vec<f32>,
}

impl EvaluationCache {
    /// Room for about this many evaluations, at 80 bytes each.
    pub fn new(rules: &Rules, entries: usize) -> Self {
        let geometry = rules.geometry;
        let mut rng = crate::seeded(&[]);
        let random: Vec<u64> = (0..geometry.position_words() * 64).map(|_| rng.next_u64()).collect();
        let symmetry = |index: usize| rules.symmetries[index % rules.symmetries.len()];
        let actions: Vec<[u16; SYMMETRIES]> = (0..geometry.actions())
            .map(|action| {
                std::array::from_fn(|s| rules.transform_action(Action(action as u16), symmetry(s)).0)
            })
            .collect();
        let plane_bits = geometry.plane_words() * 64;
        let input_bits = geometry.input_words() * 64;
        let code = |bit: usize, s: usize| match (bit.checked_sub(input_bits), bit % plane_bits) {
            (Some(action), _) => actions.get(action).map_or(0, |to| random[input_bits + usize::from(to[s])]),
            (None, square) if square < geometry.squares() => {
                random[bit - square + symmetry(s).square(square, geometry)]
            }
            (None, _) => 0,
        };
        Self {
            geometry,
            codes: (0..random.len()).map(|bit| std::array::from_fn(|s| code(bit, s))).collect(),
            slots: vec![Slot::default(); entries.next_power_of_two()],
            ring: vec![0.0; (entries * FLOATS_PER_ENTRY).max(1 + geometry.actions()).next_power_of_two()],
            actions,
            written: 0,
            places: Vec::new(),
            sorted: Vec::new(),
            logits: Vec::new(),
        }
    }

    /// The memory of a cache with room for this many evaluations.
    pub fn bytes(entries: usize) -> usize {
        entries.next_power_of_two() * size_of::<Slot>()
            + (entries * FLOATS_PER_ENTRY).next_power_of_two() * size_of::<f32>()
    }

    /// The key of a position. `model` is any number that tells the model from the others.
    pub fn key(&self, model: u64, position: Encoded<'_>) -> CacheKey {
        let mut hashes = [0; SYMMETRIES];
        for (&word, codes) in position.planes.iter().chain(position.legal).zip(self.codes.as_chunks::<64>().0)
        {
            for bit in bits::of_word(word) {
                hashes = std::array::from_fn(|s| hashes[s] ^ codes[bit % 64][s]);
            }
        }
        let symmetry = (0..SYMMETRIES).fold(0, |least, s| if hashes[s] < hashes[least] { s } else { least });
        CacheKey { hash: hashes[symmetry] ^ model, symmetry }
    }

    /// What was put in for this position or a mirror image of it, with the logits in this position's order.
    pub fn get(&mut self, key: CacheKey, position: Encoded<'_>) -> Option<NetworkOutput<'_>> {
        let slot = self.slots[self.slot(key)];
        if slot.hash != key.hash || slot.end == 0 {
            return None;
        }
        self.rank_actions(key, position);
        let start = slot.end.checked_sub(1 + self.places.len() as u64)?;
        if self.written - start > self.ring.len() as u64 {
            return None;
        }
        let at = |offset: u16| self.ring[(start as usize + usize::from(offset)) & (self.ring.len() - 1)];
        self.logits.clear();
        self.logits.extend(self.places.iter().map(|place| at(1 + place)));
        Some(NetworkOutput { value: at(0), logits: &self.logits })
    }

    /// Remembers the network's output for a position.
    pub fn put(&mut self, key: CacheKey, position: Encoded<'_>, output: NetworkOutput<'_>) {
        self.rank_actions(key, position);
        let start = self.written as usize;
        let mask = self.ring.len() - 1;
        self.ring[start & mask] = output.value;
        for (&place, &logit) in self.places.iter().zip(output.logits) {
            self.ring[(start + 1 + usize::from(place)) & mask] = logit;
        }
        self.written += 1 + self.places.len() as u64;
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
