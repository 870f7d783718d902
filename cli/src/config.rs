//! `spar config`.

use std::io::{self, Write};

use anyhow::Result;
use spar_protocol::config::{Hardware, Overrides};
use spar_search::Registry;
use spar_torch::Device;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    overrides: Overrides,
    /// The defaults for this kind of device, which need not be present: auto, cpu or cuda
    #[arg(long, default_value = "auto", env = "SPAR_DEVICE")]
    device: Device,
}

pub fn run(args: &Args, registry: &Registry) -> Result<()> {
    let device = if args.device == Device::Auto { args.device.resolve()?.into() } else { args.device };
    let hardware = if device == Device::Cpu { Hardware::Cpu } else { Hardware::Gpu };
    Ok(write!(io::stdout(), "{}", args.overrides.read()?.resolve(registry, hardware)?.to_toml())?)
}
