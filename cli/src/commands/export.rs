//! `spar export`.

use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;
use spar_config::ConfigError;
use spar_model::Head;
use spar_search::Registry;

use crate::{args::model::ModelArg, files};

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    #[value(help = onnx_help())]
    Onnx,
    /// spar's own model file
    Safetensors,
}

fn onnx_help() -> String {
    let exported = Head::ALL.into_iter().filter(|head| head.is_exported());
    let names: Vec<String> = exported.map(|head| format!("`{}`", head.name())).collect();
    let (last, others) = names.split_last().expect("the policy and the value are exported");
    format!(
        "For ONNX Runtime and the like: `planes` and any other inputs of the game in; {} and {last} out",
        others.join(", ")
    )
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    model: ModelArg,
    /// The format to write [default: the file's extension]
    #[arg(long)]
    format: Option<Format>,
    /// The file to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

pub fn run(args: &Args, registry: &Registry) -> Result<()> {
    let by_extension = || Format::from_str(args.output.extension()?.to_str()?, true).ok();
    let format = args.format.or_else(by_extension).ok_or_else(|| {
        ConfigError::new("--format", "give it, or a file that ends in .onnx or .safetensors")
    })?;
    let (model, _) = args.model.load(registry)?;
    let bytes = match format {
        Format::Onnx => spar_interpreter::to_onnx(&model)?,
        Format::Safetensors => model.to_bytes(),
    };
    files::write(Some(&args.output), |out| Ok(out.write_all(&bytes)?))
}
