//! Turns the ladder's rounds into ratings, with the random player at 0 Elo, and into what the status says of the champion.

mod opponents;
mod outlook;

use std::collections::BTreeMap;

use spar_api::{
    Gain, Generation, Ladder, LadderEncounter, LadderRound, ModelRef, NamedLeague, RatedGeneration,
    RatedOpponent, Strength, cross_table, fit_returns,
};
use spar_rating::{Curve, Estimate, LeagueFit, Moments, ReturnsFit};
use spar_search::Baseline;

pub(crate) use self::outlook::{Circumstances, Rejections};

/// A round, with the generation that it rated.
pub(crate) struct Round {
    pub model: ModelRef,
    pub step: u64,
    pub seconds: f64,
    pub played: LadderRound,
}

/// The fitted league of some rounds.
struct Standings<'a> {
    rounds: &'a [Round],
    /// The cross table, with its forfeits.
    table: Vec<LadderEncounter>,
    named: NamedLeague,
    fit: LeagueFit,
    /// Only in a game for one.
    returns_fit: Option<ReturnsFit>,
    /// Of the mean returns in a game for one, and otherwise of the ratings.
    curve: Option<Curve>,
    /// Oldest first, as in `curve`. They have no estimates yet.
    champions: Vec<RatedGeneration>,
    returns: BTreeMap<&'a String, Moments>,
    return_bounds: Option<(f32, f32)>,
    seats: usize,
}

/// Returns the strength of `champion`, and the whole ladder. `rounds` must be sorted by generation.
pub(crate) fn fit(
    rounds: &[Round],
    champion: Option<Generation>,
    circumstances: &Circumstances,
) -> (Option<Strength>, Ladder) {
    let standings = Standings::new(rounds);
    let latest = standings.champions.iter().position(|rated| Some(rated.model.generation) == champion);
    let ladder = standings.ladder(latest);
    (latest.map(|latest| standings.strength(&ladder, latest, circumstances)), ladder)
}

impl<'a> Standings<'a> {
    fn new(rounds: &'a [Round]) -> Self {
        let mut returns = BTreeMap::<&String, Moments>::new();
        for (name, &moments) in rounds.iter().flat_map(|round| &round.played.returns) {
            *returns.entry(name).or_default() += moments;
        }
        let champion = |rounds: &[Round]| {
            let mut champion = RatedGeneration::unrated(rounds[0].model, rounds[0].step, rounds[0].seconds);
            champion.exam = rounds.iter().find_map(|round| round.played.exam);
            champion.returns = returns.get(&champion.name()).copied();
            champion
        };
        let champions: Vec<_> = rounds.chunk_by(|a, b| a.model == b.model).map(champion).collect();
        let table = cross_table(rounds.iter().flat_map(|round| &round.played.encounters));
        let named = NamedLeague::new(&champions, &table);
        // Release 0.1.0 played no slices. The ratings that it stored stay as they were, until the run goes on.
        let has_slices = rounds.iter().any(|round| round.played.slices > 0);
        let fit = if has_slices { named.league.fit() } else { named.league.fit_as_tournament() };
        let return_bounds =
            rounds.iter().find_map(|round| round.played.return_bounds).map(<(f32, f32)>::from);
        let returns_fit = fit_returns(&champions, return_bounds);
        let curve = returns_fit.as_ref().map_or_else(|| fit.curve(), |fit| Some(fit.curve().clone()));
        let seats = rounds.iter().find_map(|round| round.played.seats).unwrap_or(2);
        Self { rounds, table, named, fit, returns_fit, curve, champions, returns, return_bounds, seats }
    }

    /// How many Elo stronger one player is than another.
    fn difference(&self, player: &str, other: &str) -> Option<Estimate> {
        self.fit.ratings.difference(self.named.index(player)?, self.named.index(other)?)
    }

    fn elo(&self, player: &str) -> Option<Estimate> {
        self.difference(player, &Baseline::Random.to_string())
    }

    fn gain(&self, champion: usize) -> Option<Gain> {
        let gain = self.curve.as_ref()?.gain(champion)?;
        let since = &self.champions[gain.since];
        Some(Gain {
            since: since.model.generation,
            since_seconds: since.seconds,
            total: gain.total,
            per_doubling: gain.per_doubling,
        })
    }

    /// `latest` is the index of the champion that the status describes.
    fn ladder(&self, latest: Option<usize>) -> Ladder {
        let lead = |champion: usize| {
            let curve = self.curve.as_ref()?;
            Some(curve.lead(champion, curve.gain(latest?)?.since))
        };
        let generation = |(index, champion): (usize, &RatedGeneration)| RatedGeneration {
            elo: self.elo(&champion.name()),
            mean_return: self.returns_fit.as_ref().map(|fit| fit.mean_return(index)),
            lead: lead(index),
            gain_per_doubling: self.gain(index).map(|gain| gain.per_doubling),
            ..champion.clone()
        };
        let opponent = |name: &String| RatedOpponent {
            name: name.clone(),
            elo: self.elo(name),
            mean_return: self.returns.get(name).and_then(|returns| returns.estimate(self.return_bounds)),
        };
        let is_listed = |name: &&String| !name.starts_with('@');
        let mut opponents: Vec<_> = self.named.names.iter().filter(is_listed).map(opponent).collect();
        opponents.sort_by_key(|opponent| opponent.elo.map(|elo| elo.value as i64));
        let without_forfeits =
            |played: &LadderEncounter| LadderEncounter { forfeits: Vec::new(), ..played.clone() };
        Ladder {
            generations: self.champions.iter().enumerate().map(generation).collect(),
            opponents,
            encounters: self.table.iter().map(without_forfeits).collect(),
            upset_games: latest.map(|latest| self.upset_games(latest)).unwrap_or_default(),
        }
    }

    fn strength(&self, ladder: &Ladder, latest: usize, circumstances: &Circumstances) -> Strength {
        let champion = &ladder.generations[latest];
        let name = champion.name();
        let against: Vec<_> =
            ladder.opponents.iter().map(|opponent| self.versus(&name, &opponent.name)).collect();
        let beaten = against.iter().filter(|versus| versus.score.is_some_and(|score| score.low > 0.5));
        let among_runs = self.named.index(&name).and_then(|index| self.fit.rating_given_baselines(index));
        let has_chance = self.rounds.iter().any(|round| round.played.has_chance);
        Strength {
            generation: champion.model.generation,
            step: champion.step,
            seconds: champion.seconds,
            simulations: circumstances.simulations,
            elo: champion.elo,
            margin_among_runs: among_runs.map(Estimate::margin),
            mean_return: champion.mean_return,
            exam: champion.exam,
            gain: self.gain(latest),
            outlook: outlook::of(self.curve.as_ref(), &ladder.generations, latest, has_chance, circumstances),
            beats: beaten.map(|versus| versus.name.clone()).collect(),
            upsets: ladder
                .opponents
                .iter()
                .filter_map(|opponent| self.upsets(latest, &opponent.name))
                .collect(),
            against,
        }
    }
}
