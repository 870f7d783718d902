//! Rates, and fair ratios between them.

use std::time::{Duration, Instant};

use anyhow::Result;
use spar_encoding::{Answers, Batch};
use spar_model::Backend;

/// Rivals take turns this many times, so that a busy moment hits them all.
const TURNS: usize = 5;

/// Units of work a second, after one call to warm up.
pub fn rate(period: Duration, mut work: impl FnMut() -> Result<usize>) -> Result<f64> {
    work()?;
    let (start, mut units) = (Instant::now(), work()?);
    while start.elapsed() < period {
        units += work()?;
    }
    Ok((units as f64 / start.elapsed().as_secs_f64()).round())
}

/// Evaluations a second, in batches of `size`.
pub fn backend_rate(
    backend: &mut dyn Backend,
    positions: &Batch,
    size: usize,
    period: Duration,
) -> Result<f64> {
    let (mut batch, mut answers) = (Batch::new(positions.geometry()), Answers::default());
    positions.iter().take(size).for_each(|position| batch.push(position));
    rate(period, || Ok(backend.evaluate(&batch, &mut answers).map(|()| batch.len())?))
}

/// The fastest of some batch sizes, and its rate.
pub fn best_batch(
    backend: &mut dyn Backend,
    positions: &Batch,
    sizes: &[usize],
    period: Duration,
) -> Result<(usize, f64)> {
    sizes.iter().try_fold((0, -1.0), |best, &size| {
        let rate = backend_rate(backend, positions, size, period)?;
        Ok(if rate > best.1 { (size, rate) } else { best })
    })
}

/// The median of each figure over several turns.
pub fn medians<const N: usize>(mut turn: impl FnMut() -> Result<[f64; N]>) -> Result<[f64; N]> {
    let mut turns = (0..TURNS).map(|_| turn()).collect::<Result<Vec<_>>>()?;
    Ok(std::array::from_fn(|figure| {
        turns.sort_by(|a, b| a[figure].total_cmp(&b[figure]));
        turns[TURNS / 2][figure]
    }))
}

/// To four decimals.
pub fn rounded(figure: f64) -> f64 {
    (figure * 1e4).round() / 1e4
}
