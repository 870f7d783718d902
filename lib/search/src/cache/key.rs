//! The keys of the evaluation cache: hashes of a position that are the same for all of its symmetries.

use rand::Rng as _;
use spar_encoding::{Encoded, Geometry, bits, reals};
use spar_games::{Rules, Symmetry};

use crate::Rng;

/// A board has at most this many.
pub(super) const SYMMETRIES: usize = 8;

/// Where each symmetry sends each action.
pub(super) type ActionImages = [[u16; SYMMETRIES]];

/// A position under one model, up to symmetry. Two different ones collide about once in 2^60 lookups a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CacheKey {
    pub(super) hash: u64,
    /// The symmetry that takes the position to its canonical form: the one with the least hash.
    pub(super) symmetry: usize,
}

/// How one game's positions are hashed. Whole words are hashed several times as fast as single bits.
pub(super) enum PositionHasher {
    /// For a game without symmetries, with a random number for each word of a position.
    Words(Vec<u64>),
    /// The same for a game whose words are all 8x8 bitboards, which a few shifts can turn and mirror.
    Bitboards(Vec<u64>),
    /// For any other game.
    Zobrist(Zobrist),
}

impl PositionHasher {
    pub fn new(rules: &Rules, actions: &ActionImages) -> Self {
        let mut rng = crate::seeded(&[]);
        let word_codes = random_words(rules.geometry.position_words(), &mut rng);
        if rules.symmetries.len() == 1 {
            Self::Words(word_codes)
        } else if has_only_bitboards(rules, actions) {
            Self::Bitboards(word_codes)
        } else {
            Self::Zobrist(Zobrist::new(rules, actions, &mut rng))
        }
    }

    #[inline]
    pub fn key(&self, model: u64, position: Encoded<'_>) -> CacheKey {
        let words = position.planes.iter().chain(position.legal);
        let hashes = match self {
            Self::Words(codes) => {
                let hash = words.zip(codes).fold(model, |hash, (word, code)| hash ^ mix(word ^ code));
                return CacheKey { hash, symmetry: 0 };
            }
            Self::Bitboards(codes) => {
                let mut hashes = [0; SYMMETRIES];
                for (&bitboard, code) in words.zip(codes) {
                    for (hash, image) in hashes.iter_mut().zip(bitboard_images(bitboard)) {
                        *hash ^= mix(image ^ code);
                    }
                }
                hashes
            }
            Self::Zobrist(zobrist) => zobrist.hashes(position),
        };
        let symmetry = (0..SYMMETRIES).fold(0, |least, s| if hashes[s] < hashes[least] { s } else { least });
        CacheKey { hash: hashes[symmetry] ^ model, symmetry }
    }
}

fn random_words(count: usize, rng: &mut Rng) -> Vec<u64> {
    (0..count).map(|_| rng.next_u64()).collect()
}

/// Spreads a change in any bit over the whole word, by two folded multiplications as in wyhash.
#[inline]
fn mix(word: u64) -> u64 {
    let folded_multiply = |word: u64, factor: u64| {
        let product = u128::from(word) * u128::from(factor);
        product as u64 ^ (product >> 64) as u64
    };
    folded_multiply(folded_multiply(word, 0xbf58_476d_1ce4_e5b9), 0x94d0_49bb_1331_11eb)
}

/// Whether the inputs are only 8x8 bit planes with all eight symmetries, and each action is a square.
fn has_only_bitboards(rules: &Rules, actions: &ActionImages) -> bool {
    let geometry = rules.geometry;
    let moves_as_its_square = |(square, images): (usize, &[u16; SYMMETRIES])| {
        images.map(usize::from) == Symmetry::ALL.map(|symmetry| symmetry.square(square, geometry))
    };
    (geometry.rows, geometry.cols) == (8, 8)
        && geometry.position_words() == geometry.planes + 1
        && *rules.symmetries == Symmetry::ALL
        && actions.iter().enumerate().all(moves_as_its_square)
}

/// An 8x8 bitboard under each of [`Symmetry::ALL`].
#[inline]
fn bitboard_images(bitboard: u64) -> [u64; SYMMETRIES] {
    // Exchanges each bit of `mask` with the bit `distance` above it.
    let delta_swap = |word: u64, mask: u64, distance: u32| {
        let difference = (word ^ word >> distance) & mask;
        word ^ difference ^ difference << distance
    };
    let mut transposed = delta_swap(bitboard, 0x0000_0000_f0f0_f0f0, 28);
    transposed = delta_swap(transposed, 0x0000_cccc_0000_cccc, 14);
    transposed = delta_swap(transposed, 0x00aa_00aa_00aa_00aa, 7);
    // Reversing the bytes swaps top and bottom, and reversing the bits is a half turn.
    let reflections = |word: u64| {
        let half_turn = word.reverse_bits();
        [word, half_turn.swap_bytes(), word.swap_bytes(), half_turn]
    };
    let halves = [reflections(bitboard), reflections(transposed)];
    std::array::from_fn(|s| halves[s / 4][s % 4])
}

/// Zobrist hashing of all images of a position at once.
pub(super) struct Zobrist {
    geometry: Geometry,
    /// For each bit of a position's planes, flags and legal actions, a random number for its image under each symmetry.
    codes: Vec<[u64; SYMMETRIES]>,
    /// The same for each real input, to be mixed with its number.
    real_codes: Vec<[u64; SYMMETRIES]>,
}

impl Zobrist {
    fn new(rules: &Rules, actions: &ActionImages, rng: &mut Rng) -> Self {
        let geometry = rules.geometry;
        let symmetry = |index: usize| rules.symmetries[index % rules.symmetries.len()];
        let squares = geometry.squares();
        let plane_bits = geometry.plane_words() * 64;
        let flags_start = geometry.flags_start() * 64;
        let legal_start = geometry.reals_start() * 64;
        let random = random_words(legal_start + geometry.actions().next_multiple_of(64), rng);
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
        let random_for_reals = random_words(geometry.reals(), rng);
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
            real_codes: (0..geometry.reals())
                .map(|real| std::array::from_fn(|s| real_code(real, s)))
                .collect(),
        }
    }

    #[inline]
    fn hashes(&self, position: Encoded<'_>) -> [u64; SYMMETRIES] {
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
        hashes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_bit_of_a_word_changes_each_bit_of_its_hash_about_half_of_the_time() {
        let words = random_words(1000, &mut crate::seeded(&[]));
        for input in 0..64 {
            let changes: Vec<u64> = words.iter().map(|&word| mix(word) ^ mix(word ^ 1 << input)).collect();
            for output in 0..64 {
                let changed = changes.iter().filter(|&change| change >> output & 1 == 1).count();
                assert!((420..580).contains(&changed), "bit {input} changed bit {output} {changed} times");
            }
        }
    }

    #[test]
    fn a_bitboards_images_are_those_of_its_squares() {
        let geometry = Geometry::placement(8, 8, 1);
        for bitboard in random_words(100, &mut crate::seeded(&[])) {
            let expected = Symmetry::ALL.map(|symmetry| symmetry.bitboard(bitboard, geometry));
            assert_eq!(bitboard_images(bitboard), expected);
        }
    }
}
