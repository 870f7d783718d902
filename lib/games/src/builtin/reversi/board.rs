//! Reversi boards as text: a run of squares, or Edax's FEN.

use std::cmp::Ordering;

use super::{Reversi, Reversi6, Reversi8};
use crate::{
    Player, Position, Rules,
    notation::{
        Cause, PositionFormat, SetUp, Stones,
        text::{is_separator, strip_any_case},
    },
};

/// Reads and writes the boards of one size.
#[derive(Clone, Copy, Debug)]
pub(super) struct BoardText {
    /// Squares a side.
    pub size: usize,
    from_discs: fn(u64, u64, Player) -> Position,
}

impl BoardText {
    pub const fn sized<const N: usize>() -> Self {
        Self {
            size: N,
            from_discs: |black, white, side| Position::new(Reversi::<N>::from_discs(black, white, side)),
        }
    }

    /// `None` unless `rules` are those of a Reversi game.
    pub fn of(rules: &Rules) -> Option<Self> {
        if rules.is::<Reversi8>() {
            Some(Self::sized::<8>())
        } else {
            rules.is::<Reversi6>().then_some(Self::sized::<6>())
        }
    }

    /// The position with these discs.
    pub fn with_discs(self, stones: &Stones) -> Position {
        let [black, white] =
            stones.points.each_ref().map(|squares| squares.iter().fold(0, |discs, square| discs | 1 << square));
        (self.from_discs)(black, white, stones.to_move)
    }

    pub fn squares(self) -> usize {
        self.size * self.size
    }

    pub fn check_size(self, found: usize) -> Result<(), Cause> {
        if found == self.size { Ok(()) } else { Err(Cause::BoardSize { found, wanted: self.size }) }
    }

    /// The square named by the first two bytes, if it is on the board.
    pub fn square(self, text: &str) -> Option<usize> {
        let [letter, digit, ..] = *text.as_bytes() else { return None };
        let col = usize::from(letter.to_ascii_lowercase().wrapping_sub(b'a'));
        let row = usize::from(digit.wrapping_sub(b'1'));
        (col < self.size && row < self.size).then_some(row * self.size + col)
    }

    /// Counts the squares, since moves and names may start with a disc's letter. With a square too many or too few,
    /// the count ends within a word or before a second side, and this gives `None`.
    fn split_after_side(self, text: &str) -> Option<(&str, &str)> {
        let (at, side) = text.char_indices().filter(|&(_, c)| !is_separator(c)).nth(self.squares())?;
        let (board, rest) = text.split_at(at + side.len_utf8());
        let rest =
            ["black", "white"].iter().find_map(|word| strip_any_case(&text[at..], word)).unwrap_or(rest);
        let next_word = rest.split(';').next()?.split(is_separator).find(|word| !word.is_empty());
        let is_side = |word: &str| {
            let is_score = word == "0" && !board.contains('0');
            !is_score && word.parse().ok().and_then(disc).flatten().is_some()
        };
        let ends_here = rest.chars().next().is_none_or(is_separator) && !next_word.is_some_and(is_side);
        ends_here.then_some((board, rest))
    }

    /// Reads the squares and then the side to move, with separators anywhere.
    pub fn read(self, text: &str) -> Result<SetUp, Cause> {
        if let Some(stray) = text.find(|c: char| !is_separator(c) && disc(c).is_none()) {
            return Err(Cause::syntax("a board of X, O and -, and the side to move", &text[stray..]));
        }
        let squares = marks(text).count().saturating_sub(1);
        // Beside a letter for White, or with no other mark for one, a zero may be an empty square.
        let has = |test: fn(char) -> bool| marks(text).take(squares).any(test);
        if has(|mark| mark == '0')
            && (has(|mark| mark != '0' && disc(mark) == Some(Some(Player::Second)))
                || !has(|mark| disc(mark) == Some(None)))
        {
            return Err(Cause::syntax(
                "O for White and - for an empty square, as 0 could be either here",
                text,
            ));
        }
        let size = squares.isqrt();
        let side =
            marks(text).next_back().and_then(disc).flatten().filter(|_| size >= 4 && size * size == squares);
        let side =
            side.ok_or_else(|| Cause::syntax("every square of the board, then the side to move", text))?;
        self.check_size(size)?;
        let discs = |player| {
            let owned = marks(text).take(squares).map(|mark| disc(mark) == Some(Some(player)));
            owned.enumerate().fold(0, |discs, (square, owned)| discs | u64::from(owned) << square)
        };
        Ok(((self.from_discs)(discs(Player::First), discs(Player::Second), side), side))
    }

