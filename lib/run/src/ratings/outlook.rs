//! Whether more training is worth it, and what to change if not.

use spar_api::{Generation, MatchInfo, Outlook, RatedGeneration};
use spar_rating::{Assessment, Curve, Estimate, Tally, Trend};

/// Before this, a network that has gained nothing may just not have started.
const FIRST_STALL_STEP: u64 = 2000;
/// Before this, candidates may lose to an untrained champion whose fixed preferences happen to suit the game.
const FIRST_FALL_STEP: u64 = 200;
/// The least gain in Elo for which it is worth doubling the time.
const WORTHWHILE_ELO: f64 = 15.0;
/// The same where luck decides many games, and so keeps even unequal players' ratings close.
const WORTHWHILE_ELO_WITH_CHANCE: f64 = 5.0;
/// The same in a game for one, as a share of the span of the champions' mean returns and zero.
const WORTHWHILE_RETURN_SHARE: f64 = 0.02;

/// What the outlook depends on besides the ladder's games.
#[derive(Default)]
pub(crate) struct Circumstances {
    /// `ladder.simulations`.
    pub simulations: u32,
    /// The steps behind a fork's first model.
    pub inherited_steps: u64,
    pub rejections: Rejections,
}

/// The gate's latest matches, for as far back as the present champion has turned their candidates down. Such
/// candidates are never rated, so a fall or a stall may show only here.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Rejections {
    pub matches: usize,
    /// The candidates' results.
    pub pairs: Tally,
    /// How many steps the latest of them had trained.
    pub step: u64,
}

impl Rejections {
    /// How many of the gate's matches are looked at.
    pub const MATCHES: u32 = 6;
    /// So many rejections in a row are more than bad luck.
    const SEVERAL: usize = 3;

    /// `latest` has the gate's latest matches, newest first. The newest candidate had trained for `step` steps.
    pub fn of(latest: &[MatchInfo], step: u64, champion: Generation) -> Self {
        let is_rejection =
            |played: &&MatchInfo| played.champion == champion && !played.result.verdict.promotes();
        let mut rejections = Self { step, ..Self::default() };
        for rejected in latest.iter().take_while(is_rejection) {
            rejections.matches += 1;
            rejections.pairs += rejected.result.pairs;
        }
        rejections
    }

    /// The outlook, if the candidates are clearly weaker than the champion.
    pub fn fall(self) -> Option<Outlook> {
        let Self { matches, pairs, step } = self;
        let has_fallen = matches >= Self::SEVERAL && step >= FIRST_FALL_STEP && pairs.score().high < 0.4;
        let evidence =
            format!("the last {matches} candidates scored {:.2} against the champion", pairs.mean());
        has_fallen.then(|| falling(&evidence))
    }
}

/// The unit of a learning curve.
#[derive(Clone, Copy)]
struct Unit {
    name: &'static str,
    decimals: usize,
    /// The least gain for which it is worth doubling the time.
    worthwhile: f64,
}

impl Unit {
    fn of(champions: &[RatedGeneration], has_chance: bool) -> Self {
        let means = || champions.iter().filter_map(|champion| Some(champion.mean_return?.value));
        if means().next().is_none() {
            let worthwhile = if has_chance { WORTHWHILE_ELO_WITH_CHANCE } else { WORTHWHILE_ELO };
            return Self { name: "Elo", decimals: 0, worthwhile };
        }
        let span = means().fold(0.0, f64::max) - means().fold(0.0, f64::min);
        let worthwhile = WORTHWHILE_RETURN_SHARE * span;
        let decimals = (1.0 - worthwhile.log10().floor()).clamp(0.0, 6.0) as usize;
        Self { name: "in mean return", decimals, worthwhile }
    }

    /// As in `+62 Elo (+41 to +83)`.
    fn show(self, Estimate { value, low, high }: Estimate) -> String {
        let Self { name, decimals, .. } = self;
        format!("{value:+.decimals$} {name} ({low:+.decimals$} to {high:+.decimals$})")
    }
}

