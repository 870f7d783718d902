//! From the properties along an SGF game's main line to a legal game.

use super::{
    KEPT_PROPERTIES,
    tree::{self, Property, SgfGame},
};
use crate::{
    Action, Outcome, Player, Rules,
    notation::{
        Cause, Entries, FileError, Format, KeptTag, Reason, StoneGame, Stones, Tags, Termination,
        WrittenGame,
        replay::{Replay, strip_pass},
        text::{shortened, snippet, tag_value},
    },
};

/// The games that SGF numbers, as far as anyone records them: each one's number, name and usual size.
const GAMES: [(u32, &str, usize); 6] = [
    (1, "Go", 19),
    (2, "Othello", 8),
    (3, "chess", 8),
    (4, "Gomoku", 15),
    (6, "backgammon", 0),
    (11, "Hex", 11),
];

type Fault = (usize, Cause);

pub(in crate::notation) fn read(text: &str, rules: &Rules) -> Result<Entries<WrittenGame>, FileError> {
    let other_game = FileError::OtherGame { found: "a game of stones, such as Go (SGF)", wanted: rules.name };
    let reader = Reader { rules, game: rules.notation.stones().ok_or(other_game)? };
    Entries::gather(tree::games(text), |game| {
        reader.read_game(game).map_err(|(line, cause)| (Some(line), cause))
    })
}

struct Reader<'a> {
    rules: &'a Rules,
    game: &'a dyn StoneGame,
}

fn side_of_move(property: &Property<'_>) -> Option<Player> {
    match &*property.name {
        "B" => Some(Player::First),
        "W" => Some(Player::Second),
        _ => None,
    }
}

fn is_set_up(property: &Property<'_>) -> bool {
    matches!(&*property.name, "AB" | "AW" | "AE") && !property.value.trim().is_empty()
}

/// The first value of a property that says anything.
fn text_of(game: &SgfGame<'_>, name: &str) -> Option<String> {
    game.properties
        .iter()
        .filter(|property| property.name == name)
        .find_map(|property| tag_value(&property.text()))
}

