//! The engine's side of NBoard: answers a GUI's commands with a model. As the protocol asks, `go` does not play its move,
//! and a line that is not understood is ignored.

use std::{
    io::{BufRead, Write},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
        mpsc,
    },
    thread,
    time::Instant,
};

use anyhow::Result;
use spar_games::{Action, Goal, Patience, Player, Position, Rules, notation, reversi};

use crate::{
    Analysis, Engine, PositionWithPass, SearchLimitArgs, SearchLimits, forced_move,
    protocols::{
        clock::{Clock, parse_seconds},
        depth::{depth_of, simulations_at},
        lines,
    },
};

/// The first hints come after a search of this depth, which takes a fraction of a second.
const FIRST_HINT_DEPTH: u32 = 6;

/// A move's principal variation, and its evaluation in discs for the player to move.
type Hint = (Vec<Action>, f32);

struct NBoardSession<W> {
    rules: Rules,
    engine: Engine,
    flags: SearchLimitArgs,
    /// From `set depth`.
    depth: Option<u32>,
    /// Every turn of the game so far, passes included. Empty after a game or a move that could not be read.
    turns: Vec<PositionWithPass>,
    /// Indexed by player.
    clocks: [Option<Clock>; 2],
    /// Pings that have arrived and are not yet answered. A search stops as soon as there is one.
    pings: Arc<AtomicUsize>,
    output: W,
}

fn is_ping(line: &str) -> bool {
    line.split_whitespace().next() == Some("ping")
}

/// Answers commands until `quit` or the end of the input.
pub fn serve(
    rules: Rules,
    engine: Engine,
    flags: SearchLimitArgs,
    input: impl BufRead + Send + 'static,
    output: impl Write,
) -> Result<()> {
    // Input is read on a thread of its own, so that a ping can stop a search.
    let (arrived, commands) = mpsc::sync_channel(256);
    let pings = Arc::<AtomicUsize>::default();
    let unanswered = pings.clone();
    thread::spawn(move || {
        for line in lines::read(input).flatten() {
            if is_ping(&line) {
                unanswered.fetch_add(1, Ordering::Relaxed);
            }
            if arrived.send(line).is_err() {
                break;
            }
        }
    });
    let turns = vec![PositionWithPass::new(rules.start())];
    let mut session =
        NBoardSession { rules, engine, flags, depth: None, turns, clocks: [None; 2], pings, output };
    for line in commands.iter().take_while(|line| line.trim() != "quit") {
        session.answer(line.trim())?;
        session.output.flush()?;
    }
    Ok(())
}

/// NBoard shows evaluations in discs. Only the solver gives real ones, so an expected result in -1..=1 is stretched to a
/// similar scale, as `12 * atanh(value)`.
fn discs(value: f32) -> f32 {
    12.0 * value.clamp(-0.99, 0.99).atanh()
}

fn evaluation(analysis: &Analysis) -> f32 {
    match analysis.exact {
        Some((Goal::Score, score)) => score as f32,
        // Only the result is proved, so this is the smallest margin on a full board.
        Some((Goal::Result, sign)) => 2.0 * sign as f32,
        None => discs(analysis.value),
    }
}

