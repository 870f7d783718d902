//! Tables with a header, as sites and spreadsheets export them.

use csv::{ReaderBuilder, StringRecord, Trim};

use super::{Cause, pgn_split};

const DELIMITERS: [u8; 4] = *b",;\t|";
/// Room for titles above the header.
const ROWS_TRIED: usize = 20;
/// Enough rows to show what a column holds.
const SAMPLE_ROWS: usize = 20;
/// Room for a column for each move of a long game.
const MAX_COLUMNS: usize = 1_024;

/// A text, taken as a table under one of its first rows.
pub(super) struct Table<'a> {
    text: &'a str,
    delimiter: u8,
    /// The rows above the header.
    pub titles: Vec<StringRecord>,
    pub header: StringRecord,
    /// The header's cells in lower case, with only their letters and digits.
    pub names: Vec<String>,
    /// The first rows below the header.
    pub sample: Vec<StringRecord>,
}

impl<'a> Table<'a> {
    /// Every reading in which the rows fit the header. Only the reader of the columns can tell which is meant.
    pub fn candidates(text: &'a str) -> Vec<Self> {
        let mut tables = Vec::new();
        for delimiter in DELIMITERS.into_iter().filter(|&delimiter| text.contains(char::from(delimiter))) {
            let rows: Vec<_> = records(text, delimiter).take(ROWS_TRIED + SAMPLE_ROWS).collect();
            let headers = rows.iter().take(ROWS_TRIED).take_while(|row| !pgn_split::starts_game(&row[0]));
            for (at, header) in headers.enumerate().filter(|(_, header)| can_be_header(header)) {
                let below = rows[at + 1..].iter().filter(|row| is_data(row, header));
                let sample: Vec<_> = below.take(SAMPLE_ROWS).cloned().collect();
                let fitting = sample.iter().filter(|row| row.len() >= 2 && width(row) <= header.len());
                if 2 * fitting.count() >= sample.len() {
                    let names = header.iter().map(plain_name).collect();
                    let titles = rows[..at].to_vec();
                    tables.push(Self { text, delimiter, titles, header: header.clone(), names, sample });
                }
            }
        }
        tables
    }

    /// The rows below the header, each with its line.
    pub fn rows(&self) -> impl Iterator<Item = (usize, StringRecord)> {
        let below = records(self.text, self.delimiter).skip(self.titles.len() + 1);
        below.filter(|row| is_data(row, &self.header)).map(|row| (self.line_of(&row), row))
    }

    /// The reader places a row before the blank lines that precede it.
    fn line_of(&self, row: &StringRecord) -> usize {
        let Some(position) = row.position() else { return 1 };
        let blank =
            self.text.as_bytes()[position.byte() as usize..].iter().take_while(|&&byte| byte == b'\n');
        position.line() as usize + blank.count()
    }

    /// Refuses a row whose cells may not be under their own names.
    pub fn check(&self, row: &StringRecord) -> Result<(), Cause> {
        let is_row = |line: &str| line.split(char::from(self.delimiter)).count() == self.header.len();
        if row.iter().any(|cell| cell.lines().skip(1).any(is_row)) {
            Err(Cause::CutShort("a closing quote"))
        } else if width(row) > self.header.len() {
            Err(Cause::ExtraCells)
        } else {
            Ok(())
        }
    }

    /// A row's cell in the first column that has one of these names, unless it is empty.
    pub fn cell<'r>(&self, row: &'r StringRecord, names: &[&str]) -> Option<&'r str> {
        let column = names.iter().find_map(|wanted| self.names.iter().position(|name| name == wanted))?;
        row.get(column).filter(|cell| !cell.is_empty())
    }

    /// A board's squares, followed by the side to move if that has a column.
    pub fn with_side(&self, row: &StringRecord, board: &str) -> String {
        let side = self.cell(row, &["side", "sidetomove", "tomove", "turn", "player", "color", "colour"]);
        format!("{board} {}", side.unwrap_or_default())
    }
}

fn records(text: &str, delimiter: u8) -> impl Iterator<Item = StringRecord> {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true).trim(Trim::All);
    // Reading cannot fail: the text is in memory and is UTF-8, and rows may have any length.
    builder.from_reader(text.as_bytes()).into_records().flatten().filter(|row| width(row) > 0)
}

/// How many cells a row has, without the empty ones at its end.
fn width(row: &StringRecord) -> usize {
    row.len() - row.iter().rev().take_while(|cell| cell.is_empty()).count()
}

fn is_comment(row: &StringRecord) -> bool {
    row[0].starts_with(['#', '%'])
}

/// A column of row numbers is often called `#`.
fn can_be_header(row: &StringRecord) -> bool {
    (2..=MAX_COLUMNS).contains(&width(row)) && (!is_comment(row) || &row[0] == "#")
}

/// Joined exports repeat their header.
fn is_data(row: &StringRecord, header: &StringRecord) -> bool {
    !is_comment(row) && row != header
}

pub(super) fn plain_name(cell: &str) -> String {
    cell.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
