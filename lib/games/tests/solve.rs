//! The fast solvers against plain minimax, and against published results.

use rand::{SeedableRng, rngs::Xoshiro256PlusPlus};
use spar_games::{reversi::Reversi, *};

fn solve(solver: &mut dyn Solver, position: &Position, goal: Goal) -> Solution {
    solver.solve(position, goal, &mut Patience::endless()).unwrap()
}

/// Minimax over the game's own score, which only has to be known for finished games.
fn minimax<G: Game>(game: &G, score: fn(&G) -> i32) -> i32 {
    let after = |action| {
        let mut next = game.clone();
        next.play(action);
        minimax(&next, score) * if next.to_move() == game.to_move() { 1 } else { -1 }
    };
    game.legal_actions().map(after).max().unwrap_or_else(|| score(game))
}

fn agrees_with_minimax<G: Game>(left: usize, score: fn(&G) -> i32) {
    let rules = Rules::of::<G>();
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut solver = rules.solver().unwrap();
    for extra in (0..120).map(|round| round % left) {
        let mut position = rules.start();
        let mut moves = G::MAX_MOVES - left + extra;
        for _attempt in 0..2000 {
            moves -= position.play_opening(moves, &mut rng).len();
        }
        if moves > 0 {
            continue;
        }
        let expected = minimax(position.downcast::<G>().unwrap(), score);
        for (goal, expected) in [(Goal::Result, expected.signum()), (Goal::Score, expected)] {
            let found = solve(&mut *solver, &position, goal);
            assert_eq!(found.score, expected, "{goal:?} {:?}", position.downcast::<G>());
            let scores = solver.score_actions(&position, goal, &mut Patience::endless()).unwrap();
            assert!(
                scores.contains(&(found.action.unwrap(), expected))
                    && scores.iter().all(|&(_, score)| score <= expected)
            );
        }
    }
}

fn discs<const N: usize>(game: &Reversi<N>) -> i32 {
    let [own, other] =
        [game.to_move(), game.to_move().opponent()].map(|side| game.discs(side).count_ones() as i32);
    (own - other).signum() * ((N * N) as i32 - 2 * own.min(other))
}

#[test]
fn the_solvers_agree_with_minimax_on_scores_and_moves() {
    agrees_with_minimax::<Reversi8>(10, discs);
    agrees_with_minimax::<Reversi6>(11, discs);
    agrees_with_minimax::<TicTacToe>(8, |game| game.outcome().unwrap().value_for(game.to_move()) as i32);
    agrees_with_minimax::<ConnectFour>(13, |game| {
        let pieces = game.pieces(game.to_move().opponent()).count_ones() as i32;
        game.outcome().unwrap().value_for(game.to_move()) as i32 * (22 - pieces)
    });
}

#[test]
fn feinsteins_line_is_perfect_play_from_twenty_empties() {
    let line = "c2b4c5d2e4e3d1c1b1d5d6f4b3b2f3f2e2b6a4c6a6a2b5a5e6e5a3a1f5f6e1f1";
    let rules = Rules::of::<Reversi6>();
    let mut position = rules.start();
    let mut solver = rules.solver().unwrap();
    for start in (0..line.len()).step_by(2) {
        if start >= 24 {
            let for_white = if position.to_move() == Player::Second { 4 } else { -4 };
            assert_eq!(solve(&mut *solver, &position, Goal::Score).score, for_white);
        }
        assert!(position.play(position.parse_action(&line[start..start + 2]).unwrap()));
    }
}

#[test]
fn a_solver_gives_up_when_told_to() {
    for rules in [Rules::of::<Reversi8>(), Rules::of::<ConnectFour>()] {
        let mut patience = Patience::until(&|nodes| nodes > 10_000);
        assert_eq!(rules.solver().unwrap().solve(&rules.start(), Goal::Score, &mut patience), None);
        assert!(patience.nodes() < 20_000);
    }
}

#[test]
fn the_exhaustive_solver_gives_up_on_a_game_that_is_too_large() {
    let mut patience = Patience::until(&|nodes| nodes > 5000);
    let start = Rules::of::<Reversi8>().start();
    assert_eq!(ExhaustiveSolver::<Reversi8>::default().solve(&start, Goal::Result, &mut patience), None);
}
