//! `sweep`: a function's error on every input, or on a sample.

mod subjects;

use super::{
    CliError,
    arguments::Choice,
    console::Console,
    execution::{Execution, PathChoice},
};
use crate::{
    check::Path,
    data::{Scalar, Type},
    probe::sweep::{Errors, Example, Extent, Sweep, Swept},
    report::words::{count, list},
    runner::{self, Exit, Mode},
};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::json;
use std::time::Instant;

/// Without a GPU.
const DEFAULT_SAMPLE: u64 = 1 << 22;
const BAR_WIDTH: f64 = 40.0;
const TYPES: [&str; 9] = ["f32", "f16", "bf16", "u8", "i8", "u16", "i16", "u32", "i32"];

#[derive(clap::Args)]
pub(super) struct Options {
    /// Operations, closures such as '|x| 1.0 / sqrt(x)', or suites [default: every unary operation of the type]
    #[arg(value_name = "WHAT")]
    subjects: Vec<String>,
    /// The type of the operands
    #[arg(long = "type", value_name = "TYPE", default_value = "f32", value_parser = PossibleValuesParser::new(TYPES).try_map(named_type))]
    ty: Type,
    /// What gives the answer: an operation, a closure, or f64 for the same in f64 [default: the same on the reference]
    #[arg(long, value_name = "WHAT")]
    against: Option<String>,
    /// Flush f32 subnormals
    #[arg(long)]
    ftz: bool,
    /// Of a suite, only the tests whose name holds this text
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// The error to allow [default: what `check` allows]
    #[arg(long, value_name = "N")]
    ulp: Option<u64>,
    /// Only so many inputs, spread evenly [default: all on a GPU, and 4194304 on the CPU]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    sample: Option<u64>,
    /// Every input, even on the CPU
    #[arg(long, conflicts_with = "sample")]
    all: bool,
    #[command(flatten)]
    paths: PathChoice,
    #[command(flatten)]
    execution: Execution,
}

fn named_type(name: String) -> Result<Type, &'static str> {
    Type::ALL.iter().copied().find(|ty| ty.to_string() == name).ok_or("there is no such type")
}

impl Options {
    fn choice(&self) -> Choice {
        Choice { execution: self.execution.clone(), ..Choice::default() }
    }
}

pub(super) fn sweep(options: &Options) -> Result<Exit, CliError> {
    let (mut console, plan) = (Console::new(options.execution.json.as_ref())?, options.choice().plan(Mode::Run, None));
    let (subjects, devices) = (subjects::subjects(options, &mut console)?, &plan.settings.devices);
    options.paths.require(devices)?;
    let mut paths = options.paths.paths.clone().unwrap_or_else(|| PathChoice::on_gpu(devices).collect());
    paths.extend(paths.is_empty().then_some(Path::Emulator));
    paths.sort();
    paths.dedup();
    let is_whole = options.all || paths.iter().all(|path| path.is_on_gpu());
    let extent = options.sample.or((!is_whole).then_some(DEFAULT_SAMPLE)).map_or(Extent::All, Extent::Sample);
    let sweep = Sweep { settings: &plan.settings, jobs: plan.jobs, paths: &paths, extent, ulp: options.ulp };
    runner::heed_interrupts()?;

    let (started, mut failed, mut lanes) = (Instant::now(), 0, 0);
    for (test, source) in &subjects {
        let began = Instant::now();
        console.begin(Some(1));
        console.bar.set_message(test.name.clone());
        let swept = sweep.run(test, source.as_ref(), |done, all| {
            console.bar.set_length(all);
            console.bar.set_position(done);
        })?;
        console.bar.finish_and_clear();
        let (inputs, time) = (&swept.inputs, began.elapsed());
        let extent = match inputs.is_exhaustive() {
            true => format!("all {} inputs", inputs.count),
            false => format!("a sample of {} of the {} inputs", inputs.count, inputs.all()),
        };
        console.say(&format!("{}: {extent} ({time:.1?})", test.name))?;
        for (path, errors) in &swept.errors {
            console.say(&text(*path, errors, &swept))?;
            let example = |example: &Example| {
                let number = |value: &Scalar| json!({ "value": value.to_string(), "bits": value.hex() });
                let operands = Vec::from_iter(inputs.operands(example.number).iter().map(number));
                json!({ "operands": operands, "got": number(&example.got), "want": number(&example.want) })
            };
            let bar = |(errors, count): (std::ops::RangeInclusive<u64>, u64)| json!({ "from": errors.start(), "to": errors.end(), "count": count });
            console.event(&json!({
                "event": "sweep", "name": test.name, "path": path, "status": if errors.refused == 0 { "passed" } else { "failed" },
                "inputs": errors.compared, "exhaustive": inputs.is_exhaustive(), "tolerance": swept.tolerance.to_string(),
                "largest": errors.largest.map_or(0, |(error, _)| error), "largest_at": errors.largest.map(|(_, at)| example(&at)),
                "lone_nans": errors.lone_nans, "refused": errors.refused, "first_refused": errors.first_refused.as_ref().map(example),
                "histogram": Vec::from_iter(errors.histogram().into_iter().map(bar)), "seconds": time.as_secs_f64(),
            }))?;
            lanes += errors.compared;
        }
        failed += usize::from(swept.errors.iter().any(|(_, errors)| errors.refused > 0));
    }
    let (passed, time) = (subjects.len() - failed, started.elapsed());
    console.event(&json!({
        "event": "summary", "passed": passed, "failed": failed, "skipped": 0, "lanes": lanes, "paths": paths, "seconds": time.as_secs_f64(),
    }))?;
    console.say(&format!(
        "{passed} passed, {failed} failed; {} compared on {} ({time:.1?})",
        count(lanes, "lane"),
        list(&paths)
    ))?;
    Ok(if failed > 0 { Exit::Failed } else { Exit::Passed })
}

fn text(path: Path, errors: &Errors, Swept { inputs, tolerance, .. }: &Swept) -> String {
    let example = |Example { number, got, want }: &Example| {
        let operands = list(inputs.operands(*number).iter().map(|value| format!("{value} ({})", value.hex())));
        format!("at {operands}, it gives {got} for {want}")
    };
    let mut lines = vec![match &errors.largest {
        Some((error, at)) => {
            let unit = if at.got.ty.is_float() { " ULP" } else { "" };
            format!("  {path}: the largest error is {error}{unit}; {}", example(at))
        }
        None if errors.lone_nans > 0 => format!("  {path}: no error between two numbers"),
        None => format!("  {path}: no error"),
    }];
    let histogram = errors.histogram();
    for (range, count) in histogram.iter().filter(|_| errors.largest.is_some()) {
        let label =
            if range.start() == range.end() { range.start().to_string() } else { format!("≥ {}", range.start()) };
        let bar = "█".repeat((BAR_WIDTH * *count as f64 / errors.compared as f64).round() as usize);
        lines.push(format!("    {label:>12} {count:>11} {bar}").trim_end().into());
    }
    if errors.lone_nans > 0 {
        lines.push(format!("    {:>12} {:>11}", "one side NaN", errors.lone_nans));
    }
    if let Some(first) = &errors.first_refused {
        lines.push(format!("    FAILED: {} not {tolerance}; {}", count(errors.refused, "result"), example(first)));
    }
    lines.join("\n")
}
