//! What a network says about positions.

/// A network's view of one position.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Answer<'a> {
    /// The expected result in -1..=1 for the player to move.
    pub value: f32,
    /// One unnormalised logit for each legal action, in ascending order of action.
    pub logits: &'a [f32],
}

impl Answer<'_> {
    /// The place, among the legal actions, of the one that the network likes best.
    pub fn first_choice(&self) -> usize {
        (0..self.logits.len()).fold(0, |best, i| if self.logits[i] > self.logits[best] { i } else { best })
    }
}

/// The answers to a batch, in its order. Clearing keeps the memory.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Answers {
    values: Vec<f32>,
    /// Where each position's logits end.
    ends: Vec<usize>,
    logits: Vec<f32>,
}

impl Answers {
    /// How many positions are answered.
    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// Whether none is.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// Removes every answer.
    pub fn clear(&mut self) {
        self.values.clear();
        self.ends.clear();
        self.logits.clear();
    }

    /// Appends the answer for the next position.
    #[inline]
    pub fn push(&mut self, value: f32, logits: impl IntoIterator<Item = f32>) {
        self.values.push(value);
        self.logits.extend(logits);
        self.ends.push(self.logits.len());
    }

    /// The answer for one position.
    #[inline]
    pub fn get(&self, index: usize) -> Answer<'_> {
        let start = if index == 0 { 0 } else { self.ends[index - 1] };
        Answer { value: self.values[index], logits: &self.logits[start..self.ends[index]] }
    }

    /// The answers in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Answer<'_>> {
        (0..self.len()).map(|index| self.get(index))
    }

    /// Whether every number is finite.
    pub fn is_finite(&self) -> bool {
        self.values.iter().chain(&self.logits).all(|number| number.is_finite())
    }
}
