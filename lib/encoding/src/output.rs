//! A network's outputs: a value and a policy for each position.

/// A network's output for one position.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NetworkOutput<'a> {
    /// The expected result in -1..=1 for the player to move.
    pub value: f32,
    /// The same for the seats after the mover's, in order. Empty if [`Geometry::values`](crate::Geometry::values) is 1.
    pub other_values: &'a [f32],
    /// One unnormalised logit for each legal action, in ascending order of action.
    pub logits: &'a [f32],
}

impl NetworkOutput<'_> {
    /// Every value, the mover's first.
    #[inline]
    pub fn values(&self) -> impl Iterator<Item = f32> {
        std::iter::once(self.value).chain(self.other_values.iter().copied())
    }

    /// The index, among the legal actions, of the first with the largest logit.
    pub fn first_choice(&self) -> usize {
        (0..self.logits.len()).fold(0, |best, i| if self.logits[i] > self.logits[best] { i } else { best })
    }
}

/// The outputs to a batch, in its order. Clearing keeps the memory.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NetworkOutputs {
    values: Vec<f32>,
    /// `[positions, other_seats]`
    other_values: Vec<f32>,
    other_seats: usize,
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
        self.other_values.clear();
        self.other_seats = 0;
        self.ends.clear();
        self.logits.clear();
    }

    /// Appends the output for the next position, of a network that gives one value.
    #[inline]
    pub fn push(&mut self, value: f32, logits: impl IntoIterator<Item = f32>) {
        self.values.push(value);
        self.logits.extend(logits);
        self.ends.push(self.logits.len());
    }

    /// Appends the output for the next position, with the mover's value first. All must have as many values.
    #[inline]
    pub fn push_values(
        &mut self,
        values: impl IntoIterator<Item = f32>,
        logits: impl IntoIterator<Item = f32>,
    ) {
        let mut values = values.into_iter();
        self.push(values.next().expect("a network gives at least one value"), logits);
        let before = self.other_values.len();
        self.other_values.extend(values);
        self.other_seats = self.other_values.len() - before;
    }

    /// The output for one position.
    #[inline]
    pub fn get(&self, index: usize) -> NetworkOutput<'_> {
        let start = if index == 0 { 0 } else { self.ends[index - 1] };
        NetworkOutput {
            value: self.values[index],
            other_values: &self.other_values[index * self.other_seats..][..self.other_seats],
            logits: &self.logits[start..self.ends[index]],
        }
    }

    /// The outputs in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = NetworkOutput<'_>> {
        (0..self.len()).map(|index| self.get(index))
    }

    /// Whether every number is finite.
    pub fn is_finite(&self) -> bool {
        // Without an early exit, the loop is vectorised.
        let all_finite = |numbers: &[f32]| numbers.iter().fold(true, |all, number| all & number.is_finite());
        all_finite(&self.values) && all_finite(&self.other_values) && all_finite(&self.logits)
    }
}
