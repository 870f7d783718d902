//! `spar bench`: how fast this machine plays and trains. The game is always Reversi, so that figures compare.

mod cpu;
#[cfg(feature = "libtorch")]
mod gpu;
mod mlp;
mod timing;
mod workloads;

use std::{
    io::{self, Write},
    path::PathBuf,
    time::Duration,
};

use anyhow::{Result, ensure};
use serde_json::Value;
use spar_config::{Architecture, ConfigError};
use spar_device::{Device, FastPathArgs};
use spar_search::Registry;
use spar_server::Processor;

use crate::args::model;

#[derive(clap::Args)]
pub struct Args {
    /// A Reversi model [default: a 4x32 one trained on the spot; on a GPU, a random one of the default size]
    #[arg(long, value_name = "MODEL")]
    model: Option<PathBuf>,
    /// The device to measure: cpu, auto, cuda or cuda:N
    #[arg(long, default_value = "cpu")]
    device: Device,
    #[command(flatten)]
    gpu: FastPathArgs,
    /// On a GPU, change a setting of what is measured, such as network.blocks=10; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// The length of each measurement
    #[arg(long, value_name = "DURATION", default_value = "1s", value_parser = humantime::parse_duration)]
    period: Duration,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args, registry: &Registry) -> Result<()> {
    let processor = Processor::on(args.device, args.gpu.fast_paths)?;
    if !args.set.is_empty() && !processor.is_gpu() {
        return Err(ConfigError::new(
            "--set",
            "the CPU's figures have fixed settings; it needs --device cuda",
        )
        .into());
    }
    let model =
        args.model.as_ref().map(|name| model::load(name, registry)).transpose()?.map(|loaded| loaded.0);
    if let Some(model) = &model {
        ensure!(model.game() == "reversi", "the model plays {}; a Reversi model is needed", model.game());
        ensure!(
            processor.is_gpu() || model.shape().architecture == Architecture::ResNet,
            "the model is an mlp, but a CPU's figures need a resnet; without --model, both kinds are measured"
        );
    }
    // A program's own game is its default, and would become that of the runs that are measured.
    let registry = &Registry::builtin();
    let report = match processor {
        #[cfg(feature = "libtorch")]
        Processor::Torch(target) => {
            serde_json::to_value(gpu::measure(model, target, &args.set, args.period, registry)?)?
        }
        _ => serde_json::to_value(cpu::measure(model, args.period, registry)?)?,
    };
    let mut out = io::stdout().lock();
    if args.json {
        return Ok(writeln!(out, "{report}")?);
    }
    for (name, value) in report.as_object().into_iter().flatten() {
        print(&mut out, name, value)?;
    }
    Ok(())
}

/// One line for each figure, under the names of all that it is nested in.
fn print(out: &mut impl Write, name: &str, value: &Value) -> io::Result<()> {
    match value {
        Value::Object(parts) => {
            for (part, value) in parts {
                print(out, &format!("{name}: {part}"), value)?;
            }
            Ok(())
        }
        Value::String(text) => writeln!(out, "{name:<45} {text}"),
        number => writeln!(out, "{name:<45} {number}"),
    }
}
