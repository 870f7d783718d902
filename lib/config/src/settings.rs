//! Every setting, with its meaning, its base default and its limits. `spar config` prints these comments.

use serde::{Deserialize, Serialize};
use spar_encoding::Geometry;
pub use spar_model::{Architecture, Part};
use spar_model::{Head, PerHead};

use super::{
    Parts, PlayerName,
    declare::{Impossible, config},
};
use crate::is_player_name;
use spar_search::Baseline;

/// Declares the settings, given the table of heads: `[training]` has a loss weight for each.
macro_rules! settings { ($($(#[$doc:meta])+ $head:ident {
    name: $name:ident,
    output: $output:ident,
    loss: $loss:ident $loss_doc:literal,
    weight: $weight:ident = $default_weight:literal $weight_doc:literal,
    $($other_columns:tt)*
})+) => {

config! {
    {
        /// The version of this file's format.
        format: u32 = super::FORMAT_VERSION, in 1..=super::FORMAT_VERSION;
        /// The game, with any options after commas, as in "backgammon,gammons=true". Fixed once the run exists.
        game: String = "reversi".to_owned();
        /// Seeds the first weights, the games, the batches and the gate's openings.
        seed: u64 = 0;
        /// Self-play and training take turns on one core each, so that on one kind of CPU the same seed gives the same
        /// models. It needs a CPU and no --time, and takes one self-play worker. Fixed once the run exists.
        deterministic: bool = false;
    }

    /// The network's kind and size, and how it grows. Its kind and its size at the start are fixed once the run exists.
    [network] Network {
        /// "resnet" is a tower of convolutions, and needs a board. "mlp" is a tower of dense layers, which is many times
        /// faster and knows nothing of neighbouring squares. Each has its own default sizes. "module" is the user's
        /// own torch.nn.Module, which --network selects, and to which the sizes below do not apply.
        architecture: Architecture = Architecture::ResNet;
        /// The name of that module's class. A file of your own may also give it as "FILE.py:CLASS".
        module: String = String::new();
        /// Residual blocks at the start. A small network learns fastest at first; a large one ends up stronger.
        blocks: usize = 2, in 1..=64;
        /// Channels at the start; a multiple of 16, and at most 512 in a resnet. Twice as many cost four times as much.
        channels: usize = 32, in 16..=2048;
        /// Units in the value head's hidden layer.
        value_units: usize = 64, in 1..=1024;
        /// The network grows by a size, keeping what it knows, once the run has trained this many samples for each of
        /// its weights. It does not grow in the second half of a bounded run, or while its tower is frozen.
        /// 0 keeps the first size. With --time on a CPU, the first size is the largest that will get a third as many.
        growth: f64 = 120.0, in 0.0..=1_000_000.0;
        /// It gains no blocks beyond this many, and keeps any that it has. It also stops growing where memory would run out.
        max_blocks: usize = 8, in 1..=64;
        /// It gains no channels beyond this many; a multiple of 16.
        max_channels: usize = 96, in 16..=2048;
    }

    /// How training games are played.
    [selfplay] SelfPlay {
        /// "gumbel" learns from few simulations. "puct" is AlphaZero's search and needs a hundred or more.
        search: SearchKind = SearchKind::Gumbel;
        /// Simulations a move, at least. More give better targets and fewer games.
        simulations: u32 = 16, in 2..=100_000;
        /// They rise to this times the cube root of the run's positions: 0.25 gives 25 at a million. 0 keeps them fixed.
        simulation_growth: f64 = 0.25, in 0.0..=100.0;
        /// The game's exact solver takes over where it expects to need fewer nodes than this: in Reversi, 30,000 is
        /// the last 13 moves. That is quicker than searching, and its targets are the truth. 0 never uses it.
        solver_nodes: u64 = 30_000, in 0..=10_000_000;
        /// Network answers that each thread remembers, at about 80 bytes each. 0 turns the cache off.
        cache: usize = 65_536, in 0..=16_777_216;
        /// Games that each thread plays at once. With --inference server, half of them make up a request.
        /// More fill a GPU better; fewer finish sooner, so that training sees fresher games.
        games_per_thread: usize = 64, in 1..=4096;
        /// A game starts with up to this many random moves, each number being as likely.
        opening_moves: usize = 8, in 0..=1000;
        /// This share of games instead branches off a recent one, with one random move in its first two thirds.
        branch_share: f64 = 0.4, in 0.0..=1.0;
        /// This share of the remaining games restarts from a recent position, chosen in proportion to how far its search
        /// disagreed with the network. That spends games where the network has most to learn.
        surprise_share: f64 = 0.0, in 0.0..=1.0;
        /// This share of games begins with one seat playing randomly or greedily, so that the network meets the positions
        /// that weak opponents lead to. It applies to games for two without chance or scores.
        weak_share: f64 = 0.0, in 0.0..=1.0;
        /// "newest" plays the latest generation unless the gate's last candidate was weaker, since fresh weights
        /// matter most. "champion" plays only what has passed the gate, as AlphaGo Zero did.
        follow: Follow = Follow::Newest;
    }

    /// Ending training games early, once they count as decided. It applies to games for two without chance or scores.
    [adjudication] Adjudication {
        /// A player resigns once the searches of both sides value the game at least this far from 0, against it. 0 never resigns.
        resign_value: f64 = 0.0, in 0.0..=1.0;
        /// That must hold for this many moves in a row.
        resign_moves: usize = 4, in 1..=1000;
        /// The game is drawn once the searches value it within this of 0. 0 never agrees a draw.
        draw_value: f64 = 0.0, in 0.0..=1.0;
        /// That must hold for this many moves in a row.
        draw_moves: usize = 40, in 1..=10_000;
        /// This share of games is searched to its end regardless. It teaches the endgame, and shows how often a
        /// resignation or a draw would have been false.
        checked_share: f64 = 0.1, in 0.01..=1.0;
        /// A thread stops resigning, or agreeing draws, while more than this share of its latest checks were false.
        max_false_rate: f64 = 0.05, in 0.0..=1.0;
        /// In place of stopping, the network's policy plays the game to its end, without a search or training targets.
        /// That costs little, and gives the final territory and margin to learn from.
        play_out: bool = false;
    }

    /// Gumbel search, in self-play and in the gate.
    [gumbel] Gumbel {
        /// At most this many moves are searched at the root.
        root_moves: u32 = 8, in 2..=1024;
        /// A move's value, in -1..1, counts as (visit_offset + most visits) * value_scale logits.
        visit_offset: f64 = 50.0, in 0.0..=10_000.0;
        /// Higher trusts the search more and the network's prior less.
        value_scale: f64 = 0.6, in 0.001..=100.0;
        /// The network's logits are divided by this. Above 1 the policy cannot grow so sharp that the search no longer
        /// overrules it, which happens where moves differ as little as in dice games.
        prior_temperature: f64 = 1.0, in 1.0..=100.0;
    }

    /// PUCT search, when self-play uses it. The ladder and the engines have fixed settings of their own.
    [puct] Puct {
        /// The weight of the prior against values in -1..1.
        exploration: f64 = 1.5, in 0.01..=100.0;
        /// How far below its parent an unvisited move is valued, at most.
        first_play_reduction: f64 = 0.2, in 0.0..=2.0;
        /// The share of the root's prior that is replaced by Dirichlet noise.
        noise_share: f64 = 0.25, in 0.0..=1.0;
        /// The noise's total concentration, divided among the legal moves. Lower is spikier.
        noise_concentration: f64 = 10.0, in 0.01..=1000.0;
        /// The temperature of the first move. 1 draws a move in proportion to its visits; 0 takes the best.
        temperature: f64 = 1.0, in 0.0..=10.0;
        /// The temperature that it falls to.
        final_temperature: f64 = 0.1, in 0.0..=10.0;
        /// It falls linearly over this many moves.
        temperature_moves: usize = 20, in 1..=10_000;
    }

    /// Which positions are trained on, and how often.
    [replay] Replay {
        /// At most this many samples are trained for each position played. Much more overfits, and strength falls.
        /// While training on a GPU lags behind this, self-play pauses.
        reuse: f64 = 4.0, in 0.01..=1000.0;
        /// Batches are drawn from this newest share of all positions played.
        window_share: f64 = 0.25, in 0.001..=1.0;
        /// The window is at least this many positions, once there are so many.
        min_positions: u64 = 8000, in 1..=1_000_000_000;
        /// It is at most this many, or as many as fit in memory. A Reversi position takes about 140 bytes.
        max_positions: u64 = 4_000_000, in 1..=1_000_000_000;
        /// This share of whole games is never trained on, and gives the validation losses.
        validation_share: f64 = 0.02, in 0.0..=0.5;
        /// Going backwards from the result, each move mixes this much of its search's value into the value
        /// target. 0 trains on the bare result, which is unbiased but noisy.
        value_blend: f64 = 0.08, in 0.0..=1.0;
        /// The blend rises from 0 over the run's first so many games, since the values of an untrained network would only
        /// dilute the result. 0 applies it in full from the start.
        blend_warmup_games: u64 = 0;
        /// This share of a win's or a loss's value depends on its margin, so that the network plays to win by more, and
        /// learns from games that are already decided. It applies to games for two that have a margin or a solver.
        margin_share: f64 = 0.0, in 0.0..=1.0;
        /// The margin of a clear win, in the game's own units, such as discs. It earns three quarters of that share.
        typical_margin: f64 = 16.0, in 0.001..=1_000_000_000.0;
    }

    /// The optimizer: Muon for the tower, and AdamW for the rest.
    [training] Training {
        /// Samples a step.
        batch_size: usize = 128, in 1..=65_536;
        /// The peak learning rate.
        learning_rate: f64 = 0.003, in 0.000_000_1..=1.0;
        /// The rate takes this many steps to rise to its peak, at the start and after an annealed run is resumed.
        warmup_steps: u64 = 100, in 1..=1_000_000_000;
        /// The rate is divided by the root of 1 + step / decay_steps, so that an endless run keeps improving.
        decay_steps: u64 = 50_000, in 1..=1_000_000_000_000_u64;
        /// With --time or a stop setting, the rate also falls linearly to almost zero over this last share of the run.
        anneal_share: f64 = 0.5, in 0.0..=1.0;
        /// Weights, but not biases, shrink by this times the learning rate at each step.
        weight_decay: f64 = 0.05, in 0.0..=1.0;
        /// A longer gradient is scaled down to this length.
        max_gradient_norm: f64 = 4.0, in 0.001..=1_000_000.0;
        $(
            #[doc = concat!(" ", $weight_doc)]
            $weight: f64 = $default_weight, in 0.0..=1000.0;
        )+
        /// The parts of the network that training leaves unchanged, as for fine-tuning only the heads.
        #[doc = concat!(" Any of \"tower\"", $(", \"", stringify!($name), "\"",)+ ".")]
        frozen: Parts = Parts::default();
        /// A generation's weights are a running average over about this share of the steps so far. 0 takes the last.
        average_share: f64 = 0.02, in 0.0..=1.0;
        /// "auto" is spar's own kernels on a CPU, and bf16 on a GPU where that passes its check. "fp32" and "bf16"
        /// are libtorch's on any device. Weights are kept in fp32, which a GPU convolves as TF32 unless NVIDIA_TF32_OVERRIDE is 0.
        precision: TrainingPrecision = TrainingPrecision::Auto;
        /// With "auto" precision, a CPU that has AVX-512 BF16 multiplies a resnet's convolutions in bf16, which is faster.
        cpu_bf16: bool = false;
    }

    /// When the optimizer saves. Each checkpoint also publishes a generation.
    [checkpoint] Checkpoints {
        /// Steps between the first checkpoints, while every step changes the network a lot.
        min_steps: u64 = 8, in 1..=1_000_000_000;
        /// Later, the gap is this share of all steps so far.
        growth: f64 = 0.02, in 0.0..=1.0;
        /// New steps never go unsaved for longer than this many seconds.
        max_seconds: f64 = 300.0, in 0.1..=86_400.0;
    }

    /// The match that a generation must win to become the champion.
    [gate] Gate {
        /// Simulations a move, of Gumbel search without noise.
        simulations: u32 = 16, in 0..=100_000;
        /// Each pair of games starts from this many random moves; also on the ladder, and in spar compare.
        opening_moves: usize = 6, in 0..=1000;
        /// The sequential test tells a candidate that is this much stronger from one that is this much weaker.
        /// Where it compares mean returns, this is converted to a share of their standard deviation.
        margin_elo: f64 = 35.0, in 1.0..=400.0;
        /// How often it may mistake one for the other. An equal candidate passes half of the time.
        error_rate: f64 = 0.05, in 0.001..=0.4;
        /// A match that is undecided after this many pairs goes to whoever leads.
        max_pairs: u32 = 200, in 1..=100_000;
        /// The evaluator's one thread plays for at most this share of the time, resting between matches. A match
        /// ends early once it has used this share of a tenth of the run's time so far.
        time_share: f64 = 0.03, in 0.001..=1.0;
    }

    /// The league in which champions are rated, with the random player at 0 Elo.
    [ladder] Ladder {
        /// The players below which, and above which, champions are placed; weakest first. The first is "random".
        /// The others are "greedy", "mcts:PLAYOUTS", "rave:PLAYOUTS" and "alphabeta:DEPTH". Outside engines join by --opponent.
        baselines: Vec<PlayerName> = ["random", "greedy", "alphabeta:1", "alphabeta:2", "alphabeta:3", "alphabeta:4", "alphabeta:6"].map(PlayerName::from).to_vec();
        /// Simulations a move, with no solver. Ratings compare only at the same number, so a change starts a new league.
        simulations: u32 = 32, in 0..=100_000;
        /// Pairs of games that a champion plays against an outside engine, and at most in a slice or in the spot checks
        /// against one baseline. 0 turns the ladder off.
        pairs: u32 = 16, in 0..=10_000;
        /// Solved positions on which each rated champion is graded.
        exam_positions: usize = 200, in 0..=10_000;
        /// The ladder's one thread plays for at most this share of the time.
        time_share: f64 = 0.11, in 0.001..=1.0;
    }

    /// Files that the server writes besides its own.
    [export] Export {
        /// Write each new champion to onnx/generation-N.onnx in the run's directory.
        onnx: bool = false;
    }

    /// When the run ends. These count over the whole run, and 0 is no limit.
    [stop] Limits {
        /// End once this many games are stored and trained on.
        games: u64 = 0;
        /// End after this many optimizer steps.
        steps: u64 = 0;
        /// End with this generation.
        generations: u32 = 0;
        /// End once a champion's rating on the ladder reaches this many Elo.
        rating: f64 = 0.0, in 0.0..=100_000.0;
        /// End once a champion reaches `score` against this baseline or named outside engine. "" is no limit.
        opponent: PlayerName = PlayerName::default();
        /// The mean score to reach against `opponent`, over four times ladder.pairs.
        score: f64 = 0.5, in 0.0..=1.0;
    }

    /// What the server deletes, and how much of its disk it leaves alone.
    [retention] Retention {
        /// Keep only this many of the newest games, and any older ones that the replay window spans. 0 keeps all.
        games: u64 = 0;
        /// Keep the models of only this many of the newest generations, and of every champion. 0 keeps all.
        generations: u32 = 0;
        /// Self-play pauses while the disk has fewer megabytes free than this. Below half of it, no game or
        /// generation is stored. The run goes on by itself once there is room.
        min_free_mb: u64 = 500, in 0..=1_000_000_000;
    }

    /// The server's batcher, leases and alarms.
    [server] Server {
        /// Requests are merged into batches of up to this many positions.
        max_batch: usize = 1024, in 1..=65_536;
        /// At most this many positions wait for the device. Further requests get a 503 and are retried.
        max_queue: usize = 65_536, in 4096..=100_000_000;
        /// An optimizer or evaluator that makes no progress for this many seconds can be replaced by another.
        lease_seconds: f64 = 10.0, in 0.1..=3600.0;
        /// Self-play or training that is connected, and gets nothing done for this many seconds, raises an alarm.
        starved_seconds: f64 = 60.0, in 1.0..=86_400.0;
    }
}

impl Training {
    /// The weight of each head's loss.
    pub fn head_weights(&self) -> PerHead<f64> {
        [$(self.$weight),+]
    }
}

}}

