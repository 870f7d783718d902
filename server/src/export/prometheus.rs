//! The status in Prometheus's text format.

use prometheus::{CounterVec, GaugeVec, Opts, Registry, Result, TextEncoder};
use spar_api::{AlarmKind, Limit, Role, RunState, Status, Work};
use spar_rating::Estimate;
use spar_run::store::Figures;

/// The figures of a reading that the status lacks: their names there and here, and what to multiply them by.
const FROM_READING: [(&str, &str, f64, &str); 11] = [
    ("games/length", "game_length_moves", 1.0, "The mean length of the latest games."),
    (
        "games/first_player_wins",
        "first_player_wins_ratio",
        1.0,
        "The share of the latest games that the first player won.",
    ),
    ("games/draws", "draws_ratio", 1.0, "The share of the latest games that were drawn."),
    (
        "games/mean_return",
        "selfplay_mean_return",
        1.0,
        "A seat's mean return in the latest games that had no random move, unless returns sum to zero.",
    ),
    (
        "games/capped",
        "capped_games_ratio",
        1.0,
        "The share of the latest games that the cap on moves has ended.",
    ),
    (
        "games/opening_variety",
        "opening_variety_ratio",
        1.0,
        "Different openings among the latest games, for each game.",
    ),
    (
        "games/adjudicated",
        "adjudicated_games_ratio",
        1.0,
        "The share of the latest games that were resigned or agreed drawn.",
    ),
    (
        "games/false_resignations",
        "false_resignations_ratio",
        1.0,
        "The share of the latest checked resignations that would have been false.",
    ),
    (
        "games/false_draws",
        "false_draws_ratio",
        1.0,
        "The share of the latest checked draws that would have been false.",
    ),
    ("batch/fill", "batch_fill_ratio", 1.0, "How full the batches of positions are."),
    ("batch/queue_wait_ms", "queue_wait_seconds", 1e-3, "The mean time that a request waits for a device."),
];

struct Metrics(Registry);