/// The outlook at the champion with the index `latest`. `curve` has the strengths of `champions`.
pub(super) fn of(
    curve: Option<&Curve>,
    champions: &[RatedGeneration],
    latest: usize,
    has_chance: bool,
    circumstances: &Circumstances,
) -> Outlook {
    let Circumstances { inherited_steps, rejections, .. } = *circumstances;
    let champion = &champions[latest];
    // A fork's first doublings of its own time are small beside all of its training.
    let can_stall = |step: u64| step >= FIRST_STALL_STEP.max(inherited_steps);
    if let Some(outlook) = rejections.fall() {
        return outlook;
    }
    if rejections.matches >= Rejections::SEVERAL
        && can_stall(rejections.step)
        && rejections.step / 2 >= champion.step
    {
        return stalled("twice the training has given no better champion", champion);
    }
    let unit = Unit::of(champions, has_chance);
    let Some(Assessment { trend, since, figure }) =
        curve.and_then(|curve| curve.assess(latest, unit.worthwhile))
    else {
        let text = "Too early to tell: a gain takes two rated champions.".into();
        return Outlook { trend: Trend::Unclear, text, advice: None };
    };
    let figure = unit.show(figure);
    let brought = format!("each doubling of the time has lately brought {figure}");
    match trend {
        Trend::Improving => Outlook { trend, text: format!("Train on: {brought}."), advice: None },
        Trend::Falling => falling(&format!(
            "the champion is at {figure} against generation {}",
            champions[since].model.generation
        )),
        Trend::Stalled if can_stall(champion.step) => stalled(&brought, champion),
        Trend::Stalled | Trend::Unclear => Outlook {
            trend: Trend::Unclear,
            text: format!("Not clear yet: {brought}, but it may or may not be gaining now."),
            advice: Some("Train on to find out, or raise ladder.time_share to know sooner.".into()),
        },
    }
}

fn falling(evidence: &str) -> Outlook {
    let advice = "Undo the last change of settings, or lower training.learning_rate or replay.reuse; roll back if the \
                  champion is affected.";
    Outlook {
        trend: Trend::Falling,
        text: format!("Strength has fallen: {evidence}."),
        advice: Some(advice.into()),
    }
}

fn stalled(evidence: &str, champion: &RatedGeneration) -> Outlook {
    let is_flawless = champion.exam.is_some_and(|exam| exam.mistakes == 0);
    let mastered =
        if is_flawless { "It makes no mistake in its exam, so the game may be mastered. " } else { "" };
    let advice = format!(
        "{mastered}If better play is possible, raise selfplay.simulations, let the network grow with \
         network.max_blocks and network.max_channels, or check training.learning_rate."
    );
    Outlook {
        trend: Trend::Stalled,
        text: format!("More time will gain little: {evidence}."),
        advice: Some(advice),
    }
}

#[cfg(test)]
mod tests {
    use spar_api::{ModelRef, fit_returns};
    use spar_model::FileHash;

    use super::*;

    /// Champions of a game for one with these mean returns, each with twice the training of the one before.
    fn outlook(means: &[f64], first_step: u64, circumstances: &Circumstances) -> Outlook {
        let champion = |(&mean, doublings): (&f64, u32)| {
            let model = ModelRef { generation: Generation(doublings), hash: FileHash::of(b"") };
            let returns = (0..400).map(|game| mean + f64::from(game % 3 - 1)).collect();
            let step = first_step << doublings;
            let mean_return = Some(Estimate { value: mean, low: mean, high: mean });
            RatedGeneration {
                returns: Some(returns),
                mean_return,
                ..RatedGeneration::unrated(model, step, step as f64)
            }
        };
        let champions: Vec<_> = means.iter().zip(0..).map(champion).collect();
        let fit = fit_returns(&champions, None).unwrap();
        of(Some(fit.curve()), &champions, means.len() - 1, false, circumstances)
    }

    #[test]
    fn the_sentence_says_whether_to_train_on_in_the_games_own_units() {
        let said = |means: &[f64]| outlook(means, 1000, &Circumstances::default());
        assert!(said(&[50.0]).text.starts_with("Too early"));
        assert!(
            said(&[50.0, 60.0, 70.0])
                .text
                .starts_with("Train on: each doubling of the time has lately brought +10.0")
        );
        assert!(said(&[50.0, 70.0, 70.0, 70.0]).advice.unwrap().contains("selfplay.simulations"));
        assert!(said(&[50.0, 70.0, 60.0]).text.ends_with("against generation 1."));
    }

    #[test]
    fn neither_a_young_run_nor_a_young_fork_has_stalled() {
        let trend = |first_step, inherited_steps| {
            outlook(&[70.0; 3], first_step, &Circumstances { inherited_steps, ..Circumstances::default() })
                .trend
        };
        assert_eq!(
            [trend(1000, 0), trend(100, 0), trend(1000, 5000)],
            [Trend::Stalled, Trend::Unclear, Trend::Unclear]
        );
    }

    #[test]
    fn rejected_candidates_overrule_the_gain_of_an_old_champion() {
        let trend = |pairs, step| {
            let rejections = Rejections { matches: 3, pairs: Tally(pairs), step };
            let circumstances = Circumstances { rejections, ..Circumstances::default() };
            outlook(&[50.0, 60.0, 70.0], 1000, &circumstances).trend
        };
        assert_eq!(trend([20, 0, 10, 0, 0], 5000), Trend::Falling);
        assert_eq!(trend([20, 0, 10, 0, 0], 20), Trend::Improving);
        assert_eq!(trend([12, 0, 10, 0, 8], 5000), Trend::Improving);
        assert_eq!(trend([12, 0, 10, 0, 8], 8000), Trend::Stalled);
    }
}
