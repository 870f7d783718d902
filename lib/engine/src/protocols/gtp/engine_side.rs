//! The engine's side of GTP: answers a controller's commands with a model.

use std::{
    fs,
    io::{self, BufRead, Write},
    time::{Duration, Instant},
};

use anyhow::Result;
use spar_games::{
    Action, Player, Position, Rules,
    notation::{self, MAX_FILE_BYTES, NameLists, Stones, WrittenGame},
};

use super::{
    Reply, SYNTAX_ERROR,
    analysis::{AnalysisRequest, info_line, move_name},
    as_go,
    board::Board,
    colour_name,
    go_commands::{GO_COMMANDS, score_text},
    parse_colour,
    passing_board::pass,
    time::Clocks,
};
use crate::{
    Analysis, Engine, MAX_SIMULATIONS, Progress, SearchLimitArgs, SearchLimits, forced_move,
    protocols::inbox::{Inbox, Input},
};

const COMMANDS: &str = "protocol_version name version known_command list_commands quit boardsize clear_board komi \
                        play genmove reg_genmove undo showboard final_score set_game list_games time_settings time_left \
                        kgs-time_settings loadsgf lz-analyze lz-genmove_analyze";

/// The flags that only GTP has.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub struct GtpArgs {
    /// In Go, what becomes of the opponent's dead stones
    #[arg(long, value_name = "HOW", default_value = "capture")]
    pub(super) dead_stones: DeadStones,
    /// In Go, play every game to its end
    #[arg(long)]
    pub(super) no_resign: bool,
    /// Answer GTP's `version` as Leela Zero 0.17 does, which Lizzie expects
    #[arg(long)]
    leela_zero_version: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum DeadStones {
    /// Capture them before passing, and count every stone on the board as alive, as Tromp and Taylor do
    #[default]
    Capture,
    /// Leave them if the opponent passes, and take them off the board for final_score
    List,
}

pub(super) struct GtpSession {
    pub rules: Rules,
    pub engine: Engine,
    flags: SearchLimitArgs,
    pub args: GtpArgs,
    clocks: Clocks,
    /// What the controller has set, if the game has a komi.
    pub komi: Option<f32>,
    pub board: Board,
    /// The board before each play, for `undo`.
    pub history: Vec<Board>,
    /// For each side, how many of its latest searches found no hope.
    pub hopeless_moves: [usize; 2],
    /// The moves that the command in progress may search. Empty allows all.
    allowed_moves: Vec<Action>,
}

/// A command's line, without its comment and its control characters.
struct Command {
    id: String,
    /// In lower case.
    words: Vec<String>,
    /// As they were typed.
    typed_words: Vec<String>,
}

impl Command {
    /// None for a blank line.
    fn parse(line: &str) -> Option<Self> {
        let line = line.split('#').next().unwrap_or_default();
        let words = line.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
        let mut words = words.map(str::to_owned).peekable();
        words.peek()?;
        let id = words.next_if(|word| word.bytes().all(|byte| byte.is_ascii_digit())).unwrap_or_default();
        let typed_words: Vec<String> = words.collect();
        Some(Self { id, words: typed_words.iter().map(|word| word.to_lowercase()).collect(), typed_words })
    }
}

/// Answers commands until `quit` or the end of the input.
pub fn serve(
    rules: Rules,
    engine: Engine,
    flags: SearchLimitArgs,
    args: GtpArgs,
    input: impl BufRead + Send + 'static,
    mut output: impl Write,
) -> Result<()> {
    let mut session = GtpSession {
        rules,
        engine,
        flags,
        args,
        clocks: Clocks::default(),
        komi: None,
        board: Board::new(rules.start(), &rules),
        history: Vec::new(),
        hopeless_moves: [0; 2],
        allowed_moves: Vec::new(),
    };
    session.clear().map_err(anyhow::Error::msg)?;
    let mut inbox = Inbox::new(input);
    loop {
        let line = match inbox.take() {
            Input::End => return Ok(()),
            Input::TooLong => {
                write_reply(&mut output, "", Err("line too long".into()))?;
                continue;
            }
            Input::Line(line) => line,
        };
        let Some(Command { id, words, typed_words }) = Command::parse(&line) else { continue };
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        match words[..] {
            [name @ ("lz-analyze" | "lz-genmove_analyze"), ref arguments @ ..] => {
                session.analyse(&id, arguments, name != "lz-analyze", &mut inbox, &mut output)?;
            }
            ["loadsgf", _, ref number @ ..] => {
                write_reply(&mut output, &id, session.load(&typed_words[1], number))?
            }
            _ => write_reply(&mut output, &id, session.answer(&words))?,
        }
        if words == ["quit"] {
            return Ok(());
        }
    }
}

