//! The Go Text Protocol. Passes may be sent or left out.

use std::io::{BufRead, Read, Write};

use anyhow::Result;
use spar_games::{Outcome, Player as Side, Position, Rules, square_name};

use super::player::Player;

const MAX_LINE_BYTES: u64 = 64 << 10;
const COMMANDS: &str = "protocol_version name version known_command list_commands quit boardsize clear_board komi \
                        play genmove reg_genmove undo showboard final_score set_game list_games time_settings time_left";

/// The text of a success or of a failure.
type Reply = std::result::Result<String, String>;

#[derive(Clone)]
struct Board {
    position: Position,
    /// The side that is not to move had no move, so it may be said to pass.
    skipped: bool,
}

struct Session {
    rules: Rules,
    player: Player,
    board: Board,
    /// For `undo`.
    history: Vec<Board>,
}

/// Answers commands until `quit` or the end of the input.
pub fn serve(rules: Rules, player: Player, mut input: impl BufRead, mut output: impl Write) -> Result<()> {
    let mut session = Session {
        rules,
        player,
        board: Board { position: rules.start(), skipped: false },
        history: Vec::new(),
    };
    loop {
        let mut bytes = Vec::new();
        let length = input.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes)?;
        let too_long = length as u64 == MAX_LINE_BYTES && !bytes.ends_with(b"\n");
        if too_long {
            input.skip_until(b'\n')?;
        } else if length == 0 {
            return Ok(());
        }
        let line = String::from_utf8_lossy(&bytes).to_lowercase();
        let line = line.trim_start_matches('\u{feff}').split('#').next().unwrap_or_default();
        let words: Vec<&str> =
            line.split(|c: char| c.is_whitespace() || c.is_control()).filter(|w| !w.is_empty()).collect();
        let (id, words) = match words.as_slice() {
            [] => continue,
            [id, rest @ ..] if id.bytes().all(|byte| byte.is_ascii_digit()) => (*id, rest),
            words => ("", words),
        };
        match if too_long { Err("line too long".into()) } else { session.answer(words) } {
            Ok(text) => write!(output, "={id} {text}\n\n")?,
            Err(text) => write!(output, "?{id} {text}\n\n")?,
        }
        output.flush()?;
        if words == ["quit"] {
            return Ok(());
        }
    }
}

fn side(word: &str) -> std::result::Result<Side, String> {
    match word {
        "b" | "black" => Ok(Side::First),
        "w" | "white" => Ok(Side::Second),
        _ => Err("syntax error".into()),
    }
}

impl Session {
    fn answer(&mut self, words: &[&str]) -> Reply {
        let is_known = |command: &str| COMMANDS.split(' ').any(|known| known == command);
        let game = if self.rules.name.starts_with("reversi") { "Othello" } else { self.rules.name };
        match *words {
            ["protocol_version"] => Ok("2".into()),
            ["name"] => Ok("spar".into()),
            ["version"] => Ok(env!("CARGO_PKG_VERSION").into()),
            ["known_command", command] => Ok(is_known(command).to_string()),
            ["list_commands"] => Ok(COMMANDS.replace(' ', "\n")),
            ["list_games"] => Ok(game.into()),
            ["set_game", name] if name.eq_ignore_ascii_case(game) || name == self.rules.name => {
                Ok(String::new())
            }
            ["set_game", ..] => Err(format!("unsupported game: this model plays {}", self.rules.name)),
            ["boardsize", size] if size.parse() != Ok(self.rules.geometry.cols) => {
                let spar_games::Geometry { rows, cols, .. } = self.rules.geometry;
                tracing::error!(
                    "asked for a board of {size:?}, but this model plays {} on {rows}x{cols}",
                    self.rules.name
                );
                Err("unacceptable size".into())
            }
            ["boardsize", _] | ["clear_board"] => {
                self.board = Board { position: self.rules.start(), skipped: false };
                self.history.clear();
                Ok(String::new())
            }
            // The flags, not the controller, set how long to think.
            ["quit"] | ["komi", _] | ["time_settings", _, _, _] | ["time_left", _, _, _] => Ok(String::new()),
            ["play", colour, name] => self.play(side(colour)?, name).map(|()| String::new()),
            ["reg_genmove", colour] => self.choose(side(colour)?),
            ["genmove", colour] => {
                let name = self.choose(side(colour)?)?;
                self.play(side(colour)?, &name).map(|()| name)
            }
            ["undo"] => {
                self.board = self.history.pop().ok_or("cannot undo")?;
                Ok(String::new())
            }
            ["showboard"] => Ok(self.picture()),
            ["final_score"] => self.score(),
            [command, ..] if is_known(command) => Err("syntax error".into()),
            _ => Err("unknown command".into()),
        }
    }

    fn must_pass(&self, side: Side) -> bool {
        let Board { position, skipped } = &self.board;
        position.outcome().is_some() || (*skipped && side != position.to_move())
    }

    fn play(&mut self, side: Side, name: &str) -> std::result::Result<(), String> {
        let mut next = self.board.clone();
        if name != "pass" || !self.must_pass(side) {
            let action = next.position.parse_action(name).filter(|_| side == next.position.to_move());
            if !action.is_some_and(|action| next.position.play(action)) {
                return Err("illegal move".into());
            }
            next.skipped = next.position.to_move() == side;
        }
        self.history.push(std::mem::replace(&mut self.board, next));
        Ok(())
    }

    fn choose(&mut self, side: Side) -> Reply {
        let position = &self.board.position;
        if self.must_pass(side) {
            return Ok("pass".into());
        }
        if side != position.to_move() {
            return Err("wrong color".into());
        }
        self.player
            .choose(position)
            .map(|action| position.action_name(action))
            .map_err(|error| error.to_string())
    }

    fn picture(&self) -> String {
        let geometry = self.rules.geometry;
        let mut text = String::from("\n  ");
        text.extend((0..geometry.cols).map(|col| format!(" {}", &square_name(col, geometry)[..1])));
        for square in 0..geometry.squares() {
            if square % geometry.cols == 0 {
                text += &format!("\n{:2}", square / geometry.cols + 1);
            }
            text += self
                .board
                .position
                .owner(square)
                .map_or(" .", |owner| if owner == Side::First { " X" } else { " O" });
        }
        text
    }

    /// In Reversi the margin is in discs, with empty squares going to the winner.
    fn score(&self) -> Reply {
        let (position, squares) = (&self.board.position, self.rules.geometry.squares());
        let Outcome::Win(winner) = position.outcome().ok_or("cannot score")? else { return Ok("0".into()) };
        let lost = (0..squares).filter(|&square| position.owner(square) == Some(winner.opponent())).count();
        let margin = if self.rules.name.starts_with("reversi") { squares - 2 * lost } else { 1 };
        Ok(format!("{}+{margin}", if winner == Side::First { 'B' } else { 'W' }))
    }
}
