//! The routes behind replay and play, for games with chance, scores and any number of seats.

use std::fmt;

use spar_api::{frames::PlayedGame, *};
use spar_games::{
    Action, GameRecord, GeneralGame, Geometry, MoveRecord, Observation, Options, Rules, SearchRecord, Setup,
    SetupError, Turn,
};
use spar_search::Registry;
use spar_worker::ClientError;

use crate::rig::*;

const ROLL: u16 = 0;
const HOLD: u16 = 1;

fn rig_of(game: &str) -> (Rig, Rules) {
    (Rig::new(&[&format!("game={game:?}")]), Registry::builtin().get(game).unwrap().rules)
}

fn line(rig: &Rig, path: &str) -> Line {
    rig.client.get(path).unwrap()
}

fn think(rig: &Rig, moves: &[u16]) -> Result<Advice, ClientError> {
    rig.client.post("generations/0/think", &Question { moves: moves.into(), simulations: 64, solver: true })
}

fn store(rig: &Rig, records: impl IntoIterator<Item = GameRecord>) {
    let played = |(number, record)| PlayedGame { number, generation: Generation(0), record };
    let games: Vec<PlayedGame> = (0..).zip(records).map(played).collect();
    rig.upload(rig.join(Role::SelfPlay), &games).unwrap();
}

/// A game of Pig to 1,000 with 20,000 moves: nothing but ones, and then the sixes that win it for seat 1.
fn long_pig_game() -> Vec<u16> {
    [[ROLL, 1].repeat(9833), [ROLL, 6].repeat(167)].concat()
}

#[test]
fn dice_follow_their_probabilities_and_their_seed() {
    let (rig, _) = rig_of("2048");
    let start = line(&rig, "line");
    assert!(start.end.is_chance && start.turns.is_empty());
    assert!((start.legal.iter().map(|outcome| outcome.probability.unwrap()).sum::<f32>() - 1.0).abs() < 1e-4);

    let lines: Vec<Line> = (0..300).map(|seed| line(&rig, &format!("line?dice={seed}"))).collect();
    assert!(lines.iter().all(|line| line.length == 2 && !line.end.is_chance));
    let tiles = lines.iter().flat_map(|line| &line.turns);
    let fours = tiles.filter(|turn| turn.played.name.ends_with("-4")).count();
    assert!((38..=82).contains(&fours), "{fours} of 600 tiles, where a tenth is expected");
    assert_eq!(line(&rig, "line?dice=7"), lines[7]);
    assert_eq!(lines[7].end.last_outcome.as_ref(), Some(&lines[7].turns[1].played));
}

#[test]
fn one_seed_gives_other_dice_at_each_move() {
    let (rig, _) = rig_of("pig");
    let roll_after = |ones| {
        let moves = MoveList { moves: [[ROLL, 1].repeat(ones), vec![ROLL]].concat() };
        rig.client.post::<Line>("line/moves?dice=1", &moves).unwrap().end.last_outcome.unwrap().action
    };
    let faces: std::collections::BTreeSet<u16> = (0..40).map(roll_after).collect();
    assert!(faces.into_iter().eq(1..=6));
}

#[test]
fn a_search_values_every_seat_and_needs_one_to_be_on_move() {
    let (rig, _) = rig_of("pig3,goal=2");
    let advice = think(&rig, &[ROLL, 1]).unwrap();
    let returns: Vec<f32> = advice.opinion.returns.iter().map(|own| own.unwrap()).collect();
    // The mover wins with five faces of the die.
    assert!(returns[1] > 0.5 && returns[0] < 0.0 && returns[2] < 0.0, "{returns:?}");
    assert!((advice.move_returns[&ROLL] - returns[1]).abs() < 0.1, "{advice:?}");
    assert!(refusal(think(&rig, &[ROLL])).1.contains("chance's turn"));
    assert!(refusal(think(&rig, &[ROLL, 7])).1.contains("move 2 is illegal"));
    assert!(refusal(think(&rig, &[HOLD])).1.contains("move 1 is illegal"));
    assert_eq!(line(&rig, "line?moves=0,1,0,5").end.returns.unwrap(), [-0.5, 1.0, -0.5]);
}

#[test]
fn stored_scores_are_listed_and_values_include_the_points_so_far() {
    let (rig, rules) = rig_of("2048");
    let records = [1, 2].map(|seed| GameRecord::random(&rules, &mut spar_search::seeded(&[seed])));
    store(&rig, records.clone());
    let listed: Vec<GameInfo> = rig.client.get("games?returns=true").unwrap();
    assert_eq!(listed.len(), 2);
    for (info, record) in listed.iter().rev().zip(records) {
        let (end, _) = record.replay(&rules, |_, _| ()).unwrap();
        assert_eq!(info.returns.as_deref(), Some(&*end.returns()));
        let game = line(&rig, &format!("games/{}", info.index));
        assert_eq!(game.end.returns, info.returns);
        for turn in game.turns {
            // These records expect nothing more to come.
            let expected = (!turn.board.is_chance).then(|| vec![Some(turn.board.returns.unwrap()[0])]);
            assert_eq!(turn.opinion.map(|opinion| opinion.returns), expected);
            assert_eq!(turn.board.picture.unwrap().cells.len(), 16);
        }
    }
}

