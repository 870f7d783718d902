//! Frames come back as they were sent, damaged ones never panic, and the released bytes do not change.

use std::fmt::Debug;

use proptest::{collection::vec, option, prelude::*, sample::Index, test_runner::RngSeed};
use rand::RngExt;
use spar_api::{frames::*, *};
use spar_encoding::{Batch, NetworkOutputs, bits};
use spar_games::{Action, GameRecord, MoveRecord, Outcome, Player, Reversi6, Rules, SearchRecord};

const V1: ProtocolVersion = ProtocolVersion::V1;

/// Any record that the type can hold, legal or not.
fn any_record() -> impl Strategy<Value = GameRecord> {
    let action = || any::<u16>().prop_map(Action);
    let search = (any::<i16>(), vec((action(), any::<u16>()), 0..6))
        .prop_map(|(value, policy)| SearchRecord::from_fixed_point(value, policy));
    let step = (action(), option::of(search)).prop_map(|(action, search)| MoveRecord { action, search });
    vec(step, 0..8).prop_map(GameRecord::from)
}

fn any_games<T: FramedGame + Debug>() -> impl Strategy<Value = Vec<T>>
where
    T::Header: Arbitrary,
{
    vec((any::<T::Header>(), any_record()).prop_map(|(header, record)| T::from_parts(header, record)), 0..3)
}

fn assert_only_the_whole_frame_decodes<T: FramedGame + Debug + PartialEq>(games: &[T]) {
    let version = ProtocolVersion::CURRENT;
    let frame = version.encode_games(games);
    assert_eq!(version.decode_games::<T>(&frame).unwrap(), games);
    for length in 0..frame.len() {
        assert!(version.decode_games::<T>(&frame[..length]).is_err());
    }
    assert!(version.decode_games::<T>(&[&frame[..], &[0]].concat()).is_err());
}

fn legal_upload(rules: &Rules, seed: u64) -> Vec<u8> {
    let record = GameRecord::random(rules, &mut spar_search::seeded(&[seed]));
    V1.encode_games(&[PlayedGame { number: 3, generation: Generation(1), record }])
}

/// Whether a server would take it: it decodes, and its games replay.
fn is_accepted(rules: &Rules, upload: &[u8]) -> bool {
    let is_legal = |game: &PlayedGame| game.record.replay(rules, |_, _| ()).is_ok();
    V1.decode_games(upload).is_ok_and(|games| games.iter().all(is_legal))
}

