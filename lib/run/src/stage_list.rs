//! The list of stages that a run's directory keeps, in two copies so that damage to one loses nothing.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};
use spar_config::{FORMAT_VERSION, Hardware, Source, Stage};
use spar_files::write_whole;
use spar_search::Registry;

use crate::{
    backup::copy_code,
    directory::{STAGES_COPY, STAGES_FILE, begun_stages, new_quarantine, set_aside},
    error::Damaged,
};

/// Whether `dir` holds stages rather than a single run.
pub fn is_kept_in(dir: &Path) -> bool {
    [STAGES_FILE, STAGES_COPY].iter().any(|name| dir.join(name).exists())
}

/// Keeps other processes from training or repairing the stages, for as long as the returned file is open.
pub fn lock(dir: &Path) -> Result<File> {
    let lock = File::open(dir).with_context(|| format!("cannot open {}", dir.display()))?;
    lock.try_lock().map_err(|_| anyhow!("the stages of {} are being trained already", dir.display()))?;
    Ok(lock)
}

/// Holds a folder for each stage whose game or network is written in Python, like the one in a run. The list names only
/// their classes, and a stage that has not begun has no run to remember where those are.
const CODE: &str = ".python";

fn code_folders(dir: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir.join(CODE)).into_iter().flatten();
    entries.flatten().map(|entry| entry.path()).collect()
}

pub(crate) fn write(dir: &Path, stages: &[Stage]) -> Result<()> {
    if let Some(python) = spar_interpreter::get() {
        for Stage { name, config, .. } in stages {
            python.remember(&dir.join(CODE).join(name), &config.game, &config.network.module)?;
        }
    }
    let tables: Vec<String> = stages.iter().map(Stage::to_toml).collect();
    write_both(dir, format!("format = {FORMAT_VERSION}\n\n{}", tables.join("\n")).as_bytes())
}

fn write_both(dir: &Path, bytes: &[u8]) -> Result<()> {
    // An old copy beside a new list could seem to have stages that the list has lost, so a kill must not leave one.
    let copy = dir.join(STAGES_COPY);
    if copy.exists() && dir.join(STAGES_FILE).exists() {
        fs::remove_file(&copy).with_context(|| format!("cannot replace {}", copy.display()))?;
    }
    write_whole(&dir.join(STAGES_FILE), bytes)?;
    write_whole(&copy, bytes)
}

/// One of the two files, and its number of stages. It must name every stage that has begun.
fn read_file(dir: &Path, name: &str, registry: &Registry) -> Result<(Source, usize)> {
    let source = Source::file(&dir.join(name))?;
    let stages = source.stages(registry, Hardware::Cpu, dir)?;
    ensure!(!stages.is_empty(), "{name} lists no stage");
    for begun in begun_stages(dir) {
        let is_listed = stages.iter().any(|stage| begun.ends_with(&stage.name));
        ensure!(is_listed, "{name} does not list {}, which has begun", begun.display());
    }
    Ok((source, stages.len()))
}

/// The list, which the user may have edited. Fails if it is damaged.
pub fn read(dir: &Path, registry: &Registry) -> Result<Source> {
    if let Some(python) = spar_interpreter::get() {
        code_folders(dir).iter().for_each(|folder| python.recall(folder));
    }
    let listed = read_file(dir, STAGES_FILE, registry);
    // Without a copy there is nothing to repair it from, and its own error says what to correct.
    let Ok((_, copied)) = read_file(dir, STAGES_COPY, registry) else { return Ok(listed?.0) };
    let problem = match listed {
        Ok((source, count)) if count >= copied => return Ok(source),
        Ok((_, count)) => format!(
            "{STAGES_FILE} lists {count} stages and {STAGES_COPY} lists {copied} (if you took them out, delete {STAGES_COPY})"
        ),
        Err(error) => error.to_string(),
    };
    Err(Damaged::new(dir, problem).into())
}

/// Puts the copy in place of a list that is not whole. Returns a note on that, which says where the damaged one is.
pub fn repair(dir: &Path, registry: &Registry) -> Result<Option<String>> {
    match read(dir, registry) {
        Ok(_) => return Ok(None),
        Err(error) if !error.is::<Damaged>() => {
            return Err(error.context(
                "no whole list of stages is left; correct it, or give it to spar train as --config",
            ));
        }
        Err(_) => {}
    }
    let list = dir.join(STAGES_FILE);
    let mut note = format!("{STAGES_FILE} is back from its copy.");
    if list.exists() {
        let quarantine = new_quarantine(dir);
        set_aside(&list, &quarantine)?;
        note += &format!(" The damaged one is in {}.", quarantine.display());
    }
    write_both(dir, &fs::read(dir.join(STAGES_COPY))?)?;
    Ok(Some(note))
}

/// Copies the list into a backup. Fails if it is damaged.
pub(crate) fn copy(from: &Path, to: &Path, registry: &Registry) -> Result<()> {
    read(from, registry)?;
    for folder in code_folders(from) {
        copy_code(&folder, &to.join(folder.strip_prefix(from)?))?;
    }
    write_both(to, &fs::read(from.join(STAGES_FILE))?)
}
