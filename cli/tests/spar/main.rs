//! spar as its users run it: real processes, on scratch directories and loopback.

mod alarms;
mod backup;
mod bad_input;
mod check;
mod cluster;
mod contest;
mod control;
mod docs;
mod doctor;
mod experiments;
mod faults;
mod game_files;
mod gtp;
mod harness;
mod hosts;
mod ladder;
mod nboard;
mod ranks;
mod stages;
mod tools;
mod train;
