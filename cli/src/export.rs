//! `spar export`.

use std::path::PathBuf;

use anyhow::Result;
use spar_search::Registry;

use crate::{files, model_arg::ModelArg};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// For ONNX Runtime and the like: `planes` in; `policy`, `value` and `ownership` out
    Onnx,
    /// spar's own model file
    Safetensors,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    model: ModelArg,
    /// The format to write
    #[arg(long)]
    format: Format,
    /// The file to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

pub fn run(args: &Args, registry: &Registry) -> Result<()> {
    let (model, _) = args.model.load(registry)?;
    let bytes = match args.format {
        Format::Onnx => model.to_onnx(),
        Format::Safetensors => model.to_bytes(),
    };
    files::write(Some(&args.output), |out| Ok(out.write_all(&bytes)?))
}
