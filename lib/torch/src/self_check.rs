//! Tries each fast path on the device itself, and keeps those that are right and not slower.

use std::{
    collections::HashMap,
    sync::LazyLock,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use spar_device::{FastPath, FastPathPolicy, FastPaths, Target};
use spar_model::Shape;

use crate::{TorchError, exclusively};

/// A loss must last through this many rounds of timing, since another process may disturb one.
const ROUNDS: usize = 6;
const ROUND_TIME: Duration = Duration::from_millis(100);
const MAX_TURNS: usize = 20;

/// A fixed piece of work, set up with some fast paths.
pub trait Trial {
    /// Its results, which must not depend on the paths beyond rounding.
    fn results(&mut self) -> Result<Vec<f32>, TorchError>;

    /// Does the work once, and waits for the device.
    fn run(&mut self) -> Result<(), TorchError>;

    /// How long [`run`](Self::run) takes.
    fn time(&mut self) -> Result<Duration, TorchError> {
        let start = Instant::now();
        self.run()?;
        Ok(start.elapsed())
    }
}

/// One question for the check. Its answer is kept for as long as the process runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SelfCheck {
    /// Where the work runs.
    pub target: Target,
    /// Such as "inference".
    pub work: &'static str,
    /// Which algorithms win depends on the network's size.
    pub shape: Shape,
    /// Tried in turn, each on top of those that were kept.
    pub candidates: FastPaths,
}

/// Why a fast path is dropped.
#[derive(Debug, thiserror::Error)]
enum Rejection {
    #[error("it fails: {0}")]
    Failed(#[from] TorchError),
    #[error("its results differ from the plain path's by {:.0}%", 100.0 * .0)]
    Wrong(f64),
    #[error("it is {0:.1} times slower")]
    Slow(f64),
}

static CHOSEN: LazyLock<Mutex<HashMap<SelfCheck, FastPaths>>> = LazyLock::new(Mutex::default);

impl SelfCheck {
    /// The fast paths to use. Each one that is dropped gets a line in the log. It fails only if the plain path does.
    ///
    /// `prepare` is first called for the plain path, with autotuning if that is allowed.
    pub fn choose<T: Trial>(
        self,
        prepare: impl FnMut(FastPaths) -> Result<T, TorchError>,
    ) -> Result<FastPaths, TorchError> {
        if !self.target.device.is_cuda() {
            return Ok(FastPaths::NONE);
        }
        let known = || CHOSEN.lock().get(&self).copied();
        if let Some(paths) = known() {
            return Ok(paths);
        }
        exclusively(|| {
            if let Some(paths) = known() {
                return Ok(paths);
            }
            let paths = self.try_candidates(prepare)?;
            tracing::info!("{}: fast paths {paths}", self.subject());
            CHOSEN.lock().insert(self, paths);
            Ok(paths)
        })
    }

    /// Drops a path that passed the check and has failed since.
    pub(crate) fn withdraw(self, failed: FastPath, error: &TorchError) {
        let mut chosen = CHOSEN.lock();
        let Some(paths) = chosen.get_mut(&self).filter(|paths| paths.contains(failed)) else { return };
        *paths = paths.without(failed);
        tracing::warn!("{}: dropping {}, since it fails: {error}", self.subject(), failed.name());
    }

    /// As in `6x64 inference on cuda:0`.
    pub(crate) fn subject(&self) -> String {
        format!("{} {} on {}", self.shape.size(), self.work, self.target)
    }

