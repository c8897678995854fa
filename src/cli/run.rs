//! `run`, `watch` and `list`.

use super::{
    error::{CliResult, usage},
    options::{ReportFiles, RunOptions, TestSelection},
    reports,
};
use crate::{
    check::{Golden, Origin, Path},
    report::{Recorder, Reporter, words::quote},
    runner::{self, Event, Mode, Plan, RunError},
};
use std::{path::PathBuf, sync::Arc};

pub(super) fn run(options: &RunOptions) -> CliResult {
    let mut reporter = options.reporter()?;
    run_once(&options.plan()?, &options.selection, &mut reporter)
}

pub(super) fn watch(options: &RunOptions) -> CliResult {
    if options.record_golden.is_some() {
        return usage("`watch` would record every change as right", "record with `run`");
    }
    let mut reporter = options.reporter()?;
    Ok(runner::watch(&options.plan()?, &options.selection.roots, &mut |event| reporter.report(event))?)
}

pub(super) fn list(selection: &TestSelection) -> CliResult {
    let mut reporter = reports::reporter(selection.execution.json.as_ref(), &ReportFiles::default())?;
    run_once(&selection.plan(Mode::List, None), selection, &mut reporter)
}

pub(super) fn files(plan: &Plan, selection: &TestSelection) -> CliResult<Vec<PathBuf>> {
    let is_chosen = |file: &PathBuf| plan.only.as_ref().is_none_or(|only| only.touches(file));
    Ok(runner::discover(&selection.roots)?.into_iter().filter(is_chosen).collect())
}

fn run_once(plan: &Plan, selection: &TestSelection, reporter: &mut Reporter) -> CliResult {
    let mut failed = plan.first.clone();
    let (summary, _) = runner::run(plan, &files(plan, selection)?, &mut |event| {
        failed.follow(event);
        reporter.report(event)
    })?;
    failed.remember_as_failed();
    let exit = summary.exit();
    reporter.report(&Event::Summary(summary))?;
    Ok(exit)
}

impl RunOptions {
    pub fn plan(&self) -> CliResult<Plan> {
        let mut plan = Plan {
            fail_fast: self.fail_fast,
            wants_listings: self.files.html.is_some(),
            ..self.selection.plan(Mode::Run, self.paths.paths.clone())
        };
        plan.settings.is_strict = self.strict;
        runner::heed_interrupts()?;
        self.paths.require_backend(&plan.settings)?;
        if self.paths.may_use_gpu() {
            plan.process.borrow_mut().warm_up(&plan.settings)?;
        }
        if !self.selection.execution.gpus.is_empty() {
            plan.require(Path::Direct)?;
        }
        self.paths.require_by(|path| plan.require(path))?;
        plan.settings.golden = self.golden(&plan)?.map(Arc::new);
        Ok(plan)
    }

    fn golden(&self, plan: &Plan) -> CliResult<Option<Golden>> {
        let golden = match (&self.golden, &self.record_golden) {
            (_, Some(file)) => {
                // Only a user who has chosen the CPU's paths gets a recording without the GPU's.
                let gpu = if self.paths.may_use_gpu() { plan.require(Path::Direct)? } else { None };
                let gpu = gpu.map(|gpu| format!("{} with CUDA {}", gpu.name, gpu.driver));
                Golden::to_record(file, Origin { gpu, seed: self.selection.execution.seed }, self.golden_lanes)
            }
            (Some(file), _) => Golden::to_compare(file, self.selection.execution.seed),
            _ => return Ok(None),
        };
        Ok(Some(golden.map_err(RunError::from)?))
    }

    pub fn reporter(&self) -> CliResult<Reporter> {
        let mut options = self.selection.execution.result_flags();
        if let Some(paths) = &self.paths.paths {
            options += &format!(" --paths {}", Vec::from_iter(paths.iter().map(Path::to_string)).join(","));
        }
        options.extend(self.strict.then_some(" --strict"));
        options.extend(self.golden.iter().map(|file| format!(" --golden {}", quote(&file.to_string_lossy()))));
        let written = [&self.selection.execution.json, &self.files.junit, &self.files.html, &self.record_golden];
        reports::require_distinct(written.into_iter().flatten())?;
        let mut reporter =
            reports::reporter(self.selection.execution.json.as_ref(), &self.files)?.with_verbose(self.verbose);
        reporter.recorder = Recorder::new(options, self.run_id.clone());
        reporter.recorder.limits = self.selection.execution.limit_flags();
        Ok(reporter)
    }
}