impl Reader<'_> {
    fn read_game(&self, game: SgfGame<'_>) -> Result<WrittenGame, Fault> {
        if let Some(fault) = game.fault {
            return Err(fault);
        }
        self.check_kind(&game).map_err(|cause| (game.line, cause))?;
        let mut replay = self.start(&game)?;
        let mut has_moved = false;
        let is_stone = |property: &Property<'_>| {
            side_of_move(property).is_some() && !self.is_pass(property.value.trim())
        };
        let last_stone = game.properties.iter().rposition(is_stone);
        for (index, property) in game.properties.iter().enumerate() {
            if let Some(side) = side_of_move(property) {
                // Further passes would reopen a game that two have ended.
                if Some(index) > last_stone && replay.position().outcome().is_some() {
                    continue;
                }
                self.play(&mut replay, side, property.value.trim())
                    .map_err(|cause| (property.line, cause))?;
                has_moved = true;
            } else if has_moved && is_set_up(property) {
                return Err((property.line, Cause::LateSetUp { moves: replay.moves.len() }));
            }
        }
        Ok(replay.finish(self.tags(&game)))
    }

    /// Checks the game, its board and its rules. Any rules of Go will do, since each move is checked by itself.
    fn check_kind(&self, game: &SgfGame<'_>) -> Result<(), Cause> {
        let own_number = self.game.sgf_number();
        let known = |number: u32| GAMES.into_iter().find(|game| game.0 == number);
        let other_game = |text: &str| Cause::OtherGame { text: snippet(text), wanted: self.rules.name };
        if let Some(stated) = text_of(game, "GM").filter(|stated| stated.parse() != Ok(own_number)) {
            let name = stated.parse().ok().and_then(known).map(|(_, name, _)| name);
            return Err(other_game(name.unwrap_or(&format!("GM[{stated}]"))));
        }
        if text_of(game, "RU").is_some_and(|name| name.to_lowercase().contains("renju")) {
            return Err(other_game("Renju"));
        }
        let wanted = self.rules.geometry.cols;
        let usual_size = known(own_number).map_or(wanted, |(.., size)| size);
        let size = text_of(game, "SZ").unwrap_or_else(|| usual_size.to_string());
        let (cols, rows) = size.split_once(':').unwrap_or((&size, &size));
        match [cols, rows].map(|lines| lines.trim().parse().ok()) {
            [Some(cols), Some(rows)] if cols == rows && cols == wanted => Ok(()),
            [Some(cols), Some(rows)] if cols == rows => Err(Cause::BoardSize { found: cols, wanted }),
            _ => Err(Cause::syntax("the size of a square board", &size)),
        }
    }

    /// A point is two letters, for its column and its row from the top. Edax writes the row as a digit.
    fn point(&self, text: &str) -> Option<usize> {
        let &[col, row] = text.trim().to_ascii_lowercase().as_bytes() else { return None };
        let is_edax = row.is_ascii_digit() && self.rules.has_format(Format::Ggf);
        let col = usize::from(col.checked_sub(b'a')?);
        let row = usize::from(row.checked_sub(if is_edax { b'1' } else { b'a' })?);
        let size = self.rules.geometry.cols;
        (col < size && row < size).then_some(row * size + col)
    }

    /// A point, or a rectangle such as `aa:cc`.
    fn points(&self, text: &str) -> Option<Vec<usize>> {
        let size = self.rules.geometry.cols;
        let (first, last) = text.split_once(':').unwrap_or((text, text));
        let corners = [self.point(first)?, self.point(last)?];
        let span = |[one, other]: [usize; 2]| one.min(other)..=one.max(other);
        let cols = span(corners.map(|point| point % size));
        Some(
            span(corners.map(|point| point / size))
                .flat_map(|row| cols.clone().map(move |col| row * size + col))
                .collect(),
        )
    }

    /// The game before its first move.
    fn start(&self, game: &SgfGame<'_>) -> Result<Replay, Fault> {
        let mut owners = vec![None; self.rules.geometry.squares()];
        let before_moves = game.properties.iter().take_while(|property| side_of_move(property).is_none());
        for property in before_moves.filter(|property| is_set_up(property)) {
            let off_board = || (property.line, Cause::syntax("a point of the board", property.value));
            for point in self.points(property.value).ok_or_else(off_board)? {
                owners[point] = ["AB", "AW"].iter().position(|name| property.name == *name);
            }
        }
        let squares_of =
            |seat| Vec::from_iter((0..owners.len()).filter(|&square| owners[square] == Some(seat)));
        let mut points = [squares_of(0), squares_of(1)];

        let handicap = text_of(game, "HA").and_then(|count| self.game.handicap_points(count.parse().ok()?));
        let stated_side =
            text_of(game, "PL").map(|side| Player::of_seat(side.starts_with(['W', 'w', '2']).into()));
        let usual_side = if handicap.is_some() { Player::Second } else { Player::First };
        let to_move = game.properties.iter().find_map(side_of_move).or(stated_side).unwrap_or(usual_side);
        if points.iter().all(Vec::is_empty) {
            match handicap.filter(|_| to_move == Player::Second) {
                // Some servers leave the stones of a fixed handicap out.
                Some(fixed) => points[0] = fixed,
                None if stated_side == Some(Player::Second) && self.has_komi() => {}
                None => return Ok(self.empty_start()),
            }
        }
        let invalid =
            |why: String| (game.line, Cause::BadPosition { text: "AB and AW".into(), why: shortened(&why) });
        let set_up =
            self.game.set_up(&Stones { points, to_move, komi: None }, self.rules).map_err(invalid)?;
        let mut replay = Replay::new(self.rules, Some((set_up.start, to_move)));
        for action in set_up.moves {
            replay.play(action);
        }
        Ok(replay)
    }

    fn has_komi(&self) -> bool {
        self.game.komi(&self.rules.start()).is_some()
    }

    /// The start of a game that sets nothing up. That of the rules may have handicap stones.
    fn empty_start(&self) -> Replay {
        let empty = self.has_komi().then(|| self.game.set_up(&Stones::default(), self.rules).ok()).flatten();
        Replay::new(self.rules, empty.map(|game| (game.start, Player::First)))
    }

    /// On a large board, `pa` and `tt` are points.
    fn is_pass(&self, text: &str) -> bool {
        self.point(text).is_none() && (text.is_empty() || text == "tt" || strip_pass(text) == Some(""))
    }

    fn play(&self, replay: &mut Replay, side: Player, text: &str) -> Result<(), Cause> {
        let is_pass = self.is_pass(text);
        let point = self.point(text);
        // Where a pass is a move, one is implied between two moves of the same side.
        replay.resume();
        let pass = Action(self.rules.geometry.squares() as u16);
        let has_pass = self.rules.geometry.extra_actions > 0;
        if has_pass && side != replay.position().to_move() {
            replay.play(pass);
            if is_pass && replay.position().outcome().is_some() {
                return Ok(());
            }
            replay.resume();
        }
        let action = match point {
            Some(point) => Action(point as u16),
            None if is_pass && has_pass => pass,
            None if is_pass => return replay.pass(),
            None => return Err(replay.why_illegal(text)),
        };
        if side != replay.position().to_move() && replay.position().outcome().is_none() {
            return Err(Cause::WrongSide { number: replay.moves.len() + 1 });
        }
        if replay.play(action) { Ok(()) } else { Err(replay.why_illegal(text)) }
    }

    fn tags(&self, game: &SgfGame<'_>) -> Tags {
        let text = |name| text_of(game, name);
        let keep = |name: &str| {
            Some(KeptTag { format: Format::Sgf, name: name.into(), value: text_of(game, name)? })
        };
        let root_comment = || {
            let mut root = game.properties.iter().take_while(|property| property.node == 0);
            tag_value(&root.find(|property| property.name == "C")?.text())
        };
        let komi = text("KM").and_then(|komi| komi.replace(',', ".").parse().ok());
        Tags {
            first: text("PB"),
            second: text("PW"),
            event: text("EV"),
            date: text("DT"),
            comment: text("GC").or_else(root_comment),
            opening: text("ON"),
            termination: text("RE").and_then(|result| termination(&result)),
            komi: komi.filter(|komi: &f32| self.has_komi() && komi.is_finite()),
            kept: KEPT_PROPERTIES.into_iter().filter_map(keep).collect(),
            ..Tags::default()
        }
    }
}

/// From the value of `RE`, such as `B+R`, `W+3.5` or `Draw`.
fn termination(result: &str) -> Option<Termination> {
    let result = result.to_ascii_lowercase();
    let (winner, how) = match result.split_once('+') {
        Some(("b", how)) => (Player::First, how),
        Some(("w", how)) => (Player::Second, how),
        _ if ["0", "draw", "jigo"].contains(&&*result) => {
            return Some(Termination { outcome: Outcome::Draw, reason: Reason::Agreement });
        }
        _ => return None,
    };
    let reason = match how.trim().chars().next() {
        Some('r') => Reason::Resignation,
        Some('t') => Reason::Time,
        Some('f') => Reason::Forfeit,
        _ => Reason::Agreement,
    };
    Some(Termination::won_by(winner, reason))
}
