use spar_api::*;
use spar_rating::Tally;
use spar_worker::ClientError;

use crate::{gate::report, rig::*};

pub fn round(
    rig: &Rig,
    worker: WorkerId,
    generation: u32,
    encounters: &[(&str, &str, [u32; 5])],
) -> Result<(), ClientError> {
    let encounter = |&(a, b, pairs): &(&str, &str, [u32; 5])| LadderEncounter {
        players: [a.into(), b.into()],
        pairs: Tally(pairs),
        ..LadderEncounter::default()
    };
    let round = LadderRound {
        generation: Generation(generation),
        encounters: encounters.iter().map(encounter).collect(),
        ..LadderRound::default()
    };
    rig.client.post(&format!("workers/{worker}/rounds"), &round)
}

/// With generation 1 as the champion.
pub fn promoted(set: &[&str]) -> (Rig, WorkerId, Epoch) {
    let rig = Rig::new(set);
    let (worker, epoch) = rig.trainer();
    rig.publish(epoch, 0, 1).unwrap();
    report(&rig, rig.claim(worker, Job::Gate).unwrap(), Verdict::Stronger).unwrap();
    (rig, worker, epoch)
}

const PLAYED: [(&str, &str, [u32; 5]); 3] = [
    ("@1", "greedy", [0, 0, 50, 0, 50]),
    ("greedy", "random", [0, 0, 50, 0, 50]),
    ("@1", "guest", [2, 0, 5, 0, 3]),
];

#[test]
fn ratings_come_from_rounds_alone_and_a_repeat_counts_once() {
    let (rig, worker, _) = promoted(&[]);
    assert_eq!(
        (rig.status().strength, rig.directive(worker).to_rate.unwrap().generation),
        (None, Generation(1))
    );
    round(&rig, worker, 1, &PLAYED).unwrap();
    round(&rig, worker, 1, &PLAYED).unwrap();
    let strength = rig.status().strength.unwrap();
    // A score of 0.75 is 191 Elo, twice over.
    assert!((375.0..385.0).contains(&strength.elo.unwrap().value), "{strength:?}");
    // It has not played the random player.
    assert_eq!(strength.beats, ["greedy"]);
    assert!(strength.against.iter().map(|versus| versus.games).eq([0, 200, 20]));
    assert_eq!(rig.directive(worker).to_rate, None);

    let rig = rig.restart(&["ladder.simulations=7"]);
    assert_eq!(rig.status().strength, None);
    assert_eq!(rig.restart(&["ladder.simulations=0"]).status().strength, Some(strength));
}

/// Generation 1's round after some slices, in each of which it has won 50 pairs and split 50 against `random`.
fn sliced(slices: u32) -> LadderRound {
    let pairs = Tally([0, 0, 50 * slices, 0, 50 * slices]);
    let encounter =
        LadderEncounter { players: ["@1".into(), "random".into()], pairs, ..LadderEncounter::default() };
    LadderRound { generation: Generation(1), slices, encounters: vec![encounter], ..LadderRound::default() }
}

#[test]
fn a_round_grows_by_its_slices_and_a_late_report_takes_nothing_away() {
    let (rig, worker, _) = promoted(&[]);
    let games_after = |slices| {
        rig.client.post::<()>(&format!("workers/{worker}/rounds"), &sliced(slices)).unwrap();
        rig.status().strength.unwrap().against[0].games
    };
    assert_eq!([1, 3, 2, 3].map(games_after), [200, 600, 600, 600]);
}

#[test]
fn spot_checks_name_the_upsets_and_leave_the_rating_alone() {
    let (rig, worker, _) = promoted(&[]);
    let post = |round: &LadderRound| rig.client.post::<()>(&format!("workers/{worker}/rounds"), round);
    let mut round = sliced(1);
    post(&round).unwrap();
    let before = rig.status().strength.unwrap();

    let pairs = Tally([0, 0, 7, 0, 3]);
    round.slices += 1;
    round.encounters[0].pairs += pairs;
    round.encounters[0].spot_checks = Some(SpotChecks { pairs, upsets: 7 });
    let game = UpsetGame { generation: Generation(1), opponent: "random".into(), seat: 1, moves: vec![4, 0] };
    for unsound in [UpsetGame { seat: 2, ..game.clone() }, UpsetGame { moves: vec![4, 4], ..game.clone() }] {
        round.upset_games = vec![unsound];
        assert_eq!(refusal(post(&round)).0, ErrorCode::BadRequest);
    }
    round.upset_games = vec![game];
    post(&round).unwrap();

    let after = rig.status().strength.unwrap();
    assert_eq!((after.elo, before.upsets), (before.elo, vec![]));
    assert_eq!(after.upsets, [Upsets { opponent: "random".into(), since: Generation(1), games: 20, won: 7 }]);
    assert_eq!(rig.client.get::<Ladder>("ladder").unwrap().upset_games, round.upset_games);
}

#[test]
fn a_goal_is_reached_by_a_rating_or_by_a_score() {
    // The guest was outscored too, but over too few games.
    let goals = [
        ("stop.rating=300", true),
        ("stop.rating=400", false),
        ("stop.opponent=greedy", true),
        ("stop.opponent=guest", false),
    ];
    for (goal, reached) in goals {
        let (rig, worker, _) = promoted(&[goal, "stop.score=0.5"]);
        assert!(!rig.directive(worker).end_training);
        round(&rig, worker, 1, &PLAYED).unwrap();
        assert_eq!(rig.directive(worker).end_training, reached, "{goal}");
    }
}

#[test]
fn a_run_finishes_only_once_its_last_champion_is_rated() {
    let (rig, worker, epoch) = promoted(&["export.onnx=true"]);
    assert_eq!(std::fs::read(rig.path("onnx/generation-1.onnx")).unwrap(), rig.model(1).to_onnx());
    rig.client.post::<()>("finish", &Tenure { epoch }).unwrap();
    for (generation, opponent) in [(2, "random"), (1, "@2"), (1, "<script>"), (1, "")] {
        assert_eq!(
            refusal(round(&rig, worker, generation, &[("@1", opponent, [1; 5])])).0,
            ErrorCode::BadRequest
        );
    }
    assert_eq!(rig.status().state, RunState::Finishing);
    round(&rig, worker, 1, &PLAYED).unwrap();
    assert_eq!(rig.status().state, RunState::Finished);
}
