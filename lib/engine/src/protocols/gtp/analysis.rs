//! Leela Zero's `lz-analyze`, by which Sabaki and Lizzie show an engine's thinking.

use std::time::Duration;

use spar_games::{Action, Player, Position, Rules, notation};

use super::{SYNTAX_ERROR, as_go, parse_colour};
use crate::Progress;

/// More often would only slow the search and flood the controller.
const LEAST_INTERVAL: Duration = Duration::from_millis(10);
const DEFAULT_INTERVAL: Duration = Duration::from_secs(1);
/// The z of the lower confidence bound, for a one-sided 97.5%.
const CONFIDENCE: f32 = 1.96;

/// The arguments: `[COLOUR] [[interval] CENTISECONDS] [minmoves N] [avoid|allow COLOUR VERTEX,... DEPTH]...`.
pub(super) struct AnalysisRequest<'a> {
    pub side: Option<Player>,
    pub interval: Duration,
    /// Whether each list is allowed or avoided, for whom, and its vertices. They apply to the first move only.
    restrictions: Vec<(bool, Player, &'a str)>,
}

impl<'a> AnalysisRequest<'a> {
    pub fn parse(mut words: &[&'a str]) -> Result<Self, String> {
        let mut request = Self { side: None, interval: DEFAULT_INTERVAL, restrictions: Vec::new() };
        loop {
            words = match *words {
                [] => return Ok(request),
                [kind @ ("allow" | "avoid"), colour, vertices, _, ref rest @ ..] => {
                    request.restrictions.push((kind == "allow", parse_colour(colour)?, vertices));
                    rest
                }
                ["minmoves", _, ref rest @ ..] | ["interval", ref rest @ ..] => rest,
                [word, ref rest @ ..] => {
                    match (word.parse::<u32>(), parse_colour(word)) {
                        (Ok(centiseconds), _) => {
                            request.interval = (LEAST_INTERVAL * centiseconds).max(LEAST_INTERVAL)
                        }
                        (_, Ok(side)) => request.side = Some(side),
                        _ => return Err(SYNTAX_ERROR.into()),
                    }
                    rest
                }
            };
        }
    }

    /// The moves that may be searched. Empty if nothing restricts them.
    pub fn allowed_moves(&self, position: &Position, rules: &Rules) -> Result<Vec<Action>, String> {
        let lists = || self.restrictions.iter().filter(|(_, side, _)| *side == position.to_move());
        let is_allowed = |&action: &Action| {
            let name = notation::gtp_name(position, action, rules);
            let is_listed = |vertices: &str| vertices.split(',').any(|vertex| vertex == name);
            let is_in =
                |allows: bool| lists().any(|&(own, _, vertices)| own == allows && is_listed(vertices));
            !is_in(false) && (is_in(true) || lists().all(|(allows, ..)| !allows))
        };
        if lists().next().is_none() {
            return Ok(Vec::new());
        }
        let allowed: Vec<Action> = position.candidate_actions().filter(is_allowed).collect();
        if allowed.is_empty() {
            Err("no move that the search considers is allowed".into())
        } else {
            Ok(allowed)
        }
    }
}

/// A move as a reply gives it. Go's controllers expect capitals.
pub(super) fn move_name(position: &Position, action: Action, rules: &Rules) -> String {
    let name = notation::gtp_name(position, action, rules);
    if as_go(rules).is_some() && name != "pass" { name.to_uppercase() } else { name }
}

/// One line with every visited move. Its figures are in hundredths of a percent, for the player to move.
pub(super) fn info_line(position: &Position, progress: &Progress<'_>, rules: &Rules) -> String {
    let mut entries = Vec::new();
    for (order, found) in progress.visited_moves().into_iter().enumerate() {
        let mut after = position.clone();
        let mut names = Vec::new();
        for action in progress.principal_variation(found.action) {
            names.push(move_name(&after, action, rules));
            assert!(after.play(action), "the search's moves are legal");
        }
        let win_rate = (1.0 + found.value.unwrap_or(0.0)) / 2.0;
        let lower_bound = win_rate - CONFIDENCE * (win_rate * (1.0 - win_rate) / found.visits as f32).sqrt();
        let [win_rate, prior, lower_bound] =
            [win_rate, found.prior, lower_bound].map(|share| (1e4 * share) as u32);
        entries.push(format!(
            "info move {} visits {} winrate {win_rate} prior {prior} lcb {lower_bound} order {order} pv {}",
            names[0],
            found.visits,
            names.join(" ")
        ));
    }
    entries.join(" ")
}
