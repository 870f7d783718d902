//! Starts the binaries, and watches them.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::Write,
    net::{SocketAddr, TcpListener},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicU8, Ordering},
    thread,
    time::{Duration, Instant},
};

use spar_api::Status;
use spar_games::{GameRecord, Rules, TicTacToe, square_name};
use spar_model::{Model, Shape};
use spar_worker::Client;
use sqlx::{Connection, SqliteConnection, sqlite::SqliteConnectOptions};
use tempfile::TempDir;

/// Only a hang ever waits this long.
const PATIENCE: Duration = Duration::from_secs(180);

/// Feinstein's perfect game of 6x6 Reversi, which White wins by four. It has one pass.
pub const LINE: &str = "c2b4c5d2e4e3d1c1b1d5d6f4b3b2f3f2e2b6a4c6a6a2b5a5e6e5a3a1f5f6e1f1";

/// A directory to work in, with the run in `run`, and an address that no other test uses.
pub struct Scratch {
    dir: TempDir,
    pub address: String,
}

pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Killed when dropped.
pub struct Process {
    child: Child,
    log: PathBuf,
}

pub fn wait_for<T>(what: &str, mut poll: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = poll() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(30));
    }
}

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(path)
}

pub fn rules_of(game: &str) -> Rules {
    spar_search::Registry::builtin().get(game).unwrap().rules
}

/// Whether generated files are to be written, and not just compared.
pub fn is_blessing() -> bool {
    std::env::var_os("SPAR_BLESS").is_some()
}

pub fn binary(name: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_BIN_EXE_spar")).with_file_name(name);
    assert!(path.exists(), "{name} is not built; run `make test`, or `cargo build --workspace` first");
    path
}

/// The binary that runs a command line.
///
/// Loading libtorch takes half a second, and the tests start hundreds of processes. So if `SPAR_TEST_LIGHT` names a
/// folder of light binaries, as under `make test`, those run every line that has no use for libtorch.
fn binary_for(name: &str, line: &str) -> PathBuf {
    let uses_libtorch =
        ["cuda", "WORLD_SIZE", "spar doctor", "spar bench"].iter().any(|word| line.contains(word));
    let has_light_form = ["spar", "spar-server", "spar-optimizer"].contains(&name);
    match std::env::var_os("SPAR_TEST_LIGHT") {
        Some(folder) if has_light_form && !uses_libtorch => Path::new(&folder).join(name),
        _ => binary(name),
    }
}

impl Scratch {
    pub fn new() -> Self {
        // A loopback address of its own, so that its port stays free while its server is down.
        static NEXT: AtomicU8 = AtomicU8::new(1);
        let [low, high, ..] = std::process::id().to_le_bytes();
        let host = format!("127.{}.{low}.{}", high.max(1), NEXT.fetch_add(1, Ordering::Relaxed));
        let address = TcpListener::bind((host, 0)).unwrap().local_addr().unwrap().to_string();
        Self { dir: tempfile::tempdir().unwrap(), address }
    }

    /// With a short run of tic-tac-toe in it.
    pub fn trained() -> Self {
        let scratch = Self::new();
        scratch.succeed("spar train --run run --game tictactoe --set stop.steps=100");
        scratch
    }

