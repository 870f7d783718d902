//! The run that is being served: a [`RunView`] for what is only read, and a [`LiveRun`] while it trains.

mod faults;
mod live;
mod locks;
mod memory;
mod served;
mod state;
mod time_limit;
mod view;

pub(crate) use live::LiveRun;
pub(crate) use served::ServedRun;
pub(crate) use state::Findings;
pub(crate) use time_limit::TimeLimit;
