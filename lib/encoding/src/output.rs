//! A network's outputs: a value and a policy for each position.

/// A network's output for one position.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NetworkOutput<'a> {
    /// The expected result in -1..=1 for the player to move.
    pub value: f32,
    /// One unnormalised logit for each legal action, in ascending order of action.
    pub logits: &'a [f32],
}

impl NetworkOutput<'_> {
    /// The index, among the legal actions, of the first with the largest logit.
    pub fn first_choice(&self) -> usize {
        (0..self.logits.len()).fold(0, |best, i| if self.logits[i] > self.logits[best] { i } else { best })
    }
}

/// The outputs to a batch, in its order. Clearing keeps the memory.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NetworkOutputs {
    values: Vec<f32>,
    /// Where each position's logits end.
    ends: Vec<usize>,
    logits: Vec<f32>,
}

impl NetworkOutputs {
    /// How many positions it holds.
    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// Whether it holds none.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// Removes every output.
    pub fn clear(&mut self) {
        self.values.clear();
        self.ends.clear();
        self.logits.clear();
    }

    /// Appends the output for the next position.
    #[inline]
    pub fn push(&mut self, value: f32, logits: impl IntoIterator<Item = f32>) {
        self.values.push(value);
        self.logits.extend(logits);
        self.ends.push(self.logits.len());
    }

    /// The output for one position.
    #[inline]
    pub fn get(&self, index: usize) -> NetworkOutput<'_> {
        let start = if index == 0 { 0 } else { self.ends[index - 1] };
        NetworkOutput { value: self.values[index], logits: &self.logits[start..self.ends[index]] }
    }

    /// The outputs in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = NetworkOutput<'_>> {
        (0..self.len()).map(|index| self.get(index))
    }

    /// Whether every number is finite.
    pub fn is_finite(&self) -> bool {
        // Without an early exit, the loop is vectorised.
        let all_finite = |numbers: &[f32]| numbers.iter().fold(true, |all, number| all & number.is_finite());
        all_finite(&self.values) && all_finite(&self.logits)
    }
}
