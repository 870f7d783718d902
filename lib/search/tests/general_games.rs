//! The search against exact expectimax and max-n, on games that are small enough to enumerate.

use std::fmt;

use rand::RngExt;
use spar_encoding::{Batch, Encoded, NetworkOutput, bits};
use spar_games::*;
use spar_search::*;

const BRANCHES: usize = 3;

/// A tree whose turns, probabilities and points are drawn from its seed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct RandomTree {
    seed: u64,
    players: usize,
    depth: u32,
    /// `bounded`, `zero-sum`, `points` or `scores`.
    payoff: String,
    has_chance: bool,
    has_afterstates: bool,
    /// The root is 1, and action `a` leads from node `n` to node `4n + a`.
    node: u64,
}

impl RandomTree {
    /// What each seat gains on reaching a node.
    fn gains(&self, node: u64) -> Vec<f32> {
        let mut rng = seeded(&[self.seed, node, 1]);
        (0..self.players).map(|_| rng.random_range(0.0..1.0)).collect()
    }
}

impl fmt::Display for RandomTree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "node {}", self.node)
    }
}

impl GeneralGame for RandomTree {
    const NAME: &'static str = "tree";

    fn setup(options: &mut Options) -> Result<Setup<Self>, SetupError> {
        let start = Self {
            seed: options.get("seed", 0)?,
            players: options.get("players", 1)?,
            depth: options.get("depth", 5)?,
            payoff: options.get("payoff", "bounded".to_owned())?,
            has_chance: options.get("chance", true)?,
            has_afterstates: options.get("afterstates", false)?,
            node: 1,
        };
        let mut setup = Setup::new(start.clone(), start.players, Geometry::flat(BRANCHES).with_flags(64));
        if start.has_chance {
            setup = setup.with_chance();
        }
        Ok(match &*start.payoff {
            "bounded" => setup.with_returns(0.0, 1.0),
            "zero-sum" => setup.with_zero_sum_returns(1.0),
            "points" => setup.with_returns(0.0, 1.0).with_points(),
            _ => setup.with_scores().with_points(),
        })
    }

    fn turn(&self) -> Turn {
        let mut rng = seeded(&[self.seed, self.node, 2]);
        match self.node.ilog2() / 2 {
            depth if depth == self.depth => Turn::Over,
            1.. if self.has_chance && rng.random_bool(0.4) => Turn::Chance,
            _ => Turn::Seat(rng.random_range(0..self.players)),
        }
    }

    fn legal_actions(&self) -> impl IntoIterator<Item = usize> {
        let is_forced = self.node > 1 && seeded(&[self.seed, self.node, 3]).random_bool(0.2);
        (0..if is_forced { 1 } else { BRANCHES }).rev()
    }

    fn chance_outcomes(&self) -> impl IntoIterator<Item = (usize, f32)> {
        [(2, 0.1), (0, 0.6), (1, 0.3)]
    }

    fn play(&mut self, action: usize) {
        self.node = 4 * self.node + action as u64;
    }

    fn returns(&self) -> Vec<f32> {
        let last = self.gains(self.node);
        match &*self.payoff {
            "bounded" => last,
            "zero-sum" => vec![last[0] - last[1], last[1] - last[0]],
            _ => {
                let path = (0..self.node.ilog2() / 2).map(|up| self.gains(self.node >> (2 * up)));
                let total = |seat| path.clone().map(|gains| gains[seat] / self.depth as f32).sum();
                (0..self.players).map(total).collect()
            }
        }
    }

    fn observe(&self, observation: &mut Observation<'_>) {
        bits::of_word(self.node).for_each(|digit| observation.set_flag(digit));
    }

    fn afterstate_seat(&self) -> Option<usize> {
        self.has_afterstates.then_some(self.node as usize % self.players)
    }
}

fn after_move(position: &Position, action: Action) -> Position {
    let mut next = position.clone();
    assert!(next.play(action));
    next
}

/// Each seat's final return, if every seat maximises its own and chance is averaged.
fn exact(position: &Position) -> Vec<f32> {
    let of_child = |action| exact(&after_move(position, action));
    match position.turn() {
        Turn::Over => position.returns().to_vec(),
        Turn::Seat(seat) => {
            position.legal_actions().map(of_child).max_by(|a, b| a[seat].total_cmp(&b[seat])).unwrap()
        }
        Turn::Chance => {
            let mut mean = vec![0.0; position.returns().len()];
            for (outcome, probability) in position.chance_outcomes() {
                mean.iter_mut().zip(of_child(outcome)).for_each(|(mean, child)| *mean += probability * child);
            }
            mean
        }
    }
}

