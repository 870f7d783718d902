//! A process's peak memory, as a sum over what its roles hold. `benches/memory.py` compares it with measurements.

use spar_config::{InferenceSite, TrainingPrecision};
use spar_model::{Architecture, Head, Int8Backend};
use spar_search::{Baseline, EvaluationCache};

use crate::{Demand, LimitKind, MemoryLimit, Optimizer, SelfPlay, Workload, allocator, demand::EDGE_BYTES};

const MB: f64 = 1e6;
const FLOAT_BYTES: f64 = 4.0;
const STACK_BYTES: f64 = 2.2 * MB;
/// glibc sets this much address space aside for each thread that allocates, up to eight times the cores.
const ARENA_BYTES: f64 = 67.2 * MB;
/// What CUDA's libraries take on the host once they are used.
const CUDA_BYTES: f64 = 1000.0 * MB;
/// What they take besides, once training has loaded its many more kinds of kernel.
const CUDA_TRAINING_BYTES: f64 = 700.0 * MB;
/// The share of the estimate's uncertain terms that a process is sure to take.
const CERTAIN_SHARE: f64 = 0.4;

/// Which estimate has to fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strictness {
    /// The upper estimate: the most that the process should ever take. New settings must pass this.
    Peak,
    /// The lower estimate: what it is sure to take. This suffices for a run's existing settings, which may have worked.
    Least,
}

impl Workload {
    /// The bytes that would count against a limit.
    pub(super) fn need(&self, demand: Demand<'_>, limit: MemoryLimit, strictness: Strictness) -> f64 {
        let weight_bytes = FLOAT_BYTES * demand.shape.weight_count() as f64;
        let estimate = Estimate { workload: self, demand, kind: limit.kind, strictness, weight_bytes };
        limit.startup_bytes as f64 + estimate.total()
    }

    /// Whether there is room for the freed copies of the network that the allocator keeps if it is left alone.
    pub(super) fn has_room_for_freed_blocks(&self, demand: Demand<'_>) -> bool {
        let in_use = FLOAT_BYTES * demand.shape.weight_count() as f64;
        let weight_bytes = in_use + 2.0 * in_use.min(allocator::MAX_KEPT_BYTES);
        self.limits.iter().all(|limit| {
            let estimate = Estimate {
                workload: self,
                demand,
                kind: limit.kind,
                strictness: Strictness::Peak,
                weight_bytes,
            };
            limit.startup_bytes as f64 + estimate.total() <= limit.bytes as f64
        })
    }
}

struct Estimate<'a> {
    workload: &'a Workload,
    demand: Demand<'a>,
    kind: LimitKind,
    strictness: Strictness,
    /// One copy of the network in fp32.
    weight_bytes: f64,
}