    /// With a small network of arbitrary opinions in `model`.
    pub fn with_model(game: &str) -> Self {
        let geometry = rules_of(game).geometry;
        let shape = if geometry.has_board() {
            Shape::resnet(geometry, 1, 16, 8)
        } else {
            Shape::mlp(geometry, 1, 32, 8)
        };
        let model = Model::random(game, shape, 1);
        let scratch = Self::new();
        scratch.write("model", model.to_bytes());
        scratch
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn read_bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn json(&self, line: &str) -> serde_json::Value {
        serde_json::from_str(&self.succeed(line)).unwrap()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// `program`, in this directory, with no variable that points at libtorch.
    pub fn prepare(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.dir.path())
            .env_clear()
            .envs(std::env::vars_os().filter(|(name, _)| name == "PATH"));
        command.env("SPAR_LISTEN", &self.address).env("SPAR_SERVER", &self.address).env("SPAR_DEVICE", "cpu");
        command.env("SPAR_THREADS", "2").env("SPAR_LOG", "info,spar_selfplay=debug,sqlx=error");
        command
    }

    /// The line may start with variables, as in a shell.
    fn command(&self, line: &str) -> Command {
        let words = shlex::split(line).unwrap();
        let (variables, words) = words.split_at(words.iter().position(|word| !word.contains('=')).unwrap());
        let mut command = self.prepare(binary_for(&words[0], line));
        command.args(&words[1..]).envs(variables.iter().filter_map(|word| word.split_once('=')));
        command
    }

    pub fn run_with_input(&self, line: &str, input: &[u8]) -> Output {
        let mut command = self.command(line);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        let input = input.to_vec();
        thread::spawn(move || stdin.write_all(&input));
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Output {
            code: output.status.code().unwrap(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    pub fn succeed(&self, line: &str) -> String {
        let output = self.run_with_input(line, b"");
        assert_eq!(output.code, 0, "{line}: {}", output.stderr);
        output.stdout
    }

    /// Asserts the exit status, that the error has each of `words`, and that no result was printed.
    pub fn fail(&self, line: &str, code: i32, words: &[&str]) {
        let output = self.run_with_input(line, b"");
        assert_eq!((output.code, output.stdout.as_str()), (code, ""), "{line}: {}", output.stderr);
        assert!(words.iter().all(|word| output.stderr.contains(word)), "{line}: {}", output.stderr);
    }

    /// Starts a process whose standard error is appended to `<binary>.log`.
    pub fn spawn(&self, line: &str) -> Process {
        self.spawn_command(line.split(' ').find(|word| !word.contains('=')).unwrap(), self.command(line))
    }

    pub fn spawn_command(&self, name: &str, mut command: Command) -> Process {
        let log = self.path(&format!("{name}.log"));
        let file = File::options().create(true).append(true).open(&log).unwrap();
        Process { child: command.stdout(Stdio::null()).stderr(file).spawn().unwrap(), log }
    }

    /// Imports so many random games of tic-tac-toe into a new run, which trains on them all.
    pub fn import_random_games(&self, count: usize, settings: &str) {
        let rules = Rules::of::<TicTacToe>();
        let mut rng = spar_search::seeded(&[2]);
        let line = |_| {
            let moves = GameRecord::random(&rules, &mut rng).moves.into_iter();
            moves.map(|step| square_name(step.action.index(), rules.geometry)).collect::<String>() + "\n"
        };
        self.write("games.txt", (0..count).map(line).collect::<String>());
        self.succeed(&format!(
            "spar games import games.txt --run run --game tictactoe --set replay.window_share=1 {settings}"
        ));
    }

    /// Another port at its own address.
    pub fn free_address(&self) -> SocketAddr {
        TcpListener::bind((self.address.parse::<SocketAddr>().unwrap().ip(), 0))
            .unwrap()
            .local_addr()
            .unwrap()
    }

    pub fn stored_status(&self) -> Status {
        serde_json::from_str(&self.succeed("spar status --run run --json")).unwrap()
    }

    pub fn client(&self) -> Client {
        Client::impatient(&self.address.parse().unwrap()).unwrap()
    }

    /// Waits until the server's status satisfies `holds`.
    pub fn until(&self, what: &str, holds: impl Fn(&Status) -> bool) -> Status {
        let client = self.client();
        wait_for(what, || client.get::<Status>("status").ok().filter(&holds))
    }

    /// Runs SQL on the run's database, and returns the first column as text.
    pub fn sql(&self, sql: &'static str) -> Vec<String> {
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let options =
                SqliteConnectOptions::new().filename(self.path("run/run.sqlite")).foreign_keys(false);
            let mut db = SqliteConnection::connect_with(&options).await.unwrap();
            let rows = sqlx::query_scalar(sql).fetch_all(&mut db).await.unwrap();
            db.close().await.unwrap();
            rows
        })
    }

    /// Every file of the run but SQLite's two scratch files.
    pub fn files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let entries = ["run", "run/models", "run/checkpoints"]
            .into_iter()
            .flat_map(|dir| fs::read_dir(self.path(dir)).unwrap());
        let paths = entries
            .map(|entry| entry.unwrap().path())
            .filter(|path| !path.to_string_lossy().contains("sqlite-"));
        paths.filter_map(|path| Some((path.clone(), fs::read(path).ok()?))).collect()
    }

    /// A copy of the run in a new scratch directory.
    pub fn copy(&self) -> Self {
        let copy = Self::new();
        assert!(
            Command::new("cp")
                .arg("-a")
                .arg(self.path("run"))
                .arg(copy.path("run"))
                .status()
                .unwrap()
                .success()
        );
        copy
    }

    /// The file that a one-row query names by `<folder>/<hash>`.
    pub fn file_named_by(&self, sql: &'static str) -> PathBuf {
        self.path(&format!("run/{}.safetensors", self.sql(sql)[0]))
    }
}

impl Process {
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    pub fn assert_running(&mut self) {
        assert_eq!(self.child.try_wait().unwrap(), None, "{}", self.log());
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        wait_for("a process to exit", || self.child.try_wait().unwrap()).code()
    }

    pub fn assert_exits_cleanly(&mut self) {
        assert_eq!(self.exit_code(), Some(0), "{}", self.log());
    }

    pub fn signal(&self, signal: &str) {
        assert!(
            Command::new("sh")
                .arg("-c")
                .arg(format!("kill -{signal} {}", self.id()))
                .status()
                .unwrap()
                .success()
        );
    }

    /// Sends `TERM` or `INT`, and expects status 0.
    pub fn stop(&mut self, signal: &str) {
        self.signal(signal);
        self.assert_exits_cleanly();
    }

    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
