//! CSV: one game a row, from the column that holds moves.

use csv::StringRecord;

use super::{
    Cause, Entries, FileError, SetUp, Tags, WrittenGame,
    game_rows::without_text_mark,
    pgn, pgn_split,
    replay::Replay,
    start_text,
    table::{Table, plain_name},
    text::{entry_lines, snippet, tag_value},
    transcript, word_line,
    words::{Spelling, is_digits, is_number, words},
};
use crate::Rules;

/// The names of a column that can only hold the starting position.
const START_COLUMNS: [&str; 3] = ["fen", "startboard", "startposition"];

/// A table, and the columns whose cells together are a game's moves.
pub(super) struct GameTable<'a> {
    table: Table<'a>,
    moves: Vec<usize>,
}

impl<'a> GameTable<'a> {
    /// `None` unless the text has a header.
    pub fn find(text: &'a str, rules: &Rules) -> Result<Option<Self>, FileError> {
        let tables = Table::candidates(text);
        if tables.is_empty() {
            return Ok(None);
        }
        // A general game's line may have commas between moves that are called as a header's cells are.
        let first_line = entry_lines(text).next();
        if rules.is_general && first_line.is_some_and(|(_, line)| transcript::is_bare_game(line, rules)) {
            return Ok(None);
        }
        let spelling = Spelling::of(rules);
        let is_game = |cell: &str| is_long_game(cell, spelling, rules) || is_game_with_comment(cell, rules);
        let has_game = |row: &StringRecord| row.iter().any(is_game);
        let tables =
            tables.into_iter().filter(|table| !table.titles.iter().chain([&table.header]).any(has_game));
        let (named, unnamed): (Vec<_>, Vec<_>) = tables.partition(names_its_moves);
        // Without a known name, the header is the last row of text before the games.
        let unnamed = unnamed.into_iter().filter(|table| {
            let is_move = |word: &str| match spelling {
                Spelling::Words => length(word, rules).is_some(),
                _ => spelling.is_moves(word),
            };
            let is_value =
                |cell: &str| words(cell).next().is_some_and(|word| is_number(word) || is_move(word));
            !table.header.iter().any(is_value)
                && table.sample.first().is_some_and(|row| row.iter().any(is_value))
        });
        for table in named.into_iter().chain(unnamed) {
            if let Some(moves) = move_columns(&table, spelling, rules)? {
                return Ok(Some(Self { table, moves }));
            }
        }
        Ok(None)
    }

    pub fn read(&self, rules: &Rules) -> Result<Entries<WrittenGame>, FileError> {
        Entries::gather_from(
            || self.table.rows(),
            |(line, row)| self.read_row(&row, rules).map_err(|cause| (Some(line), cause)),
        )
    }

    fn read_row(&self, row: &StringRecord, rules: &Rules) -> Result<WrittenGame, Cause> {
        self.table.check(row)?;
        let tag = |names: &[&str]| self.table.cell(row, names).map(without_text_mark).and_then(tag_value);
        if let Some(variant) = tag(&["variant"]) {
            pgn::check_variant(&variant, rules)?;
        }
        let cells: Vec<_> = self.moves.iter().filter_map(|&column| row.get(column)).collect();
        let moves = cells.join(" ");
        let mut game = match self.own_position(row, rules) {
            Some(position) => word_line::read(without_text_mark(moves.trim()), Some(position), rules)?,
            None => read_cell(moves.trim(), self.start(row, rules)?, rules)?,
        };
        let in_cell = game.tags;
        let name_in_row = |seat: usize| {
            let numbered = format!("player{}", seat + 1);
            let Some(side) = rules.notation.side_tags().get(seat).map(|side| side.to_lowercase()) else {
                return tag(&[&numbered]);
            };
            let by_side = [format!("{side}player"), format!("player{side}"), format!("{side}name")];
            tag(&[&side, &by_side[0], &by_side[1], &by_side[2], &numbered, ["first", "second"][seat]])
        };
        let name = |seat| name_in_row(seat).or_else(|| in_cell.player(seat).map(str::to_owned));
        let mut players: Vec<_> = (0..rules.players()).map(name).collect();
        if let [only @ None] = &mut players[..] {
            *only = tag(&["player"]);
        }
        let tags = Tags {
            event: tag(&["event", "tournament"]).or(in_cell.event),
            date: tag(&["date"]).or(in_cell.date),
            comment: tag(&["comment", "note", "notes"]).or(in_cell.comment),
            opening: tag(&["openingname", "name", "opening"]).or(in_cell.opening),
            ..in_cell
        };
        game.tags = tags.with_players(players);
        // A column called `opening` may be the one that holds the moves.
        game.tags.opening.take_if(|name| cells.contains(&name.as_str()));
        Ok(game)
    }

