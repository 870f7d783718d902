//! The evaluator's two threads.

use std::{panic, thread};

use anyhow::Result;
use spar_protocol::{
    Cores, Endpoint, InferenceSite, Session, Stop,
    api::{Hello, Role},
    memory::Workload,
};
use spar_search::Registry;

use crate::{LadderArgs, gate, ladder, pace::Pace};

/// The facts of the host. Everything else comes from the server.
#[derive(Clone, Debug)]
pub struct Options {
    /// One is borrowed during each match, and one during each round of the ladder.
    pub cores: Cores,
    /// Where the networks of the gate and the ladder run.
    pub inference: InferenceSite,
    /// Outside engines.
    pub ladder: LadderArgs,
    /// All that the process holds, if it has other roles too.
    pub shared_process: Option<Workload>,
}

/// Gates and rates for a server until its run finishes or `stop` is set.
pub fn run(server: &Endpoint, options: &Options, registry: &Registry, stop: &Stop) -> Result<()> {
    let own = Workload { evaluator: Some(options.inference), ..Workload::idle()? };
    let workload = options.shared_process.clone().unwrap_or(own);
    Session::serve(
        server,
        Hello::new(Role::Evaluator, &options.inference.device()).with_workload(workload),
        registry,
        stop,
        |session| {
            options.ladder.check(&session.game.rules, &session.halt)?;
            let pace = Pace::new(session);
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
