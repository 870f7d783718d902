//! `spar games import`.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use anyhow::{Result, ensure};
use spar_api::{ProtocolVersion, Stored};
use spar_run::{Imports, RunReader, RunWriter, in_batches};
use spar_search::Registry;
use spar_server::{Plan, ServerArgs, running_server};
use spar_worker::{Client, Endpoint, Token};

use crate::files;

fn upload(imports: &Imports, server: &Endpoint) -> Result<Stored> {
    let client = Client::impatient(server)?;
    in_batches(imports.games().map(Ok), |batch| {
        let mut total = Stored { stored: 0, repeated: 0 };
        for upload in ProtocolVersion::CURRENT.encode_uploads(batch) {
            let reply: Stored = client.post_frame("imports", upload.frame)?;
            total.stored += reply.stored;
            total.repeated += reply.repeated;
        }
        Ok(total)
    })
}

pub fn run(paths: &[PathBuf], token: Option<Token>, args: &ServerArgs, registry: &Registry) -> Result<()> {
    let Plan { run: plan, processors, .. } = Plan::new(args, registry)?;
    // Every file is read before anything is stored, so that a wrong one changes nothing.
    let imports = Imports::read(paths, plan.game.rules, |path, rules| {
        files::read_games(path, rules, files::ChosenBy::Flag)
    })?;
    let server = match RunReader::open_if_present(&plan.dir)? {
        Some(run) => running_server(&run)?,
        None => None,
    };
    // A run has one writer at a time, so while it has a server, the games go through that.
    let total = if let Some(server) = server {
        let is_same_config = plan.previous.as_ref() == Some(&plan.config);
        ensure!(is_same_config, "the run's settings cannot change while its server runs");
        let token = token.or_else(|| server.token().cloned());
        upload(&imports, &server.with_token(token))?
    } else {
        let writer = RunWriter::open(plan, &processors.host())?;
        let stored = writer.import(imports.games().map(Ok));
        writer.close()?;
        stored?
    };
    tracing::info!(
        "training draws from the newest positions; for all of these, set replay.min_positions={}",
        imports.positions()
    );
    Ok(writeln!(io::stdout(), "imported {} games; {} were there already", total.stored, total.repeated)?)
}
