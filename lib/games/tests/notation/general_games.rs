//! Files of games with chance, with any number of seats, and with moves that look like numbers.

use std::fmt;

use rand::{SeedableRng, rngs::Xoshiro256PlusPlus};

use crate::*;

/// Two players take turns to say one of these, until the cap on moves.
const AWKWARD_NAMES: [&str; 8] = ["1-0", "0-1", "1", "12", "move", "pass", "pa", "2"];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Awkward(usize);

impl GeneralGame for Awkward {
    const NAME: &'static str = "awkward";

    fn setup(options: &mut Options) -> Result<Setup<Self>, SetupError> {
        let geometry = Geometry::flat(AWKWARD_NAMES.len()).with_flags(1);
        Ok(Setup::new(Self(0), options.get("players", 2)?, geometry).with_max_moves(options.get("cap", 9)?))
    }
    fn turn(&self) -> Turn {
        Turn::Seat(self.0)
    }
    fn legal_actions(&self) -> impl IntoIterator<Item = usize> {
        0..AWKWARD_NAMES.len()
    }
    fn play(&mut self, _: usize) {
        self.0 ^= 1;
    }
    fn returns(&self) -> Vec<f32> {
        unreachable!("only the cap ends it")
    }
    fn observe(&self, _: &mut Observation<'_>) {}
    fn action_name(&self, action: usize) -> Option<String> {
        Some(AWKWARD_NAMES[action].into())
    }
}

impl fmt::Display for Awkward {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0)
    }
}

fn random_game(rules: &Rules, position: Option<&str>, most: usize, seed: u64) -> WrittenGame {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let start = position.map_or_else(|| rules.start(), |text| rules.parse_position(text).unwrap());
    let mut end = start.clone();
    let moves = (0..most).map_while(|_| end.play_random(&mut rng)).collect();
    let players = (0..rules.players()).map(|seat| Some(format!("=bot, \"{seat}\"")));
    let tags = Tags { position: position.map(str::to_owned), ..Tags::default() }.with_players(players);
    WrittenGame { start, moves, tags }
}

fn rewritten(text: &str, rules: &Rules, format: Format) -> String {
    write_game(&read(text, rules).unwrap().games[0], rules, format).unwrap()
}

#[test]
fn random_games_round_trip_with_their_players_and_their_start() {
    for (rules, position) in [
        (general::<Pig2>(""), Some("40 55 2 12")),
        (general::<Pig2>("goal=50,start=40 5 2 12"), Some("0 0 1 0")),
        (general::<Pig3>("goal=20"), Some("1 2 3 3 0")),
        (general::<Backgammon>("gammons=true"), Some("24:2 13:5; bar:1 6:5")),
        (general::<Game2048>(""), Some("2 2 0 0 0 4 0 0 0 0 0 0 0 0 0 1024")),
        (general::<Reversi3>(""), None),
        (general::<Awkward>(""), None),
        (general::<Awkward>("players=8"), None),
    ] {
        for (seed, most) in (0..).zip((0..12).chain([usize::MAX; 6])) {
            assert_round_trips(&random_game(&rules, None, most, seed), &rules);
            assert_round_trips(&random_game(&rules, position, most, seed), &rules);
        }
    }
}

#[test]
fn a_game_of_the_greatest_length_round_trips() {
    let rules = general::<Awkward>("cap=100000");
    let game = random_game(&rules, None, usize::MAX, 0);
    assert_eq!(game.moves.len(), 100_000);
    assert_round_trips(&game, &rules);
}

#[test]
fn a_resignation_is_not_read_as_a_move_of_the_same_name() {
    let rules = general::<Awkward>("");
    let mut game = random_game(&rules, None, 3, 0);
    game.tags.termination = Some(Termination::won_by(Player::First, Reason::Resignation));
    assert_round_trips(&game, &rules);
}

