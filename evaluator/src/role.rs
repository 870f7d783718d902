//! The evaluator's two threads, and the share of the machine that each may take.

use std::{
    panic, thread,
    time::{Duration, Instant},
};

use anyhow::Result;
use parking_lot::Mutex;
use spar_games::Rules;
use spar_protocol::{
    Cores, Endpoint, InferenceSite, Session, Stop,
    api::{Hello, Role, RunState},
    config::ConfigError,
};
use spar_search::{Baseline, Registry};

use crate::{
    gate, ladder,
    players::{OutsideEngine, PlayerKind, PlayerSpec},
};

/// The ladder's outside engines. Their commands come from this host's flags, never from a server.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct LadderArgs {
    /// An outside engine to rate champions against, as NAME=gtp:COMMAND or NAME=nboard:DEPTH:COMMAND; may be repeated
    #[arg(long = "opponent", value_name = "PLAYER", value_parser = parse_opponent)]
    pub opponents: Vec<(String, OutsideEngine)>,
}

fn parse_opponent(text: &str) -> Result<(String, OutsideEngine), String> {
    match text.parse()? {
        PlayerSpec { name, .. } if name.parse::<Baseline>().is_ok() => {
            Err(format!("{name} is a baseline's name"))
        }
        PlayerSpec { name, kind: PlayerKind::Outside(engine) }
            if spar_protocol::api::is_player_name(&name) =>
        {
            Ok((name, engine))
        }
        _ => {
            Err("expected NAME=gtp:COMMAND or NAME=nboard:DEPTH:COMMAND; baselines go in ladder.baselines"
                .into())
        }
    }
}

impl LadderArgs {
    /// Whether a value of `stop.opponent` can be met here.
    pub fn knows(&self, opponent: &str) -> bool {
        opponent.is_empty()
            || opponent.parse::<Baseline>().is_ok()
            || self.opponents.iter().any(|(name, _)| name == opponent)
    }

    /// Starts each engine once, so that a wrong command fails now and is not rated as a string of forfeits.
    pub fn check(&self, rules: &Rules, stop: &Stop) -> Result<()> {
        for (index, (name, engine)) in self.opponents.iter().enumerate() {
            if self.opponents[..index].iter().any(|(earlier, _)| earlier == name) {
                return Err(ConfigError::new(
                    "--opponent",
                    format!("two engines are called {name}; name them NAME=..."),
                )
                .into());
            }
            engine.check(name, rules, &|| stop.is_set())?;
        }
        Ok(())
    }
}

/// The facts of the host. Everything else comes from the server.
#[derive(Clone, Debug)]
pub struct Options {
    /// One is borrowed during each match, and one during each round of the ladder.
    pub cores: Cores,
    /// Where the gate's networks run. The ladder's always run on this CPU.
    pub inference: InferenceSite,
    /// Outside engines.
    pub ladder: LadderArgs,
}

/// Gates and rates for a server until its run finishes or `stop` is set.
pub fn run(server: &Endpoint, options: &Options, registry: &Registry, stop: &Stop) -> Result<()> {
    Session::serve(
        server,
        Hello::new(Role::Evaluator, &options.inference.device()),
        registry,
        stop,
        |session| {
            options.ladder.check(&session.game.rules, &session.halt)?;
            let pace = Pace { session, closing_seconds: Mutex::default() };
            thread::scope(|scope| {
                let ladder = thread::Builder::new().name("ladder".into()).spawn_scoped(scope, || {
                    let _halt = session.halt.on_drop();
                    ladder::work(&pace, options)
                })?;
                let halt = session.halt.on_drop();
                let gated = gate::work(&pace, options);
                drop(halt);
                Session::first_cause([
                    gated,
                    ladder.join().unwrap_or_else(|panic| panic::resume_unwind(panic)),
                ])
            })
        },
    )
}

/// The two kinds of work.
#[derive(Clone, Copy)]
pub(crate) enum Duty {
    Gate,
    Ladder,
}

/// Keeps work within its share of the time, and within the run's `--time`.
pub(crate) struct Pace<'a> {
    pub session: &'a Session,
    /// By [`Duty`].
    closing_seconds: Mutex<[f64; 2]>,
}

impl Pace<'_> {
    /// Whether to report what there is, so that it still gets there before the run ends.
    pub fn is_last_call(&self) -> bool {
        self.session.directive().seconds_left.is_some_and(|left| left < 0.4)
    }

    /// Asks for this long after training ends.
    pub fn reserve(&self, duty: Duty, time: Duration) {
        let mut seconds = self.closing_seconds.lock();
        seconds[duty as usize] = time.as_secs_f64();
        self.session.count(|work| work.closing_seconds = seconds.iter().sum());
    }

    /// Rests so that `busy` is `share` of the whole. The last weights do not wait for a rest to end.
    pub fn rest(&self, busy: Duration, share: f64) {
        let (start, rest) = (Instant::now(), busy.mul_f64(1.0 / share - 1.0));
        while start.elapsed() < rest && self.session.directive().state == RunState::Running {
            if self.session.halt.sleep(Duration::from_millis(20)) {
                return;
            }
        }
    }
}
