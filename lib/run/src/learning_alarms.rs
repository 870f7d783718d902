//! Alarms about how well the run learns. They need only stored figures, so a stopped run has them too.

use std::ops::Range;

use spar_api::{Alarm, AlarmKind, MatchInfo, Verdict};
use spar_rating::{Estimate, Tally};

use crate::{
    error::Result,
    game_series as series,
    store::{Figures, Point, Store, Track},
};

/// Losses are judged over this many generations, since each has only a few validation batches.
const GENERATIONS: usize = 16;
/// So many candidates in a row must have lost badly.
const DEFEATS: usize = 3;
/// Before this, ratings are too few and too noisy to show a stall.
const FIRST_STALL_STEP: u64 = 2000;

/// The gain in Elo that four times the training should bring.
const LEAST_GAIN: f64 = 20.0;
/// The same where luck decides many games, and so keeps even unequal players' ratings close.
const LEAST_GAIN_WITH_CHANCE: f64 = 5.0;
/// The same in a game for one, as a share of the mean return.
const LEAST_RETURN_GAIN: f64 = 0.01;
/// The figure of a rated champion in a game for one, which says more than its Elo.
const MEAN_RETURN: &str = "return/mean";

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
    let games = reading.map(|reading| reading.figures).unwrap_or_default();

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
        defeated(&matches).or_else(|| fell(&ratings)).or_else(|| stalled(&ratings, known, inherited, &games)),
        overfitting(&generations),
        policy_collapsed(&generations, &games),
        openings_collapsed(&games),
        games_capped(&generations, &games),
    ];
    Ok(alarms.into_iter().flatten().collect())
}

fn elo(rating: &Point) -> f64 {
    rating.figures[Track::Ratings.marker()]
}

/// The mean of a rating's figure over a range of steps, taking the latest rating at each of 16 evenly spaced steps. None if there
/// was no rating yet at the first of them.
fn mean_rating(ratings: &[Point], figure: &str, steps: Range<u64>) -> Option<f64> {
    const SAMPLES: u32 = 16;
    let at = |sample: u32| {
        let step = steps.start + (steps.end - steps.start) * u64::from(sample + 1) / u64::from(SAMPLES);
        ratings.iter().rfind(|rating| rating.step <= step)?.figures.get(figure).copied()
    };
    Some((0..SAMPLES).map(at).sum::<Option<f64>>()? / f64::from(SAMPLES))
}

