//! A user's game with a notation of its own.

use crate::*;

/// Tic-tac-toe under another name, in which White moves first and games can be stored as one byte a move.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Noughts(TicTacToe);

impl Game for Noughts {
    const NAME: &'static str = "noughts";
    const GEOMETRY: Geometry = TicTacToe::GEOMETRY;
    const MAX_MOVES: usize = 9;
    const NOTATION: &'static dyn Notation = &NoughtsNotation;

    fn start() -> Self {
        Self(TicTacToe::start())
    }
    fn to_move(&self) -> Player {
        self.0.to_move()
    }
    fn outcome(&self) -> Option<Outcome> {
        self.0.outcome()
    }
    fn legal_actions(&self) -> impl Iterator<Item = Action> {
        self.0.legal_actions()
    }
    fn play(&mut self, action: Action) {
        self.0.play(action);
    }
    fn write_planes(&self, planes: &mut [u64]) {
        self.0.write_planes(planes);
    }
    fn owner(&self, square: usize) -> Option<Player> {
        self.0.owner(square)
    }
}

#[derive(Debug)]
struct NoughtsNotation;

impl Notation for NoughtsNotation {
    fn side_tags(&self) -> [&'static str; 2] {
        ["White", "Black"]
    }
    fn formats(&self) -> &'static [&'static dyn FileFormat] {
        &[&Packed]
    }
}

struct Packed;

impl FileFormat for Packed {
    fn format(&self) -> Format {
        Format::Other("packed")
    }
    fn matches_bytes(&self, bytes: &[u8]) -> bool {
        bytes.starts_with(b"OXO")
    }
    fn read(&self, file: Contents<'_>, rules: &Rules) -> Result<Entries<WrittenGame>, FileError> {
        Entries::gather(file.bytes[3..].split(|&byte| byte == 0xff), |squares| {
            let moves = squares.iter().map(|&square| Action(square.into())).collect();
            Ok(WrittenGame { start: rules.start(), moves, tags: Tags::default() })
        })
    }
}

#[test]
fn a_games_own_format_is_detected_and_read() {
    let rules = Rules::with_panic_context::<Noughts>();
    assert_eq!(summary(b"OXO\x04\x00\xff\x08", &rules), "b2a1 | c3");
    assert!(rules.has_format(Format::Other("packed")) && !rules.has_format(Format::Ggf));
}

#[test]
fn a_games_own_side_tags_are_read_and_written() {
    let rules = Rules::with_panic_context::<Noughts>();
    let game = read("[Black \"Ben\"]\n[White \"Ada\"]\n1. b2 *", &rules).unwrap().games.remove(0);
    assert_eq!(game.tags.first.as_deref(), Some("Ada"));
    assert!(write_game(&game, &rules, Format::Pgn).unwrap().contains("[White \"Ada\"]\n[Black \"Ben\"]"));
}
