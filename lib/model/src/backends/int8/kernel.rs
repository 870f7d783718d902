//! Run-time choice of the instruction set, and the kernel that needs none.
#![allow(unsafe_code)]

use std::{array, fmt};

use spar_encoding::{Batch, NetworkOutputs};

use super::{conv::Lanes, tower::Tower};

/// The instruction sets that have an int8 kernel.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
pub(crate) enum InstructionSet {
    Avx512Vnni,
    AvxVnni,
    Avx512,
    Avx2,
    Portable,
}

impl InstructionSet {
    /// Whether one instruction multiplies four bytes and adds their sum to a 32-bit lane.
    pub fn has_vnni(self) -> bool {
        matches!(self, Self::Avx512Vnni | Self::AvxVnni)
    }
}

/// The tower, compiled for an instruction set that this CPU has.
#[derive(Clone, Copy)]
pub struct Int8Kernel {
    pub(super) instruction_set: InstructionSet,
    /// Needs the instruction set. An `Int8Kernel` is only handed out after that has been detected.
    pub(super) entry: unsafe fn(&mut Tower, &Batch, &mut NetworkOutputs),
}

impl Int8Kernel {
    /// Plain Rust, for any CPU.
    pub(crate) const PORTABLE: Self =
        Self { instruction_set: InstructionSet::Portable, entry: Tower::evaluate::<Portable> };

    /// Every kernel that this CPU can run, fastest first.
    pub fn available() -> Vec<Self> {
        #[cfg(target_arch = "x86_64")]
        let tuned = super::x86::detect();
        #[cfg(not(target_arch = "x86_64"))]
        let tuned = std::iter::empty();
        tuned.chain([Self::PORTABLE]).collect()
    }

    /// The fastest kernel that this CPU can run.
    pub fn best() -> Self {
        Self::available()[0]
    }

    /// The name of its instruction set.
    pub fn name(self) -> &'static str {
        match self.instruction_set {
            InstructionSet::Avx512Vnni => "avx512-vnni",
            InstructionSet::AvxVnni => "avx-vnni",
            InstructionSet::Avx512 => "avx512bw",
            InstructionSet::Avx2 => "avx2",
            InstructionSet::Portable => "portable",
        }
    }

    pub(crate) fn instruction_set(self) -> InstructionSet {
        self.instruction_set
    }

    pub(super) fn run(self, tower: &mut Tower, batch: &Batch, outputs: &mut NetworkOutputs) {
        // SAFETY: the kernel exists, so its instruction set was detected.
        unsafe { (self.entry)(tower, batch, outputs) }
    }
}

impl fmt::Debug for Int8Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Each lane holds four bytes or one sum, as in the SIMD kernels.
#[derive(Clone, Copy)]
struct Portable([i32; 8]);

impl Lanes for Portable {
    const LANES: usize = 8;
    const TILE: usize = 4;

    #[inline(always)]
    unsafe fn splat(lane: i32) -> Self {
        Self([lane; 8])
    }

    #[inline(always)]
    unsafe fn sub(self, other: Self) -> Self {
        Self(array::from_fn(|lane| self.0[lane] - other.0[lane]))
    }

    #[inline(always)]
    unsafe fn dot(self, activations: Self, weights: Self) -> Self {
        Self(array::from_fn(|lane| {
            let activations = activations.0[lane];
            let weights = weights.0[lane];
            let product = |shift: u32| (activations >> shift & 0xff) * i32::from((weights >> shift) as i8);
            self.0[lane] + product(0) + product(8) + product(16) + product(24)
        }))
    }
}
