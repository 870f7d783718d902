//! A rank other than the chief: it does as it is told.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use spar_model::Checkpoint;
use spar_protocol::{Stop, health};
use spar_torch::Group;
use tch::Device;

use crate::{orders::Order, samples::Samples, trainee::Trainee};

/// Ranks that are stopped within this time of one another were stopped together.
const GRACE: Duration = Duration::from_secs(3);

pub(crate) fn follow(mut group: Group, device: Device, threads: usize, stop: &Stop) -> Result<()> {
    let (mut loaded, mut stopped) = (None, None);
    let mut obey = || -> Result<bool> {
        match Order::decode(&group.receive()?)? {
            Order::Wait => {}
            Order::Leave { has_finished } => {
                group.leave();
                ensure!(has_finished || stop.sleep(GRACE), "rank 0 was stopped");
                return Ok(false);
            }
            Order::Load(training, checkpoint) => {
                let checkpoint = Checkpoint::from_bytes(checkpoint)?;
                let mut trainee = Trainee::new(&checkpoint, &training, device);
                trainee.gradients.set_threads(threads);
                loaded = Some((trainee, Samples::received(checkpoint.model().shape().geometry)));
            }
            Order::Step(step, share) => {
                let (trainee, samples) = loaded.as_mut().context("rank 0 sent a step before any weights")?;
                samples.set(share)?;
                let sum = group.sum(trainee.contribution(samples, step.batch_size)?)?;
                trainee.apply(&sum, step)?;
            }
        }
        Ok(true)
    };
    spar_torch::set_threads(1);
    while !stop.is_set() || stopped.get_or_insert_with(Instant::now).elapsed() < GRACE {
        match obey() {
            Ok(true) => health::note_contact(),
            Err(error) if !stop.is_set() => return Err(error.context("restart every rank")),
            _ => break,
        }
    }
    Ok(())
}
