//! What is known in one champion's round: the ladder as it began, and what has been played since.

use anyhow::{Context, Result};
use spar_api::{
    ExamScore, Ladder, LadderEncounter, LadderRound, LineageEntry, ModelRef, RatedGeneration, SpotChecks,
    UpsetGame, cross_table,
};
use spar_rating::Tally;
use spar_worker::Session;

use super::{games::Played, plan::Slice};

/// A round keeps this many of the games that each baseline has won in its spot checks.
const UPSET_GAMES_KEPT: usize = 2;
/// It keeps no more of their moves than this in all, so that its report stays within the server's limit.
const UPSET_MOVES_KEPT: usize = 6000;
/// With this many pairings it adds no other, for the same reason.
const MOST_PAIRINGS: usize = 120;

pub(super) struct Round {
    /// Oldest first. The last is the round's own.
    champions: Vec<RatedGeneration>,
    /// The cross table of all games, this round's included.
    table: Vec<LadderEncounter>,
    played: LadderRound,
    /// `played.slices` at the last report.
    reported_slices: u32,
}

impl Round {
    pub fn open(session: &Session, champion: ModelRef) -> Result<Self> {
        let Ladder { generations: mut champions, encounters: table, .. } = session.client.get("ladder")?;
        let before = champion.generation.0 + 1;
        let entries: Vec<LineageEntry> =
            session.client.get(&format!("generations?limit=1&before={before}"))?;
        let info = &entries.first().context("the server does not know its champion")?.info;
        // A champion that was chosen by hand may be older than some that are rated.
        champions.retain(|rated| rated.model.generation <= champion.generation);
        if champions.last().is_none_or(|last| last.model != champion) {
            champions.push(RatedGeneration::unrated(champion, info.step, info.seconds));
        }
        let rules = &session.game.rules;
        let seats = rules.players();
        let played = LadderRound {
            generation: champion.generation,
            seats: (seats != 2).then_some(seats),
            has_chance: rules.has_chance,
            return_bounds: rules.geometry.returns.bounds().filter(|_| seats == 1).map(<[f32; 2]>::from),
            ..LadderRound::default()
        };
        Ok(Self { champions, table, played, reported_slices: 0 })
    }

    pub fn champion(&self) -> &RatedGeneration {
        &self.champions[self.champions.len() - 1]
    }

    /// The rated champions up to the round's own, oldest first.
    pub fn champions(&self) -> &[RatedGeneration] {
        &self.champions
    }

    pub fn table(&self) -> &[LadderEncounter] {
        &self.table
    }

    pub fn slices(&self) -> u32 {
        self.played.slices
    }

    pub fn has_games(&self) -> bool {
        !self.played.encounters.is_empty()
    }

    /// The pairs that count towards the ratings, of those that this round has played.
    pub fn rated_pairs(&self) -> u64 {
        self.played.encounters.iter().map(|played| played.rated_pairs().pairs()).sum()
    }

    pub fn has_exam(&self) -> bool {
        self.played.exam.or(self.champion().exam).is_some()
    }

    /// All of one player's pairs against another, in any round.
    pub fn tally(&self, player: &str, other: &str) -> Tally {
        let played = self.table.iter().find(|played| played.is_between(player, other));
        played.map(|played| played.pairs_of(player)).unwrap_or_default()
    }

    /// The games that an outside engine has forfeited in this round.
    pub fn forfeits(&self, engine: &str) -> usize {
        let own =
            self.played.encounters.iter().filter(|played| played.players.iter().any(|name| name == engine));
        own.map(|played| played.forfeits.len()).sum()
    }

    /// Whether its report can hold games between these two.
    pub fn has_room_for(&self, player: &str, other: &str) -> bool {
        let encounters = &self.played.encounters;
        encounters.len() < MOST_PAIRINGS || encounters.iter().any(|played| played.is_between(player, other))
    }

    pub fn add_exam(&mut self, score: ExamScore) {
        self.played.slices += 1;
        self.played.exam = Some(score);
    }

    pub fn add(&mut self, slice: &Slice, played: Played) {
        self.played.slices += 1;
        if played.outcomes.is_empty() {
            return;
        }
        let pairs: Tally = played.outcomes.iter().map(|outcome| outcome.score(0, None)).collect();
        let spot_checks =
            slice.is_spot_check.then_some(SpotChecks { pairs, upsets: played.losses.len() as u32 });
        let encounter =
            LadderEncounter { players: slice.players.clone(), pairs, forfeits: played.forfeits, spot_checks };
        self.table = cross_table(self.table.iter().chain([&encounter]));
        self.played.encounters = cross_table(self.played.encounters.iter().chain([&encounter]));

        if self.played.seats == Some(1) {
            for (index, name) in slice.players.iter().enumerate() {
                let returns = played.outcomes.iter().map(|outcome| outcome.mean_return(index)).collect();
                *self.played.returns.entry(name.clone()).or_default() += returns;
                if let Some(champion) = self.champions.iter_mut().find(|champion| champion.name() == *name) {
                    *champion.returns.get_or_insert_default() += returns;
                }
            }
        }
        for (seat, moves) in played.losses.into_iter().filter(|_| slice.is_spot_check) {
            let opponent = slice.players[1].clone();
            let moves = moves.into_iter().map(|action| action.0).collect();
            self.keep_upset(UpsetGame { generation: self.played.generation, opponent, seat, moves });
        }
    }

    fn keep_upset(&mut self, game: UpsetGame) {
        let kept = &mut self.played.upset_games;
        let same_opponent = kept.iter().filter(|other| other.opponent == game.opponent).count();
        let moves: usize = kept.iter().chain([&game]).map(|game| game.moves.len()).sum();
        if same_opponent < UPSET_GAMES_KEPT && moves <= UPSET_MOVES_KEPT {
            kept.push(game);
        }
    }

    /// Sends all that the round has played, if anything is new.
    pub fn report(&mut self, session: &Session) -> Result<()> {
        if self.has_games() && self.played.slices > self.reported_slices {
            session.client.post::<()>(&format!("workers/{}/rounds", session.worker), &self.played)?;
            self.reported_slices = self.played.slices;
        }
        Ok(())
    }
}
