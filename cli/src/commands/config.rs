//! `spar config`: prints the config that a new run would get.

use std::io::{self, Write};

use anyhow::Result;
use spar_config::{Hardware, Overrides};
use spar_device::Device;
use spar_search::Registry;

use crate::libtorch;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    overrides: Overrides,
    /// Show the defaults for this kind of device, which need not be present: auto, cpu or cuda
    #[arg(long, default_value = "auto", env = "SPAR_DEVICE")]
    device: Device,
}

pub fn run(args: &Args, registry: &Registry) -> Result<()> {
    let device =
        if args.device == Device::Auto { libtorch::resolve(args.device)?.into() } else { args.device };
    let hardware = if device == Device::Cpu { Hardware::Cpu } else { Hardware::Gpu };
    let config = args.overrides.read()?.resolve(registry, hardware)?;
    Ok(write!(io::stdout(), "{}", config.to_toml())?)
}
