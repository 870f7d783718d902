//! Watches a live run: takes its readings, names its bottleneck, and raises its alarms.

mod alarm;
mod bottleneck;
mod contention;
mod health;
mod latest_games;
mod readings;
mod stall;
mod watch;

pub(crate) use watch::watch;
