//! Collectives among several processes, on PyTorch's c10d.

#[cfg_attr(not(has_gloo), path = "absent.rs")]
mod link;
mod rendezvous;

use spar_device::Launch;
use tch::{Device, Kind, Tensor};

use crate::{Stream, TorchError, pinned};

/// Whether this build can run several ranks.
pub const HAS_GLOO: bool = cfg!(has_gloo);
/// Whether their gradients can go through NCCL.
pub const HAS_NCCL: bool = cfg!(all(has_gloo, feature = "nccl"));
/// What to tell a user who asks for several ranks when [`HAS_GLOO`] is false.
pub const NO_GLOO: &str = "this build cannot run several ranks, since Gloo's headers were missing; install libgloo-dev and run `make build`";

/// A rank was lost, or the ranks could not connect. The group cannot be used again.
#[derive(Debug, thiserror::Error)]
#[error("the group of ranks has failed: {0}")]
pub struct GroupError(String);

impl From<TorchError> for GroupError {
    fn from(error: TorchError) -> Self {
        Self(error.to_string())
    }
}

/// A c10d process group: all the ranks, connected. Each must make the same calls in the same order.
pub struct Group {
    link: link::Link,
    launch: Launch,
}

impl Group {
    /// Waits for the other ranks, for as long as that takes. None if `interrupt` returns true first.
    pub fn join(
        launch: &Launch,
        device: Device,
        interrupt: &dyn Fn() -> bool,
    ) -> Result<Option<Self>, GroupError> {
        let nccl_device = match device {
            Device::Cuda(index) if launch.nccl => Some(index),
            _ => None,
        };
        Ok(rendezvous::connect(launch, nccl_device, interrupt)?
            .map(|link| Self { link, launch: launch.clone() }))
    }

    /// The world size.
    pub fn size(&self) -> usize {
        self.launch.size.into()
    }

    /// Sums an fp32 tensor over all ranks. The tensor is on `stream`, and its memory may be reused for the result.
    pub fn all_reduce(&mut self, tensor: Tensor, stream: &Stream) -> Result<Tensor, GroupError> {
        let device = stream.device();
        let through_host = !self.launch.nccl;
        let mut sum =
            stream.run(|| Ok(tensor.to(if through_host { Device::Cpu } else { device }).contiguous()))?;
        drop(tensor);
        stream.run(|| Ok(self.link.all_reduce(&mut sum)))??;
        if !through_host {
            return Ok(sum);
        }
        Ok(stream.run(|| Ok(pinned(sum, device).to_device_(device, Kind::Float, true, false)))?)
    }

    /// The logical AND of every rank's vote.
    pub fn all(&mut self, vote: bool) -> Result<bool, GroupError> {
        let mut objections = Tensor::from_slice(&[f32::from(!vote)]);
        self.link.all_reduce(&mut objections)?;
        Ok(objections.double_value(&[0]) == 0.0)
    }

    /// Leaves together with the others. Gloo resets its connections, which would lose a message that is still unread.
    pub fn leave(&mut self) {
        // All is saved by now, so a rank that has gone does not matter.
        if self.all(true).is_ok() {
            let _ = self.link.shut_down();
        }
    }

    /// Scatters one message to each rank from 1, which calls [`receive`](Self::receive). Only rank 0 may call this.
    pub fn send(&mut self, messages: &[&[u8]]) -> Result<(), GroupError> {
        assert_eq!(self.launch.rank, 0);
        assert_eq!(messages.len() + 1, self.size());
        let lengths: Vec<i64> =
            [0].into_iter().chain(messages.iter().map(|bytes| bytes.len() as i64)).collect();
        let width = lengths.iter().copied().max().unwrap_or(0).max(1);
        let mut rows = vec![0_u8; self.size() * width as usize];
        for (row, message) in rows.chunks_mut(width as usize).skip(1).zip(messages) {
            row[..message.len()].copy_from_slice(message);
        }
        self.link.broadcast(&mut Tensor::from_slice(&lengths))?;
        let mut own = Tensor::empty([width], (Kind::Uint8, Device::Cpu));
        self.link.scatter(Some(&Tensor::from_slice(&rows).view([-1, width])), &mut own)
    }

    /// This rank's message from rank 0.
    pub fn receive(&mut self) -> Result<Vec<u8>, GroupError> {
        let mut lengths = Tensor::zeros([self.size() as i64], (Kind::Int64, Device::Cpu));
        self.link.broadcast(&mut lengths)?;
        let mut own = Tensor::empty([lengths.max().int64_value(&[]).max(1)], (Kind::Uint8, Device::Cpu));
        self.link.scatter(None, &mut own)?;
        let own = own.narrow(0, 0, lengths.int64_value(&[self.launch.rank.into()]));
        Vec::try_from(&own).map_err(|error: tch::TchError| GroupError(error.to_string()))
    }
}
