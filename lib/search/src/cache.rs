//! Remembers a network's answers, so that a position is not evaluated again in any of its symmetries.
//!
//! It also does the work of keeping a tree from move to move, which Gumbel search cannot.

use rand::Rng as _;
use spar_encoding::{Answer, Encoded, Geometry, bits};
use spar_games::{Action, Rules};

/// A board has at most this many.
const SYMMETRIES: usize = 8;
/// Room for each answer, on average. Longer answers are simply forgotten sooner.
const FLOATS_PER_ANSWER: usize = 12;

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
    /// The floats written up to the end of its answer. 0 in an empty slot.
    end: u64,
}

/// One thread's most recent answers, for any number of models.
pub struct AnswerCache {
    geometry: Geometry,
    /// For each bit of an encoded position, a random number for its image under each symmetry.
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

impl AnswerCache {
    /// Room for about this many answers, at 80 bytes each.
    pub fn new(rules: &Rules, answers: usize) -> Self {
        let (geometry, mut rng) = (rules.geometry, crate::seeded(&[]));
        let random: Vec<u64> = (0..geometry.position_words() * 64).map(|_| rng.next_u64()).collect();
        let symmetry = |index: usize| rules.symmetries[index % rules.symmetries.len()];
        let actions: Vec<[u16; SYMMETRIES]> = (0..geometry.actions())
            .map(|action| {
                std::array::from_fn(|s| rules.transform_action(Action(action as u16), symmetry(s)).0)
            })
            .collect();
        let (plane_bits, input_bits) = (geometry.plane_words() * 64, geometry.input_words() * 64);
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
            slots: vec![Slot::default(); answers.next_power_of_two()],
            ring: vec![0.0; (answers * FLOATS_PER_ANSWER).max(1 + geometry.actions()).next_power_of_two()],
            actions,
            written: 0,
            places: Vec::new(),
            sorted: Vec::new(),
            logits: Vec::new(),
        }
    }

    /// The memory of a cache with room for so many answers.
    pub fn bytes(answers: usize) -> usize {
        answers.next_power_of_two() * size_of::<Slot>()
            + (answers * FLOATS_PER_ANSWER).next_power_of_two() * size_of::<f32>()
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
    pub fn get(&mut self, key: CacheKey, position: Encoded<'_>) -> Option<Answer<'_>> {
        let slot = self.slots[self.slot(key)];
        if slot.hash != key.hash || slot.end == 0 {
            return None;
        }
        self.place(key, position);
        let start = slot.end.checked_sub(1 + self.places.len() as u64)?;
        if self.written - start > self.ring.len() as u64 {
            return None;
        }
        let at = |offset: u16| self.ring[(start as usize + usize::from(offset)) & (self.ring.len() - 1)];
        self.logits.clear();
        self.logits.extend(self.places.iter().map(|place| at(1 + place)));
        Some(Answer { value: at(0), logits: &self.logits })
    }

    /// Remembers an answer.
    pub fn put(&mut self, key: CacheKey, position: Encoded<'_>, answer: Answer<'_>) {
        self.place(key, position);
        let (start, mask) = (self.written as usize, self.ring.len() - 1);
        self.ring[start & mask] = answer.value;
        for (&place, &logit) in self.places.iter().zip(answer.logits) {
            self.ring[(start + 1 + usize::from(place)) & mask] = logit;
        }
        self.written += 1 + self.places.len() as u64;
        let slot = self.slot(key);
        self.slots[slot] = Slot { hash: key.hash, end: self.written };
    }

    fn slot(&self, key: CacheKey) -> usize {
        key.hash as usize & (self.slots.len() - 1)
    }

    fn place(&mut self, key: CacheKey, position: Encoded<'_>) {
        self.places.clear();
        self.places.extend(bits::of(position.legal).map(|action| self.actions[action][key.symmetry]));
        if self.geometry.actions() <= 64 {
            let images = self.places.iter().fold(0_u64, |images, image| images | 1 << image);
            self.places
                .iter_mut()
                .for_each(|image| *image = (images & !(u64::MAX << *image)).count_ones() as u16);
        } else {
            self.sorted.clone_from(&self.places);
            self.sorted.sort_unstable();
            self.places
                .iter_mut()
                .for_each(|image| *image = self.sorted.partition_point(|other| other < image) as u16);
        }
    }
}
