//! From the ladder's named players and their games to what `spar_rating` fits. The server does this to rate champions,
//! and the evaluator to choose their next games.

use std::collections::{BTreeMap, BTreeSet};

use spar_rating::{Checkpoint, League, Pairing, Player, ReturnsFit, Tally};
use spar_search::Baseline;

use crate::{LadderEncounter, ModelRef, RatedGeneration, SpotChecks, generation_name};

impl LadderEncounter {
    /// The pairs that count towards the ratings. Nothing but forfeits says that an engine is broken, and nothing about
    /// strength.
    pub fn rated_pairs(&self) -> Tally {
        if self.is_all_forfeits() {
            return Tally::default();
        }
        self.pairs.without(self.spot_checks.unwrap_or_default().pairs)
    }

    /// Whether every game was forfeited, or there is none.
    pub fn is_all_forfeits(&self) -> bool {
        self.forfeits.len() as u64 >= 2 * self.pairs.pairs()
    }

    /// Whether it is between these two, in either order.
    pub fn is_between(&self, player: &str, other: &str) -> bool {
        self.players == [player, other] || self.players == [other, player]
    }

    /// The results from the side of one of its players.
    pub fn pairs_of(&self, player: &str) -> Tally {
        if self.players[0] == player { self.pairs } else { self.pairs.reversed() }
    }

    fn add(&mut self, other: &Self) {
        let is_reversed = other.players[0] != self.players[0];
        self.pairs += other.pairs_of(&self.players[0]);
        self.forfeits.extend_from_slice(&other.forfeits);
        if let Some(SpotChecks { pairs, upsets }) = other.spot_checks {
            let own = self.spot_checks.get_or_insert_default();
            own.pairs += if is_reversed { pairs.reversed() } else { pairs };
            own.upsets = own.upsets.saturating_add(upsets);
        }
    }
}

/// Sums encounters into one for each two players, in the order of their names.
pub fn cross_table<'a>(encounters: impl IntoIterator<Item = &'a LadderEncounter>) -> Vec<LadderEncounter> {
    let mut table = BTreeMap::new();
    for encounter in encounters {
        let mut players = encounter.players.clone();
        players.sort();
        let empty = LadderEncounter { players: players.clone(), ..LadderEncounter::default() };
        table.entry(players).or_insert(empty).add(encounter);
    }
    table.into_values().collect()
}

impl RatedGeneration {
    /// A champion that has played no game.
    pub fn unrated(model: ModelRef, step: u64, seconds: f64) -> Self {
        Self {
            model,
            step,
            seconds,
            elo: None,
            mean_return: None,
            returns: None,
            lead: None,
            gain_per_doubling: None,
            exam: None,
        }
    }

    /// What it is called on the ladder.
    pub fn name(&self) -> String {
        generation_name(self.model.generation)
    }

    fn checkpoint(&self) -> Checkpoint {
        Checkpoint { step: self.step, seconds: self.seconds }
    }
}

/// Fits the mean returns of the champions of a game for one. None in any other game.
pub fn fit_returns(champions: &[RatedGeneration], bounds: Option<(f32, f32)>) -> Option<ReturnsFit> {
    let with_returns =
        |champion: &RatedGeneration| (champion.checkpoint(), champion.returns.unwrap_or_default());
    ReturnsFit::new(&Vec::from_iter(champions.iter().map(with_returns)), bounds)
}

/// A league, with its players' names.
pub struct NamedLeague {
    /// Sorted, and in the order of the league's players.
    pub names: Vec<String>,
    /// The players and the games that count.
    pub league: League,
}

impl NamedLeague {
    /// The league of these champions, the random player and everyone in the cross table.
    pub fn new(champions: &[RatedGeneration], table: &[LadderEncounter]) -> Self {
        let anchor = Baseline::Random.to_string();
        let checkpoints: BTreeMap<String, Checkpoint> =
            champions.iter().map(|champion| (champion.name(), champion.checkpoint())).collect();
        let in_table = table.iter().flat_map(|encounter| &encounter.players);
        let names: BTreeSet<&String> = in_table.chain(checkpoints.keys()).chain([&anchor]).collect();
        let names: Vec<String> = names.into_iter().cloned().collect();
        let index = |name: &String| names.partition_point(|other| other < name);
        let player = |name: &String| match checkpoints.get(name) {
            Some(&checkpoint) => Player::Champion(checkpoint),
            None if name.parse::<Baseline>().is_ok() => Player::Baseline,
            None => Player::Outside,
        };
        let pairing = |encounter: &LadderEncounter| Pairing {
            players: encounter.players.each_ref().map(index),
            tally: encounter.rated_pairs(),
        };
        let league = League {
            players: names.iter().map(player).collect(),
            anchor: index(&anchor),
            pairings: table.iter().map(pairing).collect(),
        };
        Self { names, league }
    }

    /// A player's index, if it is in the league.
    pub fn index(&self, name: &str) -> Option<usize> {
        self.names.binary_search_by(|other| other.as_str().cmp(name)).ok()
    }
}
