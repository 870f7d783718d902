//! Configs from files and flags.

use std::fs;

use spar_config::{Config, *};
use spar_search::Registry;

fn resolve(file: &[u8], set: &[&str]) -> Result<Config, String> {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("run.toml"), file).unwrap();
    let set = set.iter().map(|text| text.to_string()).collect();
    let overrides = Overrides { config: Some(dir.path().join("run.toml")), set, ..Overrides::default() };
    let resolved = overrides.read().and_then(|source| source.resolve(&Registry::builtin(), Hardware::Cpu));
    resolved.map_err(|error| error.to_string().replace(&format!("{}/", dir.path().display()), ""))
}

#[test]
fn every_games_defaults_are_valid_and_survive_their_file() {
    let registry = Registry::builtin();
    for game in registry.names() {
        let [cpu, gpu] = [Hardware::Cpu, Hardware::Gpu].map(|hardware| {
            Overrides { game: Some(game.into()), ..Overrides::default() }
                .read()
                .unwrap()
                .resolve(&registry, hardware)
                .unwrap()
        });
        assert!(gpu.selfplay.simulations >= cpu.selfplay.simulations && gpu != cpu);
        for config in [cpu, gpu] {
            assert_eq!(resolve(config.to_toml().as_bytes(), &[]), Ok(config));
        }
    }
}