    /// A general game's own text for its start. A column of a vaguer name counts if it holds a position.
    fn own_position<'r>(&self, row: &'r StringRecord, rules: &Rules) -> Option<&'r str> {
        if !rules.is_general {
            return None;
        }
        let vague =
            ["board", "position", "start"].into_iter().filter_map(|name| self.table.cell(row, &[name]));
        let mut positions = vague.filter(|cell| rules.parse_position(cell).is_ok());
        self.table.cell(row, &START_COLUMNS).or_else(|| positions.next())
    }

    fn start(&self, row: &StringRecord, rules: &Rules) -> Result<Option<SetUp>, Cause> {
        let Some(positions) = rules.notation.positions() else {
            return self
                .table
                .cell(row, &START_COLUMNS)
                .map(|start| start_text::read(start, rules))
                .transpose();
        };
        if let Some(fen) = self.table.cell(row, &["fen"]) {
            return positions.read_fen(fen).map(Some);
        }
        let cell = self.table.cell(row, &["startboard", "startposition", "board", "position", "start"]);
        let squares = cell.filter(|cell| positions.starts(cell));
        squares.map(|squares| Ok(positions.read_start(&self.table.with_side(row, squares))?.0)).transpose()
    }
}

fn read_cell(cell: &str, start: Option<SetUp>, rules: &Rules) -> Result<WrittenGame, Cause> {
    let cell = without_text_mark(cell);
    if start.is_none() && pgn_split::starts_game(cell) {
        return pgn::read_only_game(cell, rules);
    }
    if rules.is_general && !cell.is_empty() {
        return word_line::read(cell, None, rules);
    }
    let (own_start, moves) = transcript::split_start(cell, rules)?;
    let start = own_start.or(start);
    if start.is_none() && moves.is_empty() {
        return Err(Cause::CutShort("its list of moves"));
    }
    let replay = Replay::of_pieces(rules, start, &[(0, moves)]).map_err(|(_, cause)| cause)?;
    Ok(replay.finish(Tags::default()))
}

/// How many moves a cell has, if it is a game.
fn length(cell: &str, rules: &Rules) -> Option<usize> {
    read_cell(cell, None, rules).ok().map(|game| game.moves.len())
}

fn is_long_game(cell: &str, spelling: Spelling, rules: &Rules) -> bool {
    spelling.is_long(cell) && length(cell, rules) >= Some(2)
}

/// A transcript's line, whose comment may hold a delimiter.
fn is_game_with_comment(cell: &str, rules: &Rules) -> bool {
    cell.split_once(['#', '%']).is_some_and(|(moves, _)| length(moves.trim(), rules) >= Some(1))
}

/// Where moves may be numbers, a column called `moves` may hold how many moves each game had.
fn may_hold_counts(table: &Table, column: usize, rules: &Rules) -> bool {
    let is_count = |cell: &str| cell.parse::<usize>().is_ok_and(|count| count <= rules.max_moves);
    let mut cells =
        table.sample.iter().filter_map(|row| row.get(column)).filter(|cell| !cell.is_empty()).peekable();
    table.names[column].contains("moves") && cells.peek().is_some() && cells.all(is_count)
}

