//! Every built-in game conforms, and the suite notices games that do not.

use spar_games::*;

#[test]
fn every_builtin_game_conforms() {
    struct Check(usize);
    impl GameVisitor for Check {
        fn visit<G: Game>(&mut self) {
            conformance::check::<G>(if G::GEOMETRY.actions() > 64 { 5 } else { 100 }).unwrap();
            self.0 += 1;
        }
    }
    let mut check = Check(0);
    visit_builtin(&mut check);
    assert!(check.0 >= 7 && check.0 == builtin_rules().iter().filter(|rules| !rules.is_general).count());
}

const FALSE_SYMMETRY: u8 = 0;
const UNMIRRORED_POLICY: u8 = 1;
const PLAYS_ON: u8 = 2;
const LOPSIDED_PLANES: u8 = 3;
const LOSER_WINS: u8 = 4;
const FIRST_ALWAYS_WINS: u8 = 5;
const BLIND_TO_THE_OPPONENT: u8 = 6;
const FORGETS_TO_MOVE: u8 = 7;
const PANICS_ON_THE_TOP_ROW: u8 = 8;
const COMMENT_IN_A_NAME: u8 = 9;
const WILD_HEURISTIC: u8 = 10;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Faulty<const FAULT: u8>(ConnectFour);

impl<const FAULT: u8> Game for Faulty<FAULT> {
    const NAME: &'static str = "faulty";
    const GEOMETRY: Geometry = ConnectFour::GEOMETRY;
    const MAX_MOVES: usize = 42;
    const SYMMETRIES: &'static [Symmetry] =
        if FAULT == FALSE_SYMMETRY { &[Symmetry::IDENTITY, Symmetry::FLIP] } else { ConnectFour::SYMMETRIES };

    fn start() -> Self {
        Self(ConnectFour::start())
    }
    fn to_move(&self) -> Player {
        self.0.to_move()
    }
    fn outcome(&self) -> Option<Outcome> {
        match (self.0.outcome()?, FAULT) {
            (_, PLAYS_ON) => None,
            (Outcome::Win(_), LOSER_WINS) => Some(Outcome::Win(self.to_move())),
            (Outcome::Win(_), FIRST_ALWAYS_WINS) => Some(Outcome::Win(Player::First)),
            (outcome, _) => Some(outcome),
        }
    }
    fn legal_actions(&self) -> impl Iterator<Item = Action> {
        self.0.legal_actions()
    }
    fn play(&mut self, action: Action) {
        assert!(FAULT != PANICS_ON_THE_TOP_ROW || action.0 >= 7, "off the board");
        if FAULT != FORGETS_TO_MOVE || action.0 >= 7 {
            self.0.play(action);
        }
    }
    fn write_planes(&self, planes: &mut [u64]) {
        self.0.write_planes(planes);
        planes[2] |= u64::from(FAULT == LOPSIDED_PLANES);
        if FAULT == BLIND_TO_THE_OPPONENT {
            planes[1..].fill(0);
        }
    }
    fn owner(&self, square: usize) -> Option<Player> {
        self.0.owner(square)
    }
    fn transformed(&self, symmetry: Symmetry) -> Self {
        Self(self.0.transformed(symmetry))
    }
    fn transform_action(action: Action, symmetry: Symmetry) -> Action {
        if FAULT == UNMIRRORED_POLICY { action } else { ConnectFour::transform_action(action, symmetry) }
    }
    fn action_name(&self, action: Action) -> String {
        self.0.action_name(action) + if FAULT == COMMENT_IN_A_NAME { "#" } else { "" }
    }
    fn heuristic(&self) -> i32 {
        if FAULT == WILD_HEURISTIC { i32::MIN } else { 0 }
    }
}

#[test]
fn planted_faults_are_named_with_few_moves() {
    fn expect<const FAULT: u8>(words: &str, most_moves: usize) {
        let violation = Rules::with_panic_context::<Faulty<FAULT>>().check(30).unwrap_err();
        assert!(violation.problem.contains(words) && violation.moves.len() <= most_moves, "{violation}");
    }
    expect::<FALSE_SYMMETRY>("a symmetry is wrong: a legal action becomes illegal", 0);
    expect::<UNMIRRORED_POLICY>("a symmetry is wrong: a move leads elsewhere", 0);
    expect::<PLAYS_ON>("run out", 20);
    expect::<LOPSIDED_PLANES>("the planes do not follow", 0);
    expect::<LOSER_WINS>("wrong side: whoever moves last loses", 9);
    expect::<FIRST_ALWAYS_WINS>("wrong side: the same player wins", 9);
    expect::<BLIND_TO_THE_OPPONENT>("the planes omit part of the state", 1);
    expect::<FORGETS_TO_MOVE>("may never end", 6);
    expect::<PANICS_ON_THE_TOP_ROW>("panicked (off the board) in this position", 6);
    expect::<COMMENT_IN_A_NAME>("does not suit game files: \"1#\"", 0);
    expect::<WILD_HEURISTIC>("the heuristic is beyond", 0);
}
