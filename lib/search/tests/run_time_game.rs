//! A game that is a value: its size is an option, chosen at run time.

use spar_encoding::{Batch, NetworkOutput, bits};
use spar_games::{
    Action, Footprint, Geometry, Outcome, Player, Position, Symmetry, UnsupportedGame,
    definition::{Definition, Spec, State, default_action_name, default_footprint},
};
use spar_search::{Algorithm, Baseline, GameKind, Gumbel, Puct, Registry, Settings, Step, seeded};

/// Three in a row on a square board.
struct ThreeInARow(Spec);

impl ThreeInARow {
    fn new(size: usize) -> Self {
        let mut spec =
            Spec::new(format!("three{size}").leak(), Geometry::placement(size, size, 2), size * size);
        spec.symmetries = &Symmetry::ALL;
        Self(spec)
    }
}

impl Definition for ThreeInARow {
    type State = Marks;

    fn spec(&self) -> Spec {
        self.0
    }

    fn start(&self) -> Marks {
        Marks {
            geometry: self.0.geometry,
            squares: vec![None; self.0.geometry.squares()],
            to_move: Player::First,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Marks {
    geometry: Geometry,
    squares: Vec<Option<Player>>,
    to_move: Player,
}

impl Marks {
    fn has_line(&self, player: Player) -> bool {
        let size = self.geometry.cols as isize;
        let has = |row: isize, col: isize| {
            row < size && col >= 0 && col < size && self.squares[(row * size + col) as usize] == Some(player)
        };
        (0..size * size).any(|start| {
            let is_line = |(down, right): (isize, isize)| {
                (0..3).all(|step| has(start / size + step * down, start % size + step * right))
            };
            [(0, 1), (1, -1), (1, 0), (1, 1)].into_iter().any(is_line)
        })
    }
}

impl State for Marks {
    fn to_move(&self) -> Player {
        self.to_move
    }
    fn outcome(&self) -> Option<Outcome> {
        if self.has_line(self.to_move.opponent()) {
            return Some(Outcome::Win(self.to_move.opponent()));
        }
        self.squares.iter().all(Option::is_some).then_some(Outcome::Draw)
    }
    fn legal_actions(&self) -> impl Iterator<Item = Action> {
        let squares = if self.outcome().is_some() { 0 } else { self.squares.len() };
        (0..squares).filter(|&square| self.squares[square].is_none()).map(|square| Action(square as u16))
    }
    fn play(&mut self, action: Action) {
        self.squares[action.index()] = Some(self.to_move);
        self.to_move = self.to_move.opponent();
    }
    fn write_planes(&self, planes: &mut [u64]) {
        for (square, &owner) in self.squares.iter().enumerate() {
            if let Some(owner) = owner {
                let plane = usize::from(owner != self.to_move);
                bits::set(&mut planes[plane * self.geometry.plane_words()..], square);
            }
        }
    }
    fn owner(&self, square: usize) -> Option<Player> {
        self.squares[square]
    }
    fn transformed(&self, symmetry: Symmetry) -> Self {
        let mut image = self.clone();
        for (square, &owner) in self.squares.iter().enumerate() {
            image.squares[symmetry.square(square, self.geometry)] = owner;
        }
        image
    }
    fn action_name(&self, action: Action) -> String {
        default_action_name(action, self.geometry)
    }
    fn footprint(&self, action: Action) -> Footprint {
        default_footprint(action, self.geometry)
    }
    fn material(&self) -> i32 {
        0
    }
}

/// The move and the policy of a search whose network knows nothing.
fn search(game: &GameKind, position: &Position, algorithm: Algorithm) -> (Action, Vec<(Action, f32)>) {
    let mut search = game.new_search();
    let mut batch = Batch::new(game.rules.geometry);
    search.start(position, Settings { simulations: 300, algorithm }, 1);
    while search.next_leaf(&mut batch) != Step::Done {
        for leaf in batch.iter() {
            search.answer(NetworkOutput {
                value: 0.0,
                other_values: &vec![0.0; game.rules.geometry.values() - 1],
                logits: &vec![0.0; bits::count(leaf.legal)],
            });
        }
        batch.clear();
    }
    let result = search.conclude();
    (result.action, result.policy.to_vec())
}

#[test]
fn a_game_of_any_size_conforms_and_its_search_finds_the_win() {
    let mut registry = Registry::builtin();
    for size in [3, 4, 5] {
        registry = registry.with_definition(ThreeInARow::new(size)).unwrap();
    }
    for name in ["three3", "three4", "three5"] {
        let game = registry.get(name).unwrap();
        game.rules.check(5).unwrap();
        let mut position = game.rules.start();
        for name in ["a1", "a3", "b1", "b3"] {
            assert!(position.play(position.parse_action(name).unwrap()));
        }
        let win = position.parse_action("c1").unwrap();
        let gumbel = Gumbel { root_moves: 32, noise: 0.0, ..Gumbel::default() };
        for algorithm in [Algorithm::Gumbel(gumbel), Algorithm::Puct(Puct::default())] {
            assert_eq!(search(&game, &position, algorithm).0, win, "{name} {algorithm:?}");
        }
        assert_eq!(game.baseline_move(Baseline::AlphaBeta(2), &position, &mut seeded(&[]), &|| false), win);
        assert!(game.estimate_tree_bytes(100) > 0);
    }
}

#[test]
fn the_boxed_search_equals_the_one_compiled_for_the_game() {
    for compiled in Registry::builtin().games() {
        let mut position = compiled.rules.start();
        let mut rng = seeded(&[]);
        position.play_opening(3, &mut rng);
        while position.play_chance(&mut rng).is_some() {}
        for algorithm in [Algorithm::Gumbel(Gumbel::default()), Algorithm::Puct(Puct::default())] {
            let boxed = GameKind::boxed(compiled.rules);
            assert_eq!(search(&boxed, &position, algorithm), search(compiled, &position, algorithm));
        }
    }
}

#[test]
fn a_definition_beyond_the_limits_is_refused_by_name() {
    let refusal = Registry::builtin().with_definition(ThreeInARow::new(33)).unwrap_err();
    assert_eq!(refusal, UnsupportedGame::Geometry("three33"));
}
