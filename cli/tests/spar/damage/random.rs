//! Seeded random damage: any file deleted, truncated or changed, and any page of the database zeroed.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use rand::{RngExt, seq::IndexedRandom};
use spar_games::GameRecord;
use spar_run::RunReader;
use spar_search::Rng;

use super::{PAGE, QUICK, overwrite, truncate};
use crate::harness::Scratch;

/// A run as it was before any damage.
struct Original {
    scratch: Scratch,
    step: u64,
    games: Vec<GameRecord>,
    /// Each generation's model hash and the files that hold its weights, newest first.
    weights: Vec<(String, Vec<PathBuf>)>,
}

impl Original {
    fn of(scratch: Scratch) -> Self {
        // Reading a database folds its log in, and a killed run must keep that.
        let copy = scratch.copy();
        let rows =
            copy.sql("SELECT model || ' ' || coalesce(checkpoint, '') FROM generations ORDER BY number DESC");
        let weights = rows.iter().map(|row| {
            let (model, checkpoint) = row.split_once(' ').unwrap();
            let files = [
                format!("run/models/{model}.safetensors"),
                format!("run/checkpoints/{checkpoint}.safetensors"),
            ];
            (model.to_owned(), files.map(PathBuf::from).into())
        });
        Self {
            step: copy.stored_status().step,
            games: whole_games(&copy).into_values().collect(),
            weights: weights.collect(),
            scratch,
        }
    }

    fn finished() -> Self {
        Self::of(Scratch::quickly_trained(150))
    }

    /// Its latest transactions are only in SQLite's log.
    fn killed() -> Self {
        let scratch = Scratch::quickly_trained(100);
        let mut training = scratch.spawn("spar train --run run --set stop.steps=0");
        scratch.until("training", |status| status.step > 130);
        // A pause publishes the last steps, so that the kill leaves no checkpoint without its row.
        scratch.succeed("spar control pause");
        scratch.until("the roles to idle", |status| status.rates.samples == 0.0 && status.seconds > 0.0);
        std::thread::sleep(std::time::Duration::from_secs(1));
        training.kill();
        Self::of(scratch)
    }

    /// The newest model that a damaged copy still has in some file.
    fn newest_whole_model(&self, copy: &Scratch) -> &str {
        let is_whole = |file: &PathBuf| {
            let read = |scratch: &Scratch| fs::read(scratch.path("").join(file)).ok();
            read(copy).is_some_and(|bytes| Some(bytes) == read(&self.scratch))
        };
        &self.weights.iter().find(|(_, files)| files.iter().any(is_whole)).unwrap().0
    }
}

/// By index, those that the server would hand to the optimizer.
fn whole_games(scratch: &Scratch) -> BTreeMap<u64, GameRecord> {
    let run = RunReader::open(&scratch.path("run")).unwrap();
    run.games().unwrap().filter_map(Result::ok).map(|game| (game.index, game.record)).collect()
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> =
        entries.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect();
    files.sort();
    files
}

/// Old models are most of a run's files and the least of its risks, so the choice favours the others.
fn choose_file(original: &Original, copy: &Scratch, rng: &mut Rng) -> PathBuf {
    let all = files_in(&copy.path("run"));
    let newest =
        original.weights[..2].iter().flat_map(|(_, files)| files).map(|file| copy.path("").join(file));
    let choices: Vec<PathBuf> = match rng.random_range(0..8) {
        0..3 => vec![copy.path("run/run.sqlite")],
        3..5 => all
            .iter()
            .filter(|path| path.extension().is_none_or(|end| end != "safetensors"))
            .cloned()
            .collect(),
        5..7 => newest.collect(),
        _ => Vec::new(),
    };
    choices.choose(rng).filter(|path| path.exists()).unwrap_or_else(|| all.choose(rng).unwrap()).clone()
}

/// Most pages hold games, so half of the choices fall among the first, where every table has its root.
fn choose_page(len: u64, rng: &mut Rng) -> u64 {
    let pages = len.div_ceil(PAGE).max(1);
    let among = if rng.random() { pages } else { pages.min(32) };
    rng.random_range(0..among)
}

