//! Positions on their way to a network.

use crate::{Geometry, bits, reals};

/// One position as a network sees it, always from the side of the player to move.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoded<'a> {
    /// The inputs: the bit planes, `[planes, plane_words]`, and then any flags and real numbers.
    /// [`Geometry::split_inputs`] tells them apart.
    pub planes: &'a [u64],
    /// The mask of legal actions, one bit for each. A game may leave out those that are never worth searching.
    pub legal: &'a [u64],
}

/// The three parts of a position's inputs. Any of them may be empty.
#[derive(Clone, Copy, Debug)]
pub struct Inputs<'a> {
    /// `[planes, plane_words]`
    pub bit_planes: &'a [u64],
    /// One bit for each flag.
    pub flags: &'a [u64],
    /// The real planes, `[real_planes, squares]`, and then the scalars. [`reals`] reads them.
    pub reals: &'a [u64],
}

impl<'a> Inputs<'a> {
    /// Each bit plane's words.
    #[inline]
    pub fn each_bit_plane(&self, geometry: Geometry) -> std::slice::Chunks<'a, u64> {
        self.bit_planes.chunks(geometry.plane_words().max(1))
    }
}

impl Geometry {
    /// Splits a position's inputs, `[input_words]`, into their parts.
    #[doc(hidden)]
    #[inline]
    pub fn split_inputs<'a>(&self, inputs: &'a [u64]) -> Inputs<'a> {
        let (bits, reals) = inputs.split_at(self.reals_start());
        let (bit_planes, flags) = bits.split_at(self.flags_start());
        Inputs { bit_planes, flags, reals }
    }
}

/// Why untrusted words are not a batch.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum MalformedBatch {
    /// The data ends inside a position.
    #[error("the data is not a whole number of positions")]
    Ragged,
    /// A bit names a square or an action that does not exist.
    #[error("position {0} sets a bit beyond the board")]
    StrayBit(usize),
    /// A real input is infinite, or is not a number.
    #[error("position {0} has an input that is not finite")]
    NotFinite(usize),
    /// Finished games are never evaluated.
    #[error("position {0} has no legal action")]
    NoAction(usize),
}

/// Encoded positions of one game. Clearing keeps the memory, so refilling allocates nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Batch {
    geometry: Geometry,
    /// `[positions, position_words]`
    words: Vec<u64>,
}

impl Batch {
    /// An empty batch.
    pub fn new(geometry: Geometry) -> Self {
        Self { geometry, words: Vec::new() }
    }

    /// Takes words from outside the process, checking all that backends rely on.
    pub fn from_words(geometry: Geometry, words: Vec<u64>) -> Result<Self, MalformedBatch> {
        if !words.len().is_multiple_of(geometry.position_words()) {
            return Err(MalformedBatch::Ragged);
        }
        let stray = |set: &[u64], size: usize| !size.is_multiple_of(64) && set[size / 64] >> (size % 64) != 0;
        let batch = Self { geometry, words };
        for (index, position) in batch.iter().enumerate() {
            let inputs = geometry.split_inputs(position.planes);
            let mut padding = geometry.reals()..inputs.reals.len() * reals::PER_WORD;
            if inputs.each_bit_plane(geometry).any(|plane| stray(plane, geometry.squares()))
                || stray(inputs.flags, geometry.flags)
                || padding.any(|unused| reals::bits(inputs.reals, unused) != 0)
                || stray(position.legal, geometry.actions())
            {
                return Err(MalformedBatch::StrayBit(index));
            }
            if !(0..geometry.reals()).all(|real| reals::get(inputs.reals, real).is_finite()) {
                return Err(MalformedBatch::NotFinite(index));
            }
            if bits::count(position.legal) == 0 {
                return Err(MalformedBatch::NoAction(index));
            }
        }
        Ok(batch)
    }

    /// The game's sizes.
    pub fn geometry(&self) -> Geometry {
        self.geometry
    }

    /// How many positions it holds.
    pub fn len(&self) -> usize {
        self.words.len() / self.geometry.position_words()
    }

    /// Whether it holds none.
    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// Removes every position.
    pub fn clear(&mut self) {
        self.words.clear();
    }

    /// Removes the last position, if there is one.
    pub fn pop(&mut self) {
        self.words.truncate(self.words.len().saturating_sub(self.geometry.position_words()));
    }

    /// The packed positions, `[positions, position_words]`.
    pub fn words(&self) -> &[u64] {
        &self.words
    }

    /// Appends a blank position, and returns its inputs and its legal mask to be filled in.
    #[inline]
    pub fn push_blank(&mut self) -> (&mut [u64], &mut [u64]) {
        let start = self.words.len();
        self.words.resize(start + self.geometry.position_words(), 0);
        self.words[start..].split_at_mut(self.geometry.input_words())
    }

    /// Appends a copy of a position of the same game.
    pub fn push(&mut self, position: Encoded<'_>) {
        let (planes, legal) = self.push_blank();
        planes.copy_from_slice(position.planes);
        legal.copy_from_slice(position.legal);
    }

    /// The position at this index.
    pub fn get(&self, index: usize) -> Encoded<'_> {
        let stride = self.geometry.position_words();
        let (planes, legal) = self.words[index * stride..][..stride].split_at(self.geometry.input_words());
        Encoded { planes, legal }
    }

    /// The positions in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Encoded<'_>> {
        (0..self.len()).map(|index| self.get(index))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outside_words_are_checked() {
        let parse = |words: &[u64]| Batch::from_words(Geometry::placement(3, 3, 2), words.to_vec());
        assert_eq!(parse(&[1, 2, 256]).unwrap().get(0), Encoded { planes: &[1, 2], legal: &[256] });
        assert_eq!(parse(&[1, 2]), Err(MalformedBatch::Ragged));
        assert_eq!(parse(&[1, 512, 4]), Err(MalformedBatch::StrayBit(0)));
        assert_eq!(parse(&[1, 2, 4, 1, 2, 512]), Err(MalformedBatch::StrayBit(1)));
        assert_eq!(parse(&[1, 2, 0]), Err(MalformedBatch::NoAction(0)));
    }
}
