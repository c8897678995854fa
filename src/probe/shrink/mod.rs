//! Cuts a failing check down to the smallest that still fails in the same way, and writes that as a test.

mod accesses;
mod bounds;
mod lanes;
mod program;
mod script;
mod search;
mod standalone;
mod values;

use super::{
    ProbeError, TestList,
    execute::{Record, SuiteLoader, TestId, on_script_thread},
    refuse,
};
use crate::{
    base::{Source, write_whole},
    check::{Case, Expectations, Failure, Probing},
    codegen,
    finding::{Finding, Kind},
    runner::TestResult,
    script::Verdict,
};
use script::Script;
use search::Search;
use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

/// How the script and the CUDA program begin.
pub const MARKS: [&str; 2] = ["// Shrunk from ", "// Build and run: "];

pub struct Request<'a> {
    pub out: &'a Path,
    /// For a stand-alone CUDA program.
    pub cuda: Option<&'a Path>,
    pub budget: Duration,
    /// Called at each trial.
    pub on_trial: &'a (dyn Fn() + Sync),
}

#[derive(Clone, Copy, serde::Serialize)]
pub struct Size {
    /// The lanes that are compared.
    pub lanes: usize,
    /// The statements of the scripted kernels.
    pub statements: usize,
}

pub struct ShrinkResult {
    pub before: Size,
    pub after: Size,
    pub trials: usize,
    /// The budget ran out, so it might be made smaller.
    pub was_cut_short: bool,
    pub script: String,
    /// Where its large tensors are, if it has any.
    pub data: Option<PathBuf>,
    /// Of the test that was written.
    pub result: TestResult,
}

/// Shrinks the first of the tests that fails; one whose whole name is `wanted` goes before the others.
pub fn shrink(list: &TestList, wanted: Option<&str>, request: &Request) -> Result<ShrinkResult, ProbeError> {
    on_script_thread(|| {
        let (mut loader, mut tests) = (SuiteLoader::new(&list.settings), Vec::from_iter(&list.tests));
        tests.sort_by_key(|test| Some(test.name.as_str()) != wanted);
        for test in tests {
            let (result, record) = loader.record(test);
            if let Verdict::Failed(failure) = result.verdict {
                let origin = format!("Shrunk from {}.", test.file.file_name().unwrap_or_default().to_string_lossy());
                return shrink_case(failing_case(failure, record)?, &test.name, &origin, &mut loader, request);
            }
        }
        refuse(
            "no chosen test fails, so there is nothing to shrink",
            "give the `--filter`, `--seed` and `--paths` that it failed with",
        )
    })
}

fn failing_case(failure: Failure, Record { checks, unequal, .. }: Record) -> Result<Case, ProbeError> {
    let finding = &failure.findings[0];
    if failure.unavailable {
        return Err(failure.into());
    }
    // `for_all` adds its inputs to the message.
    let is_the_one = |other: &Failure| finding.to_string().starts_with(&other.findings[0].to_string());
    let failed =
        checks.iter().rfind(|check| check.outcome.as_ref().is_err_and(is_the_one)).map(|check| check.case.clone());
    // `assert_eq(check(…).out, want)` says the same as `expect`.
    let asserted = unequal.filter(|_| finding.kind() == Kind::Assertion).and_then(|([a, b], tolerance)| {
        checks.iter().rev().find_map(|check| {
            let outputs = check.outcome.as_ref().ok()?;
            let named = |got: &crate::data::Tensor| {
                outputs.iter().find(|(_, output)| Arc::ptr_eq(output.bytes(), got.bytes()) && output.ty() == got.ty())
            };
            let ((name, _), want) = named(&a).zip(Some(&b)).or(named(&b).zip(Some(&a)))?;
            let expectations =
                Expectations { expect: vec![(name.clone(), want.clone())], ..Expectations::within(tolerance) };
            Some(Case { expectations, ..check.case.clone() })
        })
    });
    let summary = format!("{}: {}", finding.kind(), finding.headline());
    match failed.or(asserted) {
        _ if failure.path.is_none()
            && matches!(finding.kind(), Kind::Script | Kind::Internal | Kind::Unsupported | Kind::InvalidPtx) =>
        {
            refuse(
                format!("the test fails before its kernel gives an answer ({summary})"),
                "correct that first; `vyre-script run` shows the line",
            )
        }
        Some(case) => Ok(case),
        None => refuse(
            format!(
                "only a `check`, a `sanitize`, or an assertion on a whole output of one, can be shrunk, and this is neither ({summary})"
            ),
            "state the answer in `check`, with `expect` or `oracle`",
        ),
    }
}

