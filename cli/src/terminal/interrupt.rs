//! Removes half-written folders when a command that makes one is interrupted.

use std::{io, thread};

use signal_hook::{
    consts::{SIGINT, SIGTERM},
    iterator::Signals,
    low_level,
};
use spar_run::PartialDir;

/// From now on SIGINT and SIGTERM remove the unfinished folders, and then end the process as they usually do.
pub fn clean_up_on_signals() -> io::Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    thread::Builder::new().name("signals".into()).spawn(move || {
        for signal in &mut signals {
            PartialDir::remove_all_and(|| drop(low_level::emulate_default_handler(signal)));
        }
    })?;
    Ok(())
}
