//! `spar sweep`: a run for each point of a grid and each seed, one after another, and then their comparison.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use spar_config::{Config, ConfigError, Hardware, Source};
use spar_run::RunReader;
use spar_search::Registry;

use crate::{
    args::device::batcher_on,
    commands::{
        compare::{self, Comparison},
        train::{self, AfterStop, LocalTraining},
    },
    terminal::progress,
};

const MAX_RUNS: usize = 100;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// A setting and its values, such as replay.reuse=2,4,8; may be repeated, and every combination is run
    #[arg(long, value_name = "KEY=A,B", required = true, value_parser = parse_axis)]
    grid: Vec<(String, Vec<String>)>,
    /// Runs of each combination, with seeds that count up from the config's
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    seeds: u8,
    #[command(flatten)]
    train: train::Args,
    #[command(flatten)]
    comparison: compare::Options,
}

/// A comma within brackets is part of a value.
fn parse_axis(text: &str) -> Result<(String, Vec<String>), &'static str> {
    let (key, values) = text.split_once('=').ok_or("expected KEY=A,B")?;
    let mut depth = 0;
    let is_between = |c| {
        depth += i32::from("[{".contains(c)) - i32::from("]}".contains(c));
        c == ',' && depth == 0
    };
    Ok((key.trim().into(), values.split(is_between).map(|value| value.trim().into()).collect()))
}

/// One run of the sweep.
struct Member {
    name: String,
    dir: PathBuf,
    settings: Source,
    config: Config,
}

/// Every combination: its name, and its settings.
fn combinations(args: &Args) -> Result<Vec<(String, Source)>, ConfigError> {
    let count = args
        .grid
        .iter()
        .try_fold(usize::from(args.seeds), |count, (_, values)| count.checked_mul(values.len()));
    if !count.is_some_and(|count| (2..=MAX_RUNS).contains(&count)) {
        return Err(ConfigError::new(
            "--grid",
            format!("a sweep has from 2 to {MAX_RUNS} runs, its seeds included"),
        ));
    }
    let mut all = vec![(String::new(), args.train.server.overrides.read()?)];
    for (key, values) in &args.grid {
        let vary = |(name, settings): (String, Source)| {
            values.iter().map(move |value| {
                let mut settings = settings.clone();
                settings.set("--grid", key, value);
                (format!("{name} {key}={value}").trim_start().to_owned(), settings)
            })
        };
        all = all.into_iter().flat_map(vary).collect();
    }
    all.iter_mut().try_for_each(|(_, settings)| settings.load_code())?;
    Ok(all)
}

fn run_dir(folder: &Path, combination: &str, seed: u64) -> PathBuf {
    let plain: String = combination
        .chars()
        .map(|c| if c.is_ascii_alphanumeric() || "._=-".contains(c) { c } else { '_' })
        .collect();
    folder.join(plain).join(format!("seed-{seed}"))
}

/// The settings that the command leaves out, and in which a sweep that has begun differs from today's defaults. All its
/// runs keep them, so that they stay comparable after an upgrade that changes a default.
fn inherited_settings(
    folder: &Path,
    combinations: &[(String, Source)],
    registry: &Registry,
    hardware: Hardware,
) -> Result<Source> {
    let mut inherited = Source::default();
    for (name, settings) in combinations {
        let config = settings.resolve(registry, hardware)?;
        let Some(run) = RunReader::open_if_present(&run_dir(folder, name, config.seed))? else { continue };
        for (key, stored, _) in run.config().differences(&config) {
            if key != "game" && settings.origin_of(&key).is_none() {
                inherited.set("the sweep's first run", &key, &stored);
            }
        }
        break;
    }
    Ok(inherited)
}