/// The values and the logits for a position.
type Network<'a> = &'a dyn Fn(&Rules, Encoded<'_>) -> (Vec<f32>, Vec<f32>);

fn untrained(rules: &Rules, leaf: Encoded<'_>) -> (Vec<f32>, Vec<f32>) {
    (vec![0.0; rules.geometry.values()], vec![0.0; bits::count(leaf.legal)])
}

/// Knows every value of a [`RandomTree`], and its best moves everywhere but at the root.
fn oracle(rules: &Rules, leaf: Encoded<'_>) -> (Vec<f32>, Vec<f32>) {
    let node = leaf.planes[0];
    let path = (0..node.ilog2() / 2).rev().map(|up| Action((node >> (2 * up)) as u16 % 4));
    let position = path.fold(rules.start(), |position, action| after_move(&position, action));
    let seat = position.turn().seat().or(position.afterstate_seat()).unwrap();
    let returns = exact(&position);
    let seats = (seat..seat + rules.geometry.values()).map(|seat| seat % rules.players());
    let values =
        seats.map(|seat| rules.geometry.value_scale().to_value(returns[seat] - position.returns()[seat]));
    let is_best =
        |action: usize| node == 1 || exact(&after_move(&position, Action(action as u16))) == returns;
    (values.collect(), bits::of(leaf.legal).map(|action| if is_best(action) { 0.0 } else { -1e4 }).collect())
}

/// Searches the start with up to `at_once` leaves pending, and gives the move and the expected returns.
fn search(
    game: &GameKind,
    settings: Settings,
    seed: u64,
    at_once: usize,
    network: Network<'_>,
) -> (Action, Returns) {
    let mut search = game.new_search();
    let mut batch = Batch::new(game.rules.geometry);
    search.start(&game.rules.start(), settings, seed);
    loop {
        let step = search.next_leaf(&mut batch);
        if step == Step::Done {
            break;
        }
        if step == Step::Leaf && batch.len() < at_once {
            continue;
        }
        for leaf in batch.iter() {
            let (values, logits) = network(&game.rules, leaf);
            search.answer(NetworkOutput { value: values[0], other_values: &values[1..], logits: &logits });
        }
        batch.clear();
    }
    assert_eq!(search.root_moves().iter().map(|root| root.visits).sum::<u32>(), settings.simulations);
    assert!(search.root_moves().iter().all(|root| root.pending == 0));
    let result = search.conclude();
    (result.action, result.returns)
}

fn settings(simulations: u32) -> [Settings; 2] {
    let gumbel = Gumbel { noise: 0.0, root_moves: 16, ..Gumbel::default() };
    // With no network to trust, PUCT needs more exploration than in play.
    let puct = Puct { exploration: 2.0, ..Puct::default() };
    [Algorithm::Gumbel(gumbel), Algorithm::Puct(puct)].map(|algorithm| Settings { simulations, algorithm })
}

const KINDS: [&str; 8] = [
    "players=1",
    "players=1,payoff=scores,afterstates=true",
    "players=2,payoff=zero-sum",
    "players=2,payoff=zero-sum,afterstates=true",
    "players=2,payoff=points",
    "players=3,chance=false",
    "players=3,afterstates=true",
    "players=8,payoff=scores",
];

fn random_trees(options: &str, depth: u32) -> impl Iterator<Item = GameKind> {
    (0..).map(move |seed| {
        GameKind::general::<RandomTree>(&format!("{options},depth={depth},seed={seed}")).unwrap()
    })
}

/// Fails unless the move is as good as the best, and the mover's expected return is the exact one.
fn expect_exact(game: &GameKind, (action, returns): (Action, Returns), tolerance: f32, context: &str) {
    let start = game.rules.start();
    let seat = start.turn().seat().unwrap();
    let best = exact(&start)[seat];
    let name = game.rules.name;
    assert!(
        best - exact(&after_move(&start, action))[seat] <= tolerance,
        "{name} {context}: {action:?} is worse"
    );
    assert!(
        (returns[seat] - best).abs() <= tolerance,
        "{name} {context}: {returns:?}, not {best} for seat {seat}"
    );
}

/// Whether some seat's two best moves are nearly equal. Its choice may then change another seat's return by any amount.
fn has_near_tie(position: &Position) -> bool {
    let children: Vec<Position> =
        position.legal_actions().map(|action| after_move(position, action)).collect();
    let is_close = |seat: usize| {
        let best = exact(position)[seat];
        children.iter().filter(|child| best - exact(child)[seat] < 0.03).count() > 1
    };
    position.turn().seat().is_some_and(is_close) || children.iter().any(has_near_tie)
}

#[test]
fn a_long_search_with_no_knowledge_agrees_with_expectimax_and_max_n() {
    for kind in KINDS {
        for game in random_trees(kind, 3).filter(|game| !has_near_tie(&game.rules.start())).take(4) {
            for settings in settings(50_000) {
                for at_once in [1, 4] {
                    let found = search(&game, settings, 1, at_once, &untrained);
                    expect_exact(&game, found, 0.02, &format!("{settings:?}, {at_once} at once"));
                }
            }
        }
    }
}

#[test]
fn exact_values_stay_exact_for_every_seat_on_their_way_to_the_root() {
    for game in KINDS.into_iter().flat_map(|kind| random_trees(kind, 5).take(5)) {
        let trusting = Gumbel { noise: 0.0, value_scale: 5.0, ..Gumbel::default() };
        let settings = Settings { simulations: 6000, algorithm: Algorithm::Gumbel(trusting) };
        let (action, returns) = search(&game, settings, 2, 1, &oracle);
        let wanted = exact(&game.rules.start());
        assert_eq!(exact(&after_move(&game.rules.start(), action)), wanted, "{}", game.rules.name);
        for (found, wanted) in returns.iter().zip(&wanted) {
            assert!((found - wanted).abs() < 2e-3, "{}: {returns:?}", game.rules.name);
        }
    }
}

/// Bet on a face of a die, to win 1 or lose 1, or keep out for nothing. Any one roll makes some bet a winner, so a
/// search that keeps one outcome of the die bets.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Bet {
    face: Option<usize>,
    roll: Option<usize>,
}

