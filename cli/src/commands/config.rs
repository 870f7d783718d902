//! `spar config`: prints the config that a new run would get.

use std::{
    io::{self, Write},
    time::Duration,
};

use anyhow::Result;
use spar_config::{Hardware, Overrides, core_time, parse_time};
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
    /// Show the defaults for a run of this length on this machine, such as 90s, 10m or 2h
    #[arg(long, value_name = "DURATION", value_parser = parse_time, allow_hyphen_values = true)]
    time: Option<Duration>,
}

pub fn run(args: &Args, registry: &Registry) -> Result<()> {
    let device =
        if args.device == Device::Auto { libtorch::resolve(args.device)?.into() } else { args.device };
    let hardware = if device == Device::Cpu { Hardware::Cpu } else { Hardware::Gpu };
    let config = args.overrides.read()?.resolve_for_time(
        registry,
        hardware,
        args.time.map(|time| core_time(time, None)),
    )?;
    Ok(write!(io::stdout(), "{}", config.to_toml())?)
}
