//! The NBoard protocol, version 2. Passes are explicit, `go` does not play its move, and what is not understood
//! is ignored.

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
use spar_evaluator::{Effort, EffortArgs, MAX_SIMULATIONS, Thinker, Thought, forced_move};
use spar_games::{Action, Goal, Patience, Player, Position, Rules, notation};

use super::clock::{Clock, parse_seconds};
use crate::{board::Board, lines};

/// The first hints come after a search of this depth, which takes a fraction of a second.
const FIRST_HINT_DEPTH: u32 = 6;

/// A move's line, and its evaluation in discs for the player to move.
type Hint = (Vec<Action>, f32);

struct Session<W> {
    rules: Rules,
    thinker: Thinker,
    flags: EffortArgs,
    depth: Option<u32>,
    /// Every turn of the game so far, passes included. Empty after a game or a move that could not be read.
    turns: Vec<Board>,
    /// By player.
    clocks: [Option<Clock>; 2],
    /// Pings that have arrived and are not yet answered. Any thinking stops for them.
    pings: Arc<AtomicUsize>,
    output: W,
}

fn is_ping(line: &str) -> bool {
    line.split_whitespace().next() == Some("ping")
}

/// Answers commands until `quit` or the end of the input.
pub fn serve(
    rules: Rules,
    thinker: Thinker,
    flags: EffortArgs,
    input: impl BufRead + Send + 'static,
    output: impl Write,
) -> Result<()> {
    let (pings, (arrived, commands)) = (Arc::<AtomicUsize>::default(), mpsc::sync_channel(256));
    let seen = pings.clone();
    thread::spawn(move || {
        lines::read(input).flatten().try_for_each(|line| {
            seen.fetch_add(usize::from(is_ping(&line)), Ordering::Relaxed);
            arrived.send(line)
        })
    });
    let turns = vec![Board::new(rules.start())];
    let mut session = Session { rules, thinker, flags, depth: None, turns, clocks: [None; 2], pings, output };
    for line in commands.iter().take_while(|line| line.trim() != "quit") {
        session.answer(line.trim())?;
        session.output.flush()?;
    }
    Ok(())
}

/// Each ply of depth is worth half as many simulations again.
fn simulations_at(depth: u32) -> u32 {
    (32.0 * 1.5_f64.powi(depth.min(60) as i32)).min(MAX_SIMULATIONS.into()) as u32
}

/// The greatest depth that so many simulations reach.
fn depth_of(simulations: u32) -> u32 {
    let is_reached =
        |depth: &u32| simulations_at(*depth) <= simulations && simulations_at(depth - 1) < MAX_SIMULATIONS;
    (1..).take_while(is_reached).last().unwrap_or(1)
}

/// NBoard counts in discs. Only the solver's are real: the network's expected result is put on a similar scale.
fn discs(value: f32) -> f32 {
    12.0 * value.clamp(-0.99, 0.99).atanh()
}

fn evaluation(thought: &Thought) -> f32 {
    match thought.exact {
        Some((Goal::Score, score)) => score as f32,
        // At least this much is proved.
        Some((Goal::Result, sign)) => 2.0 * sign as f32,
        None => discs(thought.value),
    }
}