const KEEP_OUT: usize = 6;

impl fmt::Display for Bet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:?}")
    }
}

impl GeneralGame for Bet {
    const NAME: &'static str = "bet";

    fn setup(_: &mut Options) -> Result<Setup<Self>, SetupError> {
        Ok(Setup::new(Self::default(), 1, Geometry::flat(7).with_flags(1)).with_chance())
    }

    fn turn(&self) -> Turn {
        match (self.face, self.roll) {
            (None, _) => Turn::Seat(0),
            (Some(KEEP_OUT), _) | (_, Some(_)) => Turn::Over,
            _ => Turn::Chance,
        }
    }

    fn legal_actions(&self) -> impl IntoIterator<Item = usize> {
        0..=KEEP_OUT
    }

    fn chance_outcomes(&self) -> impl IntoIterator<Item = (usize, f32)> {
        (0..6).map(|face| (face, 1.0 / 6.0))
    }

    fn play(&mut self, action: usize) {
        if self.face.is_none() { self.face = Some(action) } else { self.roll = Some(action) }
    }

    fn returns(&self) -> Vec<f32> {
        vec![self.roll.map_or(0.0, |roll| if self.face == Some(roll) { 1.0 } else { -1.0 })]
    }

    fn observe(&self, _: &mut Observation<'_>) {}
}

#[test]
fn the_search_does_not_foresee_a_die() {
    let game = GameKind::general::<Bet>("").unwrap();
    for settings in settings(200) {
        for seed in 0..50 {
            assert_eq!(search(&game, settings, seed, 1, &untrained).0.index(), KEEP_OUT, "{settings:?}");
        }
    }
}

#[test]
fn the_first_draw_of_a_die_follows_its_probabilities() {
    let game = GameKind::general::<Bet>("").unwrap();
    let one_simulation = Settings { simulations: 1, algorithm: Algorithm::Puct(Puct::default()) };
    let wins =
        (0..3000).filter(|&seed| search(&game, one_simulation, seed, 1, &untrained).1[0] > 0.0).count();
    assert!((430..570).contains(&wins), "{wins}");
}

#[test]
fn options_are_part_of_a_games_name() {
    let registry = Registry::builtin();
    assert_eq!(registry.get("pig, goal = 050").unwrap().rules.name, "pig,goal=50");
    assert_eq!(registry.get("pig,goal=100").unwrap().rules.name, "pig");
    assert_eq!(registry.only("pig,goal=50").unwrap().get("pig,goal=50").unwrap().rules.name, "pig,goal=50");
    let refusal = |name| registry.get(name).unwrap_err().to_string();
    assert_eq!(refusal("reversi,size=6"), "reversi: it takes no options");
    assert_eq!(refusal("pig,gaol=5"), "pig: there is no option \"gaol\"; the options are goal, start");
}
