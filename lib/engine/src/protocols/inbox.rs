//! A controller's lines, read on a thread of their own so that one can interrupt a search.

use std::{
    io::BufRead,
    sync::mpsc::{self, Receiver, TryRecvError},
    thread,
};

use super::lines;

/// Room for the moves of the longest game of chess.
const MAX_LINE_BYTES: u64 = 128 << 10;

/// What the controller has sent next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Input {
    Line(String),
    TooLong,
    End,
}

pub(super) struct Inbox {
    lines: Receiver<Input>,
    /// It has been looked at, and not yet taken.
    peeked: Option<Input>,
}

impl Inbox {
    pub fn new(input: impl BufRead + Send + 'static) -> Self {
        let (arrived, lines) = mpsc::sync_channel(256);
        thread::spawn(move || {
            for line in lines::read_up_to(input, MAX_LINE_BYTES) {
                if arrived.send(line.map_or(Input::TooLong, Input::Line)).is_err() {
                    break;
                }
            }
        });
        Self { lines, peeked: None }
    }

    /// Waits for the next input, and takes it.
    pub fn take(&mut self) -> Input {
        self.peeked.take().unwrap_or_else(|| self.lines.recv().unwrap_or(Input::End))
    }

    /// Waits for the next input, and leaves it.
    pub fn wait(&mut self) {
        self.peeked = Some(self.take());
    }

    /// The next input, if it has arrived.
    pub fn peek(&mut self) -> Option<&Input> {
        if self.peeked.is_none() {
            self.peeked = match self.lines.try_recv() {
                Ok(input) => Some(input),
                Err(TryRecvError::Empty) => None,
                Err(TryRecvError::Disconnected) => Some(Input::End),
            };
        }
        self.peeked.as_ref()
    }
}