    fn try_candidates<T: Trial>(
        self,
        mut prepare: impl FnMut(FastPaths) -> Result<T, TorchError>,
    ) -> Result<FastPaths, TorchError> {
        let mut kept = FastPaths::NONE;
        // Autotuning chooses by measurement, so it needs no trial.
        if self.target.policy.allows(FastPath::Autotune) {
            kept = kept.with(FastPath::Autotune);
        }
        let mut incumbent = prepare(kept)?;
        let expected = incumbent.results()?;
        for path in self.candidates.iter().filter(|&path| self.target.policy.allows(path)) {
            let mut challenge = || {
                let mut challenger = prepare(kept.with(path))?;
                expect_agreement(&challenger.results()?, &expected, path)?;
                if self.target.policy == FastPathPolicy::Auto {
                    expect_no_slower(&mut challenger, &mut incumbent, path)?;
                }
                Ok::<T, Rejection>(challenger)
            };
            match challenge() {
                Ok(challenger) => {
                    incumbent = challenger;
                    kept = kept.with(path);
                }
                Err(why) => tracing::warn!("{}: dropping {}, since {why}", self.subject(), path.name()),
            }
        }
        Ok(kept)
    }
}

fn expect_agreement(found: &[f32], expected: &[f32], path: FastPath) -> Result<(), Rejection> {
    // bf16 has eight bits, and its rounding switches some units on or off, which changes their gradients outright.
    let tolerance = if path == FastPath::Bf16 { 0.25 } else { 0.03 };
    let squared_error: f64 = found.iter().zip(expected).map(|(a, b)| f64::from(a - b).powi(2)).sum();
    let squared_length: f64 = expected.iter().map(|&x| f64::from(x).powi(2)).sum();
    let error = (squared_error / squared_length).sqrt();
    if error <= tolerance { Ok(()) } else { Err(Rejection::Wrong(error)) }
}

/// The two take turns, and each is judged by its best time.
fn expect_no_slower<T: Trial>(
    challenger: &mut T,
    incumbent: &mut T,
    path: FastPath,
) -> Result<(), Rejection> {
    // Streams and graphs gain little in a trial, which has the device to itself and fills it.
    let max_slowdown = if matches!(path, FastPath::Streams | FastPath::Graphs) { 1.15 } else { 1.05 };
    let mut challenger_best = Duration::MAX;
    let mut incumbent_best = Duration::MAX;
    let mut slowdown = f64::INFINITY;
    for _ in 0..ROUNDS {
        let start = Instant::now();
        for _ in 0..MAX_TURNS {
            challenger_best = challenger_best.min(challenger.time()?);
            incumbent_best = incumbent_best.min(incumbent.time()?);
            if start.elapsed() > ROUND_TIME {
                break;
            }
        }
        slowdown = challenger_best.div_duration_f64(incumbent_best);
        if slowdown <= max_slowdown {
            return Ok(());
        }
    }
    Err(Rejection::Slow(slowdown))
}

/// Sets a trial up at ever larger batch sizes, until the device is saturated or `max_size` is reached, and returns
/// the size at which it did the most in a second, with its time there.
///
/// Small batches take as long as their launches do, and so cannot show what a faster kernel gains.
pub fn saturating_size<T: Trial>(
    max_size: usize,
    mut prepare: impl FnMut(usize) -> Result<T, TorchError>,
) -> Result<(usize, Duration), TorchError> {
    const GROWTH: usize = 4;
    /// Once a batch of four times the size takes this many times as long, a larger one would gain little.
    const SATURATED: u32 = 3;
    const LONGEST: Duration = Duration::from_millis(500);
    let mut measure = |size| {
        let mut trial = prepare(size)?;
        trial.run()?;
        Ok::<_, TorchError>((size, trial.time()?.min(trial.time()?)))
    };
    let mut best = match measure(max_size.min(16)) {
        Err(error) if error.is_out_of_memory() => return measure(1),
        first => first?,
    };
    while best.0 < max_size && best.1 < LONGEST {
        let (size, time) = best;
        let (larger_size, larger_time) = match measure(max_size.min(GROWTH * size)) {
            Err(error) if error.is_out_of_memory() => break,
            larger => larger?,
        };
        if larger_time.div_duration_f64(time) < larger_size as f64 / size as f64 {
            best = (larger_size, larger_time);
        }
        if best.0 == size || larger_time > SATURATED * time {
            break;
        }
    }
    Ok(best)
}
