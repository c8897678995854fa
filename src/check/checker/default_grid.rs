//! Finds a launch whose default grid is too small for its input.
//!
//! The default grid covers the longest writable buffer, which for a histogram or a reduction is far shorter than the
//! input. That an input is not read in full proves nothing, since a gather reads little of its table on any grid. So
//! one more workgroup is run by itself. The grid was too small only if that one still finds work to do.

use super::Checker;
use crate::{
    check::{
        CheckContext, Checked, Path, Run,
        engines::{CpuMemory, Sample},
        launch::Step,
    },
    finding::{Finding, Kind, Waiver},
    ir::Role,
    lanes::Space,
    sanitize::Arg,
};
use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

const TIME_LIMIT: Duration = Duration::from_secs(10);

impl Checker {
    /// An experiment that fails is left unsaid.
    pub(super) fn short_default_grid(&self, run: &Run, allow: &[Waiver]) -> Option<Finding> {
        let last = run.steps.iter().rposition(|step| !long_inputs(run, step).is_empty())?;
        if self.probing.is_terse || self.probing.interceptor.is_some() {
            return None;
        }
        let (context, mut memory) =
            (&mut self.context.fresh(TIME_LIMIT.min(self.context.deadline.left() / 2)), CpuMemory::before(run));
        (context.allowed, context.wants_first_finding) = (allow.to_vec(), true);
        for (index, step) in run.steps[..=last].iter().enumerate() {
            if let Ok(Some(warning)) = unread_input(run, step, &memory, context) {
                return Some(warning);
            } else if index < last {
                memory.launch(step, cpu_path(step), None, context).ok()?;
            }
        }
        None
    }
}

/// The same warning, of an oracle's launch.
pub(super) fn of_oracle(warning: Finding) -> Finding {
    Finding::new(Kind::DefaultGrid, format!("for the oracle, {warning}")).fix("write `oracle: launch(…, #{ grid: … })`")
}

fn cpu_path(step: &Step) -> Path {
    if step.kernel.program().is_some() { Path::Reference } else { Path::Emulator }
}

/// The inputs that have more elements than the default grid has threads.
fn long_inputs(run: &Run, step: &Step) -> Vec<usize> {
    let signature = step.kernel.signature();
    let is_long = |buffer: usize| run.buffers[buffer].len as u64 > step.groups() * signature.threads() as u64;
    let inputs = signature.params.iter().zip(&step.args).filter_map(|(param, arg)| match arg {
        &Arg::Buffer(buffer) if step.options.has_default_grid && param.role == Role::Input => {
            Some(buffer).filter(|&it| run.buffers[it].constant.is_none())
        }
        _ => None,
    });
    inputs.filter(|&buffer| is_long(buffer)).collect()
}

/// `memory` is what the step starts from.
fn unread_input(run: &Run, step: &Step, memory: &CpuMemory, context: &mut CheckContext) -> Checked<Option<Finding>> {
    let inputs = long_inputs(run, step);
    if inputs.is_empty() {
        return Ok(None);
    }
    let of_cluster = step.cluster(cpu_path(step), context)?.map_or(1, |[width, ..]| width);
    // For each of the inputs, whether each element is read; and whether any buffer is changed.
    let mut reads = |step: &Step, sample: Option<Sample>| -> Checked<(Vec<Vec<bool>>, bool)> {
        let (start, mut memory) = (memory, memory.clone());
        for &input in &inputs {
            memory.allocations[input].reads =
                Some((0..run.buffers[input].len).map(|_| AtomicBool::new(false)).collect());
        }
        memory.launch(step, cpu_path(step), sample, context)?;
        let flags = inputs.iter().flat_map(|&input| &memory.allocations[input].reads);
        let is_changed = run.written().any(|(index, _)| memory.buffers[index].data() != start.buffers[index].data());
        Ok((flags.map(|flags| flags.iter().map(|flag| flag.load(Relaxed)).collect()).collect(), is_changed))
    };
    let groups = step.grid[0];
    let (by_further, is_changed) =
        reads(&Step { grid: [groups + of_cluster, 1, 1], ..step.clone() }, Some(Sample::Last))?;
    // A workgroup past the end may still load a tile or a constant. An atomic may happen to change nothing.
    let has_effect = is_changed || step.kernel.has_atomics(&[Space::Global]);
    if !has_effect || !by_further.iter().flatten().any(|&is_read| is_read) {
        return Ok(None);
    }
    for ((&input, by_further), by_default) in inputs.iter().zip(by_further).zip(reads(step, None)?.0) {
        let unread = by_default.iter().filter(|&&is_read| !is_read).count();
        let reads_more = by_further.iter().zip(&by_default).any(|(&further, &default)| further && !default);
        // A kernel with a wrong index may read the same elements in every workgroup.
        let has_work = by_further.contains(&true) && step.kernel.divides_work_by_group_number();
        if reads_more || has_work && unread > 0 {
            let (name, len) = (&run.buffers[input].name, by_default.len());
            let message = format!(
                "no grid was given, and the default grid of {groups} leaves {unread} of the {len} elements of `{name}` unread"
            );
            let fix =
                "give `launch` a `grid`; the default one has a thread for each element of the longest writable buffer";
            return Ok(Some(Finding::new(Kind::DefaultGrid, message).fix(fix).at(&step.at)));
        }
    }
    Ok(None)
}