/// Makes and checks every run's config before any is trained. The runs of one combination are adjacent.
fn members(
    args: &Args,
    combinations: &[(String, Source)],
    training: &LocalTraining<'_>,
) -> Result<Vec<Member>> {
    let server = &args.train.server;
    let folder = server
        .run
        .as_ref()
        .ok_or_else(|| ConfigError::new("--run", "a sweep needs a directory for its runs"))?;
    let hardware = server.processors()?.hardware();
    let mut members = Vec::<Member>::new();
    let mut game = None;
    let inherited = inherited_settings(folder, combinations, training.registry, hardware)?;
    for (name, settings) in combinations {
        let settings = inherited.clone().then(settings);
        let mut config = settings.resolve(training.registry, hardware)?;
        let refuse = |why: &str| Err(ConfigError::new("--grid", format!("{name}: {why}")).into());
        training.check(&config)?;
        if *game.get_or_insert(config.game.clone()) != config.game {
            return refuse("runs of different games cannot be compared");
        }
        if server.time.is_none() && !config.has_limit() {
            return refuse("it would never end; give --time or a stop setting");
        }
        for seed in (config.seed..).take(args.seeds.into()) {
            let dir = run_dir(folder, name, seed);
            let mut settings = settings.clone();
            config.seed = seed;
            settings.set("--seeds", "seed", &seed.to_string());
            if members.iter().any(|member| member.dir == dir || member.config == config) {
                return refuse("it is in the grid twice");
            }
            training.expect_memory(&dir, &config, name)?;
            let begun = RunReader::open_if_present(&dir)?
                .map(|run| run.config().differences(&config))
                .unwrap_or_default();
            if let Some((key, old, new)) = begun.first() {
                return refuse(&format!(
                    "its run in {} has {key} = {old}, not {new}; choose another --run",
                    dir.display()
                ));
            }
            members.push(Member {
                name: format!("{name} seed={seed}"),
                dir,
                settings,
                config: config.clone(),
            });
        }
    }
    Ok(members)
}

/// Records the sweep's `--time`, and refuses a different one later. It is no part of a run's config, and runs of
/// different lengths must not be compared as equals.
fn fix_time(folder: &Path, time: Option<Duration>) -> Result<()> {
    let path = folder.join("time");
    let time = time.map_or("none".into(), |time| humantime::format_duration(time).to_string());
    if let Some(first) = fs::read_to_string(&path).ok().filter(|first| *first != time) {
        return Err(ConfigError::new(
            "--time",
            format!("this sweep began with {first:?}; keep that, or choose another --run"),
        )
        .into());
    }
    spar_files::write_whole(&path, time.as_bytes())
}

pub fn run(args: &Args, registry: &Registry, line: &progress::StatusLine) -> Result<()> {
    let training = LocalTraining::new(&args.train, registry, line)?;
    let combinations = combinations(args)?;
    let members = members(args, &combinations, &training)?;
    let seeds = usize::from(args.seeds);
    if args.train.dry_run {
        for member in &members {
            writeln!(io::stdout(), "{}", member.dir.display())?;
        }
        return Ok(());
    }
    let folder = args.train.server.run.clone().unwrap_or_default();
    fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    let lock = fs::File::open(&folder)?;
    lock.try_lock().map_err(|_| anyhow!("the sweep in {} is being trained already", folder.display()))?;
    fix_time(&folder, args.train.server.time)?;
    // A seed at a time, so that a machine whose speed drifts favours no combination.
    for Member { name, dir, settings, .. } in
        (0..seeds).flat_map(|seed| members.iter().skip(seed).step_by(seeds))
    {
        if !training
            .complete(dir, settings, args.train.server.time, AfterStop::IsInterrupted, &mut io::sink())
            .with_context(|| format!("{name} failed"))?
        {
            tracing::info!("{name} has not reached its limit; the same command resumes the sweep");
            return Ok(());
        }
    }

    let named: Vec<_> = members.into_iter().map(|member| (member.name, member.dir)).collect();
    let batcher = batcher_on(training.args.server.processors()?.first())?;
    let Some(comparison) = Comparison::of(
        &named,
        &args.comparison,
        &training.cores,
        batcher.as_ref(),
        registry,
        line,
        &training.stop,
    )?
    else {
        return Ok(());
    };
    let page = folder.join("compare.html");
    comparison.report(args.comparison.output.as_ref().or(Some(&page)), args.comparison.json)?;
    if args.comparison.json {
        return Ok(());
    }
    let summary = |((name, _), runs): (&(String, Source), &[compare::Compared])| {
        let strength = |run: &compare::Compared| Some(comparison.strength(run.last())?.value);
        let strengths: Vec<f64> = runs.iter().filter_map(strength).collect();
        let mean = strengths.iter().sum::<f64>() / strengths.len() as f64;
        let decimals = comparison.decimals(mean);
        let each: Vec<String> = strengths.iter().map(|strength| format!("{strength:.decimals$}")).collect();
        vec![name.clone(), format!("{mean:.decimals$}"), each.join(", ")]
    };
    let measure = format!("mean {}", comparison.measure().trim_start_matches("mean "));
    let head = ["combination", &measure, "by seed"].map(String::from).to_vec();
    let rows: Vec<_> = [head]
        .into_iter()
        .chain(combinations.iter().zip(comparison.runs.chunks(seeds)).map(summary))
        .collect();
    writeln!(io::stdout())?;
    Ok(compare::print_table(&mut io::stdout(), &rows)?)
}
