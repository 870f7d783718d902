//! The evaluation cache.

use spar_encoding::{Batch, Geometry, NetworkOutput};
use spar_games::{Action, ConnectFour, Game, Outcome, Player, Reversi8, Rules, Symmetry};
use spar_search::EvaluationCache;

fn encoded<G: Game>(game: &G) -> Batch {
    let mut batch = Batch::new(G::GEOMETRY);
    spar_games::encode(game, &mut batch);
    batch
}

/// Each move's logit is its own number.
fn put<G: Game>(cache: &mut EvaluationCache, model: u64, game: &G, value: f32) {
    let batch = encoded(game);
    let logits = game.legal_actions().map(|action| f32::from(action.0)).collect::<Vec<_>>();
    cache.put(
        cache.key(model, batch.get(0)),
        batch.get(0),
        NetworkOutput { value, other_values: &[], logits: &logits },
    );
}

fn get<G: Game>(cache: &mut EvaluationCache, model: u64, game: &G) -> Option<(f32, Vec<f32>)> {
    let batch = encoded(game);
    cache
        .get(cache.key(model, batch.get(0)), batch.get(0))
        .map(|answer| (answer.value, answer.logits.to_vec()))
}

/// Unfinished positions that are not their own mirror images.
fn positions<G: Game>(games: u64) -> Vec<G> {
    let play = |seed| {
        let mut position = Rules::of::<G>().start();
        let mut rng = spar_search::seeded(&[seed]);
        std::iter::from_fn(move || {
            position.play_opening(1, &mut rng).pop().and(position.downcast::<G>().cloned())
        })
    };
    let is_lopsided =
        |game: &G| G::SYMMETRIES[1..].iter().all(|&symmetry| game.transformed(symmetry) != *game);
    (0..games).flat_map(play).filter(is_lopsided).collect()
}

/// Pieces are placed on a board of more than one word, until it is a third full.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Wide(u128);

impl Game for Wide {
    const NAME: &'static str = "wide";
    const GEOMETRY: Geometry = Geometry::placement(9, 9, 1);
    const MAX_MOVES: usize = 27;
    const SYMMETRIES: &'static [Symmetry] = &Symmetry::ALL;

    fn start() -> Self {
        Self(0)
    }
    fn to_move(&self) -> Player {
        Player::First
    }
    fn outcome(&self) -> Option<Outcome> {
        (self.0.count_ones() == 27).then_some(Outcome::Draw)
    }
    fn legal_actions(&self) -> impl Iterator<Item = Action> {
        (0..81).filter(|square| self.0 >> square & 1 == 0).map(Action)
    }
    fn play(&mut self, action: Action) {
        self.0 |= 1 << action.0;
    }
    fn write_planes(&self, planes: &mut [u64]) {
        planes.copy_from_slice(&[self.0 as u64, (self.0 >> 64) as u64]);
    }
    fn owner(&self, _: usize) -> Option<Player> {
        None
    }
    fn transformed(&self, symmetry: Symmetry) -> Self {
        Self((0..81).map(|square| (self.0 >> square & 1) << symmetry.square(square, Self::GEOMETRY)).sum())
    }
}

#[test]
fn every_image_of_a_position_gets_its_output_with_the_moves_turned() {
    fn check<G: Game>() {
        let mut cache = EvaluationCache::new(&Rules::of::<G>(), 64);
        for (model, game) in (0..).zip(positions::<G>(5)) {
            assert_eq!(get(&mut cache, model, &game), None);
            put(&mut cache, model, &game, 0.5);
            for &symmetry in G::SYMMETRIES {
                let mut moves: Vec<_> = game.legal_actions().collect();
                moves.sort_by_key(|&action| G::transform_action(action, symmetry));
                let expected = (0.5, moves.iter().map(|action| f32::from(action.0)).collect());
                assert_eq!(get(&mut cache, model, &game.transformed(symmetry)), Some(expected));
            }
            assert_eq!(get(&mut cache, model ^ 1 << 40, &game), None);
        }
    }
    check::<Reversi8>();
    check::<ConnectFour>();
    check::<Wide>();
}

#[test]
fn an_output_that_was_overwritten_is_a_miss_and_never_another_positions() {
    // These outputs are long, so their floats are overwritten well before their slots.
    let games = positions::<Wide>(20);
    let mut cache = EvaluationCache::new(&Rules::of::<Wide>(), 256);
    let games: Vec<_> = games.into_iter().filter(|game| game.0.count_ones() > 4).collect();
    for (game, index) in games.iter().zip(0..) {
        put(&mut cache, 0, game, index as f32);
    }
    let found =
        games.iter().zip(0..).filter_map(|(game, index)| Some((index, game, get(&mut cache, 0, game)?)));
    let hits = found.map(|(index, game, answer)| {
        assert_eq!(answer, (index as f32, game.legal_actions().map(|action| f32::from(action.0)).collect()));
    });
    assert!((40..70).contains(&hits.count()));
}

#[test]
fn without_symmetries_positions_that_differ_in_one_scalar_keep_their_own_values() {
    let rules = spar_search::Registry::builtin().get("pig3").unwrap().rules;
    let mut cache = EvaluationCache::new(&rules, 1 << 16);
    let mut batch = Batch::new(rules.geometry);
    for score in 0..20 {
        rules.parse_position(&format!("0 {score} 0 1 5")).unwrap().encode(&mut batch);
    }
    for (index, position) in batch.iter().enumerate() {
        let output = NetworkOutput { value: 0.5, other_values: &[index as f32, -1.0], logits: &[0.0, 1.0] };
        let key = cache.key(7, position);
        assert_eq!(cache.get(key, position), None);
        cache.put(key, position, output);
        assert_eq!(cache.get(key, position), Some(output));
        assert_eq!(cache.get(cache.key(8, position), position), None);
    }
}
