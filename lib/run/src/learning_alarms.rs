//! Alarms about how well the run learns. They need only stored figures, so a stopped run has them too.

use spar_api::{Alarm, AlarmKind, Outlook};
use spar_rating::Trend;

use crate::{
    error::Result,
    game_series as series,
    store::{Figures, Point, Store, Track},
};

/// Losses are judged over this many generations, since each has only a few validation batches.
const GENERATIONS: usize = 16;

fn alarm(kind: AlarmKind, message: impl Into<String>, cause: &str, next_step: &str) -> Alarm {
    Alarm { kind, message: message.into(), cause: cause.into(), next_step: next_step.into() }
}

/// The alarms that the stored losses, ratings and matches raise now. There is at most one of each kind.
pub async fn learning_alarms(store: &Store) -> Result<Vec<Alarm>> {
    let summary = store.summary().await?;
    let rejections = store.rejections().await?;
    // The gate shows a fall even while the ladder is off.
    let outlook = rejections.fall().or(summary.strength.map(|strength| strength.outlook));
    let generations = store.latest_points(Track::Generations, GENERATIONS as u64).await?;
    let reading = store.latest_points(Track::Readings, 1).await?.pop();
    let games = reading.map(|reading| reading.figures).unwrap_or_default();

    let alarms = [
        outlook.and_then(not_gaining),
        overfitting(&generations),
        policy_collapsed(&generations, &games),
        openings_collapsed(&games),
        games_capped(&generations, &games),
    ];
    Ok(alarms.into_iter().flatten().collect())
}

fn not_gaining(Outlook { trend, text, advice }: Outlook) -> Option<Alarm> {
    let (kind, cause) = match trend {
        Trend::Improving | Trend::Unclear => return None,
        Trend::Stalled => (
            AlarmKind::RatingStalled,
            "The learning rate is far off, the network or the search is too small, or the game is mastered.",
        ),
        Trend::Falling => (AlarmKind::RatingFell, "Training is unstable, or a change of settings did harm."),
    };
    Some(alarm(kind, text, cause, &advice.unwrap_or_default()))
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

    fn generations(count: usize, policy_loss: f64) -> Vec<Point> {
        (0..count).map(|_| point(0, &[("training/policy", policy_loss)])).collect()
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