fn publication<'a>(model: &'a [u8], checkpoint: &'a [u8]) -> Publication<'a> {
    let header =
        PublicationHeader { epoch: Epoch(1), parent: Generation(2), report: TrainingReport::default() };
    Publication { header, model, checkpoint }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn positions_and_outputs_survive_the_wire(seed: u64) {
        let rules = Rules::of::<Reversi6>();
        let mut rng = spar_search::seeded(&[seed]);
        let mut batch = Batch::new(rules.geometry);
        GameRecord::random(&rules, &mut rng).replay(&rules, |position, _| position.encode(&mut batch)).unwrap();
        assert_eq!(decode_positions(rules.geometry, &encode_positions(&batch)).unwrap(), batch);

        let mut sent = NetworkOutputs::default();
        for position in batch.iter() {
            let value = rng.random_range(-1.0..1.0);
            sent.push(value, bits::of(position.legal).map(|_| rng.random_range(500.0..504.0)));
        }
        let frame = encode_outputs(sent.iter());
        let mut received = NetworkOutputs::default();
        decode_outputs(&batch, &frame, &mut received).unwrap();
        for (sent, received) in sent.iter().zip(received.iter()) {
            let largest = sent.logits.iter().copied().fold(f32::MIN, f32::max);
            assert!((sent.value - received.value).abs() < 1e-3);
            assert!(sent.logits.iter().zip(received.logits).all(|(a, b)| (a - largest - b).abs() < 2e-3));
        }
        assert!(decode_outputs(&batch, &frame[2..], &mut received).is_err());
        assert!(decode_outputs(&batch, &[&frame[..], &[0, 0]].concat(), &mut received).is_err());
    }

    #[test]
    fn a_record_survives_its_encoding(record in any_record()) {
        let bytes = RecordVersion::V1.encode(&record);
        assert_eq!(RecordVersion::V1.decode(&bytes).unwrap(), record);
        assert!(RecordVersion::V1.decode(&[&bytes[..], &[0]].concat()).is_err());
    }

    #[test]
    fn games_survive_the_wire_and_truncated_frames_are_refused(
        played in any_games::<PlayedGame>(),
        imported in any_games::<ImportedGame>(),
        stored in any_games::<StoredGame>(),
    ) {
        assert_only_the_whole_frame_decodes(&played);
        assert_only_the_whole_frame_decodes(&imported);
        assert_only_the_whole_frame_decodes(&stored);
    }

    #[test]
    fn a_publication_survives_the_wire_and_a_truncated_one_is_refused(model: Vec<u8>, checkpoint: Vec<u8>) {
        let sent = publication(&model, &checkpoint);
        let frame = sent.encode();
        assert_eq!(Publication::decode(&frame).unwrap(), sent);
        for length in 0..frame.len() {
            assert!(Publication::decode(&frame[..length]).is_err());
        }
    }

    #[test]
    fn frames_with_several_changed_bytes_do_not_panic(seed: u64, changes in vec(any::<(Index, u8)>(), 1..8)) {
        let rules = Rules::of::<Reversi6>();
        for mut frame in [legal_upload(&rules, seed), publication(b"model", b"checkpoint").encode()] {
            for (index, byte) in &changes {
                *index.get_mut(&mut frame) = *byte;
            }
            is_accepted(&rules, &frame);
            let _ = Publication::decode(&frame);
        }
    }
}

#[test]
fn one_changed_byte_is_often_noticed_and_never_panics() {
    let rules = Rules::of::<Reversi6>();
    let mut rng = spar_search::seeded(&[2]);
    let frames = [legal_upload(&rules, 2), publication(b"model", b"checkpoint").encode()];
    let mut refused = 0;
    for mut frame in frames.iter().cycle().take(20_000).cloned() {
        let at = rng.random_range(0..frame.len());
        frame[at] = rng.random();
        refused += usize::from(!is_accepted(&rules, &frame) && Publication::decode(&frame).is_err());
    }
    assert!(refused > 5000, "{refused}");
}

const RECORD_V1: [u8; 19] = [2, 7, 0, 172, 2, 1, 255, 255, 1, 2, 2, 128, 128, 1, 172, 2, 255, 255, 2];

fn pinned_record() -> GameRecord {
    let search = Some(SearchRecord::new(-0.5, &[(Action(2), 0.25), (Action(300), 0.75)]));
    let moves =
        vec![MoveRecord { action: Action(7), search: None }, MoveRecord { action: Action(300), search }];
    GameRecord::from(moves)
}

/// Runs keep their games in these bytes. If this fails, the record needs a new version, not a new expectation.
#[test]
fn the_stored_form_of_a_game_is_fixed() {
    assert_eq!(RecordVersion::V1.decode(&RECORD_V1).unwrap(), pinned_record());
    assert_eq!(RecordVersion::V1.encode(&pinned_record()), RECORD_V1);
}

#[test]
fn only_a_game_with_another_start_or_an_adjudication_needs_version_2() {
    assert_eq!(RecordVersion::needed_for(&pinned_record()), RecordVersion::V1);
    for (start, adjudication, ending) in [
        (Some("a".to_owned()), None, &[1, 1, b'a', 0][..]),
        (None, Some(Outcome::Win(Player::First)), &[0, 1, 0]),
        (None, Some(Outcome::Draw), &[0, 1, 1]),
        (None, Some(Outcome::Win(Player::Second)), &[0, 1, 2]),
    ] {
        let record = GameRecord { start, adjudication, ..pinned_record() };
        let bytes = [&RECORD_V1, ending].concat();
        assert_eq!(RecordVersion::needed_for(&record), RecordVersion::V2);
        assert_eq!(RecordVersion::V2.encode(&record), bytes);
        assert_eq!(RecordVersion::V2.decode(&bytes).unwrap(), record);
    }
}

