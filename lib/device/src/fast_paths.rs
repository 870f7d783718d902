//! The optional ways to use a GPU faster, and the `--fast-paths` flag that governs them.

use std::{fmt, str::FromStr};

/// One optimisation that can be left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FastPath {
    /// A CUDA stream for each executor, and one for training.
    Streams,
    /// Inference in half precision.
    Fp16,
    /// A convolution, its bias, an addition and ReLU in one cuDNN call.
    Fusion,
    /// The kernels of a batch or of a training step, replayed as a CUDA graph.
    Graphs,
    /// Training in bfloat16, if `training.precision` is "auto".
    Bf16,
    /// cuDNN times its algorithms for each size, and keeps the fastest.
    Autotune,
}

impl FastPath {
    const ALL: [Self; 6] =
        [Self::Streams, Self::Fp16, Self::Fusion, Self::Graphs, Self::Bf16, Self::Autotune];

    /// Its name in the flag and in logs.
    pub fn name(self) -> &'static str {
        match self {
            Self::Streams => "streams",
            Self::Fp16 => "fp16",
            Self::Fusion => "fusion",
            Self::Graphs => "graphs",
            Self::Bf16 => "bf16",
            Self::Autotune => "autotune",
        }
    }
}

/// A set of fast paths. The empty one is the *plain path*: fp32, one kernel for each operation, on the default stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FastPaths(u8);

impl FastPaths {
    /// The plain path.
    pub const NONE: Self = Self(0);

    /// Whether the set has this path.
    pub fn contains(self, path: FastPath) -> bool {
        self == self.with(path)
    }

    /// The set with this path added.
    #[must_use]
    pub const fn with(self, path: FastPath) -> Self {
        Self(self.0 | 1 << path as u8)
    }

    /// The set with this path removed.
    #[must_use]
    pub fn without(self, path: FastPath) -> Self {
        Self(self.0 & !(1 << path as u8))
    }

    /// The paths in the set. Graphs come after streams, which they need.
    pub fn iter(self) -> impl Iterator<Item = FastPath> {
        FastPath::ALL.into_iter().filter(move |&path| self.contains(path))
    }
}

impl fmt::Display for FastPaths {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<&str> = self.iter().map(FastPath::name).collect();
        if names.is_empty() { f.write_str("none") } else { f.write_str(&names.join(",")) }
    }
}

/// Which fast paths to use. Under either policy, one that fails its self-check is left out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum FastPathPolicy {
    /// Each one that is no slower than going without it.
    #[default]
    Auto,
    /// These, however fast they are.
    Only(FastPaths),
}

impl FastPathPolicy {
    /// Whether a path may be tried.
    pub fn allows(self, path: FastPath) -> bool {
        match self {
            Self::Auto => true,
            Self::Only(paths) => paths.contains(path),
        }
    }
}

impl FromStr for FastPathPolicy {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let add = |paths: FastPaths, name: &str| {
            let path = FastPath::ALL.into_iter().find(|path| path.name() == name.trim());
            let names = FastPath::ALL.map(FastPath::name).join(", ");
            path.map(|path| paths.with(path)).ok_or(format!("expected auto, none, or a list from {names}"))
        };
        match text {
            "auto" => Ok(Self::Auto),
            "none" => Ok(Self::Only(FastPaths::NONE)),
            list => list.split(',').try_fold(FastPaths::NONE, add).map(Self::Only),
        }
    }
}

/// The `--fast-paths` flag.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub struct FastPathArgs {
    /// Which GPU optimisations to use: auto (each that passes a check at start), none, or a list from streams, fp16, fusion, graphs, bf16 and autotune
    #[arg(long, value_name = "PATHS", default_value = "auto", env = "SPAR_FAST_PATHS")]
    pub fast_paths: FastPathPolicy,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_set_is_read_as_it_is_written_and_a_wrong_name_lists_the_right_ones() {
        for paths in (0..1 << FastPath::ALL.len()).map(FastPaths) {
            assert_eq!(paths.to_string().parse(), Ok(FastPathPolicy::Only(paths)));
        }
        for wrong in ["", "graph", "fp16,", "auto,fp16"] {
            assert!(wrong.parse::<FastPathPolicy>().unwrap_err().contains("streams, fp16"), "{wrong}");
        }
    }
}