/// Whether a column's name says that it holds something else, though its numbers may look like moves.
fn names_a_figure(name: &str) -> bool {
    ["count", "num", "total", "length", "time", "best"].iter().any(|word| name.contains(word))
        || name.ends_with("id")
        || name == "nmoves"
}

fn names_moves(name: &str) -> bool {
    let says_moves = ["moves", "movelist", "movetext", "transcript", "sequence", "kifu"];
    !names_a_figure(name)
        && (says_moves.iter().any(|word| name.contains(word))
            || ["move", "pgn", "position", "pos"].contains(&name))
}

fn names_one_move(name: &str) -> bool {
    ["move", "ply"].iter().any(|word| name.strip_prefix(word).is_some_and(is_digits))
}

/// A title may mention moves too, but then the row below it does as well.
fn names_its_moves(table: &Table) -> bool {
    let is_header = |row: &StringRecord| row.iter().all(|cell| !is_digits(cell));
    let below_does = table.sample.first().is_some_and(|row| {
        is_header(row) && row.iter().any(|cell| cell.len() <= 12 && names_moves(&plain_name(cell)))
    });
    !below_does && table.names.iter().any(|name| names_moves(name) || names_one_move(name))
}

fn move_columns(table: &Table, spelling: Spelling, rules: &Rules) -> Result<Option<Vec<usize>>, FileError> {
    let columns = |test: &dyn Fn(&str) -> bool| -> Vec<usize> {
        (0..table.names.len()).filter(|&column| test(&table.names[column])).collect()
    };
    let is_named = |&column: &usize| names_moves(&table.names[column]);
    let mut found = columns(&|name| !names_a_figure(name) && !names_one_move(name));
    found.retain(|column| holds_games(table, *column, is_named(column), spelling, rules));
    if found.len() > 1 {
        found.retain(|&column| !table.names[column].contains("opening"));
    }
    // Where moves are digits, a column called `moves` may only count those of another.
    if spelling != Spelling::Digits && found.iter().any(is_named) {
        found.retain(is_named);
    }
    let mut named = columns(&names_moves);
    if rules.is_general {
        // Beside another column of moves, this one holds the start.
        named.sort_by_key(|&column| table.names[column] == "position");
    }
    let numbered = columns(&names_one_move);
    let title = |column: usize| snippet(&table.header[column]);
    match (&found[..], &named[..]) {
        (&[first, second, ..], _) => Err(FileError::TwoMoveColumns(title(first), title(second))),
        _ if numbered.len() > 1 => Ok(Some(numbered)),
        (&[column], _) | ([], &[column, ..])
            if matches!(spelling, Spelling::Digits | Spelling::Words)
                && may_hold_counts(table, column, rules) =>
        {
            Err(FileError::MovesOrCounts(title(column)))
        }
        (&[only], _) => Ok(Some(vec![only])),
        (_, &[named, ..]) if table.names[named] == "move" => Err(FileError::OneMoveARow),
        // Its rows then say why they are not games.
        (_, &[named, ..]) => Ok(Some(vec![named])),
        _ if spelling == Spelling::Digits
            && table.sample.iter().all(|row| row.len() == table.names.len()) =>
        {
            Err(FileError::NoMoveColumn)
        }
        _ => Ok(None),
    }
}

fn holds_games(table: &Table, column: usize, is_named: bool, spelling: Spelling, rules: &Rules) -> bool {
    let cells = || table.sample.iter().filter_map(|row| row.get(column)).filter(|cell| !cell.is_empty());
    let lengths: Vec<_> = cells().filter_map(|cell| length(cell, rules)).collect();
    if 2 * lengths.len() < cells().count() || lengths.iter().all(|&length| length < 2) {
        return false;
    }
    // The supposed header may be a title with a comma, above moves that commas separate.
    let goes_on = |row: &StringRecord| {
        let next = row.get(column + 1).and_then(|cell| words(cell).next());
        spelling == Spelling::Squares && next.is_some_and(|word| spelling.is_moves(word))
    };
    is_named || cells().any(|cell| is_long_game(cell, spelling, rules)) && !table.sample.iter().any(goes_on)
}
