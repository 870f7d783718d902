//! Sends checkpoints to the server from another thread, so that training need not wait for the network or the disk.

use std::{
    panic,
    thread::{self, JoinHandle},
};

use anyhow::Result;
use spar_api::{
    ModelRef,
    frames::{Publication, PublicationHeader},
};
use spar_model::Checkpoint;
use spar_worker::{Client, ThreadTime};

/// Each generation is the parent of the next, so only one is ever on its way.
pub(crate) struct Publisher {
    client: Client,
    /// Gives the time that it took to encode.
    in_flight: Option<JoinHandle<Result<ThreadTime>>>,
}

impl Publisher {
    pub fn new(client: &Client) -> Self {
        Self { client: client.clone(), in_flight: None }
    }

    pub fn is_busy(&self) -> bool {
        self.in_flight.as_ref().is_some_and(|thread| !thread.is_finished())
    }

    /// Starts to publish a checkpoint that is `steps` after its parent. The one before must have been waited for.
    pub fn start(&mut self, header: PublicationHeader, checkpoint: Checkpoint, steps: u64) -> Result<()> {
        assert!(self.in_flight.is_none(), "a generation is still on its way");
        let client = self.client.clone();
        let publish = move || {
            let _saving = spar_worker::process::hold_deadline();
            let start = ThreadTime::now();
            let model = checkpoint.model().to_bytes();
            let frame = Publication { header, model: &model, checkpoint: &checkpoint.to_bytes() }.encode();
            let encoding_time = start.elapsed();
            let published: ModelRef = client
                .post_frame("generations", frame)
                .inspect_err(|error| tracing::warn!("the last {steps} steps were not saved: {error}"))?;
            tracing::debug!(
                "published generation {} at step {}",
                published.generation,
                checkpoint.progress().step
            );
            Ok(encoding_time)
        };
        self.in_flight = Some(thread::Builder::new().name("publisher".into()).spawn(publish)?);
        Ok(())
    }

    /// Waits until the server has stored all that was started, and gives the CPU time that this took here.
    pub fn wait(&mut self) -> Result<ThreadTime> {
        let Some(thread) = self.in_flight.take() else { return Ok(ThreadTime::default()) };
        thread.join().unwrap_or_else(|panic| panic::resume_unwind(panic))
    }
}

/// A checkpoint from before a failure is sound, and the process must not exit without it.
impl Drop for Publisher {
    fn drop(&mut self) {
        if let Some(thread) = self.in_flight.take() {
            let _ = thread.join();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use spar_api::{Epoch, Generation, TrainingReport};
    use spar_encoding::Geometry;
    use spar_model::{Model, Shape};

    use super::*;

    #[test]
    fn a_slow_server_does_not_block_and_its_failure_is_reported() {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = server.local_addr().unwrap().to_string();
        let mut publisher = Publisher::new(&Client::impatient(&address.parse().unwrap()).unwrap());
        let shape = Shape::resnet(Geometry::placement(3, 3, 1), 1, 16, 1);
        let header =
            PublicationHeader { epoch: Epoch(1), parent: Generation(0), report: TrainingReport::default() };
        publisher.start(header, Checkpoint::starting_from(Model::untrained("test", shape, 0)), 1).unwrap();
        let unanswered = server.accept().unwrap();
        assert!(publisher.is_busy());
        drop((unanswered, server));
        assert!(publisher.wait().is_err() && !publisher.is_busy());
    }
}
