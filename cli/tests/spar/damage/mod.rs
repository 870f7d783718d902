//! Runs whose files have been damaged: they go on, or say how to, and that advice works.

mod commands;
mod database;
mod random;
mod weights;

use std::{
    fs::{self, File},
    os::unix::fs::FileExt,
    path::Path,
};

use crate::harness::{Output, Scratch};

const PAGE: u64 = 4096;
/// A run that starts, gates and rates within a second or so.
const QUICK: &str = "--game tictactoe --set ladder={pairs=2,exam_positions=0,time_share=1} \
                     --set gate={max_pairs=4,time_share=1} --set training.batch_size=32";
const NEWEST_MODEL: &str = "SELECT 'models/' || model FROM generations ORDER BY number DESC";
const NEWEST_CHECKPOINT: &str = "SELECT 'checkpoints/' || checkpoint FROM generations ORDER BY number DESC";

fn truncate(path: &Path, len: u64) {
    File::options().write(true).open(path).unwrap().set_len(len).unwrap();
}

fn overwrite(path: &Path, offset: u64, bytes: &[u8]) {
    File::options().write(true).open(path).unwrap().write_all_at(bytes, offset).unwrap();
}

impl Scratch {
    fn quickly_trained(steps: u64) -> Self {
        let scratch = Self::new();
        scratch.succeed(&format!("spar train --run run {QUICK} --set stop.steps={steps}"));
        scratch
    }

    fn number(&self, sql: &'static str) -> u64 {
        self.sql(sql)[0].parse().unwrap()
    }

    /// Zeroes the page of the database whose number a query gives.
    fn zero_page(&self, sql: &'static str) {
        let page = self.number(sql);
        overwrite(&self.path("run/run.sqlite"), (page - 1) * PAGE, &[0; PAGE as usize]);
    }

    fn try_to_train(&self, steps: u64) -> Output {
        self.run_with_input(&format!("spar train --run run --set stop.steps={steps}"), b"")
    }

    /// Trains to a step, and returns the log.
    fn train_to(&self, steps: u64) -> String {
        let output = self.try_to_train(steps);
        assert_eq!((output.code, self.stored_status().step), (0, steps), "{}", output.stderr);
        output.stderr
    }

    /// Runs a command that must fail with `words`, and then the repair that its error names. Returns the report.
    fn follow_advice(&self, line: &str, words: &str) -> String {
        let output = self.run_with_input(line, b"");
        assert!(output.code != 0 && output.stderr.contains(words), "{line}: {}", output.stderr);
        let advice = output.stderr.rsplit('`').find(|quoted| quoted.starts_with("spar repair"));
        let report = self.succeed(advice.expect(&output.stderr));
        self.assert_whole();
        report
    }

    fn assert_whole(&self) {
        assert!(self.succeed("spar check --run run").starts_with("whole"));
    }

    fn names_in(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
    }
}
