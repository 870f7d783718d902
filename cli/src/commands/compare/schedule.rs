//! Decides which of a comparison's models play each other, and for how many pairs.

use std::collections::BTreeSet;

use super::samples::LAST_PLACE;

/// Two players and a number of pairs. The later model, or that of the later run, comes first.
pub(super) type Match = ([usize; 2], u32);

/// `players` has each model's run and its place there, run by run and oldest first.
///
/// The matches that a table reports have all the `pairs`. Those that only tie the scale together have a quarter.
pub(super) fn matches(players: &[(usize, usize)], pairs: u32) -> Vec<Match> {
    let has_one_run = players.iter().all(|&(run, _)| run == 0);
    let few_pairs = pairs.div_ceil(4);
    let mut matches = Vec::new();
    for (player, &(run, place)) in players.iter().enumerate() {
        let is_last = place == LAST_PLACE;
        if has_one_run && is_last {
            matches.extend((0..player).map(|earlier| ([player, earlier], pairs)));
            continue;
        }
        let other_runs = BTreeSet::from([0, run.saturating_sub(1)]).into_iter().filter(|&other| other != run);
        let peers = other_runs.filter_map(|other| players.iter().position(|&peer| peer == (other, place)));
        matches.extend(peers.map(|peer| ([player, peer], if is_last { pairs } else { few_pairs })));

        let previous = player.checked_sub(1).filter(|&previous| players[previous].0 == run);
        matches.extend(previous.map(|previous| ([player, previous], few_pairs)));
    }
    matches
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_model_of_a_single_run_plays_every_earlier_one_in_full() {
        let players = [(0, 0), (0, 2), (0, LAST_PLACE)];
        assert_eq!(matches(&players, 8), [([1, 0], 2), ([2, 0], 8), ([2, 1], 8)]);
    }

    #[test]
    fn of_several_runs_only_the_last_models_play_in_full() {
        let players = [(0, 2), (0, LAST_PLACE), (1, 2), (1, LAST_PLACE)];
        assert_eq!(matches(&players, 8), [([1, 0], 2), ([2, 0], 2), ([3, 1], 8), ([3, 2], 2)]);
    }
}