fn write_reply(output: &mut impl Write, id: &str, reply: Reply) -> io::Result<()> {
    match reply {
        Ok(text) => write!(output, "={id} {text}\n\n")?,
        Err(text) => write!(output, "?{id} {text}\n\n")?,
    }
    output.flush()
}

/// Is shown each search as it goes on, and ends it by returning true.
type Watcher<'a> = &'a mut dyn FnMut(&Position, &Progress<'_>) -> bool;

impl GtpSession {
    fn commands(&self) -> impl Iterator<Item = &'static str> + use<> {
        let for_go = if as_go(&self.rules).is_some() { GO_COMMANDS } else { "" };
        COMMANDS.split_whitespace().chain(for_go.split_whitespace())
    }

    fn answer(&mut self, words: &[&str]) -> Reply {
        if let Some(reply) = as_go(&self.rules).and_then(|go| self.answer_for_go(go, words)) {
            return reply;
        }
        let is_known = |command: &str| self.commands().any(|known| known == command);
        let game = self.rules.protocol_name();
        let unwatched = &mut |_: &Position, _: &Progress<'_>| false;
        match *words {
            ["protocol_version"] => Ok("2".into()),
            ["name"] => Ok("spar".into()),
            ["version"] if self.args.leela_zero_version => Ok("0.17".into()),
            ["version"] => Ok(env!("CARGO_PKG_VERSION").into()),
            ["known_command", command] => Ok(is_known(command).to_string()),
            ["list_commands"] => Ok(Vec::from_iter(self.commands()).join("\n")),
            ["list_games"] => Ok(game.into()),
            ["set_game", name] if name.eq_ignore_ascii_case(game) || name == self.rules.name => {
                Ok(String::new())
            }
            ["set_game", ..] => Err(format!("unsupported game: this model plays {}", self.rules.name)),
            ["boardsize", width] => self.set_size(width, None),
            ["boardsize", width, height] => self.set_size(width, Some(height)),
            ["clear_board"] => self.clear(),
            // Controllers send a komi to games that have none.
            ["quit"] | ["komi", _] => Ok(String::new()),
            ["time_settings" | "kgs-time_settings" | "time_left", ..] => {
                self.clocks.answer(words).map(|()| String::new())
            }
            ["play", colour, name] => self.play(parse_colour(colour)?, name).map(|()| String::new()),
            ["reg_genmove", colour] => {
                Ok(self.choose(parse_colour(colour)?, self.args.dead_stones, unwatched)?.0)
            }
            ["genmove", colour] => {
                self.choose_and_play(parse_colour(colour)?, self.args.dead_stones, unwatched)
            }
            [command @ "kgs-genmove_cleanup", colour] if is_known(command) => {
                self.choose_and_play(parse_colour(colour)?, DeadStones::Capture, unwatched)
            }
            ["undo"] => self.undo(),
            ["showboard"] => Ok(self.board.diagram(&self.rules)),
            ["final_score"] => self.score(),
            [command, ..] if is_known(command) => Err(SYNTAX_ERROR.into()),
            _ => Err("unknown command".into()),
        }
    }

    /// The standard gives only the width. Controllers of other games add the height.
    fn set_size(&mut self, width: &str, height: Option<&str>) -> Reply {
        let spar_games::Geometry { rows, cols, .. } = self.rules.geometry;
        if width.parse() == Ok(cols) && height.is_none_or(|height| height.parse() == Ok(rows)) {
            return self.clear();
        }
        tracing::error!(
            "asked for a board of {width}x{}, but this model plays {} on {cols}x{rows}",
            height.unwrap_or(width),
            self.rules.name
        );
        Err("unacceptable size".into())
    }

    /// A run of Go may start with handicap stones, but GTP's board starts empty.
    fn clear(&mut self) -> Reply {
        let start = match as_go(&self.rules) {
            Some(go) => self.set_up(go, Stones::default())?,
            None => self.rules.start(),
        };
        self.start_game(start);
        Ok(String::new())
    }

    pub fn start_game(&mut self, start: Position) {
        self.board = Board::new(start, &self.rules);
        self.clocks.reset();
        self.engine.forget();
        self.history.clear();
        self.hopeless_moves = [0; 2];
    }

    fn play(&mut self, side: Player, name: &str) -> Result<(), String> {
        let next = self.board.after(side, name, &self.rules).ok_or("illegal move")?;
        self.history.push(std::mem::replace(&mut self.board, next));
        Ok(())
    }

    fn undo(&mut self) -> Reply {
        self.board = self.history.pop().ok_or("cannot undo")?;
        self.hopeless_moves = [0; 2];
        self.komi.map_or(Ok(String::new()), |komi| self.set_komi(komi))
    }

    /// `loadsgf FILE [NUMBER]` sets up the file's first game, before the move with that number.
    fn load(&mut self, path: &str, number: &[&str]) -> Reply {
        let kept_moves = match number {
            [] => usize::MAX,
            [number] => number.parse::<usize>().map_err(|_| SYNTAX_ERROR)?.saturating_sub(1),
            _ => return Err(SYNTAX_ERROR.into()),
        };
        let game = read_first_game(path, &self.rules).map_err(|why| format!("cannot load file: {why}"))?;
        let game = match game.tags.komi.or(self.komi) {
            Some(komi) => {
                game.with_komi(komi, &self.rules).map_err(|why| format!("unacceptable komi: {why}"))?
            }
            None => game,
        };
        self.komi = game.tags.komi;
        self.start_game(game.start);
        for &action in game.moves.iter().take(kept_moves) {
            let name = notation::gtp_name(self.board.position()?, action, &self.rules);
            self.play(self.board.mover()?, &name)?;
        }
        Ok(colour_name(self.board.mover()?).into())
    }

    fn limits(&self, side: Player, position: &Position) -> SearchLimits {
        match self.clocks.of(side) {
            Some(clock) if !self.flags.has_budget() => {
                self.flags.timed(clock.time_for_move(&self.rules, position))
            }
            _ => self.flags.limits(),
        }
    }

    fn think(
        &mut self,
        position: &Position,
        limits: SearchLimits,
        watch: Watcher<'_>,
    ) -> Result<Analysis, String> {
        self.engine.restrict_next_search(self.allowed_moves.clone());
        self.engine
            .think_aloud(position, limits, &mut |progress| watch(position, progress))
            .map_err(|error| error.to_string())
    }

    /// The move's name, and its value if it was searched.
    fn choose(
        &mut self,
        side: Player,
        dead_stones: DeadStones,
        watch: Watcher<'_>,
    ) -> Result<(String, Option<f32>), String> {
        let start = Instant::now();
        let Some(position) = self.board.position_for(side, &self.rules)? else {
            return Ok(("pass".into(), None));
        };
        let mut limits = self.limits(side, &position);
        let mut unsearched: Option<Action> = forced_move(&position);
        if unsearched.is_none_or(|forced| forced != pass(&self.rules))
            && self.should_end_game(&position, dead_stones, limits.time.map(|time| start + time / 2))?
        {
            unsearched = Some(pass(&self.rules));
        }
        if let Some(action) = unsearched {
            return Ok((move_name(&position, action, &self.rules), None));
        }
        limits.time = limits.time.map(|time| time.saturating_sub(start.elapsed()));
        let analysis = self.think(&position, limits, watch)?;
        Ok((move_name(&position, analysis.action, &self.rules), Some(analysis.value)))
    }

    fn choose_and_play(&mut self, side: Player, dead_stones: DeadStones, watch: Watcher<'_>) -> Reply {
        let start = Instant::now();
        let (name, value) = self.choose(side, dead_stones, watch)?;
        if value.is_some_and(|value| self.should_resign(side, value)) {
            return Ok("resign".into());
        }
        self.play(side, &name)?;
        self.clocks.spend(side, start.elapsed().as_secs_f64());
        Ok(name)
    }

    /// Reports on a search as it goes. One that `plays` ends with its move, and any other with the next input.
    fn analyse(
        &mut self,
        id: &str,
        arguments: &[&str],
        plays: bool,
        inbox: &mut Inbox,
        output: &mut impl Write,
    ) -> io::Result<()> {
        let prepared = AnalysisRequest::parse(arguments).and_then(|request| {
            let side = request.side.map_or_else(|| self.board.mover(), Ok)?;
            let position = self.board.position_for(side, &self.rules)?;
            if let Some(position) = &position {
                self.allowed_moves = request.allowed_moves(position, &self.rules)?;
            }
            Ok((position, side, request))
        });
        let (position, side, request) = match prepared {
            Ok(prepared) => prepared,
            Err(why) => return write_reply(output, id, Err(why)),
        };
        writeln!(output, "={id}")?;
        output.flush()?;
        let rules = self.rules;
        let mut next_report = request.interval;
        let mut written = Ok(());
        let mut has_searched = false;
        let mut watch = |position: &Position, progress: &Progress<'_>| {
            has_searched = true;
            if progress.elapsed >= next_report {
                next_report = progress.elapsed + request.interval;
                written = write_info(output, &info_line(position, progress, &rules));
            }
            written.is_err() || (!plays && inbox.peek().is_some())
        };
        let mut last_line = Ok(None);
        if plays {
            last_line = self
                .choose_and_play(side, self.args.dead_stones, &mut watch)
                .map(|name| Some(format!("play {name}")));
        } else if let Some(position) = &position {
            let endless = SearchLimits {
                simulations: MAX_SIMULATIONS,
                time: None,
                solver: false,
                ..self.flags.limits()
            };
            last_line = self.think(position, endless, &mut watch).map(|_| None);
        }
        self.allowed_moves.clear();
        written?;
        if let Some(position) = position.filter(|_| has_searched) {
            write_info(output, &info_line(&position, &self.engine.progress(0, Duration::ZERO), &rules))?;
        }
        match last_line.map_err(io::Error::other)? {
            Some(line) => writeln!(output, "{line}")?,
            None => inbox.wait(),
        }
        writeln!(output)?;
        output.flush()
    }

    /// The margin is the solver's score, such as discs in Reversi, or 1 in a game that has no solver.
    fn score(&self) -> Reply {
        let position = self.board.position().map_err(|_| "cannot score")?;
        let outcome = position.outcome().ok_or("cannot score")?;
        Ok(score_text(self.rules.final_margin(position).unwrap_or(outcome.value_for(Player::First))))
    }
}

/// An empty line would end the reply, so a search that has visited no move yet reports nothing.
fn write_info(output: &mut impl Write, line: &str) -> io::Result<()> {
    if !line.is_empty() {
        writeln!(output, "{line}")?;
    }
    output.flush()
}

fn read_first_game(path: &str, rules: &Rules) -> Result<WrittenGame, String> {
    let metadata = fs::metadata(path).map_err(|error| error.to_string())?;
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES as u64 {
        return Err(format!("it is not a plain file of at most {} MiB", MAX_FILE_BYTES >> 20));
    }
    let bytes = fs::read(path).map_err(|error| error.to_string())?;
    let file =
        notation::read_games(&bytes, rules, &NameLists::default()).map_err(|error| error.to_string())?;
    match file.bad.first().filter(|bad| bad.entry == 1) {
        Some(bad) => Err(bad.to_string()),
        None => file.games.into_iter().next().ok_or_else(|| "it holds no game".into()),
    }
}
