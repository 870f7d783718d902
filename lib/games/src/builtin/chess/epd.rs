//! Extended Position Description: a FEN without its counters, and then operations such as `bm Qg6; id "WAC.001";`.
//! A line with a whole FEN is read too.

use super::{Chess, notation::ChessNotation};
use crate::{
    Action, Position, Rules,
    notation::{
        Cause, Contents, Entries, FileError, FileFormat, Format, Notation, Problem, ProblemFormat, Tags, WriteError,
        WrittenGame,
        text::{one_line, shortened, snippet, split_while, tag_value, whole_lines},
        words::is_digits,
    },
};

pub(super) struct Epd;

struct EpdLine<'a> {
    position: Position,
    /// Each operation's name and its operands.
    operations: Vec<(&'a str, &'a str)>,
}

fn next_word<'a>(text: &mut &'a str) -> &'a str {
    let (word, rest) = split_while(text.trim_start(), |c| !c.is_whitespace() && c != ';');
    *text = rest;
    word
}

/// Splits at each `;` that is not within quotes.
fn operations(text: &str) -> Vec<(&str, &str)> {
    let mut is_quoted = false;
    let ends_operation = |c: char| {
        is_quoted ^= c == '"';
        c == ';' && !is_quoted
    };
    let name_and_operands = |mut operation| (next_word(&mut operation), operation.trim().trim_matches('"'));
    text.split(ends_operation).map(name_and_operands).collect()
}

impl<'a> EpdLine<'a> {
    fn parse(line: &'a str, rules: &Rules) -> Result<Self, Cause> {
        let mut rest = line;
        let mut fields = Vec::from([(); 4].map(|()| next_word(&mut rest)));
        while fields.len() < 6 && is_digits(next_word(&mut { rest })) {
            fields.push(next_word(&mut rest));
        }
        let operations = operations(rest);
        let counter = |name: &str| operations.iter().find(|(own, _)| *own == name).map(|&(_, operand)| operand);
        if fields.len() == 4 {
            fields.extend([counter("hmvc").unwrap_or("0"), counter("fmvn").unwrap_or("1")]);
        }
        let invalid = |why: String| Cause::BadPosition { text: snippet(line), why: shortened(&why) };
        Ok(Self { position: rules.parse_position(&fields.join(" ")).map_err(invalid)?, operations })
    }

    fn operands(&self, name: &str) -> Option<&'a str> {
        self.operations.iter().find(|(own, _)| *own == name).map(|&(_, operands)| operands)
    }

    fn moves(&self, name: &str) -> Result<Vec<Action>, Cause> {
        let words = self.operands(name).unwrap_or_default().split([' ', '\t', ',']).filter(|word| !word.is_empty());
        let parse = |word| ChessNotation.parse_word(&self.position, word).ok_or(Cause::syntax("a legal move", word));
        words.map(parse).collect()
    }
}

impl FileFormat for Epd {
    fn format(&self) -> Format {
        Format::Epd
    }

    /// A transcript may begin with a FEN too, but then a slash stands before its moves.
    fn matches_line(&self, mut line: &str) -> bool {
        let placement = next_word(&mut line);
        let is_board = placement.matches('/').count() == 7 && placement.contains('k') && placement.contains('K');
        is_board && !line.split_whitespace().take(6).any(|word| word == "/")
    }

    fn read(&self, file: Contents<'_>, rules: &Rules) -> Result<Entries<WrittenGame>, FileError> {
        if rules.start().downcast::<Chess>().is_none() {
            return Err(FileError::OtherGame { found: "chess (EPD)", wanted: rules.name });
        }
        Entries::gather(whole_lines(file.text), |(number, line)| {
            let line = EpdLine::parse(line, rules).map_err(|cause| (Some(number), cause))?;
            let text = |name| line.operands(name).and_then(tag_value);
            let tags = Tags { opening: text("id"), comment: text("c0"), ..Tags::default() };
            Ok(WrittenGame { tags, ..WrittenGame::starting_at(line.position) })
        })
    }

    /// Writes the position after the game's last move.
    fn write(&self, game: &WrittenGame, rules: &Rules) -> Result<String, WriteError> {
        let end = game.end();
        let other_game = WriteError::OtherGame { format: Format::Epd, game: rules.name };
        let fen = end.downcast::<Chess>().ok_or(other_game)?.board.to_string();
        let fields: Vec<&str> = fen.split(' ').collect();
        let mut text = format!("{} hmvc {}; fmvn {};", fields[..4].join(" "), fields[4], fields[5]);
        for (name, value) in [("id", &game.tags.opening), ("c0", &game.tags.comment)] {
            // EPD has no escapes.
            text.extend(value.as_ref().map(|value| format!(" {name} \"{}\";", one_line(value).replace('"', "'"))));
        }
        Ok(text + "\n")
    }
}

/// A best move (`bm`) scores 1 and any other 0. With only moves to avoid (`am`), every other move is a best one.
impl ProblemFormat for Epd {
    fn read_line(&self, line: usize, text: &str, rules: &Rules) -> Result<Problem, Cause> {
        let parsed = EpdLine::parse(text, rules)?;
        let best = parsed.moves("bm")?;
        let avoided = parsed.moves("am")?;
        if best.is_empty() && avoided.is_empty() {
            return Err(Cause::CutShort("a best move (bm) or a move to avoid (am)"));
        }
        let mut position = parsed.position;
        position.resume();
        let is_best = |action| if best.is_empty() { !avoided.contains(&action) } else { best.contains(&action) };
        let scores = position.legal_actions().map(|action| (action, is_best(action).into())).collect();
        Ok(Problem { line, named: position.to_move(), position, passed: false, scores, best: Some(1) })
    }

    fn has_free_text(&self) -> bool {
        true
    }
}
