//! Runs a list of stages. Each is a run in a folder of its own, and the list is kept beside them.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use spar_protocol::{
    api::Status,
    config::{ConfigError, Overrides, Source, Stage},
};
use spar_search::Registry;
use spar_server::{Damaged, PartialDir, Plan, RunReader, Server, ServerArgs};

use crate::{
    fork::{Fork, Origin},
    import::Imports,
    stage_list,
    train::{AfterStop, Trainer},
};

pub struct Stages {
    dir: PathBuf,
    list: Vec<Stage>,
}

impl Stages {
    /// Those that the settings list, or else those that the run's directory has.
    pub fn find(args: &ServerArgs, settings: &Source, registry: &Registry) -> Result<Option<Self>> {
        let game = settings.shared().game(registry)?;
        let dir = args.run.clone().unwrap_or_else(|| Path::new("runs").join(game));
        let saved = match stage_list::is_kept_in(&dir).then(|| stage_list::read(&dir, registry)) {
            // The list that is given takes the place of one that is beyond repair.
            Some(Err(error)) if settings.has_stages() && !error.is::<Damaged>() => {
                tracing::warn!("replacing the run's list of stages: {error:#}");
                Some(settings.clone())
            }
            saved => saved.transpose()?,
        };
        let (source, folder) = match &saved {
            _ if settings.has_stages() => {
                (settings.clone(), args.overrides.config.as_deref().and_then(Path::parent))
            }
            Some(saved) if settings.is_empty() => (saved.clone(), Some(dir.as_path())),
            Some(_) => {
                let problem = format!(
                    "{} holds stages; give settings together with the --config that lists them",
                    dir.display()
                );
                return Err(ConfigError::new("--run", problem).into());
            }
            None => return Ok(None),
        };
        if args.time.is_some() {
            return Err(ConfigError::new("--time", "give each stage a time of its own").into());
        }
        if saved.is_none() && RunReader::open_if_present(&dir)?.is_some() {
            return Err(ConfigError::new(
                "--run",
                format!("{} holds a run without stages; choose another", dir.display()),
            )
            .into());
        }
        let hardware = args.processors()?.hardware();
        let list = source.stages(registry, hardware, folder.unwrap_or(Path::new("")))?;
        let earlier =
            saved.map(|saved| saved.stages(registry, hardware, &dir)).transpose()?.unwrap_or_default();
        for (index, begun) in earlier.iter().enumerate().filter(|(_, stage)| dir.join(&stage.name).exists()) {
            // Its time may still change, since that is not part of its run.
            if list.get(index).is_none_or(|stage| {
                (&stage.name, &stage.config, &stage.import) != (&begun.name, &begun.config, &begun.import)
            }) {
                let problem = format!(
                    "stage {} has begun, so it must stay as it is here; its own config.toml can be edited",
                    begun.name
                );
                return Err(ConfigError::new(&begun.origin, problem).into());
            }
        }
        Ok(Some(Self { dir, list }))
    }

    pub fn run(&self, trainer: &Trainer<'_>) -> Result<()> {
        let mut imports = Vec::new();
        for stage in &self.list {
            let part = format!("stage {}", stage.name);
            trainer.check(&stage.config).map_err(|error| error.within(&part))?;
            trainer.expect_memory(&self.dir.join(&stage.name), &stage.config, &part)?;
            let is_wanted = !stage.import.is_empty() && !self.dir.join(&stage.name).exists();
            let rules = trainer.registry.get(&stage.config.game)?.rules;
            imports.push(is_wanted.then(|| Imports::of(&stage.import, rules)).transpose().context(part)?);
        }
        if trainer.args.dry_run {
            return self.print();
        }
        fs::create_dir_all(&self.dir).with_context(|| format!("cannot make {}", self.dir.display()))?;
        let _lock = stage_list::lock(&self.dir)?;
        PartialDir::remove_leftovers(&self.dir);
        stage_list::write(&self.dir, &self.list)?;

        // A stage begins only once the one before has finished, so those before the latest need not even be whole.
        let latest = self.list.iter().rposition(|stage| self.dir.join(&stage.name).exists()).unwrap_or(0);
        let mut before: Option<PathBuf> = None;
        for (stage, import) in self.list.iter().zip(imports).skip(latest) {
            let (dir, failed) = (self.dir.join(&stage.name), || format!("stage {} failed", stage.name));
            if !dir.exists() && !trainer.stop.is_set() {
                begin(stage, &dir, before.as_deref(), import, trainer).with_context(failed)?;
            }
            if !trainer
                .complete(&dir, &stage.settings, stage.time, AfterStop::IsComplete, &mut io::stdout())
                .with_context(failed)?
            {
                break;
            }
            tracing::info!("stage {} is finished", stage.name);
            before = Some(dir);
        }
        Ok(())
    }

    fn print(&self) -> Result<()> {
        let mut out = io::stdout().lock();
        for stage in &self.list {
            let status = RunReader::open_if_present(&self.dir.join(&stage.name))?
                .map(|run| run.status())
                .transpose()?;
            let state = status
                .map_or("not begun".into(), |status| format!("{} at step {}", status.state, status.step));
            let (game, network) = (&stage.config.game, &stage.config.network);
            writeln!(
                out,
                "# stage {}: {game}, at least {}x{}; {state}\n{}",
                stage.name,
                network.blocks,
                network.channels,
                stage.to_toml()
            )?;
        }
        Ok(())
    }
}

/// Makes a stage's run, which gets its name only once it has its first model and its games.
fn begin(
    stage: &Stage,
    dir: &Path,
    before: Option<&Path>,
    import: Option<Imports>,
    trainer: &Trainer<'_>,
) -> Result<()> {
    let (partial, device) = (PartialDir::beside(dir)?, trainer.args.server.device[0]);
    let (made, mut settings) = (partial.path().to_owned(), stage.settings.clone());
    if let Some(parent) = before.map(RunReader::open).transpose()? {
        let with_games = stage.keep_games && parent.config().game == stage.config.game;
        // Last weights that the time did not suffice to gate would otherwise be lost; and who is champion is a
        // matter of timing.
        let Status { generation: newest, games, .. } = parent.status()?;
        let generation = (stage.config.deterministic || parent.is_ungated()?).then_some(newest);
        // So is whether any games came after those weights.
        let games = parent
            .generation(newest)?
            .filter(|_| stage.config.deterministic)
            .map_or(games, |info| info.games);
        let origin = Origin::of_run(&parent, generation)?;
        let fork =
            Fork { origin, settings: &settings, games: with_games.then_some((&parent, games)), device };
        tracing::info!("stage {} starts {}", stage.name, fork.make(&made, trainer.registry)?);
        settings = Source::default();
    }
    let args = ServerArgs::private(&made, Overrides::default(), device);
    let serve = |settings: &Source| {
        Server::start_for_writing(Plan::with_settings(&args, settings, trainer.registry)?)
    };
    if before.is_none() || import.is_some() {
        let server = serve(&settings)?;
        let sent = import.as_ref().map(|import| import.send(server.url())).transpose();
        let status = server.status()?;
        server.shut_down().and(sent)?;
        if import.is_some() {
            // It trains on these games alone and on all of them, and ends when it has, unless a limit comes first.
            let mut all = Source::default();
            all.set("import", "stop.games", &status.games.to_string());
            all.set("import", "replay.window_share", "1");
            serve(&all)?.shut_down()?;
        }
    }
    partial.finish()
}