impl<W: Write> NBoardSession<W> {
    fn answer(&mut self, line: &str) -> Result<()> {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["nboard", _] => writeln!(self.output, "set myname spar")?,
            ["set", "depth", depth] => self.depth = depth.parse().ok().or(self.depth),
            ["set", "game", ..] => {
                if let Err(why) = self.set_game(line) {
                    self.lose_track(&why.to_string())?;
                }
            }
            ["move", text] => {
                let was_legal = self.play(text);
                if !was_legal {
                    self.lose_track("an illegal move")?;
                }
            }
            ["ping", ref number @ ..] => {
                self.pings.fetch_sub(1, Ordering::Relaxed);
                writeln!(self.output, "pong {}", number.first().unwrap_or(&"0"))?;
            }
            ["learn"] => writeln!(self.output, "learned")?,
            ["go"] | ["hint", _] | ["analyze"] if self.turns.is_empty() => self.lose_track("no position")?,
            ["go"] => self.go()?,
            ["hint", count] => self.hint(count.parse().unwrap_or(1))?,
            ["analyze"] => self.analyze()?,
            _ => {}
        }
        Ok(())
    }

    /// Forgets the game until the next `set game`. Answering about an earlier position would be worse than not answering.
    fn lose_track(&mut self, why: &str) -> Result<()> {
        self.turns.clear();
        Ok(writeln!(self.output, "status Waiting for a game: {why}")?)
    }

    fn board(&self) -> PositionWithPass {
        self.turns[self.turns.len() - 1].clone()
    }

    fn pass(&mut self) {
        self.turns.push(PositionWithPass::new(self.board().position));
    }

    /// Plays a move, after the pass that comes before it if the GUI left that out.
    fn advance(&mut self, action: Action) {
        if self.board().pass_pending {
            self.pass();
        }
        self.turns.push(self.board().after(action));
    }

    fn set_game(&mut self, line: &str) -> Result<(), notation::BadEntry> {
        let ggf = line.split_once("game").map_or("", |(_, ggf)| ggf);
        let (game, passes) = reversi::read_ggf_game(ggf, &self.rules)?;
        let turn = reversi::ggf_turn(ggf, &self.rules)?;
        let pass_pending =
            passes.first() == Some(&0) || (game.moves.is_empty() && turn != game.start.to_move());
        let turns_before = self.turns.len();
        self.turns = vec![PositionWithPass { position: game.start, pass_pending }];
        for &action in &game.moves {
            self.advance(action);
        }
        if self.board().pass_pending && turn == self.board().position.to_move() {
            self.pass();
        }
        // A shorter game is a new one, or a move taken back.
        if self.turns.len() < turns_before {
            self.engine.forget();
        }
        self.clocks = ['B', 'W'].map(|player| Clock::from_ggf(ggf, player));
        Ok(())
    }

    /// Plays `MOVE[/EVAL[/SECONDS]]`. Returns whether it was legal.
    fn play(&mut self, text: &str) -> bool {
        let Some(board) = self.turns.last().cloned() else { return false };
        let mut parts = text.split('/');
        let name = parts.next().unwrap_or_default().to_lowercase();
        if ["pa", "pass", "--"].contains(&name.as_str()) {
            if board.pass_pending {
                self.pass();
            }
            // Some GUIs pass after the last move too.
            return board.pass_pending || board.position.outcome().is_some();
        }
        let Some(action) = board.position.parse_action(&name) else { return false };
        self.advance(action);
        if let Some(clock) = &mut self.clocks[board.position.to_move() as usize] {
            *clock = clock.after(parts.nth(1).and_then(parse_seconds).unwrap_or(0.0));
        }
        true
    }

    /// `--sims` and `--move-time` win over the GUI's depth.
    fn limits(&self) -> SearchLimits {
        let from_depth =
            SearchLimitArgs { sims: self.depth.map(simulations_at), ..SearchLimitArgs::default() };
        self.flags.or(from_depth).limits()
    }

    fn think(&mut self, position: &Position, limits: SearchLimits) -> Result<Analysis> {
        let start = Instant::now();
        let pings = &self.pings;
        let analysis = self.engine.think(position, limits, &|| pings.load(Ordering::Relaxed) > 0)?;
        writeln!(self.output, "nodestats {} {:.3}", analysis.nodes, start.elapsed().as_secs_f64())?;
        Ok(analysis)
    }

    fn go(&mut self) -> Result<()> {
        let start = Instant::now();
        let PositionWithPass { position, pass_pending } = self.board();
        let mut limits = self.limits();
        if pass_pending || position.outcome().is_some() {
            return Ok(writeln!(self.output, "=== PA")?);
        }
        if let Some(action) = forced_move(&position) {
            return Ok(writeln!(self.output, "=== {}", position.action_name(action).to_uppercase())?);
        }
        if !self.flags.has_budget() {
            limits.time = self.clocks[position.to_move() as usize]
                .map(|clock| clock.time_for_move(&self.rules, &position));
        }
        let analysis = self.think(&position, limits)?;
        let name = position.action_name(analysis.action).to_uppercase();
        Ok(writeln!(
            self.output,
            "=== {name}/{:.2}/{:.3}",
            evaluation(&analysis),
            start.elapsed().as_secs_f64()
        )?)
    }

    fn hint(&mut self, count: usize) -> Result<()> {
        let board = self.board();
        writeln!(self.output, "status Thinking")?;
        self.output.flush()?;
        if board.position.outcome().is_none() {
            self.deepen_hints(&board, count)?;
        }
        Ok(writeln!(self.output, "status")?)
    }

    /// Iterative deepening, with hints after every second ply. Each search goes on with the tree of the one before.
    fn deepen_hints(&mut self, board: &PositionWithPass, count: usize) -> Result<()> {
        let start = Instant::now();
        let overall = self.limits();
        let time_left = || overall.time.map(|time| time.saturating_sub(start.elapsed()));
        let pings = self.pings.clone();
        let is_pinged = || pings.load(Ordering::Relaxed) > 0;
        let mut nodes = 0;
        for depth in (FIRST_HINT_DEPTH..).step_by(2) {
            let simulations = simulations_at(depth).min(overall.simulations);
            let limits = SearchLimits { simulations, time: time_left(), ..overall };
            if let Some(scores) = self.engine.solve_moves(&board.position, limits, &is_pinged) {
                let hints = scores.into_iter().map(|(action, score)| (vec![action], score as f32)).collect();
                return self.write_hints(board, hints, count, "100%");
            }
            let limits = SearchLimits { solver: false, time: time_left(), ..limits };
            let analysis = self.engine.think(&board.position, limits, &is_pinged)?;
            nodes += analysis.nodes;
            writeln!(self.output, "nodestats {nodes} {:.3}", start.elapsed().as_secs_f64())?;
            let hints = self.hints_of(&analysis);
            self.write_hints(board, hints, count, &depth_of(analysis.simulations()).to_string())?;
            // The time limit or the tree's memory limit ended the search.
            let was_cut_short = analysis.simulations() < simulations;
            if was_cut_short || simulations == overall.simulations || is_pinged() {
                break;
            }
        }
        Ok(())
    }

    /// A hint for each move that has a value, best first.
    fn hints_of(&self, analysis: &Analysis) -> Vec<Hint> {
        let hint = |(rank, found): (usize, &spar_search::RootMove)| {
            let value = found.value.or((rank == 0).then_some(analysis.value))?;
            Some((self.engine.principal_variation(found.action), discs(value)))
        };
        analysis.moves.iter().enumerate().filter_map(hint).collect()
    }

    /// Writes the best `count` hints. All have the same depth, because NBoard takes a change of depth for a new search and drops the older hints.
    fn write_hints(
        &mut self,
        board: &PositionWithPass,
        hints: Vec<Hint>,
        count: usize,
        depth: &str,
    ) -> Result<()> {
        // A side that must pass has one move, and the negative of the other side's evaluation.
        let (count, sign) = if board.pass_pending { (1, -1.0) } else { (count.max(1), 1.0) };
        for (line, eval) in hints.into_iter().take(count) {
            let mut names = Vec::new();
            let mut board = board.clone();
            for action in line {
                if board.pass_pending {
                    names.push("PA".to_owned());
                }
                names.push(board.position.action_name(action).to_uppercase());
                board = board.after(action);
            }
            // Adding zero turns -0.0 into 0.0, which prints without a sign.
            writeln!(self.output, "search {} {:.2} 0 {depth}", names.join("-"), sign * eval + 0.0)?;
        }
        Ok(self.output.flush()?)
    }

    /// Evaluates every turn of the game, from the last to the first, each for the player whose turn it is.
    fn analyze(&mut self) -> Result<()> {
        for (number, PositionWithPass { position, pass_pending }) in
            self.turns.clone().into_iter().enumerate().rev()
        {
            if self.pings.load(Ordering::Relaxed) > 0 {
                break;
            }
            let eval = if position.outcome().is_some() {
                self.final_score(&position, number)
            } else {
                evaluation(&self.think(&position, self.limits())?)
            };
            writeln!(self.output, "analysis {number} {:.2}", if pass_pending { 0.0 - eval } else { eval })?;
            self.output.flush()?;
        }
        Ok(())
    }

    /// The score of a finished game, for the opponent of the player who made the last move.
    fn final_score(&self, position: &Position, turn: usize) -> f32 {
        let next: Player = turn
            .checked_sub(1)
            .map_or(position.to_move(), |last| self.turns[last].position.to_move().opponent());
        let solved = self
            .rules
            .solver()
            .and_then(|mut solver| solver.solve(position, Goal::Score, &mut Patience::endless()));
        solved.map_or(0, |end| if position.to_move() == next { end.score } else { -end.score }) as f32
    }
}