/// Returns what it did.
fn damage(original: &Original, copy: &Scratch, rng: &mut Rng) -> String {
    let database = copy.path("run/run.sqlite");
    if database.exists() && rng.random_bool(0.3) {
        let page = choose_page(database.metadata().unwrap().len(), rng);
        overwrite(&database, page * PAGE, &[0; PAGE as usize]);
        return format!("zeroed page {}", page + 1);
    }
    let path = choose_file(original, copy, rng);
    let mut bytes = fs::read(&path).unwrap();
    let name = path.strip_prefix(copy.path("run")).unwrap().display();
    // A page's unused middle is zeros, and changing those would test nothing.
    let start = if path == database { (PAGE * choose_page(bytes.len() as u64, rng)) as usize } else { 0 };
    let end = if path == database { bytes.len().min(start + PAGE as usize) } else { bytes.len() };
    let used: Vec<usize> = (start..end).filter(|&at| bytes[at] != 0).collect();
    let at = used.choose(rng).copied();
    match (rng.random_range(0..6), at) {
        (0, _) | (_, None) => {
            fs::remove_file(&path).unwrap();
            format!("deleted {name}")
        }
        (1, Some(at)) => {
            truncate(&path, at as u64);
            format!("truncated {name} to {at}")
        }
        (2, Some(at)) => {
            for byte in bytes.iter_mut().skip(at).take(64) {
                *byte = rng.random();
            }
            fs::write(&path, bytes).unwrap();
            format!("scrambled {name} from {at}")
        }
        (_, Some(at)) => {
            let bit = rng.random_range(0..8);
            overwrite(&path, at as u64, &[bytes[at] ^ 1 << bit]);
            format!("flipped bit {bit} of {name} at {at}")
        }
    }
}

/// Returns whether it needed `spar repair`.
fn trial(original: &Original, seed: u64) -> bool {
    let mut rng = spar_search::seeded(&[seed]);
    let copy = original.scratch.copy();
    let count = *[1, 1, 1, 2, 3].choose(&mut rng).unwrap();
    let done: Vec<String> = (0..count).map(|_| damage(original, &copy, &mut rng)).collect();
    let done = done.join("; ");
    println!("seed {seed}: {done}");
    let expected_model = original.newest_whole_model(&copy);

    // The quick settings again, in case the config is lost. A wait for the exit gives up on a hang.
    let goal = original.step + 10;
    let train = || {
        let mut training = copy.spawn(&format!("spar train --run run {QUICK} --set stop.steps={goal}"));
        (training.exit_code(), training.log())
    };
    let (mut code, mut log) = train();
    let needs_repair = code != Some(0);
    if needs_repair {
        assert!(log.contains("`spar repair --run run`"), "{log}");
        let report = copy.succeed("spar repair --run run");
        assert!(report.contains("is whole again"), "{report}");
        copy.assert_whole();
        (code, log) = train();
    }
    assert_eq!(code, Some(0), "{log}");

    // A changed digit of a setting is an edit like any other. It is announced, and it may end the run early.
    let is_edited = log.lines().any(|line| line.contains(" changes from ") && !line.contains("stop.steps"));
    let run = RunReader::open(&copy.path("run")).unwrap();
    let status = run.stored_status().unwrap();
    assert!(status.step == goal || is_edited, "step {}: {log}", status.step);
    let generations = (0..=status.generation.0).rev().map(spar_api::Generation);
    let mut infos = generations.map(|generation| run.generation(generation).unwrap().unwrap());
    let resumed_from = infos.find(|info| info.step <= original.step).unwrap();
    drop(run);
    assert_eq!(resumed_from.model.to_string(), expected_model, "{log}");

    // If the last games are lost, new ones take their indexes, but only after the generation that it resumed from.
    let last_old = resumed_from.games.min(original.games.len() as u64);
    for (index, game) in whole_games(&copy).range(..=last_old) {
        assert_eq!(*game, original.games[*index as usize - 1], "game {index} has changed");
    }
    copy.succeed("spar repair --run run");
    copy.assert_whole();
    needs_repair
}

fn trials(seeds: std::ops::Range<u64>) {
    let originals = [Original::finished(), Original::killed()];
    let count = seeds.end - seeds.start;
    let repairs = seeds.filter(|&seed| trial(&originals[seed as usize % 2], seed)).count();
    println!("{count} damaged runs resumed, {repairs} of them after spar repair");
}

#[test]
fn a_few_randomly_damaged_runs_resume_from_their_newest_whole_weights() {
    trials(0..12);
}

#[test]
#[ignore = "takes minutes"]
fn three_hundred_randomly_damaged_runs_resume_from_their_newest_whole_weights() {
    let first = std::env::var("SPAR_TEST_SEED").map_or(0, |seed| seed.parse().unwrap());
    trials(first..first + 300);
}
