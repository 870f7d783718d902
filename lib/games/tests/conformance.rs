//! Every built-in game conforms, and the suite notices games that do not.

use spar_games::*;

#[test]
fn every_builtin_game_conforms() {
    struct Check(usize);
    impl GameVisitor for Check {
        fn visit<G: Game>(&mut self) {
            conformance::check::<G>(100).unwrap();
            self.0 += 1;
        }
    }
    let mut check = Check(0);
    visit_builtin(&mut check);
    assert_eq!(check.0, 4);
}

const FALSE_SYMMETRY: u8 = 0;
const UNMIRRORED_POLICY: u8 = 1;
const PLAYS_ON: u8 = 2;
const LOPSIDED_PLANES: u8 = 3;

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
        self.0.outcome().filter(|_| FAULT != PLAYS_ON)
    }
    fn legal_actions(&self) -> impl Iterator<Item = Action> {
        self.0.legal_actions()
    }
    fn play(&mut self, action: Action) {
        self.0.play(action);
    }
    fn write_planes(&self, planes: &mut [u64]) {
        self.0.write_planes(planes);
        planes[2] |= u64::from(FAULT == LOPSIDED_PLANES);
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
}

#[test]
fn planted_faults_are_named() {
    fn problem<const FAULT: u8>() -> String {
        conformance::check::<Faulty<FAULT>>(10).unwrap_err().to_string()
    }
    assert!(problem::<FALSE_SYMMETRY>().contains("becomes illegal"));
    assert!(problem::<UNMIRRORED_POLICY>().contains("a move leads elsewhere"));
    assert!(problem::<PLAYS_ON>().contains("run out"));
    assert!(problem::<LOPSIDED_PLANES>().contains("planes"));
}