#[test]
fn no_word_that_could_be_a_move_is_skipped() {
    check(
        &general::<Awkward>(""),
        &[
            ("12 1 2", "12 1 2"),
            ("1 1-0", "1 1-0"),
            ("move,1\nmove,2", "move 1 | move 2"),
            ("1. 1-0 0-1", "1-0 0-1"),
        ],
    );
    check(
        &general::<Pig2>(""),
        &[
            ("ROLL, 4; hold  # good\n7) roll 1 +0.5 -1", "roll 4 hold | roll 1"),
            ("1. roll 4 hold\n2. roll 1", "roll 4 hold roll 1"),
            ("1. 99 0 1 0 / roll 4\n2. roll 1", "99 0 1 0 / roll 4 | roll 1"),
            ("id,actions\n1,roll 4 hold\n2,roll 1", "roll 4 hold | roll 1"),
            ("position,moves\n40 55 2 12,hold roll", "40 55 2 12 / hold roll"),
            ("move 1,move 2,move 3\nroll,4,hold\nroll,1,", "roll 4 hold | roll 1"),
        ],
    );
    check(&general::<Backgammon>(""), &[("1. 3-1 8/5 6–5 2. 2-1 0-1", "3-1 8-5 6-5 2-1")]);
}

#[test]
fn faults_are_named() {
    check_refused(
        &general::<Pig2>(""),
        &[
            ("roll hold", "move 2 is chance's, so it must be an outcome such as \"1\", not \"hold\""),
            ("roll 44", "not \"44\""),
            ("roll4", "move 1, \"roll4\", is not a legal move"),
            ("roll 4 4", "move 3, \"4\", is not a legal move"),
            ("pass roll", "move 1, \"pass\", is not a legal move"),
            ("99 0 1 0 / roll 4 6", "\"6\" comes after the game ended at move 2"),
            ("40 55 / roll", "\"40 55\" is not a position: expected 2 scores"),
            ("[Variant \"pig,goal=50\"]\n1. roll *", "other options: goal is 50, not the default"),
            ("variant,moves\n\"pig3,goal=50\",roll 4", "a game of \"pig3,goal=50\", not of pig"),
            ("id,moves\n1,12\n2,30", "may hold numbers of moves"),
        ],
    );
}

#[test]
fn pgn_numbers_turns_and_gives_each_seat_a_name_and_a_return() {
    let pig3 = general::<Pig3>("goal=5");
    let text = rewritten("player3,moves\nCy,roll 4 hold roll 1 roll 6", &pig3, Format::Pgn);
    let expected = "[Event \"?\"]\n[Player1 \"?\"]\n[Player2 \"?\"]\n[Player3 \"Cy\"]\n[Result \"*\"]\n\
                    [Returns \"-0.5 -0.5 1\"]\n[Variant \"pig3,goal=5\"]\n\n1. roll 4 hold 2. roll 1 3. roll 6 *\n\n";
    assert_eq!(text, expected);
    let text = rewritten("3-1 8-5 6-5 2-1 13-11", &general::<Backgammon>(""), Format::Pgn);
    assert!(text.ends_with("1. 3-1 8-5 6-5 2. 2-1 13-11 *\n\n"), "{text}");
}

#[test]
fn csv_has_each_seats_return_and_no_formula() {
    let rules = general::<Pig2>("goal=5");
    assert_eq!(
        file_header(&rules, Format::Csv) + &rewritten("[Player2 \"=1+1\"]\n1. roll 6", &rules, Format::Csv),
        "variant,event,date,player1,player2,return1,return2,opening,comment,transcript\n\
         \"pig,goal=5\",,,,'=1+1,1,-1,,,roll 6\n"
    );
}

#[test]
fn a_start_without_its_text_is_not_written_as_the_standard_one() {
    let rules = general::<Pig2>("");
    let mut game = random_game(&rules, Some("40 55 1 0"), 2, 0);
    assert!(!game.has_standard_start(&rules));
    game.tags.position = Some("1 1 1 0".into());
    for format in [Format::Transcript, Format::Pgn, Format::Csv] {
        assert_eq!(write_game(&game, &rules, format), Err(WriteError::Start("pig")));
    }
}
