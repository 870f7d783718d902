//! spar as its users run it: real processes, on scratch directories and loopback.

mod bad_input;
mod check;
mod dashboard;
mod docs;
mod faults;
mod gtp;
mod harness;
mod train;
