//! `spar games arrays`: positions and their targets, in a safetensors file.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use safetensors::{Dtype, tensor::TensorView};
use spar_api::frames::StoredGame;
use spar_encoding::{Batch, bits};
use spar_games::Rules;
use spar_run::RunReader;
use spar_search::Registry;

use crate::files;

/// All of it is held in memory.
const MAX_BYTES: u64 = 4 << 30;

#[derive(clap::Args)]
pub struct Args {
    /// The run's directory; it may be training
    #[arg(long, value_name = "DIR", env = "SPAR_RUN")]
    run: PathBuf,
    /// The newest games that together have about this many positions
    #[arg(long, value_name = "N", default_value_t = 100_000)]
    positions: u64,
    /// The file to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

/// Little-endian, with a row for each position.
#[derive(Default)]
struct Arrays {
    planes: Vec<u8>,
    legal: Vec<u8>,
    policy: Vec<u8>,
    value: Vec<u8>,
    result: Vec<u8>,
    game: Vec<u8>,
}

fn unpack(words: &[u64], length: usize, into: &mut Vec<u8>) {
    let start = into.len();
    into.resize(start + length, 0);
    for bit in bits::of(words) {
        into[start + bit] = 1;
    }
}

impl Arrays {
    fn add(&mut self, stored: &StoredGame, rules: &Rules) -> Result<()> {
        let geometry = rules.geometry;
        let mut movers = Vec::new();
        let (_, outcome) = stored.record.replay(rules, |position, step| {
            let Some(search) = &step.search else { return };
            let mut batch = Batch::new(geometry);
            position.encode(&mut batch);
            for plane in batch.get(0).planes.chunks(geometry.plane_words()) {
                unpack(plane, geometry.squares(), &mut self.planes);
            }
            unpack(batch.get(0).legal, geometry.actions(), &mut self.legal);
            let total: f32 = search.weights().iter().map(|&(_, weight)| f32::from(weight)).sum();
            let mut policy = vec![0.0; geometry.actions()];
            for &(action, weight) in search.weights() {
                policy[action.index()] = f32::from(weight) / total;
            }
            self.policy.extend(policy.into_iter().flat_map(f32::to_le_bytes));
            self.value.extend(search.value().to_le_bytes());
            self.game.extend(stored.index.to_le_bytes());
            movers.push(position.to_move());
        })?;
        self.result.extend(movers.into_iter().flat_map(|mover| outcome.value_for(mover).to_le_bytes()));
        Ok(())
    }
}

pub fn run(args: &Args, registry: &Registry) -> Result<()> {
    let run = RunReader::open(&args.run)?;
    let rules = registry.get(&run.config().game)?.rules;
    let stored = run.stored_status()?.positions;
    let geometry = rules.geometry;
    let most = MAX_BYTES / (geometry.planes * geometry.squares() + 5 * geometry.actions() + 16) as u64;
    ensure!(
        args.positions.min(stored) <= most,
        "at most {most} positions of {} fit in {} GiB; lower --positions",
        rules.name,
        MAX_BYTES >> 30
    );
    let mut arrays = Arrays::default();
    for game in run.games_after(stored.saturating_sub(args.positions))? {
        arrays.add(&game?, &rules)?;
    }

    let rows = arrays.value.len() / 4;
    let tensors = [
        (
            "planes",
            TensorView::new(
                Dtype::U8,
                vec![rows, geometry.planes, geometry.rows, geometry.cols],
                &arrays.planes,
            )?,
        ),
        ("legal", TensorView::new(Dtype::BOOL, vec![rows, geometry.actions()], &arrays.legal)?),
        ("policy", TensorView::new(Dtype::F32, vec![rows, geometry.actions()], &arrays.policy)?),
        ("value", TensorView::new(Dtype::F32, vec![rows], &arrays.value)?),
        ("result", TensorView::new(Dtype::F32, vec![rows], &arrays.result)?),
        ("game", TensorView::new(Dtype::I64, vec![rows], &arrays.game)?),
    ];
    let bytes = safetensors::serialize(tensors, None)?;
    files::write(Some(&args.output), |out| Ok(out.write_all(&bytes)?))
}
