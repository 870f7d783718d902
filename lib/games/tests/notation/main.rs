//! Game files and solved positions: dialects, refusals, round trips and fuzzing.

mod chess;
mod fuzz;
mod general_games;
mod own_notation;
mod problems;
mod reading;
mod sgf;
mod tables;
mod transcripts;
mod writing;

use spar_games::{
    notation::*,
    reversi::{ggf_turn, read_ggf_game, read_wthor_names},
    *,
};

const START: &str = "---------------------------OX------XO---------------------------";
/// Black cannot move here. White can play c1, which ends the game.
const BLACK_STUCK: &str = "OX--------------------------------------------------------------";
/// Black has to pass after these moves, and White can then play e3.
const BEFORE_PASS: &str = "d3c3b3b2f5a3a1c1";

fn reversi() -> Rules {
    Rules::of::<Reversi8>()
}

fn connect4() -> Rules {
    Rules::of::<ConnectFour>()
}

fn general<G: GeneralGame>(options: &str) -> Rules {
    Rules::new(general::GeneralDefinition::<G>::new(options).unwrap()).unwrap()
}

fn read(bytes: impl AsRef<[u8]>, rules: &Rules) -> Result<GameFile, FileError> {
    read_games(bytes.as_ref(), rules, &NameLists::default())
}

/// Each good game's transcript, then each bad one's message; or the file's error.
fn summary(bytes: impl AsRef<[u8]>, rules: &Rules) -> String {
    let file = match read(bytes, rules) {
        Ok(file) => file,
        Err(error) => return error.to_string(),
    };
    let transcript = |game| write_game(game, rules, Format::Transcript).unwrap().trim_end().to_owned();
    let lines = file.games.iter().map(transcript).chain(file.bad.iter().map(BadEntry::to_string));
    lines.collect::<Vec<_>>().join(" | ")
}

fn check(rules: &Rules, cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        assert_eq!(summary(sample(text), rules), sample(expected), "{text}");
    }
}

/// Checks that each text gives no game, for a cause that has the expected words.
fn check_refused(rules: &Rules, cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        let found = summary(sample(text), rules);
        assert!(read(sample(text), rules).map_or(true, |file| file.games.is_empty()), "{text}: {found}");
        assert!(found.contains(expected), "{text}: {found}");
    }
}

/// Fills in the constants above.
fn sample(text: &str) -> String {
    text.replace("<start>", START).replace("<stuck>", BLACK_STUCK).replace("<eight>", BEFORE_PASS)
}

/// A WTHOR file of 2001, in which player 0 meets player 1 at tournament 0.
fn wthor(games: &[&[u8]]) -> Vec<u8> {
    let mut bytes = vec![20, 1, 2, 3, games.len() as u8, 0, 0, 0, 0, 0, 0xd1, 7, 8, 0, 22, 0];
    for moves in games {
        bytes.extend([0, 0, 0, 0, 1, 0, 64, 64]);
        bytes.extend(moves.iter().copied().chain([0; 60]).take(60));
    }
    bytes
}

/// Writes a game in each format that can hold it, twice over, and reads it back.
fn assert_round_trips(game: &WrittenGame, rules: &Rules) {
    let view = |game: &WrittenGame| {
        let game = game.as_stated(rules).unwrap_or_else(|| game.clone());
        let squares: Vec<_> = (0..rules.geometry.squares()).map(|square| game.start.owner(square)).collect();
        let general_start = rules.is_general.then(|| game.start.clone());
        (squares, game.start.turn(), general_start, game.moves.clone())
    };
    for format in [Format::Transcript, Format::Ggf, Format::Pgn, Format::Csv, Format::Sgf] {
        let text = match write_game(game, rules, format) {
            Err(WriteError::OtherGame { .. } | WriteError::NoMoves) if !rules.has_format(Format::Ggf) => {
                continue;
            }
            written => written.unwrap(),
        };
        let file = read(file_header(rules, format) + &text.repeat(2), rules).unwrap();
        assert_eq!((file.format, file.games.len(), &file.bad[..]), (format, 2, &[][..]), "{text}");
        for again in &file.games {
            assert_eq!(view(again), view(game), "{text}");
            let keeps_tags = match format {
                // Each format keeps only its own further tags, and adds those that it requires.
                _ if rules.notation.has_two_sides() => false,
                Format::Pgn => true,
                Format::Csv => game.tags.termination.is_none(),
                // GGF has no tag for an opening's name, and no flag for a forfeit.
                Format::Ggf => game.tags.opening.is_none() && game.tags.termination.is_none(),
                _ => false,
            };
            // The standard start is not written, however it was given.
            let position = game.tags.position.clone().filter(|_| !game.has_standard_start(rules));
            assert!(!keeps_tags || again.tags == Tags { position, ..game.tags.clone() }, "{text}");
        }
    }
}
