//! The engine's side of UCI: answers a GUI's commands with a model. As the protocol asks, what is not understood is skipped.

use std::{
    io::{self, BufRead, Write},
    num::NonZero,
    time::{Duration, Instant},
};

use anyhow::Result;
use spar_games::{Outcome, Position, Rules, notation};

use super::{go::GoArguments, info};
use crate::{
    Engine, MAX_SIMULATIONS, Progress, SearchLimitArgs, SearchLimits, forced_move,
    protocols::{
        inbox::{Inbox, Input},
        process::quote,
    },
};

const COMMANDS: [&str; 9] =
    ["uci", "isready", "setoption", "ucinewgame", "position", "go", "stop", "ponderhit", "quit"];
/// The first `info` comes after this long, and each gap is twice the last, up to [`MAX_REPORT_GAP`].
const FIRST_REPORT: Duration = Duration::from_millis(50);
const MAX_REPORT_GAP: Duration = Duration::from_millis(500);
const DEFAULT_OVERHEAD_MS: u32 = 20;
/// Each numeric option's name, and its least and greatest value.
const THREADS: (&str, u32, u32) = ("Threads", 1, 512);
const HASH: (&str, u32, u32) = ("Hash", 1, 64_000);
const MULTI_PV: (&str, u32, u32) = ("MultiPV", 1, 256);
const MOVE_OVERHEAD: (&str, u32, u32) = ("Move Overhead", 0, 10_000);

/// Makes an engine with this many threads.
type NewEngine<'a> = &'a dyn Fn(NonZero<usize>) -> Engine;

struct UciSession<'a, W> {
    rules: Rules,
    engine: Engine,
    new_engine: NewEngine<'a>,
    threads: NonZero<usize>,
    flags: SearchLimitArgs,
    multi_pv: usize,
    overhead: Duration,
    /// None after a position that could not be read. Answering about an earlier one would be worse than not answering.
    position: Option<Position>,
    controller: Controller<W>,
}

/// The other end of the conversation.
struct Controller<W> {
    inbox: Inbox,
    output: W,
}

/// What the controller has asked of a search in progress.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Interruption {
    Stop,
    PonderHit,
}

/// A line's words from its first command on.
fn command_words(line: &str) -> Vec<&str> {
    line.split_whitespace().skip_while(|word| !COMMANDS.contains(word)).collect()
}

/// Answers commands until `quit` or the end of the input.
pub fn serve(
    rules: Rules,
    new_engine: NewEngine<'_>,
    threads: NonZero<usize>,
    flags: SearchLimitArgs,
    input: impl BufRead + Send + 'static,
    output: impl Write,
) -> Result<()> {
    let mut session = UciSession {
        rules,
        engine: new_engine(threads),
        new_engine,
        threads,
        flags,
        multi_pv: 1,
        overhead: Duration::from_millis(DEFAULT_OVERHEAD_MS.into()),
        position: Some(rules.start()),
        controller: Controller { inbox: Inbox::new(input), output },
    };
    loop {
        match session.controller.inbox.take() {
            Input::End => return Ok(()),
            Input::TooLong => session.lose_track("the line is too long")?,
            Input::Line(line) => match command_words(&line)[..] {
                ["quit", ..] => return Ok(()),
                ref words => session.answer(words)?,
            },
        }
    }
}

impl<W: Write> Controller<W> {
    fn send(&mut self, line: &str) -> io::Result<()> {
        writeln!(self.output, "{line}")?;
        self.output.flush()
    }