impl Metrics {
    /// A name that ends in `_total` is a counter.
    fn family<'a, const N: usize>(
        &self,
        (name, help): (&str, &str),
        labels: [&str; N],
        samples: impl IntoIterator<Item = ([&'a str; N], f64)>,
    ) -> Result<()> {
        let options = Opts::new(name, help).namespace("spar");
        if name.ends_with("_total") {
            let family = CounterVec::new(options, &labels)?;
            for (labels, value) in samples {
                family.with_label_values(&labels).inc_by(value);
            }
            return self.0.register(Box::new(family));
        }
        let family = GaugeVec::new(options, &labels)?;
        for (labels, value) in samples {
            family.with_label_values(&labels).add(value);
        }
        self.0.register(Box::new(family))
    }

    fn one(&self, name: &str, help: &str, value: Option<f64>) -> Result<()> {
        self.family((name, help), [], value.map(|value| ([], value)))
    }
}

/// `work` gives what a role has done since the server started.
pub(crate) fn text(status: &Status, work: impl Fn(Role) -> Work, reading: &Figures) -> Result<String> {
    let metrics = Metrics(Registry::new());
    let selfplay = work(Role::SelfPlay);
    for (name, help, count) in [
        ("games_total", "Games stored.", status.games),
        ("positions_total", "Positions stored with a training target.", status.positions),
        ("steps_total", "Optimizer steps behind the newest generation.", status.step),
        ("samples_total", "Samples trained on since the server started.", work(Role::Optimizer).samples),
        ("evaluations_total", "Positions that a network has evaluated for self-play.", selfplay.evaluations),
        ("cache_hits_total", "Positions that self-play has answered from its cache.", selfplay.cached),
        ("generation", "The number of the newest generation.", status.generation.0.into()),
        ("champion_generation", "The number of the champion.", status.champion.0.into()),
        ("optimizer_ranks", "Optimizer ranks at work.", status.ranks.into()),
    ] {
        metrics.one(name, help, Some(count as f64))?;
    }
    metrics.one(
        "disk_free_bytes",
        "Room on the run's disk.",
        status.disk.map(|disk| disk.free_bytes as f64),
    )?;
    metrics.one(
        "learning_rate",
        "The newest generation's last learning rate.",
        Some(status.report.learning_rate),
    )?;
    metrics.one(
        "reuse_ratio",
        "Samples trained for each position stored, over the whole run.",
        status.reuse.map(|reuse| reuse.achieved),
    )?;
    metrics.one(
        "reuse_target_ratio",
        "What replay.reuse allowed for the same positions.",
        status.reuse.map(|reuse| reuse.target),
    )?;
    for (figure, name, scale, help) in FROM_READING {
        metrics.one(name, help, reading.get(figure).map(|value| value * scale))?;
    }
    let identity = [status.run.as_str(), &status.name, &status.game];
    metrics.family(("run_info", "Which run this is."), ["run", "name", "game"], [(identity, 1.0)])?;
    add_sizes(&metrics, status)?;
    add_strength(&metrics, status)?;
    add_health(&metrics, status, work)?;
    TextEncoder::new().encode_to_string(&metrics.0.gather())
}

fn add_sizes(metrics: &Metrics, status: &Status) -> Result<()> {
    let network = status.network.as_ref();
    for (name, help, size) in [
        ("network_blocks", "The newest generation's residual blocks.", network.map(|it| it.blocks.into())),
        (
            "network_channels",
            "The channels in the newest generation's tower.",
            network.map(|it| it.channels.into()),
        ),
        (
            "network_weights",
            "The newest generation's number of weights.",
            network.map(|it| it.weights as f64),
        ),
        ("selfplay_simulations", "Self-play's simulations a move.", status.simulations.map(f64::from)),
    ] {
        metrics.one(name, help, size)?;
    }
    Ok(())
}

fn add_strength(metrics: &Metrics, status: &Status) -> Result<()> {
    let strength = status.strength.as_ref();
    let bounds = |estimate: Option<Estimate>| {
        let named = |it: Estimate| [(["value"], it.value), (["low"], it.low), (["high"], it.high)];
        estimate.into_iter().flat_map(named)
    };
    metrics.family(
        ("rating_elo", "The champion's rating above the random player, and its 95% interval."),
        ["estimate"],
        bounds(strength.and_then(|strength| strength.elo)),
    )?;
    metrics.family(
        ("mean_return", "In a game for one, the champion's mean return, and its 95% interval."),
        ["estimate"],
        bounds(strength.and_then(|strength| strength.mean_return)),
    )?;
    metrics.family(
        (
            "gain_per_doubling",
            "The Elo or mean return that each doubling of time has lately gained, and its 95% interval.",
        ),
        ["estimate"],
        bounds(strength.and_then(|strength| Some(strength.gain?.per_doubling))),
    )?;
    let against = strength.into_iter().flat_map(|strength| &strength.against);
    let scores = against.filter_map(|versus| Some(([versus.name.as_str()], versus.score?.value)));
    metrics.family(
        ("score_ratio", "The champion's mean score against an opponent."),
        ["opponent"],
        scores,
    )?;
    let exam = strength.and_then(|strength| strength.exam);
    let mistakes = exam.map(|exam| f64::from(exam.mistakes) / f64::from(exam.positions.max(1)));
    metrics.one(
        "exam_mistakes_ratio",
        "The share of solved positions in which the champion errs.",
        mistakes,
    )?;
    let sets = [("training", status.report.training), ("validation", status.report.validation)];
    let losses = sets.into_iter().flat_map(|(set, losses)| {
        losses.into_iter().flat_map(|losses| losses.by_head()).map(move |(head, loss)| ([set, head], loss))
    });
    metrics.family(("loss", "The newest generation's mean loss."), ["set", "head"], losses)
}

/// Every label of a fixed list is there even at 0, so that a rule can match it.
fn add_health(metrics: &Metrics, status: &Status, work: impl Fn(Role) -> Work) -> Result<()> {
    let states = RunState::ALL.iter().map(|&state| ([state.as_str()], f64::from(state == status.state)));
    metrics.family(("state", "1 for the state that the run is in."), ["state"], states)?;
    let is_up = |kind| f64::from(status.alarms.iter().any(|alarm| alarm.kind == kind));
    metrics.family(
        ("alarm", "1 while an alarm is up."),
        ["kind"],
        AlarmKind::ALL.iter().map(|&kind| ([kind.as_str()], is_up(kind))),
    )?;
    let limit = status.bottleneck.as_ref().map(|bottleneck| bottleneck.limit);
    let limits = Limit::ALL.iter().map(|&own| ([own.as_str()], f64::from(Some(own) == limit)));
    metrics.family(("bottleneck", "1 for what limits the run."), ["limit"], limits)?;
    let count = |role| status.workers.iter().filter(|worker| worker.role == role).count() as f64;
    metrics.family(
        ("workers", "Workers heard from lately."),
        ["role"],
        Role::ALL.iter().map(|&role| ([role.as_str()], count(role))),
    )?;
    let busy = Role::ALL.iter().map(|&role| ([role.as_str()], work(role).busy_seconds));
    metrics.family(("busy_seconds_total", "A role's CPU time, or its time on a GPU."), ["role"], busy)?;
    let loads = status.devices.iter().map(|load| ([load.host.as_str(), &load.device], load.busy));
    metrics.family(
        ("device_busy_ratio", "The share of a device that the run keeps busy."),
        ["host", "device"],
        loads,
    )
}