/// Strength rises with the logarithm of the steps, so one test suits a run of any age. With `s` steps in all, it
/// compares the mean rating over `s/2..s` with that over `s/8..s/4`, and wants a gain. For a fork, `s`
/// includes the `inherited` steps, for which there are no ratings.
fn stalled(ratings: &[Point], step: u64, inherited: u64, games: &Figures) -> Option<Alarm> {
    let latest = &ratings.last()?.figures;
    let has_return = latest.contains_key(MEAN_RETURN);
    let figure = if has_return { MEAN_RETURN } else { Track::Ratings.marker() };
    let at = |divisor: u64| ((inherited + step) / divisor).checked_sub(inherited);
    let earlier = mean_rating(ratings, figure, at(8)?..at(4)?)?;
    let gain = mean_rating(ratings, figure, at(2)?..step)? - earlier;
    let (is_stalled, subject, change) = if has_return {
        (gain <= LEAST_RETURN_GAIN * earlier.abs(), "mean return", format!("{gain:+.2}"))
    } else {
        let least =
            if games.contains_key(series::CHANCE_MOVES) { LEAST_GAIN_WITH_CHANCE } else { LEAST_GAIN };
        (gain < least, "rating", format!("{:+} Elo", gain.round() as i64))
    };
    let next_step = if latest.contains_key("exam/mistakes") {
        "Look at the exam: if mistakes remain, check training.learning_rate and raise selfplay.simulations."
    } else {
        "If better play is possible, check training.learning_rate and raise selfplay.simulations."
    };
    (step >= FIRST_STALL_STEP && is_stalled).then(|| {
        alarm(
            AlarmKind::RatingStalled,
            format!("The {subject} has stalled: four times the training has changed it by {change}."),
            "The learning rate is far off, the network or the search is too small, or the game is mastered.",
            next_step,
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
    if latest.figures.contains_key(MEAN_RETURN) {
        return return_fell(ratings);
    }
    let best = ratings.iter().map(elo).fold(f64::MIN, f64::max);
    let drop = best - elo(latest);
    (drop > 200.0 && latest.figures["rating/high"] < best)
        .then(|| fall(format!("The rating has fallen {drop:.0} Elo below its best.")))
}

/// The champion has lost a quarter of the best mean return, and the intervals of the two are apart.
fn return_fell(ratings: &[Point]) -> Option<Alarm> {
    let estimate = |rating: &Point| {
        let [mean, low, high] =
            [MEAN_RETURN, "return/low", "return/high"].map(|name| rating.figures.get(name));
        Some(Estimate { value: *mean?, low: *low?, high: *high? })
    };
    let latest = estimate(ratings.last()?)?;
    let best = ratings.iter().filter_map(estimate).max_by(|a, b| a.value.total_cmp(&b.value))?;
    let has_fallen = best.value - latest.value > best.value.abs() / 4.0 && latest.high < best.low;
    has_fallen
        .then(|| fall(format!("The mean return has fallen from {:.2} to {:.2}.", best.value, latest.value)))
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
///
/// That does harm only where the players alone must vary their games. A general game may also offer so little choice
/// that the loss is always low, so its limit falls with the entropy of an even policy, if that is below 2 nats.
fn policy_collapsed(generations: &[Point], games: &Figures) -> Option<Alarm> {
    const LEAST_LOSS: f64 = 0.2;
    let least_loss = match games.get(series::BRANCHING) {
        _ if !games.contains_key(series::LENGTH) => return None,
        Some(_) if !games.contains_key(series::OPENING_VARIETY) => return None,
        Some(branching) => LEAST_LOSS * (branching.ln() / 2.0).min(1.0),
        None => LEAST_LOSS,
    };
    let loss =
        median(generations, "training/policy")?.max(median(generations, "validation/policy").unwrap_or(0.0));
    (loss < least_loss).then(|| {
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

fn openings_collapsed(games: &Figures) -> Option<Alarm> {
    let variety = games.get(series::OPENING_VARIETY).filter(|&&variety| variety < 0.1)?;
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

/// An untrained network may well finish no game, so the first generations are exempt.
fn games_capped(generations: &[Point], games: &Figures) -> Option<Alarm> {
    let share =
        games.get(series::CAPPED).filter(|&&share| share > 0.25 && generations.len() == GENERATIONS)?;
    Some(alarm(
        AlarmKind::GamesCapped,
        format!(
            "{:.0}% of the latest games reached the cap on moves unfinished, and were adjudicated.",
            100.0 * share
        ),
        "The cap is too low, or the players gain nothing by finishing.",
        "Raise the cap in the game's Setup::with_max_moves, or reward finishing. If the limit is a rule of the game, let its turn() say that the game is over.",
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn figures(named: &[(&str, f64)]) -> Figures {
        named.iter().map(|&(name, value)| (name.to_owned(), value)).collect()
    }

    fn point(step: u64, named: &[(&str, f64)]) -> Point {
        Point { key: 1, step, seconds: 0.0, created_ms: 0, figures: figures(named) }
    }

    fn rating(step: u64, elo: f64) -> Point {
        point(step, &[(Track::Ratings.marker(), elo)])
    }

    /// Its Elo says nothing.
    fn lone_rating(step: u64, mean: f64) -> Point {
        let interval = [(MEAN_RETURN, mean), ("return/low", mean - 100.0), ("return/high", mean + 100.0)];
        point(step, &[&interval[..], &[(Track::Ratings.marker(), 900.0)]].concat())
    }

    fn generations(count: usize, policy_loss: f64) -> Vec<Point> {
        (0..count).map(|_| point(0, &[("training/policy", policy_loss)])).collect()
    }

    #[test]
    fn a_fork_stalls_only_over_four_times_its_whole_training() {
        let stalls =
            |step, inherited| stalled(&[rating(0, 1300.0)], step, inherited, &Figures::new()).is_some();
        assert!(stalls(4_000, 0));
        assert!(!stalls(4_000, 5_000));
        assert!(stalls(35_000, 5_000));
    }

    #[test]
    fn a_small_gain_is_no_stall_in_a_game_of_chance() {
        let ratings = [rating(0, 200.0), rating(1_500, 210.0)];
        assert!(stalled(&ratings, 4_000, 0, &Figures::new()).is_some());
        assert!(stalled(&ratings, 4_000, 0, &figures(&[(series::CHANCE_MOVES, 0.3)])).is_none());
    }

    #[test]
    fn a_game_for_one_is_judged_by_its_mean_return() {
        let after = |mean| [lone_rating(0, 5_000.0), lone_rating(1_500, mean)];
        let stall = |mean| stalled(&after(mean), 4_000, 0, &Figures::new());
        assert!(stall(6_000.0).is_none());
        assert!(stall(5_010.0).unwrap().message.contains("mean return has stalled"));
        assert!(fell(&after(4_500.0)).is_none());
        assert!(fell(&after(3_000.0)).unwrap().message.contains("from 5000.00 to 3000.00"));
    }

    #[test]
    fn a_certain_policy_is_an_alarm_only_where_the_players_must_vary_their_games() {
        let is_raised = |loss, named: &[(&str, f64)]| {
            let games = figures(&[named, &[(series::LENGTH, 50.0)]].concat());
            policy_collapsed(&generations(GENERATIONS, loss), &games).is_some()
        };
        let without_chance = |branching| [(series::BRANCHING, branching), (series::OPENING_VARIETY, 0.5)];
        assert!(is_raised(0.15, &[]));
        assert!(is_raised(0.15, &without_chance(10.0)));
        assert!(!is_raised(0.15, &without_chance(2.0)));
        assert!(is_raised(0.01, &without_chance(2.0)));
        assert!(!is_raised(0.01, &[(series::BRANCHING, 2.0)]));
    }

    #[test]
    fn many_capped_games_are_an_alarm_once_the_network_has_had_some_training() {
        let is_raised = |count, share| {
            games_capped(&generations(count, 1.0), &figures(&[(series::CAPPED, share)])).is_some()
        };
        assert!(is_raised(GENERATIONS, 0.5));
        assert!(!is_raised(GENERATIONS, 0.1));
        assert!(!is_raised(3, 1.0));
    }
}
