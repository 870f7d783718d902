//! The server's promises, checked over HTTP against a real database.

mod games;
mod garbage;
mod gate;
mod inference;
mod ladder;
mod rig;
mod training;