pub(super) fn shrink_case(
    case: Case,
    name: &str,
    origin: &str,
    loader: &mut SuiteLoader,
    request: &Request,
) -> Result<ShrinkResult, ProbeError> {
    let (context, before) = (loader.context(), size(&case));
    let Some(mut search) = Search::start(case.clone(), &context, request.budget, request.on_trial) else {
        let fix = "look for what differs from run to run, such as the order of atomics";
        return refuse("the check passed when it was run again", fix);
    };
    search.shrink();
    let (kind, was_cut_short) = (search.symptom.kind, search.is_out_of_time());
    let folder = request.out.parent().unwrap_or(request.out);
    let unwritable = |path: &Path, error| {
        Failure::mistake(format!("cannot write {}: {error}", path.display()), "check the path and its permissions")
    };
    std::fs::create_dir_all(folder).map_err(|error| unwritable(request.out, error))?;

    // The script is run before it is written. A script does not give back quite the same statements, which matters to
    // a fault in an optimizer. So if it does not fail in the same way, ever larger cases are tried.
    let test = TestId { file: request.out.into(), name: name.into(), index: 0 };
    let comment = format!("{origin} It fails with a `{kind}` finding until the fault is mended.");
    let (mut last, mut smallest) = (Vec::new(), None);
    let earlier =
        search.earlier.iter().rev().zip(1usize..).filter(|(_, age)| age.is_power_of_two()).map(|(case, _)| case);
    let cases = [&search.best].into_iter().chain(earlier).chain([&case]);
    for (case, purpose) in cases.flat_map(|case| script::purposes(case, &search.symptom).map(move |it| (case, it))) {
        let script =
            Script::write(case, purpose, (name, &comment), request.out).map_err(|it| unwritable(request.out, it))?;
        loader.load(Source::new(request.out, &script.text))?;
        let result = loader.run(&test, Probing::default(), None);
        if result.findings().first().is_none_or(|finding| finding.kind() != kind) {
            last = result.findings().iter().map(Finding::to_string).collect();
            smallest.get_or_insert_with(|| script.text.clone());
            continue;
        }
        let mut files = vec![(request.out, script.text.clone())];
        if let Some(path) = request.cuda {
            files.push((path, standalone::program(case, &search.symptom, &mut loader.context(), path)?));
        }
        for (path, text) in files {
            write_whole(path, text.as_bytes()).map_err(|error| unwritable(path, error))?;
        }
        let (script, data) = script.keep();
        return Ok(ShrinkResult {
            before,
            after: size(case),
            trials: search.trials,
            was_cut_short,
            script,
            data,
            result,
        });
    }
    last.extend(smallest.filter(|text| text.lines().count() <= 40).map(|text| format!("The smallest was:\n{text}")));
    // A fault in an assembler may need this very text.
    if let Some(program) = search.best.invocations.last().and_then(|step| step.kernel.program()) {
        last.push(format!("Its PTX was:\n{}", codegen::ptx::generate(program).text));
    }
    refuse(
        format!("written out as a script, the check does not give its `{kind}` finding again\n{}", last.join("\n")),
        "if it fails on every run, please report this, with the suite",
    )
}

fn size(case: &Case) -> Size {
    let compared = |(name, ty, len): (&str, crate::data::Type, usize)| {
        let ranges = case.expectations.ranges.iter().find(|(ranged, _)| ranged == name);
        ranges.map_or(len, |(_, ranges)| ranges.iter().map(|range| range.len() / ty.size()).sum())
    };
    let programs = case.invocations.iter().filter_map(|step| step.kernel.program());
    Size {
        lanes: case.run().map_or(0, |run| run.writable_buffers().map(compared).sum()),
        statements: programs.map(|program| program.statements().len()).sum(),
    }
}