    /// Deals with what has arrived during a search. Any other command waits for the search to end, and ends it if nothing
    /// else would.
    fn poll(&mut self, is_endless: bool) -> io::Result<Option<Interruption>> {
        loop {
            let command = match self.inbox.peek() {
                None => return Ok(None),
                Some(Input::Line(line)) => {
                    command_words(line).first().copied().unwrap_or_default().to_owned()
                }
                Some(Input::TooLong | Input::End) => return Ok(is_endless.then_some(Interruption::Stop)),
            };
            match &*command {
                "stop" | "quit" => return Ok(Some(Interruption::Stop)),
                "ponderhit" => {
                    self.inbox.take();
                    return Ok(Some(Interruption::PonderHit));
                }
                "isready" => self.send("readyok")?,
                "" => {}
                _ => return Ok(is_endless.then_some(Interruption::Stop)),
            }
            self.inbox.take();
        }
    }

    /// An endless search must not give its move before it is told to.
    fn wait_for_interruption(&mut self) -> io::Result<Interruption> {
        loop {
            self.inbox.wait();
            if let Some(interruption) = self.poll(true)? {
                return Ok(interruption);
            }
        }
    }
}

impl<W: Write> UciSession<'_, W> {
    fn answer(&mut self, words: &[&str]) -> Result<()> {
        match *words {
            ["uci", ..] => self.introduce()?,
            ["isready", ..] => self.controller.send("readyok")?,
            ["ucinewgame", ..] => self.engine.forget(),
            ["setoption", "name", ref rest @ ..] => {
                if let Err(why) = self.set_option(rest) {
                    self.controller.send(&format!("info string {why}"))?;
                }
            }
            ["position", ref rest @ ..] => match self.read_position(rest) {
                Ok(position) => self.position = Some(position),
                Err(why) => self.lose_track(&why)?,
            },
            ["go", ref rest @ ..] => self.go(rest)?,
            _ => {}
        }
        Ok(())
    }

    fn introduce(&mut self) -> io::Result<()> {
        self.controller.send(concat!(
            "id name spar ",
            env!("CARGO_PKG_VERSION"),
            "\nid author the spar project"
        ))?;
        let defaults = [self.threads.get() as u32, self.flags.limits().tree_mb, 1, DEFAULT_OVERHEAD_MS];
        for ((name, least, most), default) in
            [THREADS, HASH, MULTI_PV, MOVE_OVERHEAD].into_iter().zip(defaults)
        {
            self.controller
                .send(&format!("option name {name} type spin default {default} min {least} max {most}"))?;
        }
        self.controller.send("option name Ponder type check default false\nuciok")
    }

    fn set_option(&mut self, words: &[&str]) -> Result<(), String> {
        let (name, value) =
            words.split_at(words.iter().position(|&word| word == "value").unwrap_or(words.len()));
        let name = name.join(" ");
        if name.eq_ignore_ascii_case("Ponder") {
            return Ok(());
        }
        let option = [THREADS, HASH, MULTI_PV, MOVE_OVERHEAD]
            .into_iter()
            .find(|own| own.0.eq_ignore_ascii_case(&name));
        let option @ (name, least, most) =
            option.ok_or_else(|| format!("there is no option {}", quote(&name)))?;
        let number =
            value.get(1).and_then(|text| text.parse().ok()).filter(|number| (least..=most).contains(number));
        let number: u32 = number.ok_or_else(|| format!("{name} must be from {least} to {most}"))?;
        match option {
            THREADS => {
                self.threads = NonZero::new(number as usize).expect("the least is 1");
                self.engine = (self.new_engine)(self.threads);
            }
            HASH => self.flags.tree_mb = Some(number),
            MULTI_PV => self.multi_pv = number as usize,
            _ => self.overhead = Duration::from_millis(number.into()),
        }
        Ok(())
    }

    /// A GUI may play on after a draw that nobody has claimed.
    fn read_position(&self, words: &[&str]) -> Result<Position, String> {
        let (start, moves) =
            words.split_at(words.iter().position(|&word| word == "moves").unwrap_or(words.len()));
        let mut position = match start {
            ["startpos"] => self.rules.parse_position(super::STANDARD_FEN)?,
            ["fen", fen @ ..] => self.rules.parse_position(&fen.join(" "))?,
            _ => return Err("expected startpos, or fen and a FEN".into()),
        };
        position.resume();
        for (index, word) in moves.iter().skip(1).enumerate() {
            if !self.rules.notation.parse_word(&position, word).is_some_and(|action| position.play(action)) {
                return Err(notation::why_illegal(&position, index, word).to_string());
            }
            position.resume();
        }
        Ok(position)
    }

    fn lose_track(&mut self, why: &str) -> io::Result<()> {
        self.position = None;
        self.controller.send(&format!("info string the position cannot be read: {why}"))
    }

    fn go(&mut self, words: &[&str]) -> Result<()> {
        let position = self.position.clone();
        let go = GoArguments::parse(words, position.as_ref().unwrap_or(&self.rules.start()));
        let Some(position) = position.filter(|position| position.outcome().is_none()) else {
            return Ok(self.answer_without_a_move(&go)?);
        };
        let endless = SearchLimits { simulations: MAX_SIMULATIONS, time: None, ..self.flags.limits() };
        let mut best_move = String::new();
        let mut is_due = false;
        if go.is_infinite || go.is_pondering {
            let interruption;
            (best_move, interruption) = self.search(&position, &go, endless, true)?;
            let interruption = interruption.map_or_else(|| self.controller.wait_for_interruption(), Ok)?;
            is_due = interruption == Interruption::Stop;
        }
        if !is_due {
            let mut limits = go.limits(self.flags, self.overhead);
            if go.has_clock() && forced_move(&position).is_some() {
                limits.simulations = 1;
            }
            (best_move, _) = self.search(&position, &go, limits, false)?;
        }
        Ok(self.controller.send(&best_move)?)
    }

    fn answer_without_a_move(&mut self, go: &GoArguments) -> io::Result<()> {
        match self.position.as_ref().and_then(Position::outcome) {
            Some(Outcome::Win(_)) => self.controller.send("info depth 0 score mate 0")?,
            Some(Outcome::Draw) => self.controller.send("info depth 0 score cp 0")?,
            None => self.controller.send("info string there is no position")?,
        }
        if go.is_infinite || go.is_pondering {
            self.controller.wait_for_interruption()?;
        }
        self.controller.send("bestmove 0000")
    }

    /// Searches and reports. Returns the line that gives the best move, and what ended the search if its limits did not.
    fn search(
        &mut self,
        position: &Position,
        go: &GoArguments,
        limits: SearchLimits,
        is_endless: bool,
    ) -> Result<(String, Option<Interruption>)> {
        let start = Instant::now();
        let Self { engine, controller, multi_pv, .. } = self;
        let mut next_report = FIRST_REPORT;
        let mut interruption = Ok(None);
        let mut report_and_poll = |progress: &Progress<'_>| {
            if progress.elapsed >= next_report {
                next_report = progress.elapsed + progress.elapsed.min(MAX_REPORT_GAP);
                info::lines(position, progress, *multi_pv)
                    .iter()
                    .try_for_each(|line| controller.send(line))?;
            }
            controller.poll(is_endless)
        };
        engine.restrict_next_search(go.search_moves.clone());
        let analysis = engine.think_aloud(position, limits, &mut |progress| {
            interruption = report_and_poll(progress);
            !matches!(interruption, Ok(None))
        })?;
        let interruption = interruption?;

        let progress = engine.progress(analysis.nodes, start.elapsed());
        for (rank, found) in (1..=*multi_pv).zip(&analysis.moves) {
            let value = found.value.unwrap_or(analysis.value);
            controller.send(&info::line(position, &progress, rank, found.action, value))?;
        }
        let (names, _) = info::play_line(position, &progress.principal_variation(analysis.action));
        let expected_reply = names.get(1).map(|reply| format!(" ponder {reply}")).unwrap_or_default();
        Ok((format!("bestmove {}{expected_reply}", names[0]), interruption))
    }
}
