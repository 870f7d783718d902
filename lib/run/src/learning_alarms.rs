//! Alarms about how well the run learns. They need only stored figures, so a stopped run has them too.

use std::ops::Range;

use spar_api::{Alarm, AlarmKind, MatchInfo, Verdict};
use spar_rating::Tally;

use crate::{
    error::Result,
    store::{Point, Store, Track},
};

/// Losses are judged over this many generations, since each has only a few validation batches.
const GENERATIONS: usize = 16;
/// So many candidates in a row must have lost badly.
const DEFEATS: usize = 3;
/// Before this, ratings are too few and too noisy to show a stall.
const FIRST_STALL_STEP: u64 = 2000;

/// The name of the reading that counts distinct openings among the latest games, as a share of those games.
pub const OPENING_VARIETY: &str = "games/opening_variety";

fn alarm(kind: AlarmKind, message: impl Into<String>, cause: &str, next_step: &str) -> Alarm {
    Alarm { kind, message: message.into(), cause: cause.into(), next_step: next_step.into() }
}

/// The alarms that the stored losses, ratings and matches raise now. There is at most one of each kind.
pub async fn learning_alarms(store: &Store) -> Result<Vec<Alarm>> {
    let summary = store.summary().await?;
    let matches = store.matches(DEFEATS as u32).await?;
    let mut ratings = store.points(Track::Ratings, 1).await?;
    // Champions that have been rolled back no longer count.
    ratings.retain(|rating| summary.strength.as_ref().is_some_and(|strength| rating.step <= strength.step));
    let generations = store.latest_points(Track::Generations, GENERATIONS as u64).await?;
    let reading = store.latest_points(Track::Readings, 1).await?.pop();

    // A rated champion stays the best that is known for as long as the gate turns candidates down.
    let is_rated =
        summary.strength.as_ref().is_some_and(|rated| rated.generation == summary.champion.generation);
    let gated = match matches.first().filter(|_| is_rated) {
        Some(last) => store.generation(last.candidate).await?.map_or(0, |candidate| candidate.step),
        None => 0,
    };
    let known = ratings.last().map_or(0, |last| last.step.max(gated));
    let inherited = summary.parent.map_or(0, |parent| parent.inherited_steps);
    let alarms = [
        defeated(&matches).or_else(|| fell(&ratings)).or_else(|| stalled(&ratings, known, inherited)),
        overfitting(&generations),
        policy_collapsed(&generations),
        reading.as_ref().and_then(openings_collapsed),
    ];
    Ok(alarms.into_iter().flatten().collect())
}

fn elo(rating: &Point) -> f64 {
    rating.figures[Track::Ratings.marker()]
}

/// The mean rating over a range of steps, taking the latest rating at each of 16 evenly spaced steps. None if there
/// was no rating yet at the first of them.
fn mean_rating(ratings: &[Point], steps: Range<u64>) -> Option<f64> {
    const SAMPLES: u32 = 16;
    let at = |sample: u32| {
        let step = steps.start + (steps.end - steps.start) * u64::from(sample + 1) / u64::from(SAMPLES);
        ratings.iter().rfind(|rating| rating.step <= step).map(elo)
    };
    Some((0..SAMPLES).map(at).sum::<Option<f64>>()? / f64::from(SAMPLES))
}

/// Strength rises with the logarithm of the steps, so one test suits a run of any age. With `s` steps in all, it
/// compares the mean rating over `s/2..s` with that over `s/8..s/4`, and wants a gain of 20 Elo. For a fork, `s`
/// includes the `inherited` steps, for which there are no ratings.
fn stalled(ratings: &[Point], step: u64, inherited: u64) -> Option<Alarm> {
    let at = |divisor: u64| ((inherited + step) / divisor).checked_sub(inherited);
    let gain = mean_rating(ratings, at(2)?..step)? - mean_rating(ratings, at(8)?..at(4)?)?;
    (step >= FIRST_STALL_STEP && gain < 20.0).then(|| {
        alarm(
            AlarmKind::RatingStalled,
            format!("The rating has stalled: four times the training has changed it by {:+} Elo.", gain.round() as i64),
            "The learning rate is far off, the network or the search is too small, or the game is mastered.",
            "Look at the exam: if mistakes remain, check training.learning_rate and raise selfplay.simulations.",
        )
    })
}

