//! Repairs a damaged run in place: all of it for `spar repair`, or only its history tables at a start.

mod full;
mod history;
mod pages;
mod rebuild;
mod reconcile;
mod salvage;
mod settings;

pub use full::{Repair, repair};
pub(crate) use history::check_before_start;
pub use history::repair_history;
