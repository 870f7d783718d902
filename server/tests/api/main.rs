//! The server's promises, checked over HTTP against a real database.

mod access;
mod games;
mod garbage;
mod gate;
mod inference;
mod ladder;
mod limits;
mod retention;
mod rig;
mod training;
