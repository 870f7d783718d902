//! The server's promises, checked over HTTP against a real database.

mod access;
mod control;
mod games;
mod garbage;
mod gate;
mod general_games;
mod history;
mod inference;
mod joining;
mod ladder;
mod limits;
mod play;
mod retention;
mod rig;
mod training;