#[test]
fn flags_beat_the_file_and_the_file_beats_the_games_defaults() {
    let file = b"game = 'tictactoe'\nseed = 1\n[network]\nblocks = 5\n[replay]\nreuse = 3\n[stop]\n";
    let config = resolve(file, &["seed=2", "selfplay.search=puct"]).unwrap();
    assert_eq!((config.seed, config.network.blocks, config.network.channels), (2, 5, 16));
    assert_eq!((config.replay.reuse, config.selfplay.search), (3.0, SearchKind::Puct));
    let network = resolve(file, &["network={channels=48, value_units=8}"]).unwrap().network;
    assert_eq!((network.blocks, network.channels, network.value_units), (5, 48, 8));
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let text = "# caf\u{e9}\n[selfplay]\nsimulations = 40\n";
    let utf16 = |unit: fn(u16) -> [u8; 2]| format!("\u{feff}{text}").encode_utf16().flat_map(unit).collect();
    let files: [Vec<u8>; 6] = [
        format!("\u{feff}{text}").into(),
        text.replace('\n', "\r\n").into(),
        text.replace('\n', "\r").into(),
        text.chars().map(|latin1| latin1 as u8).collect(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ];
    for file in files {
        assert_eq!(resolve(&file, &[]).unwrap().selfplay.simulations, 40);
    }
}

#[test]
fn a_nul_is_refused_with_its_line_and_is_never_skipped() {
    let problem = "this line has bytes that are not text; save the config as UTF-8";
    let zeroed_digit = b"[selfplay]\nsimulations = 1\x000\n";
    assert_eq!(resolve(zeroed_digit, &[]).unwrap_err(), format!("run.toml:2: {problem}"));
    let unmarked_utf16: Vec<u8> = "seed = 1".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(resolve(&unmarked_utf16, &[]).unwrap_err(), format!("run.toml:1: {problem}"));
}

#[test]
fn an_error_names_the_place_and_the_culprit() {
    let in_file = [
        (
            "\n[selfplay]\nsimulatons = 4",
            r#"run.toml:3: unknown key "selfplay.simulatons"; did you mean "selfplay.simulations"?"#,
        ),
        ("batch_size = 4", r#"run.toml:1: unknown key "batch_size"; did you mean "training.batch_size"?"#),
        ("[nonsense]", r#"run.toml:1: unknown key "nonsense"; `spar config` lists the settings"#),
        ("seed = 1\nseed = 2", "run.toml:2: not valid TOML: duplicate key"),
        ("\n\n[network]\nchannels = 40", "run.toml:4: network.channels is 40, but must be a multiple of 16"),
        (
            "novelty = 1\nformat = 2",
            "run.toml:2: it has format version 2, and this spar reads up to 1; upgrade spar",
        ),
    ];
    for (file, message) in in_file {
        assert_eq!(resolve(file.as_bytes(), &[]).unwrap_err(), message);
    }
    let in_flag = [
        ("simulations", r#""simulations" is not of the form KEY=VALUE"#),
        ("selfplay.simulations=0", "selfplay.simulations is 0, but must be from 2 to 100000"),
        ("selfplay.simulations=-1", "selfplay.simulations cannot be -1: it must not be negative"),
        ("selfplay.simulations=2.5", "selfplay.simulations cannot be 2.5: it must be a whole number"),
        ("selfplay.simulations=99999999999", "selfplay.simulations cannot be 99999999999"),
        ("replay.reuse=nan", "replay.reuse is nan, but must be from 0.01 to 1000"),
        ("replay.reuse=", "replay.reuse cannot be \"\": it must be a number"),
        ("replay.max_positions=10", "must be at least replay.min_positions, which is 8000"),
        ("selfplay.search=minimax", "it must be gumbel or puct"),
        ("network={blokcs=3}", r#"did you mean "network.blocks"?"#),
        ("network.max_channels=40", "a multiple of 16"),
        ("selfplay=3", "it is a section"),
        ("game=shogi", "the games are reversi, reversi6, connect4, tictactoe"),
    ];
    for (flag, message) in in_flag {
        let error = resolve(b"", &[flag]).unwrap_err();
        assert!(error.starts_with("--set: ") && error.contains(message), "{error}");
    }
    assert_eq!(resolve(&vec![b'#'; 2 << 20], &[]).unwrap_err(), "run.toml: a config may be at most 1 MiB");
}

#[test]
fn settings_that_mean_the_same_are_the_same() {
    for (typed, plain) in [
        ("stop.opponent=alphabeta:04", "stop.opponent=alphabeta:4"),
        ("stop.opponent=mcts:+30", "stop.opponent=mcts:30"),
        (r#"ladder.baselines=["random", "mcts:030"]"#, r#"ladder.baselines=["random", "mcts:30"]"#),
        (r#"training.frozen=["value", "tower", "value"]"#, r#"training.frozen=["tower", "value"]"#),
    ] {
        assert_eq!(resolve(b"", &[typed]).unwrap(), resolve(b"", &[plain]).unwrap());
    }
    // A run's stored config is read in the same way, and an engine's name is left as it is.
    for (stored, name) in [("alphabeta:04", "alphabeta:4"), ("edax-04", "edax-04")] {
        let config: Config =
            serde_json::from_value(serde_json::json!({ "stop": { "opponent": stored } })).unwrap();
        assert_eq!(config.stop.opponent.to_string(), name);
    }
}

#[test]
fn malformed_bytes_are_refused_by_line_unless_in_a_comment() {
    let file = |value: &[u8]| [b"seed = 1 # \xe9\r\nstop.opponent = '", value, b"'\r\n"].concat();
    assert!(resolve(&file(b"edax"), &[]).is_ok());
    let malformed = resolve(&file(b"\xe9"), &[]).unwrap_err();
    assert_eq!(malformed, "run.toml:2: this line has bytes that are not text; save the config as UTF-8");
    let spelled_out = resolve(&file("\u{fffd}".as_bytes()), &[]).unwrap_err();
    assert!(spelled_out.starts_with("run.toml:2: stop.opponent is"), "{spelled_out}");
    assert_eq!(resolve(b"seed = 1\n\0\0\0\0", &[]).unwrap_err(), malformed);
}

#[test]
fn a_config_with_changes_laid_over_it_differs_in_nothing_else() {
    let config = resolve(b"game = 'connect4'\nreplay.reuse = 0.3\ntraining.frozen = ['value']", &[]).unwrap();
    let mut changes = Source::default();
    changes.assign("test", "selfplay.simulations", 99);
    let changed = config.overlaid(&changes, &Registry::builtin()).unwrap();
    assert_eq!(config.differences(&changed), [("selfplay.simulations".into(), "32".into(), "99".into())]);
}

#[test]
fn each_architecture_has_its_own_default_sizes_and_limits() {
    let network = |set: &[&str]| resolve(b"", set).map(|config| config.network);
    for game in ["game=reversi", "game=tictactoe"] {
        assert_eq!(network(&[game]).unwrap().architecture, Architecture::ResNet);
        let mlp = network(&[game, "network.architecture=mlp"]).unwrap();
        assert_eq!((mlp.architecture, mlp.blocks, mlp.channels), (Architecture::Mlp, 2, 64));
    }
    assert_eq!(network(&["network.channels=1024", "network.architecture=mlp"]).unwrap().channels, 1024);
    let too_wide = network(&["network.channels=1024"]).unwrap_err();
    assert_eq!(too_wide, "--set: network.channels is 1024, but must be from 16 to 512 in a resnet");
    let unknown = network(&["network.architecture=transformer"]).unwrap_err();
    assert!(unknown.contains("it must be one of resnet, mlp, module"), "{unknown}");
}

#[test]
fn a_game_with_no_board_gets_an_mlp_and_refuses_a_resnet() {
    assert_eq!(resolve(b"", &["game=pig"]).unwrap().network.architecture, Architecture::Mlp);
    let refusal = resolve(b"", &["game=pig", "network.architecture=resnet"]).unwrap_err();
    assert_eq!(
        refusal,
        r#"--set: network.architecture is "resnet", but must be "mlp", since pig has no board"#
    );
}

#[test]
fn a_game_whose_name_is_a_number_needs_no_quotes() {
    let mut flag = Source::default();
    flag.set("--set", "game", "2048");
    for source in [flag, Source::text("run.toml", "game = 2048").unwrap()] {
        assert_eq!(source.resolve(&Registry::builtin(), Hardware::Cpu).unwrap().game, "2048");
    }
}

#[test]
fn options_that_change_the_inputs_are_named_when_a_fork_is_refused() {
    let registry = Registry::builtin();
    let from = registry.get("pig,goal=20").unwrap().rules;
    let to = registry.get("pig").unwrap().rules;
    let config = resolve(b"game = 'pig'", &[]).unwrap();
    config.expect_start(&from, config.shape(from.geometry), &to).unwrap();
    let refusal = config.expect_start(&from, config.shape(from.geometry.with_flags(20)), &to).unwrap_err();
    for words in ["goal is the default, not 20", "20 flags", "spar train --game pig`"] {
        assert!(refusal.contains(words), "{refusal}");
    }
}

#[test]
fn a_long_run_gets_a_larger_network_unless_the_user_or_the_game_has_chosen() {
    let size = |text: &str| {
        let week = Some(std::time::Duration::from_secs(7 * 86_400));
        let config =
            Source::text("test", text).unwrap().resolve_for_time(&Registry::builtin(), Hardware::Cpu, week);
        config.map(|config| (config.network.blocks, config.network.channels)).unwrap()
    };
    assert!(size("").1 > 32);
    assert_eq!(size("network.blocks = 3"), (3, 32));
    assert_eq!(size("network.growth = 0"), (2, 32));
    assert_eq!(size("network = { max_blocks = 3, max_channels = 48 }"), (3, 48));
    assert_eq!(size("game = 'tictactoe'"), (2, 16));
}

#[test]
fn a_game_has_engine_settings_of_its_own_and_a_wrong_one_is_named() {
    let settings = |defaults| {
        let mut rules = Registry::builtin().get("connect4").unwrap().rules;
        rules.defaults = defaults;
        EngineSettings::of(&rules).map_err(|error| error.to_string())
    };
    assert_eq!(settings("").unwrap().proving, spar_search::Proving::WithLookahead);
    let own = settings("[all]\nengine = { exploration = 2, lookahead = false }").unwrap();
    assert_eq!((own.puct.exploration, own.proving), (2.0, spar_search::Proving::On));
    assert!(settings("[all]\nengine.exploraton = 2").unwrap_err().contains("exploraton"));
    assert!(settings("[all]\nengine.lcb = nan").unwrap_err().contains("lcb must be from"));
}
