//! A comparison as a table.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use anyhow::Result;

use super::{Compared, Comparison, Sample, page};
use crate::{commands::status::interval, files, terminal::progress};

impl Comparison {
    /// The heading, and a row for each run's champion.
    pub(super) fn rows(&self) -> Vec<Vec<String>> {
        let fixed =
            ["champion", "time", "games", self.measure(), "score against the first"].map(String::from);
        let row = |run: &Compared| {
            let champion = &run.samples[run.samples.len() - 1];
            let Sample { generation, seconds, games, .. } = *champion;
            let strength = match self.strength(champion) {
                _ if run.score.is_none() && !self.is_for_one => "0".into(),
                strength => interval(strength, self.decimals(strength.map_or(0.0, |known| known.value))),
            };
            let score = if run.score.is_some() { interval(run.score, 2) } else { String::new() };
            let figures =
                [generation.to_string(), progress::clock(seconds), games.to_string(), strength, score];
            [&[run.name.escape_debug().to_string()], &run.settings[..], &figures].concat()
        };
        [[&["run".into()], &self.keys[..], &fixed].concat()]
            .into_iter()
            .chain(self.runs.iter().map(row))
            .collect()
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
