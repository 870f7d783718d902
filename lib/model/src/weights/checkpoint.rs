//! A checkpoint: everything that training needs in order to resume exactly where it stopped.

use std::collections::BTreeMap;

use crate::{
    Model, ModelError, Progress, Shape,
    format::{container, header::Header},
};

/// Weights, the optimizer's state and the place in the schedule.
#[derive(Clone, Debug, PartialEq)]
pub struct Checkpoint {
    model: Model,
    progress: Progress,
    slots: BTreeMap<String, Vec<f32>>,
}

impl Checkpoint {
    /// Each slot is a named vector shaped like the weights, such as a moment. All must be finite.
    pub fn new(
        model: Model,
        progress: Progress,
        slots: BTreeMap<String, Vec<f32>>,
    ) -> Result<Self, ModelError> {
        for (name, flat) in &slots {
            container::check_vector(&model.shape(), &format!("{name}/"), flat)?;
        }
        Ok(Self { model, progress, slots })
    }

    /// The state before the first step.
    pub fn starting_from(model: Model) -> Self {
        Self { model, progress: Progress::default(), slots: BTreeMap::new() }
    }

    /// The same state at another place in the schedule.
    #[must_use]
    pub fn with_progress(self, progress: Progress) -> Self {
        Self { progress, ..self }
    }

    /// Reads a checkpoint file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, ModelError> {
        let (header, mut vectors) = container::read(bytes)?;
        let progress = header.progress.ok_or(ModelError::NotACheckpoint)?;
        let model = Model::new(&header.game, header.shape, vectors.remove(0))?;
        Ok(Self { model, progress, slots: header.slots.into_iter().zip(vectors).collect() })
    }

    /// The checkpoint file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut header = Header::new(self.model.game(), self.model.shape());
        header.progress = Some(self.progress);
        header.slots = self.slots.keys().cloned().collect();
        let mut vectors = vec![self.model.weights()];
        vectors.extend(self.slots.values().map(Vec::as_slice));
        container::write(&header, &vectors)
    }

    /// The same in a larger shape; see [`Model::grown`]. The slots in `like_weights` get the same new weights as the
    /// model, and the others get zeros.
    pub fn grown(&self, larger: Shape, seed: u64, like_weights: &[&str]) -> Result<Self, ModelError> {
        let model = self.model.grown(larger, seed)?;
        let grow = |(name, flat): (&String, &Vec<f32>)| {
            let mut grown = model.weights().to_vec();
            if !like_weights.contains(&name.as_str()) {
                grown.fill(0.0);
            }
            self.model.shape().embed(flat, larger, &mut grown);
            (name.clone(), grown)
        };
        Ok(Self { slots: self.slots.iter().map(grow).collect(), progress: self.progress, model })
    }

    /// The weights that play.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// How far training has come.
    pub fn progress(&self) -> Progress {
        self.progress
    }

    /// A slot's vector, if the checkpoint has it.
    pub fn slot(&self, name: &str) -> Option<&[f32]> {
        self.slots.get(name).map(Vec::as_slice)
    }
}
