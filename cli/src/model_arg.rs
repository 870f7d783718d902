//! The `MODEL` argument: a run's champion, one of its generations, or a file.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use spar_model::Model;
use spar_protocol::api::Generation;
use spar_search::{GameKind, Registry};
use spar_server::RunReader;

/// Above the largest network that a config allows.
const MAX_BYTES: u64 = 2 << 30;

/// Loads the model, and finds its game.
pub fn load(name: &Path, registry: &Registry) -> Result<(Model, GameKind)> {
    let load = || {
        let model = match generation_of(name) {
            _ if name.is_dir() => RunReader::open(name)?.model(None)?,
            Some((dir, generation)) if !name.exists() => RunReader::open(&dir)?.model(Some(generation))?,
            _ => read_file(name)?,
        };
        let game = registry.get(model.game())?;
        model.expect_game(game.rules.name, game.rules.geometry)?;
        anyhow::Ok((model, game))
    };
    load().with_context(|| format!("cannot use {} as a model", name.display()))
}

fn generation_of(name: &Path) -> Option<(PathBuf, Generation)> {
    let (dir, number) = name.to_str()?.rsplit_once('@')?;
    Some((dir.into(), Generation(number.parse().ok()?)))
}

fn read_file(path: &Path) -> Result<Model> {
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    let metadata = file.metadata()?;
    ensure!(metadata.is_file() && metadata.len() <= MAX_BYTES, "it is not a plain file of at most 2 GiB");
    file.take(MAX_BYTES).read_to_end(&mut bytes)?;
    Ok(Model::from_bytes(&bytes)?)
}