impl Estimate<'_> {
    fn total(&self) -> f64 {
        let Workload { stores_run, selfplay, optimizer, evaluator, gpu_lanes, .. } = *self.workload;
        let uses_gpu = gpu_lanes > 0 || optimizer.is_some_and(|optimizer| optimizer.on_gpu);
        let parts = [
            Some(self.threads()),
            uses_gpu.then(|| self.uncertain(CUDA_BYTES)),
            stores_run.then(|| self.server()),
            Some(self.batcher()),
            selfplay.map(|selfplay| self.selfplay(selfplay)),
            optimizer.map(|optimizer| self.optimizer(optimizer)),
            evaluator.map(|site| self.evaluator(site)),
        ];
        parts.into_iter().flatten().sum()
    }

    fn counts_untouched_pages(&self) -> bool {
        matches!(self.kind, LimitKind::Data | LimitKind::AddressSpace)
    }

    /// A term that depends on timing or on the allocator, and is estimated from above.
    fn uncertain(&self, bytes: f64) -> f64 {
        match self.strictness {
            Strictness::Peak => bytes,
            Strictness::Least => CERTAIN_SHARE * bytes,
        }
    }

    /// The bytes of `count` copies of the network's weights.
    fn copies(&self, count: f64) -> f64 {
        self.uncertain(count * self.weight_bytes)
    }

    /// The bytes of `count` CPU backends. Each has its fast weights, and fp32 ones as a fallback.
    fn backends(&self, count: f64) -> f64 {
        let shape = self.demand.shape;
        let copies = match shape.architecture {
            Architecture::ResNet if self.workload.has_int8 && Int8Backend::supports(shape) => 1.5,
            Architecture::ResNet => 5.0,
            Architecture::Mlp | Architecture::Module => 3.0,
        };
        self.copies(count * copies)
    }

    /// The bytes of `count` search trees.
    fn trees(&self, count: f64, simulations: u32) -> f64 {
        let nodes = f64::from(simulations) + 1.0;
        let used = nodes * self.demand.node_bytes;
        if !self.counts_untouched_pages() {
            return count * self.uncertain(1.2 * used);
        }
        // A tree starts with room for every action at its first nodes, and then doubles its capacity.
        let actions = self.demand.rules.geometry.actions().min(256) as f64;
        let reserved = nodes.min(1024.0) * (actions * EDGE_BYTES + 64.0);
        count * reserved.max(self.uncertain(2.0 * used))
    }

    /// Stacks and malloc's arenas.
    fn threads(&self) -> f64 {
        let Workload { stores_run, selfplay, optimizer, evaluator, cpu_lanes, gpu_lanes, cores, .. } =
            *self.workload;
        let cores = cores as f64;
        // With the server's inference, a thread that plays has two that wait for answers.
        let players = |own: SelfPlay| {
            own.threads as f64 * if own.inference == InferenceSite::Server { 3.0 } else { 1.0 }
        };
        let counts = [
            stores_run.then_some(16.0 + cores),
            Some(cpu_lanes as f64 + gpu_lanes as f64),
            selfplay.map(|own| 3.0 + players(own)),
            optimizer.map(|own| 4.0 + self.training_threads(own)),
            evaluator.map(|site| if site == InferenceSite::Server { 70.0 } else { 5.0 }),
        ];
        let count: f64 = counts.into_iter().flatten().sum();
        match self.kind {
            LimitKind::Host | LimitKind::Cgroup | LimitKind::Variable => count * 0.1 * MB,
            LimitKind::Data => count * STACK_BYTES,
            LimitKind::AddressSpace => {
                count * STACK_BYTES + self.uncertain(count.min(8.0 * cores) * ARENA_BYTES)
            }
        }
    }

    /// SQLite's caches, and a generation as it is received and checked.
    fn server(&self) -> f64 {
        self.uncertain(40.0 * MB) + self.copies(10.0)
    }

    /// The batcher caches eight models, and so does each lane on a CPU.
    fn batcher(&self) -> f64 {
        let Workload { cpu_lanes, gpu_lanes, .. } = *self.workload;
        // Workers may run their networks themselves, and leave it idle.
        if (cpu_lanes == 0 && gpu_lanes == 0) || self.strictness == Strictness::Least {
            return 0.0;
        }
        let row =
            self.demand.encoded_position_bytes() + FLOAT_BYTES * self.demand.rules.geometry.actions() as f64;
        let staging = gpu_lanes as f64 * 2.0 * self.demand.config.server.max_batch as f64 * row;
        self.copies(12.0) + self.backends(9.0 * cpu_lanes as f64) + staging
    }

    fn selfplay(&self, own: SelfPlay) -> f64 {
        let settings = &self.demand.config.selfplay;
        let games = own.games_per_thread.map_or(settings.games_per_thread, usize::from) as f64;
        let mut each_thread = self.trees(games, self.demand.simulations);
        each_thread += self.uncertain(games * self.demand.game_record_bytes());
        each_thread += EvaluationCache::bytes(settings.cache) as f64;
        each_thread += self.uncertain(self.solver_bytes());
        let mut shared = self.uncertain(10.0 * MB);
        // Three models are kept, and the next is loaded before the oldest is dropped.
        if own.inference == InferenceSite::Local {
            each_thread += self.backends(4.0);
            shared += self.copies(6.0);
        }
        shared + own.threads as f64 * each_thread
    }

    fn solver_bytes(&self) -> f64 {
        let nodes = self.demand.config.selfplay.solver_nodes as f64;
        self.demand.rules.solver().map_or(0.0, |_| spar_games::solver_table_bytes(nodes) as f64)
    }

    fn training_threads(&self, own: Optimizer) -> f64 {
        let config = self.demand.config;
        if own.on_gpu || config.deterministic {
            return 1.0;
        }
        spar_model::Backprop::threads_used(
            self.demand.shape.architecture,
            config.training.batch_size,
            own.threads,
        ) as f64
    }

    fn optimizer(&self, own: Optimizer) -> f64 {
        let Demand { config, shape, window, .. } = self.demand;
        let batch_size = config.training.batch_size as f64;
        let targets: usize = Head::ALL.iter().map(|head| head.target_width(shape.geometry)).sum();
        let batch = batch_size * (self.demand.encoded_position_bytes() + FLOAT_BYTES * targets as f64);
        // One layer's output for one position, and how many of those backpropagation keeps.
        let board = FLOAT_BYTES * ((shape.trunk_rows() + 1) * shape.channels) as f64;
        let layers = 2.0 * shape.blocks as f64 + 4.0;
        // An MLP has no filters, and takes four times as many positions at once.
        let (thread_copies, at_once) =
            if shape.architecture.is_spatial() { (5.0, 16.0) } else { (1.0, 64.0) };
        let training = match config.training.precision {
            _ if own.on_gpu => self.uncertain(CUDA_TRAINING_BYTES + 6.0 * batch),
            // The weights, moments and temporaries of a step, and Winograd's filters, which each thread's gradient has too.
            TrainingPrecision::Auto => {
                let each_thread = self.copies(thread_copies) + at_once * layers * board;
                self.copies(22.0) + self.training_threads(own) * each_thread + self.uncertain(2.0 * batch)
            }
            // libtorch keeps the activations of the whole batch.
            TrainingPrecision::Fp32 | TrainingPrecision::Bf16 => {
                let inputs = FLOAT_BYTES * shape.vector_inputs() as f64;
                self.copies(16.0) + self.uncertain(8.0 * batch + 2.0 * batch_size * (layers * board + inputs))
            }
        };
        // A checkpoint has four vectors, and is copied as it is encoded.
        let publication = self.copies(15.0);
        self.uncertain(60.0 * MB)
            + training
            + publication
            + window as f64 * self.demand.stored_position_bytes()
    }

    fn evaluator(&self, site: InferenceSite) -> f64 {
        let config = self.demand.config;
        let (gate_games, ladder_games, networks) = match site {
            InferenceSite::Local => (8, 1, self.copies(10.0) + self.backends(6.0)),
            InferenceSite::Server => (config.selfplay.games_per_thread, 64, self.copies(4.0)),
        };
        let gate_games = (gate_games as f64).min(2.0 * f64::from(config.gate.max_pairs));
        let gate = self.trees(gate_games, config.gate.simulations);
        let ladder_games = f64::from(config.ladder.pairs.min(ladder_games));
        // Each of a game's two players keeps part of its tree from move to move, and copies it to do so.
        let ladder = self.trees(4.0 * ladder_games, config.ladder.simulations);
        let playouts = config.baselines().into_iter().map(|baseline| match baseline {
            Baseline::MonteCarlo(playouts) => playouts,
            // Its nodes keep statistics for every legal action.
            Baseline::Rave(playouts) => playouts.saturating_mul(self.demand.policy_bytes() as u32 / 40 + 1),
            _ => 0,
        });
        let baselines = ladder_games * f64::from(playouts.max().unwrap_or(0)) * 200.0;
        self.uncertain(10.0 * MB + baselines) + networks + gate + ladder
    }
}
