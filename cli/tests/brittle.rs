//! A user's game that panics. This file is both the test and, when it starts itself again, the user's program.

use std::{
    env,
    process::{Command, ExitCode},
    sync::atomic::{AtomicU32, Ordering},
};

use spar::{Action, Game, Geometry, Outcome, Player, Registry};
use spar_games::TicTacToe;

/// Moves that it may still make. Each process sets this from a variable.
static LUCK: AtomicU32 = AtomicU32::new(0);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Brittle(TicTacToe);

impl Game for Brittle {
    const NAME: &'static str = "brittle";
    const GEOMETRY: Geometry = TicTacToe::GEOMETRY;
    const MAX_MOVES: usize = 9;
    const DEFAULTS: &'static str = "[all]\nnetwork = { blocks = 1, channels = 16 }\nladder.pairs = 0";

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
        assert!(
            LUCK.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |luck| luck.checked_sub(1)).is_ok(),
            "out of luck"
        );
        self.0.play(action);
    }
    fn write_planes(&self, planes: &mut [u64]) {
        self.0.write_planes(planes);
    }
    fn owner(&self, square: usize) -> Option<Player> {
        self.0.owner(square)
    }
}

fn main() -> ExitCode {
    if let Ok(luck) = env::var("LUCK") {
        LUCK.store(luck.parse().unwrap(), Ordering::Relaxed);
        return spar::main(&Registry::builtin().with::<Brittle>());
    }
    let dir = tempfile::tempdir().unwrap();
    let run = |luck: u32, line: &str| {
        let mut command = Command::new(env::current_exe().unwrap());
        command.current_dir(&dir).args(line.split(' ')).env("LUCK", luck.to_string());
        let output = command.env("SPAR_LISTEN", "127.0.0.1:0").env("SPAR_DEVICE", "cpu").output().unwrap();
        (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    };
    let (code, said) = run(300_000, "train");
    let last = said.lines().last().unwrap();
    assert!(
        code == 1 && last.contains("panicked (out of luck) in this position: Brittle(TicTacToe("),
        "{code}: {said}"
    );
    let (code, said) = run(u32::MAX, "check --run runs/brittle");
    assert!(code == 0 && !said.contains(" 0 games"), "{said}");
    let (code, said) = run(0, "doctor");
    assert!(
        code == 1 && said.contains("FAIL  rules     brittle: it panics") && !said.contains("thread '"),
        "{said}"
    );
    println!("test a_panic_names_its_position_and_leaves_the_run_whole ... ok");
    ExitCode::SUCCESS
}
