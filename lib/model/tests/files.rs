//! Model and checkpoint files come back whole, or are refused with the reason.

use std::collections::BTreeMap;

use spar_encoding::Geometry;
use spar_model::*;

const SHAPE: Shape = Shape::resnet(Geometry::placement(3, 3, 2), 1, 16, 8);

fn model() -> Model {
    Model::random("tictactoe", SHAPE, 1)
}

fn edited(from: &str, to: &str) -> ModelError {
    let mut bytes = model().to_bytes();
    let at = bytes.windows(from.len()).position(|window| window == from.as_bytes()).unwrap();
    bytes[at..at + to.len()].copy_from_slice(to.as_bytes());
    Model::from_bytes(&bytes).unwrap_err()
}

#[test]
fn a_model_survives_its_file_and_equal_models_have_equal_hashes() {
    assert_eq!(Model::from_bytes(&model().to_bytes()).unwrap(), model());
    let hash = FileHash::of(&model().to_bytes());
    assert_eq!(hash, FileHash::of(&model().to_bytes()));
    assert_eq!(hash.to_string().parse(), Ok(hash));
}

#[test]
fn a_checkpoint_survives_its_file() {
    let slots =
        BTreeMap::from([("moment".to_owned(), Model::random("tictactoe", SHAPE, 2).weights().to_vec())]);
    let progress = Progress { step: 7, samples: 896, forfeited: 3, rate_share: 0.1 + 0.2 };
    let checkpoint = Checkpoint::new(model(), progress, slots).unwrap();
    assert_eq!(Checkpoint::from_bytes(&checkpoint.to_bytes()).unwrap(), checkpoint);
    assert!(Checkpoint::from_bytes(&model().to_bytes()).is_err());
}

#[test]
fn every_truncation_is_refused() {
    let bytes = model().to_bytes();
    for length in (0..bytes.len()).step_by(13).chain([bytes.len() - 1]) {
        assert!(matches!(Model::from_bytes(&bytes[..length]), Err(ModelError::Unreadable(_))), "{length}");
    }
}

#[test]
fn a_header_that_lies_is_refused() {
    assert_eq!(edited(r#"format\":1"#, r#"format\":3"#), ModelError::Newer(3));
    assert!(matches!(edited(r#"channels\":16"#, r#"channels\":32"#), ModelError::Tensors(_)));
    assert!(matches!(edited(r#"channels\":16"#, r#"channels\":17"#), ModelError::Tensors(_)));
    assert!(matches!(edited("stem.bias", "stem.bios"), ModelError::Tensors(_)));
    assert!(matches!(edited("\"spar\"", "\"spam\""), ModelError::Foreign(_)));
}

#[test]
fn weights_that_are_not_finite_are_refused() {
    let mut weights = model().weights().to_vec();
    weights[0] = f32::NAN;
    assert_eq!(Model::new("tictactoe", SHAPE, weights), Err(ModelError::NotFinite("stem.weight".into())));
    let mut bytes = model().to_bytes();
    let end = bytes.len();
    bytes[end - 4..].copy_from_slice(&f32::INFINITY.to_le_bytes());
    assert!(matches!(Model::from_bytes(&bytes), Err(ModelError::NotFinite(_))));
}

#[test]
fn a_model_of_another_game_or_shape_says_so() {
    let other_game = model().expect_game("reversi", SHAPE.geometry).unwrap_err().to_string();
    assert!(other_game.contains("for tictactoe") && other_game.contains("for reversi"), "{other_game}");
    let deeper = Shape { blocks: 2, ..SHAPE };
    assert_eq!(model().expect_within("tictactoe", deeper), Ok(()));
    assert!(
        model().expect_within("tictactoe", Shape { value_units: SHAPE.value_units + 1, ..deeper }).is_err()
    );
    let other_shape =
        Model::random("tictactoe", deeper, 0).expect_within("tictactoe", SHAPE).unwrap_err().to_string();
    assert!(other_shape.contains("1x16") && other_shape.contains("2x16"), "{other_shape}");
}

#[test]
fn a_model_of_another_revision_of_the_planes_says_so() {
    let error = model().expect_game("tictactoe", SHAPE.geometry.with_revision(2)).unwrap_err().to_string();
    assert!(error.contains("in revision 2 is needed"), "{error}");
}

#[test]
fn tensors_are_counted_against_the_headers_slots_before_any_is_read() {
    let slots = ["a", "b"].map(|name| (name.to_owned(), model().weights().to_vec()));
    let mut bytes = Checkpoint::new(model(), Progress::default(), slots.into()).unwrap().to_bytes();
    let listed = br#"\"a\",\"b\""#;
    let fewer = br#"\"a\"      "#;
    let at = bytes.windows(listed.len()).position(|window| window == listed).unwrap();
    bytes[at..at + listed.len()].copy_from_slice(fewer);
    assert!(
        matches!(Checkpoint::from_bytes(&bytes), Err(ModelError::Tensors(why)) if why.starts_with("there are"))
    );
}

#[test]
fn a_network_that_release_0_1_0_cannot_run_has_format_2_and_reads_back_the_same() {
    for shape in Shape::examples().into_iter().chain([Shape::mlp(SHAPE.geometry, 1, 528, 8)]) {
        let model = Model::random("test", shape, 1);
        let bytes = model.to_bytes();
        assert!(String::from_utf8_lossy(&bytes[..100]).contains(r#"{\"format\":2,"#), "{shape}");
        assert_eq!(Shape::declared_by(&bytes[..]), Some(shape));
        assert_eq!(Model::from_bytes(&bytes).unwrap(), model);
    }
}
