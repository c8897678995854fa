//! `sweep`: a function's error on every input, or on a sample.

use super::{
    error::{CliResult, usage},
    options::{Execution, PathOptions, TestSelection},
    probe::list_tests,
    reports::probe_reporter,
};
use crate::{
    base::{Source, regex},
    check::Path,
    data::Type,
    ir::Op,
    probe::{
        ProbeError, TestId,
        sweep::{Extent, Sweep},
    },
    report::{
        probe::{ProbeReporter, SweepReport},
        words::list,
    },
    runner::{self, Mode},
};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use itertools::Itertools;
use std::{sync::Arc, time::Instant};

/// Without a GPU, and for a back end.
const DEFAULT_SAMPLE: u64 = 1 << 22;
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
    /// Only so many inputs, spread evenly [default: all on a GPU, and 4194304 on the CPU or a back end]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    sample: Option<u64>,
    /// Every input, even on the CPU
    #[arg(long, conflicts_with = "sample")]
    all: bool,
    #[command(flatten)]
    paths: PathOptions,
    #[command(flatten)]
    execution: Execution,
}

fn named_type(name: String) -> Result<Type, &'static str> {
    Type::SCRIPTED.iter().copied().find(|ty| ty.to_string() == name).ok_or("there is no such type")
}

impl Options {
    fn selection(&self) -> TestSelection {
        TestSelection { execution: self.execution.clone(), ..TestSelection::default() }
    }
}

pub(super) fn sweep(options: &Options) -> CliResult {
    let (mut reporter, plan) = (probe_reporter(&options.execution)?, options.selection().plan(Mode::Run, None));
    let (subjects, devices) = (subjects(options, &mut reporter)?, &plan.settings.devices);
    options.paths.require_backend(&plan.settings)?;
    options.paths.require(devices)?;
    let mut paths = options.paths.paths.clone().unwrap_or_else(|| PathOptions::on_gpu(devices).collect());
    paths.extend(paths.is_empty().then_some(Path::Emulator));
    if options.paths.paths.is_none() {
        paths.extend(plan.settings.check_context().backend_paths().map_err(ProbeError::from)?);
    }
    paths.sort();
    paths.dedup();
    runner::heed_interrupts()?;

    let mut report = SweepReport::new(reporter);
    for ((test, source), paths) in
        subjects.iter().cartesian_product(paths.chunk_by(|a, b| a.is_backend() == b.is_backend()))
    {
        let is_whole = options.all || paths.iter().all(|path| path.is_on_gpu() && !path.is_backend());
        let extent = options.sample.or((!is_whole).then_some(DEFAULT_SAMPLE)).map_or(Extent::All, Extent::Sample);
        let sweep = Sweep { settings: &plan.settings, jobs: plan.jobs, paths, extent, ulp: options.ulp };
        let started = Instant::now();
        match sweep.run(test, source.as_ref(), report.start(&test.name)) {
            Err(ProbeError::Refused(failure)) if failure.is_lacking => {
                report.skip(&test.name, &failure.findings[0].to_string())?
            }
            swept => report.add(&test.name, &swept?, started.elapsed())?,
        }
    }
    Ok(report.finish(&paths)?)
}

/// A test, and the text of its suite if no file holds that.
type Subject = (TestId, Option<Arc<Source>>);

/// Turns the words after `sweep` into tests. An operation or a closure becomes a suite of one.
fn subjects(options: &Options, reporter: &mut ProbeReporter) -> CliResult<Vec<Subject>> {
    let (ty, mut subjects) = (options.ty, Vec::new());
    let unary: Vec<&str> = Op::for_type(ty).filter(|op| op.info().arity == 1).map(Op::name).collect();
    let given = Vec::from_iter(options.subjects.iter().map(String::as_str));
    for &word in if given.is_empty() { &unary } else { &given } {
        if let Some((code, arity)) = function(word) {
            subjects.push(generated(word, &code, arity, options)?);
        } else if !std::path::Path::new(word).exists() {
            let fix = "give a file, a closure such as '|x| 1.0 / sqrt(x)', or an operation such as";
            return usage(format!("`{word}` is no operation, closure or suite"), format!("{fix}: {}", list(&unary)));
        } else if options.against.is_some() || options.ftz || ty != Type::F32 {
            let fix = "leave out `--type`, `--ftz` and `--against`, and give the check an `oracle`";
            return usage("a suite's check has its own types and answer", fix);
        } else {
            let selection =
                TestSelection { roots: vec![word.into()], filter: options.filter.clone(), ..options.selection() };
            let list = list_tests(&selection, Some(vec![Path::Emulator]), reporter)?;
            subjects.extend(list.tests.into_iter().map(|test| (test, None)));
        }
    }
    Ok(subjects)
}

/// What `elementwise` takes for the word, and how many operands that has.
fn function(word: &str) -> Option<(String, usize)> {
    match word.trim_start().strip_prefix('|').and_then(|rest| rest.split_once('|')) {
        Some((parameters, _)) => Some((word.into(), parameters.split(',').count())),
        None => Op::named(word, 1).map(|op| (format!("\"{op}\""), op.info().arity)),
    }
}

fn generated(word: &str, code: &str, arity: usize, options: &Options) -> CliResult<Subject> {
    let (ty, ftz) = (options.ty.constant_name(), options.ftz);
    let oracle = match options.against.as_deref() {
        None => None,
        Some("f64") if code.contains("bitcast") => {
            return usage(
                "a closure with `bitcast` means something else in f64",
                "give `--against` a closure of its own",
            );
        }
        Some("f64") => {
            // A narrower float that the closure names would bring its rounding into the answer.
            let code = regex!(r"\b(b?f16|f32)\b").replace_all(code, "f64");
            let code = regex!(r"\b(B?F16|F32)\b").replace_all(&code, "F64");
            let names = Vec::from_iter((0..arity).map(|operand| format!("x{operand}")));
            let widened = list(names.iter().map(|name| format!("cast({name}, F64)")));
            let callee = if code.starts_with('"') { format!("Fn({code})") } else { format!("({code})") };
            Some(format!("|{}| cast({callee}.call({widened}), {ty})", list(&names)))
        }
        Some(other) => match function(other) {
            Some((code, _)) => Some(code),
            None => return usage(format!("`--against` cannot be `{other}`"), "give `f64`, an operation or a closure"),
        },
    };
    let launch = |code: &str| format!("elementwise(\n{code},\noperands, #{{ ftz: {ftz} }})");
    let oracle = oracle.map(|code| format!("oracle: {}", launch(&code))).unwrap_or_default();
    let name = format!("{word} in {}{}", options.ty, if ftz { ", flushed" } else { "" });
    // The length is one that a closure is unlikely to compare anything with.
    let operands = list((0..arity).map(|_| format!("corpus::patterns({ty}, 1021)")));
    let (quoted, launch) = (serde_json::json!(name), launch(code));
    let text = format!("test({quoted}, || {{ let operands = [{operands}]; check({launch}, #{{ {oracle} }}); }});");
    let source = Source::new("the command line", text);
    Ok((TestId { file: source.path.clone(), name, index: 0 }, Some(source)))
}
