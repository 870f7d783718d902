//! The tensors of a user's `torch.nn.Module`. spar stores, averages and hashes them, and only Python can run them.

use std::{
    collections::HashSet,
    ops::Deref,
    sync::{Mutex, PoisonError},
};

use serde::{Deserialize, Deserializer, Serialize, de};

use super::{
    heads::Part,
    parameter::{Init, Layer, Operation, Parameter, ParameterKind},
};

/// With these limits, a checkpoint's header stays within the megabyte that is read of it.
const MAX_TENSORS: usize = 1000;
const MAX_NAME_BYTES: usize = 100;
const MAX_DIMENSIONS: usize = 6;
/// A checkpoint holds four floats for each weight, in a file of at most 2 GiB.
const MAX_WEIGHTS: usize = 120_000_000;

/// One parameter or buffer of a module.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ModuleTensor {
    /// Its key in the module's `state_dict`.
    pub name: String,
    /// Its shape.
    pub dims: Vec<usize>,
    /// Whether the optimizer changes it. It does not change a buffer, such as batch norm's running mean.
    pub is_trained: bool,
}

/// What a model file says of its module. The name is only a label: it never says where code is.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ModuleDescription {
    /// The name of its class.
    pub name: String,
    /// In the order of the flat vector.
    pub tensors: Vec<ModuleTensor>,
}

