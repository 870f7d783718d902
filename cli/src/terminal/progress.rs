//! The progress line: redrawn in place on a terminal, and logged now and then anywhere else.

use std::{
    io::{self, Write},
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressStyle};
use spar_api::{RunState, Status};

use crate::commands::status::{loss_text, return_decimals};

const LOG_PERIOD: Duration = Duration::from_secs(10);

const STATUS_TEMPLATE: &str = "{wide_msg}";
const BAR_TEMPLATE: &str = "[{bar:30}] {wide_msg}";

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the template is valid").progress_chars("#-")
}

/// The last line of standard error.
#[derive(Clone)]
pub struct StatusLine(ProgressBar);

impl StatusLine {
    pub fn new() -> Self {
        Self(ProgressBar::no_length().with_style(style(STATUS_TEMPLATE)))
    }

    /// Where logs go, so that they scroll by above the line.
    pub fn log_writer(&self) -> impl Fn() -> Self + Send + Sync + 'static + use<> {
        let line = self.clone();
        move || line.clone()
    }

    pub fn reporter(&self) -> Reporter {
        Reporter { bar: self.0.clone(), start: Instant::now(), logged: Instant::now(), was_running: false }
    }
}

impl Write for StatusLine {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let write = || io::stderr().write_all(bytes).map(|()| bytes.len());
        if self.0.message().is_empty() { write() } else { self.0.suspend(write) }
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
    }
}

/// Shows a run's status or a count on the line, and clears the line when it is dropped.
pub struct Reporter {
    bar: ProgressBar,
    start: Instant,
    logged: Instant,
    was_running: bool,
}

impl Reporter {
    pub fn show(&mut self, status: &Status) {
        let has_just_ended = self.was_running && status.state == RunState::Finishing;
        self.was_running = status.state == RunState::Running;
        if has_just_ended && let Some(left) = status.seconds_left {
            tracing::info!(
                "training ends here, to leave up to {} for gating and rating the last weights",
                clock(left)
            );
        }
        let time = match status.seconds_left {
            _ if matches!(status.state, RunState::Finishing | RunState::Paused) => status.state.to_string(),
            Some(left) => format!("{} left", clock(left)),
            None => clock(self.start.elapsed().as_secs_f64()),
        };
        let Status { games, step, generation, champion, .. } = status;
        let mut text =
            format!("{time} | {games} games | step {step} | generation {generation}, champion {champion}");
        let strength = status.strength.as_ref();
        if let Some(mean) = strength.and_then(|strength| strength.mean_return) {
            text += &format!(" | mean return {:.*}", return_decimals(mean.value), mean.value);
        } else if let Some(elo) = strength.and_then(|strength| strength.elo) {
            text += &format!(" | {:.0} Elo", elo.value);
        }
        text += &format!(" | {:.0} evals/s", status.rates.evaluations);
        if let Some(losses) = status.report.training {
            text += &format!(" | policy {}, value {}", loss_text(losses.policy), loss_text(losses.value));
        }

        self.say(text);
    }

    /// Shows a bar, and how many `unit`s are done. A log gets the text without the bar.
    pub fn count(&mut self, done: usize, total: usize, unit: &str) {
        self.bar.set_style(style(BAR_TEMPLATE));
        self.bar.update(|state| {
            state.set_len(total as u64);
            state.set_pos(done as u64);
        });
        let elapsed = clock(self.start.elapsed().as_secs_f64());
        self.say(format!("{done} of {total} {unit}, {elapsed}"));
    }

    fn say(&mut self, text: String) {
        if !self.bar.is_hidden() {
            self.bar.set_message(text);
        } else if self.logged.elapsed() >= LOG_PERIOD {
            self.logged = Instant::now();
            tracing::info!("{text}");
        }
    }
}

impl Drop for Reporter {
    fn drop(&mut self) {
        self.bar.set_style(style(STATUS_TEMPLATE));
        self.bar.set_message("");
        self.bar.finish_and_clear();
    }
}

/// Whole seconds, as in `9m 58s`.
pub fn clock(seconds: f64) -> String {
    humantime::format_duration(Duration::from_secs(seconds.round() as u64)).to_string()
}
