//! Rates, and fair ratios between them.

use std::time::{Duration, Instant};

use anyhow::Result;
use spar_encoding::{Batch, NetworkOutputs};
use spar_model::Backend;

/// What is compared is measured in turn, this many times, so that a busy moment of the host affects all alike.
const TURNS: usize = 5;

/// Units of work a second, after one call to warm up.
pub fn rate(period: Duration, mut work: impl FnMut() -> Result<usize>) -> Result<f64> {
    work()?;
    let start = Instant::now();
    let mut units = work()?;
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
    let mut batch = Batch::new(positions.geometry());
    let mut answers = NetworkOutputs::default();
    for position in positions.iter().take(size) {
        batch.push(position);
    }
    rate(period, || Ok(backend.evaluate(&batch, &mut answers).map(|()| batch.len())?))
}

/// The fastest of some batch sizes, and its rate.
pub fn best_batch(
    backend: &mut dyn Backend,
    positions: &Batch,
    sizes: &[usize],
    period: Duration,
) -> Result<(usize, f64)> {
    let mut best = (0, -1.0);
    for &size in sizes {
        let rate = backend_rate(backend, positions, size, period)?;
        if rate > best.1 {
            best = (size, rate);
        }
    }
    Ok(best)
}

/// The median of each figure over several turns.
pub fn medians<Figures>(mut turn: impl FnMut() -> Result<Figures>) -> Result<Figures>
where
    Figures: AsRef<[f64]> + AsMut<[f64]> + Clone,
{
    let mut turns = (0..TURNS).map(|_| turn()).collect::<Result<Vec<_>>>()?;
    let mut medians = turns[0].clone();
    for (figure, median) in medians.as_mut().iter_mut().enumerate() {
        turns.sort_by(|a, b| a.as_ref()[figure].total_cmp(&b.as_ref()[figure]));
        *median = turns[TURNS / 2].as_ref()[figure];
    }
    Ok(medians)
}

/// Rounds to four decimals.
pub fn rounded(figure: f64) -> f64 {
    (figure * 1e4).round() / 1e4
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_slow_turn_does_not_change_the_order_of_rivals() {
        let mut turns = [[26.0, 28.0], [43.0, 29.0], [44.0, 9.0], [42.0, 27.0], [45.0, 30.0]].into_iter();
        assert_eq!(medians(|| Ok(turns.next().unwrap().to_vec())).unwrap(), [43.0, 28.0]);
    }
}