    /// The rows with `between` after each but the last, a space, and the side to move.
    pub fn write_rows(self, position: &Position, black: char, between: &str) -> String {
        let rows: Vec<_> = self.rows(position, [black, 'O']).collect();
        format!("{} {}", rows.join(between), side_mark(position, [black, 'O']))
    }

    fn rows(self, position: &Position, marks: [char; 2]) -> impl DoubleEndedIterator<Item = String> {
        let mark = move |square| position.owner(square).map_or('-', |owner| marks[owner as usize]);
        (0..self.size).map(move |row| (row * self.size..(row + 1) * self.size).map(mark).collect())
    }

    /// Black's and White's score once the game is over. Empty squares go to the winner, as in tournaments.
    pub fn score(self, end: &Position) -> Option<(usize, usize)> {
        end.outcome()?;
        let all = self.squares();
        let count = |player| (0..all).filter(|&square| end.owner(square) == Some(player)).count();
        let black = count(Player::First);
        let white = count(Player::Second);
        Some(match black.cmp(&white) {
            Ordering::Greater => (all - white, white),
            Ordering::Less => (black, all - black),
            Ordering::Equal => (all / 2, all / 2),
        })
    }
}

impl PositionFormat for BoardText {
    /// Whether a text starts as only a board does. No list of moves has eight such marks in a row.
    fn starts(&self, text: &str) -> bool {
        marks(text).take(8).filter(|&mark| disc(mark).is_some()).count() == 8
    }

    /// Reads the board at the start of a text, and returns what follows it.
    fn read_start<'a>(&self, text: &'a str) -> Result<(SetUp, &'a str), Cause> {
        let (board, rest) = self.split_after_side(text).or(text.split_once(';')).unwrap_or((text, ""));
        Ok((self.read(board)?, rest))
    }

    /// Reads Edax's FEN, in which the last row comes first and `p` is Black, or else a plain board.
    fn read_fen(&self, text: &str) -> Result<SetUp, Cause> {
        if !text.contains('/') {
            return self.read(text.trim_end_matches(';'));
        }
        let bad = || Cause::syntax("a FEN of p, P and digits, then b or w", text);
        let mut fields = text.split_whitespace();
        let (rows, side) = fields.next().zip(fields.next()).ok_or_else(bad)?;
        self.check_size(rows.split('/').count())?;
        let mut plain = String::new();
        for row in rows.rsplit('/') {
            let end = plain.len() + self.size;
            for mark in row.bytes().take(self.size + 1) {
                match mark {
                    b'p' => plain.push('X'),
                    b'P' => plain.push('O'),
                    b'1'..=b'8' => plain.extend((b'0'..mark).map(|_| '-')),
                    _ => return Err(bad()),
                }
            }
            if plain.len() != end {
                return Err(bad());
            }
        }
        self.read(&(plain + side))
    }

    fn write_fen(&self, position: &Position) -> String {
        let count_gaps = |row: String| {
            (1..=self.size).rev().fold(row, |row, gap| row.replace(&"-".repeat(gap), &gap.to_string()))
        };
        let rows: Vec<_> = self.rows(position, ['p', 'P']).rev().map(count_gaps).collect();
        format!("{} {} - - 0 1", rows.join("/"), side_mark(position, ['b', 'w']))
    }

    fn write(&self, position: &Position) -> String {
        self.write_rows(position, 'X', "")
    }
}

fn marks(text: &str) -> impl DoubleEndedIterator<Item = char> {
    text.chars().filter(|&c| !is_separator(c))
}

/// `Some(None)` is an empty square.
fn disc(mark: char) -> Option<Option<Player>> {
    match mark.to_ascii_lowercase() {
        'x' | '*' | 'b' | '@' | '●' | '⚫' => Some(Some(Player::First)),
        'o' | '0' | 'w' | '○' | '⚪' => Some(Some(Player::Second)),
        '-' | '.' | '_' | '·' | '–' | '−' => Some(None),
        _ => None,
    }
}

/// Reading a finished position passes the turn, so naming the other side makes it read back the same.
fn side_mark(position: &Position, marks: [char; 2]) -> char {
    let side = if position.outcome().is_some() { position.to_move().opponent() } else { position.to_move() };
    marks[side as usize]
}
