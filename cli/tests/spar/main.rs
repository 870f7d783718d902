//! spar as its users run it: real processes, on scratch directories and loopback.

mod bad_input;
mod check;
mod contest;
mod dashboard;
mod docs;
mod faults;
mod game_files;
mod gtp;
mod harness;
mod ladder;
mod nboard;
mod tools;
mod train;
