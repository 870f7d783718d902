//! Joins a server, and runs the gate and the ladder on a thread each.

use std::{panic, thread};

use anyhow::Result;
use spar_api::{Hello, Role};
use spar_memory::Workload;
use spar_search::Registry;
use spar_worker::{Endpoint, Session, Stop};

use crate::{Options, gate, ladder, time_budget::TimeBudget};

/// Gates and rates for a server until its run finishes or `stop` is set.
pub fn run(server: &Endpoint, options: &Options, registry: &Registry, stop: &Stop) -> Result<()> {
    let own = Workload { evaluator: Some(options.inference), ..Workload::idle()? };
    let workload = options.shared_process.clone().unwrap_or(own);
    let hello = Hello::new(Role::Evaluator, &options.inference.device()).with_workload(workload);
    Session::serve(server, hello, registry, stop, |session| evaluate(session, options))
}

/// When either thread ends, it halts the session, and so the other.
fn evaluate(session: &Session, options: &Options) -> Result<()> {
    options.ladder.check(&session.game.rules, &session.halt)?;
    let budget = TimeBudget::new(session);
    thread::scope(|scope| {
        let ladder = thread::Builder::new().name("ladder".into()).spawn_scoped(scope, || {
            let _halt = session.halt.on_drop();
            ladder::work(&budget, options)
        })?;
        let halt = session.halt.on_drop();
        let gated = gate::work(&budget, options);
        drop(halt);
        let rated = ladder.join().unwrap_or_else(|panic| panic::resume_unwind(panic));
        Session::first_cause([gated, rated])
    })
}
