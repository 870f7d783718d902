//! Recovers a damaged run's settings. The database and `config.toml` each hold a copy, and a copy is trusted only
//! if it fits the stored weights.

use anyhow::{Context, Result};
use spar_config::{Config, Hardware, Source};
use spar_files::write_whole;
use spar_model::Model;
use spar_search::Registry;

use crate::directory::{Folder, RunDir, set_aside};

/// Weights that are whole, and as new as can be told without the database.
fn any_model(dir: &RunDir) -> Option<Model> {
    let checkpoints = dir.list(Folder::Checkpoints).into_iter().filter_map(|hash| dir.checkpoint(hash).ok());
    let newest = checkpoints.max_by_key(|checkpoint| checkpoint.progress().step);
    let any = || dir.list(Folder::Models).into_iter().find_map(|hash| dir.model(hash).ok());
    newest.map(|checkpoint| checkpoint.model().clone()).or_else(any)
}

/// The first of the `stored` configs that is valid and suits the run's weights, or else that of `config.toml`, or
/// else the defaults for those weights.
pub(super) fn choose(dir: &RunDir, stored: Vec<Config>, registry: &Registry) -> Result<Config> {
    let model = any_model(dir);
    let suits = |config: &Config| {
        let fits =
            |model: &Model| model.expect_within(&config.game, config.shape_bound(model.shape().geometry));
        model.as_ref().is_none_or(|model| fits(model).is_ok())
    };
    let stored = stored.iter().map(|config| Source::of_config(config, "the run's config"));
    let sources = stored.chain(Source::file(&dir.config()).ok());
    let mut valid = sources.filter_map(|source| source.resolve(registry, Hardware::Cpu).ok());
    if let Some(config) = valid.find(suits) {
        return Ok(config);
    }
    let model =
        model.context("neither a config nor any weights are left; restore a backup with `spar restore`")?;
    Ok(Source::for_model(&model).resolve(registry, Hardware::Cpu)?)
}

/// Writes `config.toml` again if a start would refuse it, or it is missing. Returns what was wrong with it.
pub(super) fn mend_file(
    dir: &RunDir,
    config: &Config,
    registry: &Registry,
    quarantine: &std::path::Path,
) -> Result<Option<String>> {
    let edited = Source::file(&dir.config()).and_then(|file| config.overlaid(&file, registry));
    let problem = match edited {
        Err(error) => error.to_string(),
        Ok(edited) => match config.differences(&edited).into_iter().find(|(key, ..)| Config::is_fixed(key)) {
            Some((key, old, new)) => format!("it changed {key} from {old} to {new}"),
            None => return Ok(None),
        },
    };
    set_aside(&dir.config(), quarantine)?;
    write_whole(&dir.config(), config.to_toml().as_bytes())?;
    Ok(Some(format!("config.toml was written again from the database: {problem}.")))
}
