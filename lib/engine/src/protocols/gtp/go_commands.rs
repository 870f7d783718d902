//! The commands that only Go has: komi, handicaps, the status of stones, and when to pass or resign.

use std::time::Instant;

use spar_games::{
    Action, Player, Position,
    notation::{StoneGame, Stones},
};

use super::{
    Reply, SYNTAX_ERROR,
    board::Board,
    engine_side::{DeadStones, GtpSession},
    final_status::{FinalStatus, Status},
    passing_board::pass,
};

pub(super) const GO_COMMANDS: &str =
    "fixed_handicap place_free_handicap set_free_handicap final_status_list kgs-genmove_cleanup";

/// It resigns once its value has been below this for [`HOPELESS_MOVES`] of its moves in a row.
const RESIGN_VALUE: f32 = -0.96;
const HOPELESS_MOVES: usize = 3;

impl GtpSession {
    /// None unless it is one of Go's own commands.
    pub(super) fn answer_for_go(&mut self, go: &dyn StoneGame, words: &[&str]) -> Option<Reply> {
        Some(match *words {
            ["komi", komi] => {
                komi.parse().map_err(|_| SYNTAX_ERROR.into()).and_then(|komi| self.set_komi(komi))
            }
            ["fixed_handicap", count] => self.fixed_handicap(go, count, false),
            ["place_free_handicap", count] => self.fixed_handicap(go, count, true),
            ["set_free_handicap", ref vertices @ ..] => self.free_handicap(go, vertices),
            ["final_status_list", status] => self.list_stones(status),
            ["final_score"] => self.count(),
            _ => return None,
        })
    }

    /// A game from these stones, at the komi in force.
    pub(super) fn set_up(&self, go: &dyn StoneGame, stones: Stones) -> Result<Position, String> {
        Ok(go.set_up(&Stones { komi: self.komi, ..stones }, &self.rules)?.start)
    }

    /// The boards before this one get the komi if `undo` brings them back.
    pub(super) fn set_komi(&mut self, komi: f32) -> Reply {
        if let Board::Passing(board) = &self.board {
            self.board = Board::Passing(
                board.with_komi(komi, &self.rules).map_err(|why| format!("unacceptable komi: {why}"))?,
            );
            self.komi = Some(komi);
        }
        Ok(String::new())
    }

    /// With `may_place_fewer`, a number beyond the board's largest handicap gives that one.
    fn fixed_handicap(&mut self, go: &dyn StoneGame, count: &str, may_place_fewer: bool) -> Reply {
        let count: usize = count.parse().map_err(|_| SYNTAX_ERROR)?;
        let fewest = if may_place_fewer { 2 } else { count };
        let counts = (fewest..=count).rev().take_while(|_| count < self.rules.geometry.squares());
        let points =
            counts.filter_map(|count| go.handicap_points(count)).next().ok_or("invalid number of stones")?;
        let names = self.vertices(&points);
        self.place_handicap(go, points)?;
        Ok(names)
    }

    fn free_handicap(&mut self, go: &dyn StoneGame, vertices: &[&str]) -> Reply {
        let position = self.board.position()?;
        let point = |vertex: &&str| self.rules.notation.parse_word(position, vertex).map(Action::index);
        let mut points = vertices.iter().map(point).collect::<Option<Vec<_>>>().ok_or(SYNTAX_ERROR)?;
        points.sort_unstable();
        let squares = self.rules.geometry.squares();
        let are_distinct = points.is_sorted_by(|a, b| a < b);
        if !are_distinct
            || !(2..squares).contains(&points.len())
            || points.contains(&pass(&self.rules).index())
        {
            return Err("bad vertex list".into());
        }
        self.place_handicap(go, points)?;
        Ok(String::new())
    }

    fn place_handicap(&mut self, go: &dyn StoneGame, points: Vec<usize>) -> Result<(), String> {
        if Stones::of(self.board.position()?, &self.rules).points.iter().any(|stones| !stones.is_empty()) {
            return Err("board not empty".into());
        }
        let start =
            self.set_up(go, Stones { points: [points, Vec::new()], to_move: Player::Second, komi: None })?;
        self.start_game(start);
        Ok(())
    }

    fn vertices(&self, points: &[usize]) -> String {
        let position = self.rules.start();
        let names: Vec<_> = points.iter().map(|&point| position.action_name(Action(point as u16))).collect();
        names.join(" ").to_uppercase()
    }

    fn final_status(&mut self) -> Result<FinalStatus, String> {
        let status = FinalStatus::estimate(&mut self.engine, self.board.position()?, &self.rules, None);
        Ok(status.map_err(|error| error.to_string())?.expect("there is no deadline"))
    }

    /// One chain a line.
    fn list_stones(&mut self, status: &str) -> Reply {
        let wanted = match status {
            "alive" => Status::Alive,
            "dead" => Status::Dead,
            "seki" => Status::Seki,
            _ => return Err(SYNTAX_ERROR.into()),
        };
        let chains = self.final_status()?.chains().into_iter().filter(|(_, status)| *status == wanted);
        Ok(chains.map(|(chain, _)| self.vertices(&chain)).collect::<Vec<_>>().join("\n"))
    }

    fn count(&mut self) -> Reply {
        let margin = match self.args.dead_stones {
            DeadStones::Capture => self.board.position()?.margin(),
            DeadStones::List => self.final_status()?.margin_without_dead_stones(),
        };
        Ok(score_text(margin.ok_or("cannot score")?))
    }

    /// Whether to answer the opponent's pass with another. The search itself passes only once every point is certain.
    pub(super) fn should_end_game(
        &mut self,
        position: &Position,
        dead_stones: DeadStones,
        deadline: Option<Instant>,
    ) -> Result<bool, String> {
        if !matches!(&self.board, Board::Passing(board) if board.is_after_a_pass(&self.rules)) {
            return Ok(false);
        }
        let status = FinalStatus::estimate(&mut self.engine, position, &self.rules, deadline);
        let status = status.map_err(|error| error.to_string())?;
        Ok(status.is_some_and(|status| status.can_end(dead_stones == DeadStones::List)))
    }

    /// Takes note of a side's latest value. It plays on in the opening, where a handicap alone may look hopeless.
    pub(super) fn should_resign(&mut self, side: Player, value: f32) -> bool {
        let hopeless = &mut self.hopeless_moves[side.seat()];
        *hopeless = if value < RESIGN_VALUE { *hopeless + 1 } else { 0 };
        let is_past_opening = 3 * self.history.len() >= self.rules.geometry.squares();
        matches!(self.board, Board::Passing(_))
            && !self.args.no_resign
            && is_past_opening
            && *hopeless >= HOPELESS_MOVES
    }
}

/// Black's margin as `B+3.5`, `W+2` or `0`.
pub(super) fn score_text(margin: f32) -> String {
    if margin == 0.0 {
        return "0".into();
    }
    format!("{}+{}", if margin > 0.0 { 'B' } else { 'W' }, margin.abs())
}
