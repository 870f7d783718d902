//! A server on a scratch run, and a client's side of each route.

use std::{
    collections::BTreeMap,
    fs,
    io::{Read, Write},
    net::TcpStream,
    ops::Range,
    path::PathBuf,
    thread,
    time::Duration,
};

use spar_api::{frames::*, *};
use spar_config::{Config, Overrides};
use spar_games::{GameRecord, Rules, TicTacToe};
use spar_model::{Checkpoint, Model, Progress};
use spar_run::RunReader;
use spar_search::Registry;
use spar_server::{Plan, Server, ServerArgs};
use spar_worker::{Client, ClientError};
use tempfile::TempDir;

pub struct Rig {
    pub server: Server,
    pub client: Client,
    pub config: Config,
    dir: TempDir,
}

pub fn rules() -> Rules {
    Rules::of::<TicTacToe>()
}

pub fn games(numbers: Range<u32>) -> Vec<PlayedGame> {
    let record = |number: u32| GameRecord::random(&rules(), &mut spar_search::seeded(&[number.into()]));
    numbers.map(|number| PlayedGame { number, generation: Generation(0), record: record(number) }).collect()
}

/// The code and the message of a refusal.
pub fn refusal<T: std::fmt::Debug>(result: Result<T, ClientError>) -> (ErrorCode, String) {
    match result {
        Err(ClientError::Refused(error)) => (error.code, error.message),
        other => panic!("not refused: {other:?}"),
    }
}

pub fn eventually(mut holds: impl FnMut() -> bool) {
    for _ in 0..3000 {
        thread::sleep(Duration::from_millis(20));
        if holds() {
            return;
        }
    }
    panic!("it did not hold within a minute");
}

pub fn rest_of(mut stream: TcpStream) -> String {
    let mut reply = Vec::new();
    let _ = stream.read_to_end(&mut reply);
    String::from_utf8_lossy(&reply).into_owned()
}

pub fn code(reply: &str) -> u16 {
    reply.get(9..12).expect(reply).parse().unwrap()
}

impl Rig {
    pub fn new(set: &[&str]) -> Self {
        Self::start(tempfile::tempdir().unwrap(), set, &[])
    }

    /// A server that is told of a proxy, and so has a token.
    pub fn behind(host: &str) -> Self {
        Self::start(tempfile::tempdir().unwrap(), &[], &[host.to_owned()])
    }

    /// A server of a program that has these games.
    pub fn with_games(registry: &Registry, set: &[&str]) -> Self {
        Self::start_with(registry, tempfile::tempdir().unwrap(), set, &[])
    }

    fn start(dir: TempDir, set: &[&str], allow_host: &[String]) -> Self {
        Self::start_with(&Registry::builtin(), dir, set, allow_host)
    }

    fn start_with(registry: &Registry, dir: TempDir, set: &[&str], allow_host: &[String]) -> Self {
        let set = ["game=tictactoe", "server.lease_seconds=600"]
            .iter()
            .chain(set)
            .map(|text| text.to_string())
            .collect();
        let mut args = ServerArgs::private(
            dir.path(),
            Overrides { set, ..Overrides::default() },
            spar_device::Device::Cpu,
        );
        args.listen.allow_host = allow_host.to_vec();
        let plan = Plan::new(&args, registry).unwrap();
        let config = plan.run.config.clone();
        let server = Server::start(plan).unwrap();
        Self { client: Client::impatient(server.url()).unwrap(), server, config, dir }
    }

    pub fn restart(self, set: &[&str]) -> Self {
        self.server.shut_down().unwrap();
        Self::start(self.dir, set, &[])
    }

    /// Connects, and sends raw bytes.
    pub fn send(&self, request: &[u8]) -> TcpStream {
        let mut stream = TcpStream::connect(&*self.server.url().addresses().unwrap()).unwrap();
        // The server may answer and hang up before it has been sent everything.
        let _ = stream.write_all(request);
        stream
    }

    /// Whatever comes back until the server hangs up.
    pub fn raw(&self, request: &[u8]) -> String {
        rest_of(self.send(request))
    }

    /// A request with no body. `headers` are whole lines.
    pub fn ask(&self, line: &str, headers: &str) -> String {
        self.raw(format!("{line} HTTP/1.1\r\nconnection: close\r\n{headers}\r\n").as_bytes())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn files(&self, folder: &str) -> usize {
        fs::read_dir(self.path(folder)).unwrap().count()
    }

    pub fn status(&self) -> Status {
        self.client.get("status").unwrap()
    }

    pub fn assert_whole(&self) {
        assert_eq!(
            RunReader::open(self.dir.path()).unwrap().audit(&Registry::builtin()).unwrap().problems,
            [""; 0]
        );
    }

    pub fn join(&self, role: Role) -> WorkerId {
        self.client.post::<Welcome>("workers", &Hello::new(role, "cpu")).unwrap().worker
    }

    pub fn directive(&self, worker: WorkerId) -> Directive {
        self.client.post(&format!("workers/{worker}/heartbeat"), &Work::default()).unwrap()
    }

    pub fn upload(&self, worker: WorkerId, games: &[PlayedGame]) -> Result<Stored, ClientError> {
        self.client
            .post_frame(&format!("workers/{worker}/games"), ProtocolVersion::CURRENT.encode_games(games))
    }

    pub fn claim<T: serde::de::DeserializeOwned>(&self, worker: WorkerId, job: Job) -> Option<T> {
        self.client.post(&format!("workers/{worker}/jobs/{job}"), &()).unwrap()
    }

    /// Stores a hundred games, and takes the training lease.
    pub fn trainer(&self) -> (WorkerId, Epoch) {
        let worker = self.join(Role::Optimizer);
        self.upload(worker, &games(0..100)).unwrap();
        (worker, self.claim::<TrainingJob>(worker, Job::Training).unwrap().epoch)
    }

    pub fn model(&self, seed: u64) -> Model {
        Model::random("tictactoe", self.config.shape(rules().geometry), seed)
    }

    pub fn publish_files(
        &self,
        epoch: Epoch,
        parent: u32,
        model: &[u8],
        checkpoint: &[u8],
    ) -> Result<ModelRef, ClientError> {
        let header =
            PublicationHeader { epoch, parent: Generation(parent), report: TrainingReport::default() };
        self.client.post_frame("generations", Publication { header, model, checkpoint }.encode())
    }

    /// Publishes `model(step)`, as trained on one sample a step.
    pub fn publish(&self, epoch: Epoch, parent: u32, step: u64) -> Result<ModelRef, ClientError> {
        self.publish_files(epoch, parent, &self.model(step).to_bytes(), &checkpoint(self.model(step), step))
    }
}

pub fn checkpoint(model: Model, step: u64) -> Vec<u8> {
    Checkpoint::new(model, Progress { step, samples: step, ..Progress::default() }, BTreeMap::new())
        .unwrap()
        .to_bytes()
}
