//! A comparison as a table.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use anyhow::Result;
use spar_rating::Estimate;

use super::{Compared, Comparison, Sample, page};
use crate::{commands::status::interval, files, terminal::progress};

/// The heading of [`model_cells`].
const MODEL_COLUMNS: [&str; 5] = ["generation", "time", "games", "network", "self-play sims"];

fn model_cells(sample: &Sample) -> [String; 5] {
    [
        sample.generation.to_string(),
        progress::clock(sample.seconds),
        sample.games.to_string(),
        sample.network.clone(),
        sample.selfplay_simulations.to_string(),
    ]
}

fn score_cell(score: Option<Estimate>) -> String {
    if score.is_some() { interval(score, 2) } else { String::new() }
}

impl Comparison {
    /// The heading, and a row for each run, or for each model of a single run.
    pub(super) fn rows(&self) -> Vec<Vec<String>> {
        self.single_run().map_or_else(|| self.run_rows(), |run| self.history_rows(run))
    }

    fn run_rows(&self) -> Vec<Vec<String>> {
        let mut heading = vec!["run".to_owned()];
        heading.extend(self.keys.iter().cloned());
        heading.extend(MODEL_COLUMNS.map(String::from));
        heading.push(self.measure().into());
        heading.extend(self.is_for_one.then(|| "above the first".into()));
        heading.push("score against the first".into());

        let mut rows = vec![heading];
        for (index, run) in self.runs.iter().enumerate() {
            let mut row = vec![run.name.escape_debug().to_string()];
            row.extend(run.settings.iter().cloned());
            row.extend(model_cells(run.last()));
            let strength = self.measure_cell(self.strength(run.last()));
            match (self.is_for_one, index) {
                (true, 0) => row.extend([strength, String::new()]),
                (true, _) => row.extend([strength, self.measure_cell(run.return_difference)]),
                (false, 0) => row.push("0".into()),
                (false, _) => row.push(strength),
            }
            row.push(score_cell(run.score));
            rows.push(row);
        }
        rows
    }

    /// The heading, and a row for each of a run's models with the gain from it to the last.
    pub(super) fn history_rows(&self, run: &Compared) -> Vec<Vec<String>> {
        let last = run.last().generation;
        let has_scores = self.single_run().is_some();
        let mut heading = MODEL_COLUMNS.map(String::from).to_vec();
        if self.is_for_one {
            heading.extend([self.measure().into(), format!("gain to generation {last}")]);
        } else {
            heading.push(format!("Elo gain to generation {last}"));
        }
        heading.extend(has_scores.then(|| format!("score of generation {last}")));

        let mut rows = vec![heading];
        for sample in &run.samples {
            let mut row = model_cells(sample).to_vec();
            row.extend(self.is_for_one.then(|| self.measure_cell(sample.mean_return)));
            let gain = if self.is_for_one { sample.return_gain } else { sample.elo_gain };
            row.push(if sample.generation == last { String::new() } else { self.measure_cell(gain) });
            row.extend(has_scores.then(|| score_cell(sample.score_of_last)));
            rows.push(row);
        }
        rows
    }

    fn measure_cell(&self, estimate: Option<Estimate>) -> String {
        interval(estimate, self.decimals(estimate.map_or(0.0, |known| known.value)))
    }

    pub(super) fn method(&self) -> String {
        format!(
            "Each score is over {} games, at {} simulations a move. Intervals are 95%.",
            self.games, self.simulations
        )
    }

    pub fn report(&self, page: Option<&PathBuf>, json: bool) -> Result<()> {
        let mut out = io::stdout().lock();
        if json {
            writeln!(out, "{}", serde_json::to_string(self)?)?;
        } else {
            print_table(&mut out, &self.rows())?;
            writeln!(out, "{}", self.method())?;
        }
        if let Some(path) = page {
            files::write(Some(path), |out| Ok(out.write_all(page::html(self).as_bytes())?))?;
        }
        Ok(())
    }
}

pub fn print_table(out: &mut impl Write, rows: &[Vec<String>]) -> io::Result<()> {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    for row in rows {
        let cells: Vec<String> =
            row.iter().enumerate().map(|(column, cell)| format!("{cell:0$}", width(column))).collect();
        writeln!(out, "{}", cells.join("  ").trim_end())?;
    }
    Ok(())
}
