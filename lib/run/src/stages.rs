//! A run in stages: a directory with a list of stages, and a run of its own for each stage that has begun.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use spar_api::Status;
use spar_config::{ConfigError, Hardware, Source, Stage};
use spar_search::Registry;

use crate::{
    audit::Audit,
    directory::{PartialDir, begun_stages},
    error::Damaged,
    fork::{Fork, ForkedGames, Origin},
    import::Imports,
    plan::{Host, RunPlan},
    reader::RunReader,
    stage_list,
    writer::RunWriter,
};

/// The stages of a run, checked against those that have begun.
pub struct Stages {
    dir: PathBuf,
    list: Vec<Stage>,
}

impl Stages {
    /// The stages that `settings` list, or else those that `dir` keeps. None for a run without stages.
    ///
    /// `config_file` is the file that `settings` came from, and its folder is the base of relative paths in them.
    /// `hardware` is asked only if there are stages.
    pub fn find(
        dir: &Path,
        settings: &Source,
        config_file: Option<&Path>,
        hardware: impl FnOnce() -> Result<Hardware>,
        registry: &Registry,
    ) -> Result<Option<Self>> {
        let saved = match stage_list::is_kept_in(dir).then(|| stage_list::read(dir, registry)) {
            // A list that is given replaces one that is beyond repair.
            Some(Err(error)) if settings.has_stages() && !error.is::<Damaged>() => {
                tracing::warn!("replacing the run's list of stages: {error:#}");
                Some(settings.clone())
            }
            saved => saved.transpose()?,
        };
        let (source, folder) = match &saved {
            _ if settings.has_stages() => (settings, config_file.and_then(Path::parent)),
            Some(saved) if settings.is_empty() => (saved, Some(dir)),
            Some(_) => {
                let problem = format!(
                    "{} holds stages; give settings together with the --config that lists them",
                    dir.display()
                );
                return Err(ConfigError::new("--run", problem).into());
            }
            None => return Ok(None),
        };
        let hardware = hardware()?;
        if saved.is_none() && RunReader::open_if_present(dir)?.is_some() {
            let problem = format!("{} holds a run without stages; choose another", dir.display());
            return Err(ConfigError::new("--run", problem).into());
        }
        let list = source.stages(registry, hardware, folder.unwrap_or(Path::new("")))?;
        let stages = Self { dir: dir.to_owned(), list };
        if let Some(saved) = saved {
            stages.expect_begun_unchanged(&saved.stages(registry, hardware, dir)?)?;
        }
        Ok(Some(stages))
    }

    fn expect_begun_unchanged(&self, earlier: &[Stage]) -> Result<(), ConfigError> {
        for (index, old) in earlier.iter().enumerate() {
            // A stage's time may still change, since that is not part of its run.
            let is_same =
                |new: &Stage| new.name == old.name && new.config == old.config && new.import == old.import;
            if self.dir_of(old).exists() && !self.list.get(index).is_some_and(is_same) {
                let problem = format!(
                    "stage {} has begun, so it must stay as it is here; its own config.toml can be edited",
                    old.name
                );
                return Err(ConfigError::new(&old.origin, problem));
            }
        }
        Ok(())
    }

    /// All of them, in order.
    pub fn list(&self) -> &[Stage] {
        &self.list
    }

    /// The directory of a stage's run, which exists once the stage has begun.
    pub fn dir_of(&self, stage: &Stage) -> PathBuf {
        self.dir.join(&stage.name)
    }

    /// Creates the directory and saves the list in it. Other processes are kept out while the returned file is open.
    pub fn lock_and_save(&self) -> Result<File> {
        fs::create_dir_all(&self.dir).with_context(|| format!("cannot make {}", self.dir.display()))?;
        let lock = stage_list::lock(&self.dir)?;
        PartialDir::remove_leftovers(&self.dir);
        stage_list::write(&self.dir, &self.list)?;
        Ok(lock)
    }
}

/// Makes a stage's run in `dir`, as a fork of the run in `previous` if there is one. The directory appears only once
/// the run has its first model and its games.
pub fn begin_stage(
    stage: &Stage,
    dir: &Path,
    previous: Option<&Path>,
    imports: Option<Imports>,
    host: &Host,
    registry: &Registry,
) -> Result<()> {
    let partial = PartialDir::beside(dir)?;
    let open = |settings: &Source| {
        RunWriter::open(RunPlan::new(partial.path(), settings, host.hardware, None, registry)?, host)
    };
    let mut settings = stage.settings.clone();
    if let Some(previous) = previous {
        let parent = RunReader::open(previous)?;
        let carried = fork_for(stage, &parent, host)?.make(partial.path(), registry)?;
        tracing::info!("stage {} starts {carried}", stage.name);
        settings = Source::default();
    }
    if let Some(imports) = imports {
        let writer = open(&settings)?;
        writer.import(imports.games().map(Ok))?;
        let games = writer.game_count()?;
        writer.close()?;
        // Such a stage plays no games. It trains on all that it has, and ends when its replay-ratio budget is spent.
        let mut offline = Source::default();
        offline.set("import", "stop.games", &games.to_string());
        offline.set("import", "replay.window_share", "1");
        open(&offline)?.close()?;
    } else if previous.is_none() {
        open(&settings)?.close()?;
    }
    partial.finish()
}

/// Chooses the weights and the games that a stage takes from the one before.
fn fork_for<'a>(stage: &'a Stage, parent: &'a RunReader, host: &'a Host) -> Result<Fork<'a>> {
    let Status { generation: newest, games: mut last, .. } = parent.stored_status()?;
    // Usually a stage starts from the champion. It takes the newest weights if time ran out before they were gated,
    // and also in a deterministic run, because the choice of champion depends on timing.
    let takes_newest = stage.config.deterministic || parent.is_ungated()?;
    // Whether any games were stored after the newest weights depends on timing too.
    if stage.config.deterministic
        && let Some(info) = parent.generation(newest)?
    {
        last = info.games;
    }
    let keeps_games = stage.keep_games && parent.config().game == stage.config.game;
    Ok(Fork {
        origin: Origin::of_run(parent, takes_newest.then_some(newest))?,
        settings: &stage.settings,
        games: keeps_games.then_some(ForkedGames { run: parent, last }),
        host,
    })
}

/// Backs up a run, or a list of stages with every stage that has begun. Returns the audit of the latest run.
pub fn copy_run(from: &Path, to: &Path, registry: &Registry) -> Result<Audit> {
    if !stage_list::is_kept_in(from) {
        return RunReader::open(from)?.copy_to(to, registry);
    }
    let stages = begun_stages(from);
    ensure!(!stages.is_empty(), "no stage has begun");
    let partial = PartialDir::beside(to)?;
    stage_list::copy(from, partial.path(), registry)?;
    let mut audit = Audit::default();
    for stage in stages {
        let copy = partial.path().join(stage.strip_prefix(from)?);
        audit = RunReader::open(&stage)?.copy_to(&copy, registry)?;
    }
    partial.finish()?;
    Ok(audit)
}