#[test]
fn a_long_stored_game_comes_in_windows_that_join_up() {
    let (rig, _) = rig_of("pig,goal=1000");
    let step = |action| MoveRecord {
        action: Action(action),
        search: (action == ROLL).then(|| SearchRecord::new(0.5, &[(Action(ROLL), 1.0)])),
    };
    store(&rig, [GameRecord::from(long_pig_game().into_iter().map(step).collect::<Vec<_>>())]);

    let first = line(&rig, "games/1?limit=5000");
    assert_eq!((first.first, first.turns.len(), first.length), (0, 1000, 20_000));
    assert!(first.curves.iter().all(|curve| curve.moves.len() == 400 && curve.moves[399] > 19_900));
    let next = line(&rig, "games/1?from=1000&limit=3");
    assert_eq!((next.first, next.turns.len(), &next.turns[0].board), (1000, 3, &first.end));
    let opinion = next.turns[2].opinion.as_ref().unwrap();
    assert_eq!(next.turns[2].board.to_move, 1);
    assert!(opinion.value < -0.49 && opinion.returns == [Some(opinion.value), Some(-opinion.value)]);

    let beyond = line(&rig, &format!("games/1?from={}&limit={0}", usize::MAX));
    assert_eq!((beyond.first, beyond.turns.len(), beyond.end.result), (20_000, 0, Some(-1)));
}

#[test]
fn the_longest_game_fits_in_a_request_and_gets_a_small_answer() {
    let (rig, rules) = rig_of("pig3,goal=1000");
    let moves = [ROLL, 1].repeat(rules.max_moves / 2 - 1);
    let body = serde_json::to_string(&moves).unwrap().replace(',', ", ");
    assert!(body.len() > 64 << 10);
    let post = |route: &str, body: String| {
        let head = format!("content-type: application/json\r\ncontent-length: {}\r\n\r\n", body.len());
        rig.raw(format!("POST /api/v1/{route} HTTP/1.1\r\nconnection: close\r\n{head}{body}").as_bytes())
    };
    let reply = post(&format!("line/moves?from={}", moves.len() - 2), format!(r#"{{"moves": {body}}}"#));
    assert!(code(&reply) == 200 && reply.len() < 2000, "{reply}");
    let reply = post("generations/0/think", format!(r#"{{"moves": {body}, "simulations": 1}}"#));
    assert_eq!(code(&reply), 200, "{reply}");
    assert_eq!(code(&post("line/moves", " ".repeat(8 * rules.max_moves))), 413);
}

#[test]
fn the_demo_game_rolls_its_dice_and_sends_only_what_is_new() {
    let (rig, _) = rig_of("backgammon");
    let watch = |from| rig.client.get::<Exhibition>(&format!("exhibition?from={from}")).unwrap().line;
    eventually(|| watch(0).length >= 4);
    let whole = watch(0);
    assert!(whole.turns.iter().map(|turn| turn.board.is_chance).take(4).eq([true, false, false, true]));
    assert!(whole.turns.iter().all(|turn| turn.board.is_chance == turn.opinion.is_none()));
    let rest = watch(3);
    assert_eq!((rest.first, &rest.turns[0]), (3, &whole.turns[3]));
}

/// Eight seats take the squares of one row in turn. Only if `OWNED` does it say who has which.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Row<const OWNED: bool>(usize);

impl<const OWNED: bool> GeneralGame for Row<OWNED> {
    const NAME: &'static str = if OWNED { "owned" } else { "unowned" };

    fn setup(_: &mut Options) -> Result<Setup<Self>, SetupError> {
        Ok(Setup::new(Self(0), 8, Geometry::placement(1, 8, 1)).with_returns(0.0, 7.0))
    }

    fn turn(&self) -> Turn {
        if self.0 < 8 { Turn::Seat(self.0) } else { Turn::Over }
    }

    fn legal_actions(&self) -> impl IntoIterator<Item = usize> {
        [self.0]
    }

    fn play(&mut self, _: usize) {
        self.0 += 1;
    }

    fn returns(&self) -> Vec<f32> {
        (0..8_u8).map(f32::from).collect()
    }

    fn observe(&self, observation: &mut Observation<'_>) {
        observation.set_bit(0, self.0);
    }

    fn owner(&self, square: usize) -> Option<usize> {
        (OWNED && square < self.0).then_some(square)
    }
}

impl<const OWNED: bool> fmt::Display for Row<OWNED> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} taken", self.0)
    }
}

#[test]
fn a_game_of_eight_has_pieces_only_if_it_names_their_owners() {
    let registry = Registry::builtin().with_general::<Row<true>>().with_general::<Row<false>>();
    for (game, squares) in [("owned", "0123456."), ("unowned", "........")] {
        let rig = Rig::with_games(&registry, &[&format!("game={game}")]);
        let look: BoardLook = rig.client.get("board").unwrap();
        assert_eq!((look.seats.len(), look.return_bounds), (8, Some([0.0, 7.0])));
        assert_eq!(look.has_pieces, game == "owned");
        let end = line(&rig, "line?moves=0,1,2,3,4,5,6").end;
        assert_eq!((&*end.squares, end.to_move, end.text.as_deref()), (squares, 7, Some("7 taken")));
    }
}
