//! A user's own game that has the name of a built-in one.

use spar_api::frames::ImportedGame;
use spar_config::{Hardware, Overrides};
use spar_games::{Action, Game, GameRecord, Geometry, Outcome, Player, TicTacToe};
use spar_run::{Host, RunPlan, RunReader, RunWriter};
use spar_search::Registry;

use crate::harness::Scratch;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct OwnGo(TicTacToe);

impl Game for OwnGo {
    const NAME: &'static str = "go9";
    const GEOMETRY: Geometry = TicTacToe::GEOMETRY;
    const MAX_MOVES: usize = 9;
    const DEFAULTS: &'static str = "[all]\nselfplay.opening_moves = 1";

    fn start() -> Self {
        Self(TicTacToe::start())
    }

    fn to_move(&self) -> Player {
        self.0.to_move()
    }

    fn outcome(&self) -> Option<Outcome> {
        self.0.outcome()
    }

    fn legal_actions(&self) -> impl Iterator<Item = Action> {
        self.0.legal_actions()
    }

    fn play(&mut self, action: Action) {
        self.0.play(action);
    }

    fn write_planes(&self, planes: &mut [u64]) {
        self.0.write_planes(planes);
    }

    fn owner(&self, square: usize) -> Option<Player> {
        self.0.owner(square)
    }
}

fn own_plan(scratch: &Scratch) -> anyhow::Result<RunPlan> {
    let settings = Overrides { game: Some("go9".into()), ..Overrides::default() }.read()?;
    RunPlan::new(&scratch.path("run"), &settings, Hardware::Cpu, None, &Registry::builtin().with::<OwnGo>())
}

/// With a run of the user's game, which has a few games.
fn with_own_run() -> Scratch {
    let scratch = Scratch::new();
    let plan = own_plan(&scratch).unwrap();
    let rules = plan.game.rules;
    let writer = RunWriter::open(plan, &Host { hardware: Hardware::Cpu, devices: "cpu".into() }).unwrap();
    let mut rng = spar_search::seeded(&[]);
    writer
        .import((0..5).map(|copy| Ok(ImportedGame { copy, record: GameRecord::random(&rules, &mut rng) })))
        .unwrap();
    writer.close().unwrap();
    scratch
}

#[test]
fn it_keeps_its_name_its_defaults_and_its_runs() {
    let plan = own_plan(&with_own_run()).unwrap();
    assert!(plan.game.rules.is::<OwnGo>() && plan.previous.is_some());
    assert_eq!((plan.config.selfplay.opening_moves, plan.config.adjudication.resign_value), (1, 0.0));
}

#[test]
fn the_built_in_game_refuses_its_run_and_its_model_and_changes_nothing() {
    let scratch = with_own_run();
    scratch.write("model", RunReader::open(&scratch.path("run")).unwrap().model(None).unwrap().to_bytes());
    scratch.write("game.txt", "pass pass\n");
    let before = scratch.files();
    for command in [
        "train --run run",
        "check --run run",
        "repair --run run",
        "dashboard --run run",
        "games export --run run",
        "games import game.txt --run run",
        "fork run --run other --games",
        "engine run",
        "engine model",
        "match model random",
    ] {
        let output = scratch.run_with_input(&format!("spar {command}"), b"");
        assert!(output.code != 0 && output.stderr.contains("another game"), "{command}: {}", output.stderr);
        assert!(scratch.files() == before, "{command}");
    }
}

#[test]
fn it_refuses_a_run_of_the_built_in_game() {
    let scratch = Scratch::new();
    scratch.write("game.txt", "pass pass\n");
    scratch.succeed("spar games import game.txt --run run --game go9");
    assert!(format!("{:#}", own_plan(&scratch).unwrap_err()).contains("another game"));
}
