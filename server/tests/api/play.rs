use spar_api::*;
use spar_model::{CpuBackend, Int8Kernel, Model};
use spar_worker::ClientError;

use crate::rig::*;

fn think(
    rig: &Rig,
    generation: u32,
    moves: &[u16],
    simulations: u32,
    solver: bool,
) -> Result<Advice, ClientError> {
    rig.client.post(
        &format!("generations/{generation}/think"),
        &Question { moves: moves.into(), simulations, solver },
    )
}

#[test]
fn a_value_is_for_the_first_player_whoever_moves() {
    let rig = Rig::new(&[]);
    // X wins at c1; and after a slip, O wins at c2.
    for (moves, best, sign) in [(&[0, 3, 1, 4][..], "c1", 1.0), (&[0, 3, 1, 4, 8], "c2", -1.0)] {
        for solver in [false, true] {
            let advice = think(&rig, 0, moves, 200, solver).unwrap();
            assert!(advice.opinion.value * sign > 0.9 && advice.exact == solver, "{advice:?}");
            assert!(solver || advice.best.name == best, "{advice:?}");
            assert_eq!(advice.opinion.policy[0].choice, advice.best);
        }
    }
    let instinct = think(&rig, 0, &[], 0, false).unwrap();
    assert_eq!((instinct.simulations, instinct.opinion.policy.len()), (0, 9));
}

#[test]
fn a_bad_game_or_question_is_refused_with_the_reason() {
    let rig = Rig::new(&[]);
    for (generation, moves, simulations, why) in [
        (1, &[][..], 1, "no generation 1"),
        (0, &[4, 4], 1, "move 2 is illegal"),
        (0, &[60_000], 1, "move 1 is illegal"),
        (0, &[0, 3, 1, 4, 2], 1, "over"),
        (0, &[], u32::MAX, "at most"),
    ] {
        assert!(refusal(think(&rig, generation, moves, simulations, false)).1.contains(why), "{why}");
    }
    let paste = |text: &str| rig.client.post::<Line>("line", &PastedGame { text: text.into() });
    assert_eq!(paste("\u{feff}A1 a2\tB1\r\n").unwrap(), rig.client.get("line?moves=0,3,1").unwrap());
    for (text, why) in [(" ", "the text holds no game"), ("a1 a1", "a1"), ("a1\nb1", "2 games")] {
        let (code, message) = refusal(paste(text));
        assert!(code == ErrorCode::BadRequest && message.contains(why), "{message}");
    }
    assert_eq!(refusal(rig.client.get::<Line>("line?moves=1,x")).0, ErrorCode::BadRequest);
}

#[test]
fn stored_games_are_listed_and_replayed() {
    let rig = Rig::new(&[]);
    rig.trainer();
    let listed: Vec<GameInfo> = rig.client.get("games?before=50&limit=20").unwrap();
    assert!(listed.iter().map(|game| game.index).eq((30..50).rev()));
    for (info, played) in listed.iter().rev().zip(games(29..49)) {
        let line: Line = rig.client.get(&format!("games/{}", info.index)).unwrap();
        assert!(
            line.turns.iter().map(|turn| turn.played.action).eq(played
                .record
                .moves
                .iter()
                .map(|step| step.action.0))
        );
        assert!(line.turns.iter().all(|turn| turn.opinion.as_ref().unwrap().policy[0].choice == turn.played));
        assert_eq!((line.end.result, line.turns.len() as u32), (Some(info.result), info.moves));
    }
    assert_eq!(refusal(rig.client.get::<Line>("games/101")).0, ErrorCode::NotFound);
}

#[test]
fn the_exhibition_goes_on_with_the_next_champion() {
    let rig = Rig::new(&[]);
    let watch = || rig.client.get::<Exhibition>("exhibition").unwrap();
    assert_eq!(watch().generation, Generation(0));
    rig.publish(rig.trainer().1, 0, 1).unwrap();
    rig.client
        .post::<Receipt>("control", &Command::Promote { generation: Generation(1), training: false })
        .unwrap();
    eventually(|| watch().line.end.result.is_some());
    eventually(|| (watch().number, watch().generation) == (2, Generation(1)));
    assert_eq!(rig.status().games, 100);
}

#[test]
fn weights_too_large_for_eight_bits_fall_back_and_raise_the_alarm() {
    let rig = Rig::new(&[]);
    let inflated = |seed| {
        let model = rig.model(seed);
        Model::new("tictactoe", model.shape(), model.weights().iter().map(|weight| 8.0 * weight).collect())
            .unwrap()
    };
    let model = (0..200)
        .map(inflated)
        .find(|model| CpuBackend::Int8(Int8Kernel::best()).load(model).name() == "fp32")
        .unwrap();
    // A new server, which has not seen that search.
    let rig = rig.restart(&[]);
    let (_, epoch) = rig.trainer();
    let alarm = || rig.status().alarms.into_iter().find(|alarm| alarm.kind == AlarmKind::BackendFellBack);
    rig.publish_files(epoch, 0, &model.to_bytes(), &checkpoint(model.clone(), 1)).unwrap();
    eventually(|| !rig.status().devices.is_empty());
    assert_eq!(alarm(), None);
    think(&rig, 1, &[], 8, false).unwrap();
    eventually(|| alarm().is_some());

    // A worker's is named by its host.
    let hello = Hello { host: "far".into(), ..Hello::new(Role::SelfPlay, "cpu") };
    let far = rig.client.post::<Welcome>("workers", &hello).unwrap().worker;
    rig.client
        .post::<Directive>(&format!("workers/{far}/heartbeat"), &Work { fallbacks: 1, ..Work::default() })
        .unwrap();
    eventually(|| alarm().unwrap().message.contains(" on far "));
}
