//! The evaluation cache: remembers a network's outputs, so that a position is not evaluated again in any of its symmetries.
//!
//! It also does the work of keeping a tree from move to move, which Gumbel search cannot.

use rand::Rng as _;
use spar_encoding::{Encoded, Geometry, NetworkOutput, bits, reals};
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

/// Spreads a change in any bit over the whole word: the finaliser of SplitMix64.
#[inline]
fn mix(mut word: u64) -> u64 {
    word = (word ^ word >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    word = (word ^ word >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ word >> 31
}

/// One thread's most recent evaluations, for any number of models.
pub struct EvaluationCache {
    geometry: Geometry,
    /// Zobrist keys: for each bit of a position's planes, flags and legal actions, a random number for its image under
    /// each symmetry.
    codes: Vec<[u64; SYMMETRIES]>,
    /// The same for each real input, to be mixed with its number.
    real_codes: Vec<[u64; SYMMETRIES]>,
    /// Whether the game has any but the identity. If not, `word_codes` takes the place of both tables.
    has_symmetries: bool,
    word_codes: Vec<u64>,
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
        let mut rng = crate::seeded(&[]);
        let has_symmetries = rules.symmetries.len() > 1;
        // Without symmetries whole words are hashed, so the tables for single inputs stay empty.
        let bit_words =
            if has_symmetries { geometry.reals_start() + geometry.actions().div_ceil(64) } else { 0 };
        let hashed_reals = if has_symmetries { geometry.reals() } else { 0 };
        let random: Vec<u64> = (0..bit_words * 64).map(|_| rng.next_u64()).collect();
        let symmetry = |index: usize| rules.symmetries[index % rules.symmetries.len()];
        let actions: Vec<[u16; SYMMETRIES]> = (0..geometry.actions())
            .map(|action| {
                std::array::from_fn(|s| rules.transform_action(Action(action as u16), symmetry(s)).0)
            })
            .collect();
        let squares = geometry.squares();
        let plane_bits = geometry.plane_words() * 64;
        let flags_start = geometry.flags_start() * 64;
        let legal_start = geometry.reals_start() * 64;
        let code = |bit: usize, s: usize| {
            if let Some(action) = bit.checked_sub(legal_start) {
                return actions.get(action).map_or(0, |to| random[legal_start + usize::from(to[s])]);
            }
            if bit >= flags_start {
                return random[bit];
            }
            let square = bit % plane_bits;
            if square < squares { random[bit - square + symmetry(s).square(square, geometry)] } else { 0 }
        };
        let random_for_reals: Vec<u64> = (0..hashed_reals).map(|_| rng.next_u64()).collect();
        let real_code = |real: usize, s: usize| {
            if real >= geometry.real_planes * squares {
                return random_for_reals[real];
            }
            let square = real % squares;
            random_for_reals[real - square + symmetry(s).square(square, geometry)]
        };
        Self {
            geometry,
            codes: (0..random.len()).map(|bit| std::array::from_fn(|s| code(bit, s))).collect(),
            real_codes: (0..hashed_reals).map(|real| std::array::from_fn(|s| real_code(real, s))).collect(),
            has_symmetries,
            word_codes: (0..geometry.position_words()).map(|_| rng.next_u64()).collect(),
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
        if !self.has_symmetries {
            // Whole words are hashed several times as fast as single bits. Each has a key of its own.
            let words = position.planes.iter().chain(position.legal).zip(&self.word_codes);
            return CacheKey {
                hash: words.fold(model, |hash, (word, code)| hash ^ mix(word ^ code)),
                symmetry: 0,
            };
        }
        let mut hashes = [0; SYMMETRIES];
        let (bit_inputs, real_inputs) = position.planes.split_at(self.geometry.reals_start());
        for (&word, codes) in bit_inputs.iter().chain(position.legal).zip(self.codes.as_chunks::<64>().0) {
            for bit in bits::of_word(word) {
                hashes = std::array::from_fn(|s| hashes[s] ^ codes[bit % 64][s]);
            }
        }
        for (real, codes) in self.real_codes.iter().enumerate() {
            let number = u64::from(reals::bits(real_inputs, real));
            if number != 0 {
                hashes = std::array::from_fn(|s| hashes[s] ^ mix(codes[s] ^ number));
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
