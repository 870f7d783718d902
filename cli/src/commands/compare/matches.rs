//! Plays a comparison's matches, on every core or in batches on a GPU.

use anyhow::Result;
use spar_config::Config;
use spar_engine::{Openings, for_each_in_order, matches::Opening, players::Entrant};
use spar_rating::{Pairing, Tally};
use spar_search::GameKind;
use spar_worker::{Cores, Stop};

use crate::{args::device::games_at_once, terminal::progress};

/// On a CPU, a thread plays this many pairs for each time that it prepares two models.
const PAIRS_AT_A_TIME: usize = 10;

/// Each match is two players and a number of pairs. They are cut up, so that every thread has work to the end.
pub(super) fn play(
    game: &GameKind,
    config: &Config,
    players: &[&Entrant],
    matches: &[([usize; 2], u32)],
    cores: &Cores,
    line: &progress::StatusLine,
    stop: &Stop,
) -> Result<Vec<Pairing>> {
    let threads = games_at_once(players, cores.total());
    let is_batched = players.iter().any(|player| player.batched_limits().is_some());
    let piece_size = if is_batched { 1 } else { PAIRS_AT_A_TIME };
    let most = matches.iter().map(|&(_, pairs)| pairs as usize).max().unwrap_or(0);
    let openings = Openings::Random { moves: config.gate.opening_moves }.take(&game.rules, most, 0);
    let mut pieces = Vec::new();
    for (index, &(_, pairs)) in matches.iter().enumerate() {
        pieces.extend(openings[..pairs as usize].chunks(piece_size).map(|some| (index, some)));
    }

    let play_piece = |(): &mut (), &(index, some): &(usize, &[Opening])| {
        let entrants = matches[index].0.map(|player| players[player]);
        spar_engine::play_match(game, &entrants, some, &|| stop.is_set())
    };
    let mut pairings: Vec<Pairing> =
        matches.iter().map(|&(players, _)| Pairing { players, tally: Tally::default() }).collect();
    let mut reporter = line.reporter();
    let mut done = 0;
    for_each_in_order(&mut vec![(); threads], &pieces, play_piece, |&(index, _), outcomes| {
        pairings[index].tally += outcomes?.iter().map(|outcome| outcome.score(0, None)).collect();
        done += 1;
        reporter.count(done, pieces.len(), "parts of the matches");
        anyhow::Ok(())
    })?;
    Ok(pairings)
}