/// A [`ModuleDescription`] that is within spar's limits, and is interned so that it is cheap to copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(transparent)]
pub struct ModuleLayout(&'static ModuleDescription);

impl ModuleDescription {
    fn check(&self) -> Result<(), String> {
        if self.tensors.len() > MAX_TENSORS {
            return Err(format!("it has {} tensors, and the limit is {MAX_TENSORS}", self.tensors.len()));
        }
        if !self.tensors.iter().any(|tensor| tensor.is_trained) {
            return Err("it has no parameter to train".into());
        }
        let is_name = |name: &str| {
            (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.contains(|c: char| c.is_control() || c == '/')
        };
        let mut names = self.tensors.iter().map(|tensor| &tensor.name).chain([&self.name]);
        if let Some(name) = names.find(|name| !is_name(name)) {
            return Err(format!("the name {name:?} must have 1 to {MAX_NAME_BYTES} bytes, and no slash"));
        }
        let mut seen = HashSet::new();
        let mut weights: usize = 0;
        for ModuleTensor { name, dims, .. } in &self.tensors {
            if !seen.insert(name) {
                return Err(format!("it has two tensors named {name}"));
            }
            if dims.len() > MAX_DIMENSIONS || dims.contains(&0) {
                return Err(format!("{name} is empty, or has more than {MAX_DIMENSIONS} dimensions"));
            }
            weights = weights.saturating_add(dims.iter().fold(1, |size, &dim| dim.saturating_mul(size)));
        }
        if weights > MAX_WEIGHTS {
            return Err(format!("it has {weights} weights, and the limit is {MAX_WEIGHTS}"));
        }
        Ok(())
    }
}

impl ModuleLayout {
    /// Fails if the description is beyond spar's limits. Each distinct description is kept until the process ends.
    pub fn new(description: ModuleDescription) -> Result<Self, String> {
        static INTERNED: Mutex<Vec<&'static ModuleDescription>> = Mutex::new(Vec::new());
        description.check()?;
        let mut interned = INTERNED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = interned.iter().find(|known| ***known == description) {
            return Ok(Self(known));
        }
        let description = Box::leak(Box::new(description));
        interned.push(description);
        Ok(Self(description))
    }

    /// The first way in which this differs from an earlier layout, as in `head.weight was [7, 32], and is now [7, 64]`.
    pub fn difference_from(self, earlier: Self) -> Option<String> {
        if self.name != earlier.name {
            return Some(format!("it was {}, and is now {}", earlier.name, self.name));
        }
        let find = |layout: Self, name: &str| layout.0.tensors.iter().find(|tensor| tensor.name == name);
        for old in &earlier.tensors {
            let name = &old.name;
            match find(self, name) {
                None => return Some(format!("{name} is gone")),
                Some(new) if new.dims != old.dims => {
                    return Some(format!("{name} was {:?}, and is now {:?}", old.dims, new.dims));
                }
                Some(new) if new.is_trained != old.is_trained => {
                    return Some(format!("{name} has changed whether it is trained"));
                }
                Some(_) => {}
            }
        }
        match self.tensors.iter().find(|new| find(earlier, &new.name).is_none()) {
            Some(new) => Some(format!("{} is new", new.name)),
            None => (self != earlier).then(|| "its tensors are in another order".into()),
        }
    }

    /// Its tensors in the flat vector. Those of fewer than two dimensions count as biases, and so do not decay.
    pub(super) fn parameters(self) -> Vec<Parameter> {
        let mut end = 0;
        let place = |ModuleTensor { name, dims, is_trained }: &'static ModuleTensor| {
            let start = end;
            end += dims.iter().product::<usize>();
            Parameter {
                layer: Layer::Module { name, is_trained: *is_trained },
                operation: Operation::Linear,
                kind: if dims.len() < 2 { ParameterKind::Bias } else { ParameterKind::Matrix },
                part: Part::Tower,
                dims: dims.clone(),
                range: start..end,
                init: Init::He,
            }
        };
        self.0.tensors.iter().map(place).collect()
    }
}

impl Deref for ModuleLayout {
    type Target = ModuleDescription;

    fn deref(&self) -> &ModuleDescription {
        self.0
    }
}

impl<'de> Deserialize<'de> for ModuleLayout {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::new(ModuleDescription::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use spar_encoding::Geometry;

    use super::*;
    use crate::{Model, Shape};

    fn layout(tensors: &[(&str, &[usize])]) -> Result<ModuleLayout, String> {
        let tensor = |&(name, dims): &(&str, &[usize])| ModuleTensor {
            name: name.into(),
            dims: dims.to_vec(),
            is_trained: !name.contains("running"),
        };
        ModuleLayout::new(ModuleDescription {
            name: "Net".into(),
            tensors: tensors.iter().map(tensor).collect(),
        })
    }

    #[test]
    fn a_modules_file_holds_its_tensors_under_their_own_names() {
        let layout = layout(&[("head.weight", &[2, 3]), ("gain", &[]), ("norm.running_mean", &[2])]).unwrap();
        let shape = Shape::module(Geometry::flat(2).with_flags(3), Some(layout));
        let model = Model::new("test", shape, (0..9).map(|weight| weight as f32).collect()).unwrap();
        let bytes = model.to_bytes();
        assert_eq!(Model::from_bytes(&bytes).unwrap(), model);
        let file = safetensors::SafeTensors::deserialize(&bytes).unwrap();
        assert_eq!(file.tensor("gain").unwrap().data(), 6_f32.to_le_bytes());
    }

    #[test]
    fn a_layout_beyond_the_limits_is_refused() {
        assert!(layout(&[("a", &[usize::MAX, 2]), ("b", &[3])]).unwrap_err().contains("weights"));
        assert!(layout(&[("a", &[1]), ("a", &[1])]).unwrap_err().contains("two tensors"));
        assert!(layout(&[("latest/a", &[1])]).unwrap_err().contains("slash"));
        assert!(layout(&[("running_mean", &[1])]).unwrap_err().contains("no parameter"));
    }

    #[test]
    fn a_changed_layout_names_its_difference() {
        let old = layout(&[("a", &[2]), ("b", &[3])]).unwrap();
        let difference = |tensors| layout(tensors).unwrap().difference_from(old);
        assert_eq!(difference(&[("a", &[2]), ("b", &[3])]), None);
        assert_eq!(difference(&[("a", &[2]), ("b", &[4])]).unwrap(), "b was [3], and is now [4]");
        assert_eq!(difference(&[("a", &[2])]).unwrap(), "b is gone");
        assert_eq!(difference(&[("a", &[2]), ("b", &[3]), ("c", &[1])]).unwrap(), "c is new");
    }
}