impl<W: Write> Session<W> {
    fn answer(&mut self, line: &str) -> Result<()> {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["nboard", _] => writeln!(self.output, "set myname spar")?,
            ["set", "depth", depth] => self.depth = depth.parse().ok().or(self.depth),
            ["set", "game", ..] => self.set_game(line).or_else(|why| self.lose_track(&why.to_string()))?,
            ["move", text] => self.play(text).map_or_else(|| self.lose_track("an illegal move"), Ok)?,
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

    /// Answering about some earlier position would be worse than not answering.
    fn lose_track(&mut self, why: &str) -> Result<()> {
        self.turns.clear();
        Ok(writeln!(self.output, "status Waiting for a game: {why}")?)
    }

    fn board(&self) -> Board {
        self.turns[self.turns.len() - 1].clone()
    }

    fn pass(&mut self) {
        self.turns.push(Board::new(self.board().position));
    }

    /// A pass that is due is implied.
    fn advance(&mut self, action: Action) {
        if self.board().skipped {
            self.pass();
        }
        self.turns.push(self.board().after(action));
    }

    fn set_game(&mut self, line: &str) -> Result<(), notation::BadEntry> {
        let ggf = line.split_once("game").map_or("", |(_, ggf)| ggf);
        let ((game, passes), turn) =
            (notation::read_ggf_game(ggf, &self.rules)?, notation::ggf_turn(ggf, &self.rules)?);
        let skipped = passes.first() == Some(&0) || (game.moves.is_empty() && turn != game.start.to_move());
        let turns_before = self.turns.len();
        self.turns = vec![Board { position: game.start, skipped }];
        game.moves.iter().for_each(|&action| self.advance(action));
        if self.board().skipped && turn == self.board().position.to_move() {
            self.pass();
        }
        // A shorter game is a new one, or a move taken back.
        if self.turns.len() < turns_before {
            self.thinker.forget();
        }
        self.clocks = ['B', 'W'].map(|player| Clock::from_ggf(ggf, player));
        Ok(())
    }

    /// `MOVE[/EVAL[/SECONDS]]`
    fn play(&mut self, text: &str) -> Option<()> {
        let (board, mut parts) = (self.turns.last()?.clone(), text.split('/'));
        let name = parts.next()?.to_lowercase();
        if ["pa", "pass", "--"].contains(&name.as_str()) {
            return board.skipped.then(|| self.pass()).or(board.position.outcome().map(drop));
        }
        self.advance(board.position.parse_action(&name)?);
        if let Some(clock) = &mut self.clocks[board.position.to_move() as usize] {
            *clock = clock.after(parts.nth(1).and_then(parse_seconds).unwrap_or(0.0));
        }
        Some(())
    }

    fn effort(&self) -> Effort {
        self.flags.or(EffortArgs { sims: self.depth.map(simulations_at), ..EffortArgs::default() }).effort()
    }

    fn think(&mut self, position: &Position, effort: Effort) -> Result<Thought> {
        let (start, pings) = (Instant::now(), &self.pings);
        let thought = self.thinker.think(position, effort, &|| pings.load(Ordering::Relaxed) > 0)?;
        writeln!(self.output, "nodestats {} {:.3}", thought.nodes, start.elapsed().as_secs_f64())?;
        Ok(thought)
    }

    fn go(&mut self) -> Result<()> {
        let (start, Board { position, skipped }, mut effort) = (Instant::now(), self.board(), self.effort());
        if skipped || position.outcome().is_some() {
            return Ok(writeln!(self.output, "=== PA")?);
        }
        if let Some(action) = forced_move(&position) {
            return Ok(writeln!(self.output, "=== {}", position.action_name(action).to_uppercase())?);
        }
        if !self.flags.has_budget() {
            effort.time = self.clocks[position.to_move() as usize]
                .map(|clock| clock.time_for_move(&self.rules, &position));
        }
        let thought = self.think(&position, effort)?;
        let name = position.action_name(thought.action).to_uppercase();
        Ok(writeln!(
            self.output,
            "=== {name}/{:.2}/{:.3}",
            evaluation(&thought),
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
    fn deepen_hints(&mut self, board: &Board, count: usize) -> Result<()> {
        let start = Instant::now();
        let whole = self.effort();
        let time_left = || whole.time.map(|time| time.saturating_sub(start.elapsed()));
        let pings = self.pings.clone();
        let is_pinged = || pings.load(Ordering::Relaxed) > 0;
        let mut nodes = 0;
        for depth in (FIRST_HINT_DEPTH..).step_by(2) {
            let simulations = simulations_at(depth).min(whole.simulations);
            let effort = Effort { simulations, time: time_left(), ..whole };
            if let Some(scores) = self.thinker.solve_moves(&board.position, effort, &is_pinged) {
                let hints = scores.into_iter().map(|(action, score)| (vec![action], score as f32)).collect();
                return self.write_hints(board, hints, count, "100%");
            }
            let effort = Effort { solver: false, time: time_left(), ..effort };
            let thought = self.thinker.think(&board.position, effort, &is_pinged)?;
            nodes += thought.nodes;
            writeln!(self.output, "nodestats {nodes} {:.3}", start.elapsed().as_secs_f64())?;
            let hints = self.hints_of(&thought);
            self.write_hints(board, hints, count, &depth_of(thought.simulations()).to_string())?;
            // By the clock, or by the tree's size.
            let was_cut_short = thought.simulations() < simulations;
            if was_cut_short || simulations == whole.simulations || is_pinged() {
                break;
            }
        }
        Ok(())
    }

    /// The best moves first.
    fn hints_of(&self, thought: &Thought) -> Vec<Hint> {
        let hint = |(rank, found): (usize, &spar_search::RootMove)| {
            let value = found.value.or((rank == 0).then_some(thought.value))?;
            Some((self.thinker.line(found.action), discs(value)))
        };
        thought.moves.iter().enumerate().filter_map(hint).collect()
    }

    /// All have one depth, because NBoard takes a change of depth for a new search and drops the older hints.
    fn write_hints(&mut self, board: &Board, hints: Vec<Hint>, count: usize, depth: &str) -> Result<()> {
        // A side that must pass has one move, and the other side's evaluation turned round.
        let (count, sign) = if board.skipped { (1, -1.0) } else { (count.max(1), 1.0) };
        for (line, eval) in hints.into_iter().take(count) {
            let (mut names, mut board) = (Vec::new(), board.clone());
            for action in line {
                names.extend(board.skipped.then(|| "PA".to_owned()));
                names.push(board.position.action_name(action).to_uppercase());
                board = board.after(action);
            }
            writeln!(self.output, "search {} {:.2} 0 {depth}", names.join("-"), sign * eval + 0.0)?;
        }
        Ok(self.output.flush()?)
    }

    /// From the end backwards, each turn from the side of the player whose turn it is.
    fn analyze(&mut self) -> Result<()> {
        for (number, Board { position, skipped }) in self.turns.clone().into_iter().enumerate().rev() {
            if self.pings.load(Ordering::Relaxed) > 0 {
                break;
            }
            let eval = if position.outcome().is_some() {
                self.final_score(&position, number)
            } else {
                evaluation(&self.think(&position, self.effort())?)
            };
            writeln!(self.output, "analysis {number} {:.2}", if skipped { 0.0 - eval } else { eval })?;
            self.output.flush()?;
        }
        Ok(())
    }

    /// For whoever would be next, which is the opponent of the player who made the last move.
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