fn fall(message: String) -> Alarm {
    alarm(
        AlarmKind::RatingFell,
        message,
        "Training is unstable, or a change of settings did harm.",
        "Undo the last change, or lower training.learning_rate or replay.reuse; roll back if the champion is affected.",
    )
}

/// The gate keeps weak models from being rated, so a fall in strength shows first as lost gate matches.
fn defeated(matches: &[MatchInfo]) -> Option<Alarm> {
    let mut pooled = Tally::default();
    let mut defeats = 0;
    for lost in matches.iter().filter(|played| played.result.verdict == Verdict::Weaker) {
        pooled += lost.result.pairs;
        defeats += 1;
    }
    (defeats == DEFEATS && pooled.score().high < 0.35).then(|| {
        fall(format!(
            "Strength has fallen: the last {DEFEATS} candidates scored {:.2} against the champion.",
            pooled.mean()
        ))
    })
}

fn fell(ratings: &[Point]) -> Option<Alarm> {
    let latest = ratings.last()?;
    let best = ratings.iter().map(elo).fold(f64::MIN, f64::max);
    let drop = best - elo(latest);
    (drop > 200.0 && latest.figures["rating/high"] < best)
        .then(|| fall(format!("The rating has fallen {drop:.0} Elo below its best.")))
}

/// None unless there are enough generations, and all have the figure.
fn median(generations: &[Point], name: &str) -> Option<f64> {
    let mut values: Vec<f64> =
        generations.iter().map(|point| point.figures.get(name).copied()).collect::<Option<_>>()?;
    values.sort_by(f64::total_cmp);
    (values.len() == GENERATIONS).then(|| values[GENERATIONS / 2])
}

fn overfitting(generations: &[Point]) -> Option<Alarm> {
    // A game has one result and many moves, so the value's loss on a few held-out games is much the noisier.
    [("policy", 1.25, 0.1), ("value", 3.0, 0.3)].into_iter().find_map(|(head, ratio, margin)| {
        let training = median(generations, &format!("training/{head}"))?;
        let validation = median(generations, &format!("validation/{head}"))?;
        (validation > ratio * training + margin).then(|| {
            alarm(
                AlarmKind::Overfitting,
                format!("The {head}'s loss is {validation:.2} on held-out games, against {training:.2} in training."),
                "The network is memorising too few games.",
                "Lower replay.reuse, raise replay.window_share, or add self-play workers.",
            )
        })
    })
}

/// The policy's cross-entropy is at least the entropy of its targets, which is above 0.5 nats in a healthy run. A
/// much lower loss means that the search puts all its weight on one move.
fn policy_collapsed(generations: &[Point]) -> Option<Alarm> {
    let loss =
        median(generations, "training/policy")?.max(median(generations, "validation/policy").unwrap_or(0.0));
    (loss < 0.2).then(|| {
        alarm(
            AlarmKind::PolicyCollapsed,
            format!(
                "The policy has collapsed: it is all but certain of every move, with a loss of {loss:.2}."
            ),
            "The search only repeats the network's first choice.",
            "Raise selfplay.simulations, and with PUCT also puct.noise_share.",
        )
    })
}

fn openings_collapsed(reading: &Point) -> Option<Alarm> {
    let variety = reading.figures.get(OPENING_VARIETY).filter(|&&variety| variety < 0.1)?;
    Some(alarm(
        AlarmKind::OpeningsCollapsed,
        format!(
            "The openings have collapsed: the latest games have only {:.0} different ones in a hundred.",
            100.0 * variety
        ),
        "Self-play has too little randomness.",
        "Raise selfplay.opening_moves, and with PUCT also puct.temperature.",
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fork_stalls_only_over_four_times_its_whole_training() {
        let figures = [(Track::Ratings.marker().into(), 1300.0)].into();
        let flat = [Point { key: 1, step: 0, seconds: 0.0, created_ms: 0, figures }];
        assert!(stalled(&flat, 4_000, 0).is_some());
        assert!(stalled(&flat, 4_000, 5_000).is_none());
        assert!(stalled(&flat, 35_000, 5_000).is_some());
    }
}