/// Released workers send and expect these bytes. If this fails, the protocol needs a new version.
#[test]
fn the_frames_of_games_are_fixed() {
    fn assert_pinned<T: FramedGame + Clone + Debug + PartialEq>(game: T, header: &[u8]) {
        let games = [game.clone(), game];
        let frame = [&[2], header, &RECORD_V1, header, &RECORD_V1].concat();
        assert_eq!(V1.encode_games(&games), frame);
        assert_eq!(V1.decode_games::<T>(&frame).unwrap(), games);
    }
    assert_pinned(
        PlayedGame { number: 300, generation: Generation(5), record: pinned_record() },
        &[172, 2, 5],
    );
    assert_pinned(ImportedGame { copy: 9, record: pinned_record() }, &[9]);
    let stored = |generation| StoredGame { index: 4, position_end: 128, generation, record: pinned_record() };
    assert_pinned(stored(Some(Generation(5))), &[4, 128, 1, 1, 5]);
    assert_pinned(stored(None), &[4, 128, 1, 0]);
}

#[test]
fn games_that_overflow_one_upload_are_divided_in_order() {
    // Each move takes four bytes, so each game takes a third of an upload.
    let moves = vec![MoveRecord { action: Action(u16::MAX), search: None }; MAX_UPLOAD_BYTES / 12];
    let record = GameRecord::from(moves);
    let games: Vec<_> = (0..7).map(|copy| ImportedGame { copy, record: record.clone() }).collect();
    let uploads = V1.encode_uploads(&games);
    assert!(uploads.iter().all(|upload| upload.frame.len() <= MAX_UPLOAD_BYTES));
    assert!(
        uploads
            .iter()
            .flat_map(|upload| V1.decode_games::<ImportedGame>(&upload.frame).unwrap())
            .eq(games.clone())
    );
}

/// A game in which every number takes its most bytes, and the weights rise with the actions.
fn long_game(moves: usize, entries: u16) -> GameRecord {
    let policy = (u16::MAX - entries..u16::MAX).map(|number| (Action(number), number)).collect();
    let search = Some(SearchRecord::from_fixed_point(i16::MIN, policy));
    GameRecord::from(vec![MoveRecord { action: Action(u16::MAX - 1), search }; moves])
}

#[test]
fn a_game_that_overflows_an_upload_keeps_as_many_of_its_largest_weights_as_fit() {
    for (moves, entries, kept) in [(1000, 550, 348), (100_000, 4, 2)] {
        let records = [long_game(9, entries), long_game(moves, entries), long_game(9, entries)];
        let games = records.map(|record| PlayedGame { number: u32::MAX, generation: Generation(7), record });
        let uploads = V1.encode_uploads(&games);
        assert!(uploads.iter().all(|upload| upload.frame.len() <= MAX_UPLOAD_BYTES));
        assert!(uploads.iter().map(|upload| upload.thinned_to).eq([None, Some(kept.into()), None]));
        let mut expected = games.clone();
        expected[1].record = long_game(moves, kept);
        let sent = uploads.iter().flat_map(|upload| V1.decode_games::<PlayedGame>(&upload.frame).unwrap());
        assert!(sent.eq(expected));
    }
}

#[test]
fn the_longest_game_fits_in_an_upload_with_one_entry_in_each_policy_as_an_import_has() {
    let games = [ImportedGame { copy: u32::MAX, record: long_game(100_000, 1) }];
    let upload = V1.encode_uploads(&games).remove(0);
    assert!(upload.frame.len() <= MAX_UPLOAD_BYTES && upload.thinned_to.is_none());
}

#[test]
fn thinning_a_flat_policy_keeps_the_move_that_was_played() {
    let game = |actions: &[u16]| {
        let policy = actions.iter().map(|&action| (Action(action), 100)).collect();
        let search = Some(SearchRecord::from_fixed_point(0, policy));
        GameRecord::from(vec![MoveRecord { action: Action(3), search }])
    };
    assert_eq!(game(&[1, 2, 3, 4]).thinned(2), game(&[1, 3]));
}