spar_model::with_head_table!(settings);

/// The search's rule for selecting moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SearchKind {
    /// Gumbel search with sequential halving.
    Gumbel,
    /// AlphaZero's search.
    Puct,
}

/// Which model self-play uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Follow {
    /// The newest generation, unless the gate's last candidate was weaker than the champion.
    Newest,
    /// The champion.
    Champion,
}

/// The type in which training computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TrainingPrecision {
    /// 32-bit floats on spar's own kernels on a CPU, and 16-bit brain floats on a GPU that is good at them.
    Auto,
    /// 32-bit floats, on libtorch.
    Fp32,
    /// 16-bit brain floats, on libtorch.
    Bf16,
}

impl Config {
    /// Checks each setting, and those that limit one another, for a game of this geometry.
    pub(super) fn check(&self, geometry: Geometry) -> Result<(), Impossible> {
        let require = |holds: bool, key: &str, needs: String| {
            if holds { Ok(()) } else { Err(Impossible { key: key.to_owned(), needs }) }
        };
        let Self { replay, training, .. } = self;
        self.check_ranges()?;
        let baselines: Result<Vec<Baseline>, String> =
            self.ladder.baselines.iter().map(|name| name.parse()).collect();
        require(
            baselines.is_ok(),
            "ladder.baselines",
            format!("a list of baselines: {}", baselines.err().unwrap_or_default()),
        )?;
        require(
            self.baselines().first() == Some(&Baseline::Random),
            "ladder.baselines",
            "a list that starts with \"random\"".into(),
        )?;
        let opponent = &self.stop.opponent;
        require(
            opponent.is_empty() || is_player_name(opponent),
            "stop.opponent",
            "a baseline, or the name of an --opponent".into(),
        )?;
        let needs_ladder = self.stop.rating > 0.0 || !opponent.is_empty();
        require(
            self.ladder.pairs > 0 || !needs_ladder,
            "ladder.pairs",
            "above 0 for stop.rating or stop.opponent".into(),
        )?;
        require(
            !self.deterministic || self.selfplay.follow == Follow::Newest,
            "selfplay.follow",
            "\"newest\" in a deterministic run".into(),
        )?;
        let head_weights = training.head_weights();
        let has_loss = |head: Head| head_weights[head] > 0.0 && (head != Head::Margin || geometry.has_margin);
        let learns = |head: Head| has_loss(head) && !training.frozen.contains(&head.part());
        require(
            !training.frozen.contains(&Part::Tower) || Head::ALL.into_iter().any(learns),
            "training.frozen",
            "a list that leaves the tower, or a head with a weight, to be trained".into(),
        )?;
        let Network { architecture, channels, max_channels, .. } = self.network;
        require(
            geometry.has_board() || !architecture.is_spatial(),
            "network.architecture",
            format!("\"mlp\", since {} has no board", self.game),
        )?;
        let is_module = architecture == Architecture::Module;
        require(
            is_module || self.network.module.is_empty(),
            "network.architecture",
            "\"module\" while network.module is set".into(),
        )?;
        require(
            !is_module || !self.network.module.is_empty(),
            "network.module",
            "a torch.nn.Module; give --network FILE.py:CLASS".into(),
        )?;
        require(
            !is_module || training.frozen.is_empty(),
            "training.frozen",
            "empty for a module; freeze its parameters with requires_grad".into(),
        )?;
        for (key, channels) in [("network.channels", channels), ("network.max_channels", max_channels)] {
            let most = architecture.max_channels();
            require(channels.is_multiple_of(16), key, "a multiple of 16".into())?;
            require(channels <= most, key, format!("from 16 to {most} in a {architecture}"))?;
        }
        require(
            replay.max_positions >= replay.min_positions,
            "replay.max_positions",
            format!("at least replay.min_positions, which is {}", replay.min_positions),
        )?;
        require(
            Head::ALL.into_iter().any(has_loss),
            "training.policy_weight",
            "above 0 while the other loss weights are 0".into(),
        )
    }
}
