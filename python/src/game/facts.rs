//! What holds in every position of a game that is written in Python.

use anyhow::{Result, bail, ensure};
use serde::Deserialize;
use spar_encoding::{Geometry, split_options};
use spar_games::{Look, Symmetry, definition::Spec};

/// The fields of a `sparzero._rules.facts.Facts`. Those with defaults are left out until random games have shown them.
#[derive(Deserialize)]
pub struct Facts {
    pub name: String,
    pub geometry: Geometry,
    pub max_moves: usize,
    pub has_chance: bool,
    /// The shape of what `observation` returns. Empty while that is not known yet, and the game cannot be encoded.
    #[serde(default)]
    pub observation_shape: Vec<usize>,
    /// The planes of the observation that hold one number each, and become the scalars, in ascending order.
    #[serde(default)]
    pub uniform_planes: Vec<usize>,
    /// OpenSpiel's observations need not say who is to move, so a flag for each seat follows them. Their numbers have any
    /// size, so large ones are compressed, and any but 0 counts as 1 where bits are expected.
    #[serde(default)]
    pub is_open_spiel: bool,
    /// Indices into [`Symmetry::ALL`], the identity first.
    #[serde(default = "only_identity")]
    pub symmetries: Vec<usize>,
    /// Where each of those sends each action.
    #[serde(default)]
    pub action_images: Vec<Vec<u16>>,
    /// The game's default settings, as TOML.
    #[serde(default)]
    pub defaults: String,
    /// The seconds that one call to the rules may take.
    pub timeout: f64,
}

fn only_identity() -> Vec<usize> {
    vec![0]
}

impl Facts {
    pub(super) fn check(&self) -> Result<()> {
        if let Some(limit) = self.geometry.broken_limit() {
            bail!("{} is beyond spar's limits: {limit}", self.name);
        }
        let actions = self.geometry.actions();
        let is_map = |images: &Vec<u16>| {
            images.len() == actions && images.iter().all(|&image| usize::from(image) < actions)
        };
        ensure!(
            self.action_images.iter().all(is_map),
            "a symmetry of {} sends an action out of range",
            self.name
        );
        ensure!(
            self.symmetries.iter().all(|&index| index < Symmetry::ALL.len()),
            "there is no such symmetry"
        );
        Ok(())
    }

    pub(super) fn spec(&'static self, is_batched: bool) -> Spec {
        let mut spec = Spec::new(&self.name, self.geometry, self.max_moves);
        spec.family = split_options(&self.name).0;
        spec.has_chance = self.has_chance;
        spec.is_general = true;
        spec.is_batched = is_batched;
        spec.symmetries = Vec::from_iter(self.symmetries.iter().map(|&index| Symmetry::ALL[index])).leak();
        spec.defaults = &self.defaults;
        spec.look = if self.geometry.has_board() { Look::STONES } else { Look::NUMBERED };
        spec
    }
}
