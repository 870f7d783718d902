//! Fits one Elo rating for every player to all of the ladder's games. The random player is the anchor, at 0.

use std::collections::{BTreeMap, BTreeSet};

use spar_api::{
    Generation, Ladder, LadderEncounter, LadderRound, ModelRef, RatedGeneration, RatedOpponent, Strength,
    Versus, generation_name,
};
use spar_rating::{Moments, Pairing, Ratings, Tally, games_per_pair};
use spar_search::Baseline;

/// A round, with the generation that it rated.
pub(crate) struct Round {
    pub model: ModelRef,
    pub step: u64,
    pub played: LadderRound,
}

/// Returns the strength of `champion`, and the whole ladder. `rounds` must be sorted by generation.
pub(crate) fn fit(
    rounds: &[Round],
    champion: Option<Generation>,
    simulations: u32,
) -> (Option<Strength>, Ladder) {
    let mut tallies = BTreeMap::<[&String; 2], Tally>::new();
    let mut forfeits = BTreeMap::<[&String; 2], u64>::new();
    for LadderEncounter { players: [a, b], pairs, forfeits: reasons } in
        rounds.iter().flat_map(|round| &round.played.encounters)
    {
        let (players, pairs) = if a < b { ([a, b], *pairs) } else { ([b, a], pairs.reversed()) };
        *tallies.entry(players).or_default() += pairs;
        *forfeits.entry(players).or_default() += reasons.len() as u64;
    }
    // Nothing but forfeits says that an engine is broken, and nothing about strength.
    let is_rated = |a: &String, b: &String| {
        let players = if a < b { [a, b] } else { [b, a] };
        tallies.get(&players).is_some_and(|tally| forfeits[&players] < 2 * tally.pairs())
    };
    let anchor = Baseline::Random.to_string();
    let names: Vec<&String> =
        tallies.keys().flatten().copied().chain([&anchor]).collect::<BTreeSet<_>>().into_iter().collect();
    let index = |name: &String| names.binary_search(&name).ok();
    let encounter =
        |([a, b], &tally): (&[&String; 2], &Tally)| Some(Pairing { players: [index(a)?, index(b)?], tally });
    let encounters: Vec<Pairing> =
        tallies.iter().filter(|([a, b], _)| is_rated(a, b)).filter_map(encounter).collect();
    let ratings = Ratings::fit(names.len(), index(&anchor).unwrap_or(0), &encounters);
    let difference = |player: &String, other: &String| ratings.difference(index(player)?, index(other)?);
    let mut returns = BTreeMap::<&String, Moments>::new();
    for (name, &moments) in rounds.iter().flat_map(|round| &round.played.returns) {
        *returns.entry(name).or_default() += moments;
    }
    let bounds = rounds.iter().find_map(|round| round.played.return_bounds).map(<(f32, f32)>::from);
    let mean_return = |name: &String| returns.get(name)?.estimate(bounds);
    let seats = rounds.iter().find_map(|round| round.played.seats).unwrap_or(2);

    let generation = |rounds: &[Round]| {
        let Round { model, step, .. } = &rounds[0];
        let exam = rounds.iter().find_map(|round| round.played.exam);
        RatedGeneration {
            model: *model,
            step: *step,
            elo: difference(&generation_name(model.generation), &anchor),
            mean_return: mean_return(&generation_name(model.generation)),
            exam,
        }
    };
    let opponent = |name: &&String| RatedOpponent {
        name: name.to_string(),
        elo: difference(name, &anchor),
        mean_return: mean_return(name),
    };
    let mut ladder = Ladder {
        generations: rounds.chunk_by(|a, b| a.model == b.model).map(generation).collect(),
        opponents: names.iter().filter(|name| !name.starts_with('@')).map(opponent).collect(),
        encounters: tallies
            .iter()
            .map(|(players, &pairs)| LadderEncounter {
                players: players.map(String::clone),
                pairs,
                forfeits: Vec::new(),
            })
            .collect(),
    };
    ladder.opponents.sort_by_key(|opponent| opponent.elo.map(|elo| elo.value as i64));

    let rated = ladder.generations.iter().find(|rated| Some(rated.model.generation) == champion);
    let strength = rated.map(|&RatedGeneration { model, step, elo, mean_return, exam }| {
        let own = generation_name(model.generation);
        let versus = |RatedOpponent { name, .. }: &RatedOpponent| {
            let tally = ladder.tally(&own, name);
            let played = rounds.iter().flat_map(|round| &round.played.encounters);
            let with_it = played.filter(|played| played.players[0] == own && played.players[1] == *name);
            Versus {
                name: name.clone(),
                elo: difference(&own, name),
                games: games_per_pair(seats).saturating_mul(tally.pairs()),
                forfeits: with_it.flat_map(|played| played.forfeits.clone()).collect(),
                score: is_rated(&own, name).then(|| tally.score()),
            }
        };
        let against: Vec<Versus> = ladder.opponents.iter().map(versus).collect();
        let beats = against
            .iter()
            .filter(|other| other.elo.is_some_and(|elo| elo.low > 0.0))
            .map(|other| other.name.clone())
            .collect();
        Strength { generation: model.generation, step, simulations, elo, mean_return, exam, beats, against }
    });
    (strength, ladder)
}
