//! An analysis as people read it, with every value from one side's view.

use std::io::{self, Write};

use spar_engine::PositionWithPass;
use spar_games::{Rules, Turn, notation::WrittenGame};

use super::{
    notes::Note,
    position::{Candidate, Outcome, PositionReport},
    sides,
};
use crate::{commands::compare::print_table, terminal::returns};

/// The most outcomes of chance that are listed, which is enough for two dice.
const MAX_OUTCOMES: usize = 36;

pub(super) struct Printer<'a> {
    pub rules: &'a Rules,
    pub game: &'a WrittenGame,
    /// The seat whose values are shown.
    pub side: usize,
}

impl Printer<'_> {
    pub fn print(
        &self,
        out: &mut impl Write,
        number: usize,
        notes: &[Note],
        report: &PositionReport,
    ) -> io::Result<()> {
        let names: Vec<_> = (0..self.rules.players()).map(|seat| self.player(seat)).collect();
        let opening = self.game.tags.opening.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
        writeln!(out, "game {number}: {}{opening}", names.join(" against "))?;
        writeln!(out, "values are for {}", sides::name_on_board(self.side, self.rules))?;
        if !notes.is_empty() {
            self.print_notes(out, notes)?;
            self.print_mistakes(out, notes)?;
        }
        self.print_position(out, report)?;
        writeln!(out)
    }

    /// It includes the seat's name, since one player may have several seats.
    fn player(&self, seat: usize) -> String {
        let name = sides::name(seat, self.rules);
        self.game.tags.player(seat).map_or(name.into(), |player| format!("{name} ({player})"))
    }

    /// `values` is by seat.
    fn value(&self, values: &[f32], is_exact: bool) -> String {
        let proof = if is_exact { " exact" } else { "" };
        returns::expected(values[self.side], self.rules) + proof
    }

    fn print_notes(&self, out: &mut impl Write, notes: &[Note]) -> io::Result<()> {
        let mover = |note: &Note| note.seat.map_or(note.player, |seat| sides::name(seat, self.rules));
        // Room for a mark of two characters and a space.
        let width = notes.iter().map(|note| note.played.len() + 3).fold(6, usize::max);
        let player_width = notes.iter().map(|note| mover(note).len() + 1).fold(7, usize::max);
        for note in notes {
            write!(out, "{:>4}. {:<player_width$}", note.number, mover(note))?;
            let Some(judged) = &note.judgement else {
                writeln!(out, "{}", note.played)?;
                continue;
            };
            let marked = format!("{}{}", note.played, judged.symbol());
            write!(out, "{marked:<width$}{}", self.value(&judged.values, judged.exact))?;
            if judged.mark.is_some() {
                write!(out, "  better: {} ({})", judged.best, self.value(&judged.best_values, false))?;
            }
            writeln!(out)?;
        }
        Ok(())
    }

    fn print_mistakes(&self, out: &mut impl Write, notes: &[Note]) -> io::Result<()> {
        let is_marked = |note: &&Note| note.judgement.as_ref().is_some_and(|judged| judged.mark.is_some());
        let marked = |seat| notes.iter().filter(is_marked).filter(|note| note.seat == Some(seat)).count();
        let count = |seat| format!("{} by {}", marked(seat), self.player(seat));
        let counts: Vec<_> = (0..self.rules.players()).map(count).collect();
        writeln!(out, "mistakes: {}", counts.join(", "))
    }

    fn print_position(&self, out: &mut impl Write, report: &PositionReport) -> io::Result<()> {
        let end = self.game.undecided_end();
        let turn = end.turn();
        writeln!(out, "{}", PositionWithPass::new(end).diagram(self.rules))?;
        let side = sides::name_on_board(self.side, self.rules);
        let value = self.value(&report.values, report.exact);
        match turn {
            Turn::Over => {
                let returns = returns::by_seat(&report.values, |seat| self.player(seat));
                writeln!(out, "the game is over; returns: {returns}")
            }
            Turn::Chance => {
                writeln!(out, "chance to move; value for {side}: {value}")?;
                print_outcomes(out, &report.outcomes)
            }
            Turn::Seat(seat) => {
                let mover = sides::name_on_board(seat, self.rules);
                writeln!(out, "{mover} to move; value for {side}: {value}")?;
                self.print_candidates(out, &report.candidates)
            }
        }
    }

    fn print_candidates(&self, out: &mut impl Write, candidates: &[Candidate]) -> io::Result<()> {
        let heading =
            ["move", "value", "score", "visits", "prior", "line"].map(|title| Some(title.to_owned()));
        let cells = |candidate: &Candidate| {
            [
                Some(candidate.name.clone()),
                Some(self.value(&candidate.values, candidate.exact)),
                candidate.scores.map(|scores| format!("{:+}", scores[self.side])),
                candidate.visits.map(|visits| visits.to_string()),
                candidate.prior.map(percent),
                Some(candidate.line.join(" ")),
            ]
        };
        let body: Vec<_> = candidates.iter().map(cells).collect();
        // The solver fills other columns than the search.
        let is_used = |&column: &usize| body.iter().any(|row| row[column].is_some());
        let columns: Vec<usize> = (0..heading.len()).filter(is_used).collect();
        let used_cells = |row: &[Option<String>; 6]| -> Vec<String> {
            columns.iter().map(|&column| row[column].clone().unwrap_or_default()).collect()
        };
        let rows: Vec<_> = [&heading].into_iter().chain(&body).map(used_cells).collect();
        print_table(out, &rows)
    }
}

fn percent(probability: f32) -> String {
    format!("{:.1}%", 100.0 * probability)
}

fn print_outcomes(out: &mut impl Write, outcomes: &[Outcome]) -> io::Result<()> {
    let describe = |outcome: &Outcome| format!("{} ({})", outcome.name, percent(outcome.probability));
    let mut listed: Vec<_> = outcomes.iter().take(MAX_OUTCOMES).map(describe).collect();
    if outcomes.len() > MAX_OUTCOMES {
        listed.push(format!("and {} more", outcomes.len() - MAX_OUTCOMES));
    }
    writeln!(out, "add an outcome to the moves to go on: {}", listed.join(", "))
}
