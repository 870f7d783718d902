//! `spar games arrays`: positions and their targets, in a safetensors file.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use safetensors::{Dtype, tensor::TensorView};
use spar_api::frames::StoredGame;
use spar_encoding::{Batch, Geometry, bits, reals};
use spar_games::{Position, Rules, SearchRecord};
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

/// A safetensors array whose rows are still being added.
struct Array {
    name: &'static str,
    dtype: Dtype,
    row_shape: Vec<usize>,
    /// Little-endian.
    bytes: Vec<u8>,
}

impl Array {
    fn new(name: &'static str, dtype: Dtype, row_shape: &[usize]) -> Self {
        Self { name, dtype, row_shape: row_shape.to_vec(), bytes: Vec::new() }
    }

    fn row_bytes(&self) -> usize {
        self.row_shape.iter().product::<usize>() * self.dtype.bitsize() / 8
    }

    /// Adds a byte for each of the first `length` bits.
    fn add_bits(&mut self, words: &[u64], length: usize) {
        let start = self.bytes.len();
        self.bytes.resize(start + length, 0);
        for bit in bits::of(words) {
            self.bytes[start + bit] = 1;
        }
    }

    fn add_floats(&mut self, floats: impl IntoIterator<Item = f32>) {
        self.bytes.extend(floats.into_iter().flat_map(f32::to_le_bytes));
    }
}

/// Each has a row for each position. One whose rows are empty in this game is not written.
struct Arrays {
    rules: Rules,
    rows: usize,
    planes: Array,
    flags: Array,
    real_planes: Array,
    scalars: Array,
    legal: Array,
    policy: Array,
    value: Array,
    result: Array,
    game: Array,
    seat: Array,
    returns: Array,
    points: Array,
}

impl Arrays {
    fn new(rules: Rules) -> Self {
        let Geometry { planes, real_planes, rows, cols, flags, scalars, players, has_points, .. } =
            rules.geometry;
        let actions = rules.geometry.actions();
        let only_if = |is_wanted: bool, shape: Vec<usize>| if is_wanted { shape } else { vec![0] };
        Self {
            rules,
            rows: 0,
            planes: Array::new("planes", Dtype::U8, &[planes, rows, cols]),
            flags: Array::new("flags", Dtype::U8, &[flags]),
            real_planes: Array::new("real_planes", Dtype::F32, &[real_planes, rows, cols]),
            scalars: Array::new("scalars", Dtype::F32, &[scalars]),
            legal: Array::new("legal", Dtype::BOOL, &[actions]),
            policy: Array::new("policy", Dtype::F32, &[actions]),
            value: Array::new("value", Dtype::F32, &[]),
            result: Array::new("result", Dtype::F32, &[]),
            game: Array::new("game", Dtype::I64, &[]),
            seat: Array::new("seat", Dtype::I64, &only_if(rules.is_general, vec![])),
            returns: Array::new("returns", Dtype::F32, &only_if(rules.is_general, vec![players])),
            points: Array::new("points", Dtype::F32, &only_if(has_points, vec![players])),
        }
    }

    fn written(&self) -> impl Iterator<Item = &Array> {
        let inputs = [&self.planes, &self.flags, &self.real_planes, &self.scalars, &self.legal];
        let targets =
            [&self.policy, &self.value, &self.result, &self.game, &self.seat, &self.returns, &self.points];
        inputs.into_iter().chain(targets).filter(|array| array.row_bytes() > 0)
    }

    fn add_inputs(&mut self, position: &Position) {
        let geometry = self.rules.geometry;
        let mut batch = Batch::new(geometry);
        position.encode(&mut batch);
        let inputs = geometry.split_inputs(batch.get(0).planes);
        for plane in inputs.each_bit_plane(geometry) {
            self.planes.add_bits(plane, geometry.squares());
        }
        self.flags.add_bits(inputs.flags, geometry.flags);
        let real = |index| reals::get(inputs.reals, index);
        let first_scalar = geometry.real_planes * geometry.squares();
        self.real_planes.add_floats((0..first_scalar).map(real));
        self.scalars.add_floats((first_scalar..geometry.reals()).map(real));
        // The batch has only the candidate actions, and an imported game may play any other.
        let mut legal = vec![0; geometry.actions().div_ceil(64)];
        position.legal_actions().for_each(|action| bits::set(&mut legal, action.index()));
        self.legal.add_bits(&legal, geometry.actions());
    }

    fn add_search(&mut self, search: &SearchRecord) {
        let total: f32 = search.weights().iter().map(|&(_, weight)| f32::from(weight)).sum();
        let mut policy = vec![0.0; self.rules.geometry.actions()];
        for &(action, weight) in search.weights() {
            policy[action.index()] = f32::from(weight) / total;
        }
        self.policy.add_floats(policy);
        self.value.add_floats([search.value()]);
    }

    fn add(&mut self, stored: &StoredGame) -> Result<()> {
        let rules = self.rules;
        // Each row's mover, and what the seats had earned by then.
        let mut movers = Vec::new();
        let (end, _) = stored.record.replay(&rules, |position, step| {
            let Some((search, seat)) = step.search.as_ref().zip(position.turn().seat()) else { return };
            self.add_inputs(position);
            self.add_search(search);
            movers.push((seat, position.returns()));
        })?;
        let returns = stored.record.returns(&end);
        for (seat, points) in movers {
            self.rows += 1;
            self.result.add_floats([rules.geometry.value_scale().to_value(returns[seat] - points[seat])]);
            self.game.bytes.extend(stored.index.to_le_bytes());
            if rules.is_general {
                self.seat.bytes.extend((seat as i64).to_le_bytes());
                self.returns.add_floats(returns.iter().copied());
            }
            if rules.geometry.has_points {
                self.points.add_floats(points.iter().copied());
            }
        }
        Ok(())
    }

    fn to_safetensors(&self) -> Result<Vec<u8>> {
        let mut tensors = Vec::new();
        for Array { name, dtype, row_shape, bytes } in self.written() {
            let shape = [&[self.rows], &row_shape[..]].concat();
            tensors.push((*name, TensorView::new(*dtype, shape, bytes)?));
        }
        Ok(safetensors::serialize(tensors, None)?)
    }
}

pub fn run(args: &Args, registry: &Registry) -> Result<()> {
    let run = RunReader::open(&args.run)?;
    let rules = run.game(registry)?.rules;
    let stored = run.stored_status()?.positions;
    let mut arrays = Arrays::new(rules);
    let most = MAX_BYTES / arrays.written().map(Array::row_bytes).sum::<usize>() as u64;
    ensure!(
        args.positions.min(stored) <= most,
        "at most {most} positions of {} fit in {} GiB; lower --positions",
        rules.name,
        MAX_BYTES >> 30
    );
    for game in run.games_after(stored.saturating_sub(args.positions))? {
        arrays.add(&game?)?;
    }
    let bytes = arrays.to_safetensors()?;
    files::write(Some(&args.output), |out| Ok(out.write_all(&bytes)?))
}
