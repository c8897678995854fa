//! The paths that run on the CPU, under the sanitizer.

use crate::{
    base::{Limit, RunContext},
    check::{
        CheckContext, Checked, Failure, Form, Kernel, Path, Run,
        launch::{Pieces, RunBuffer, Selection, Step},
        sanitizer::Reordered,
    },
    data::Tensor,
    device::POISON,
    finding::{Awaited, Cause, Element, Finding, Kind, Sizing},
    frontend::symbols,
    lanes::Space,
    ptx::emulator::{DeviceState, Setup},
    reference,
    sanitize::{Allocation, Buffer, End, Footprint, Launch, Outcome, Overlap, Schedule},
};
use std::{collections::BTreeMap, rc::Rc, sync::Arc};

/// Buffers, and each kernel's own variables, which last from step to step.
#[derive(Clone, Default)]
pub(in crate::check) struct CpuMemory {
    pub buffers: Vec<Buffer>,
    /// One for each buffer.
    pub allocations: Vec<Allocation>,
    variables: Vec<(Rc<Kernel>, BTreeMap<String, Buffer>)>,
    device: DeviceState,
    /// Of the last launch, if the next may overlap it.
    footprint: Option<Arc<Footprint>>,
    schedule: Schedule,
    /// Some launch so far might go otherwise in another schedule.
    depends_on_schedule: bool,
}

/// It is rounded up to whole clusters.
#[derive(Clone, Copy)]
pub(in crate::check) enum Sample {
    /// So many workgroups.
    Scattered(usize),
    Last,
}

/// Gives the buffers as the run leaves them, whether or not it has written them in full. With a `sample`, only that many workgroups run.
pub fn run_on_cpu(run: &Run, path: Path, sample: Option<usize>, context: &mut CheckContext) -> Checked<Vec<Buffer>> {
    Ok(CpuMemory::after(run, path, sample, context)?.buffers)
}

impl CpuMemory {
    pub fn before(run: &Run) -> Self {
        let (buffers, allocations) = run.buffers.iter().map(|buffer| (buffer.fresh(), buffer.allocation())).unzip();
        Self { buffers, allocations, ..Self::default() }
    }

    fn after(run: &Run, path: Path, sample: Option<usize>, context: &mut CheckContext) -> Checked<Self> {
        let compiled = path.is_backend().then(|| super::backend::compiled(run, path, context)).transpose()?;
        let run = compiled.as_ref().unwrap_or(run);
        let bytes = run.written().map(|(_, buffer)| buffer.bytes()).sum();
        if sample.is_none() && !Limit::Memory.allows(bytes) {
            let message = format!("the run's outputs are past {} on memory", Limit::Memory.describe());
            return Err(Failure::mistake(message, Limit::Memory.fix("use smaller buffers")));
        }
        let (memory, others) = Self::in_each_schedule(
            || Self::before(run),
            context,
            |memory, context| {
                run.steps
                    .iter()
                    .try_for_each(|step| memory.launch(step, path, sample.map(Sample::Scattered), context))?;
                for (buffer, range) in run.incomparable() {
                    memory.buffers[buffer].overwrite(range.start, &vec![0; range.len()]);
                }
                Ok(())
            },
        )?;
        // In another schedule, a sample may well write other elements.
        if let Some(deferred) = context.deferred.as_mut().filter(|_| sample.is_none()) {
            deferred.reordered.extend(others.into_iter().map(|it| Reordered {
                path,
                schedule: it.schedule,
                results: it.buffers,
            }));
        }
        Ok(memory)
    }

    /// Makes the `launches` from a `start`, and again in the other schedules if those could matter. Gives what the first
    /// leaves, and what the others do.
    pub fn in_each_schedule(
        start: impl Fn() -> Self,
        context: &mut CheckContext,
        launches: impl Fn(&mut Self, &mut CheckContext) -> Checked<()>,
    ) -> Checked<(Self, Vec<Self>)> {
        let (mut first, mut others) = (Self { depends_on_schedule: false, ..start() }, Vec::new());
        launches(&mut first, context)?;
        for number in (1..context.sanitizer.schedules).filter(|_| first.depends_on_schedule) {
            let mut other = Self { schedule: Schedule { number, seed: context.sanitizer.seed }, ..start() };
            match context.within(context.deadline.limit, |context| launches(&mut other, context)) {
                Ok(()) => others.push(other),
                Err(failure) if failure.kind() == Kind::Timeout && !RunContext::is_cancelled() => {
                    context.warn_of_slow_schedule(failure);
                    break;
                }
                Err(failure) => return Err(failure),
            }
        }
        Ok((first, others))
    }

    /// With a `sample`, only some of the workgroups run.
    pub fn launch(
        &mut self,
        step: &Step,
        path: Path,
        sample: Option<Sample>,
        context: &mut CheckContext,
    ) -> Checked<()> {
        if step.kernel.launcher().is_some() {
            if sample.is_some() {
                return Err(Failure::mistake("`sample` cannot choose among a launcher's workgroups", "leave it out")
                    .at(&step.at));
            }
            context.note_path(path);
            let outcomes = super::launcher::call(step, (&mut self.buffers, &self.allocations), self.schedule, context)?;
            return outcomes.into_iter().try_for_each(|outcome| self.conclude(outcome, None, context));
        }
        let explicit_cluster = step.cluster(path, context)?;
        let cluster = explicit_cluster.unwrap_or([1; 3]);
        let size = u64::from(cluster.iter().product::<u32>());
        let sample = sample.map(|sample| match sample {
            Sample::Scattered(count) => stratified_sample(count.div_ceil(size as usize), step.groups() / size),
            Sample::Last => vec![(step.groups() / size - 1) as u32],
        });
        let sample = sample.as_deref();
        let groups = sample.map_or(step.groups(), |clusters| clusters.len() as u64 * size);
        let threads = groups * step.kernel.signature().threads() as u64;
        if threads > Limit::Threads.get() {
            let message = format!("{threads} threads are past {} for a launch on the CPU", Limit::Threads.describe());
            let fix = Limit::Threads.fix("launch a smaller grid, check a `sample` of it");
            return Err(Failure::mistake(message, fix).at(&step.at));
        }
        let (signature, grid, args) = (step.kernel.signature(), step.grid, &step.args);
        let allocations = &self.allocations;
        let options = context.launch_options(self.schedule);
        let overlap = Overlap { earlier: self.footprint.take(), has_dependent: step.has_dependent };
        let launch =
            |deadline| Launch { signature, grid, cluster, overlap, args, allocations, sample, deadline, options };
        if path == Path::Reference
            && let Some(program) = step.kernel.reference_program(context)?
        {
            let outcome = reference::run(program, &launch(context.deadline), &mut self.buffers);
            return self.conclude(outcome, sample, context);
        }

        let emulated = step.kernel.emulated(path, context).map_err(|failure| failure.at(&signature.at))?;
        context.note_path(path);
        let earlier = self.variables.iter().position(|(kernel, _)| kernel.shares_variables_with(&step.kernel));
        for (table, pointer) in &step.pointers {
            self.buffers[*table].overwrite(pointer.offset, &self.device.encode(pointer));
        }
        let mut setup = Setup {
            arguments: step.arguments(path, context)?,
            shared_bytes: step.options.shared_bytes,
            is_explicit_cluster: explicit_cluster.is_some(),
            is_scripted: step.kernel.program().is_some(),
            variables: earlier.map(|index| self.variables.swap_remove(index).1).unwrap_or_default(),
            ..Setup::default()
        };
        for (name, tensor) in &step.options.globals {
            let name = step
                .kernel
                .entry_module(path, context)?
                .variable(name, tensor.bytes().len())
                .map_err(|it| it.at(&step.at))?;
            setup.variables.insert(name, Buffer::defined(tensor.bytes().clone()));
        }
        if step.kernel.foreign().is_some() {
            let blank = step.kernel.entry_module(path, context)?.blank_constants();
            for variable in blank.filter(|it| !setup.variables.contains_key(&it.name)) {
                let (name, bytes) = (symbols::last_name(&variable.name), variable.bytes());
                let message =
                    format!("the kernel uses the `__constant__` variable `{name}`, and nothing gives it a value");
                let fix =
                    format!("give `launch` the option `globals: #{{ {name}: … }}`, with a tensor of {bytes} bytes");
                context.warn(Finding::new(Kind::Vacuous, message).fix(fix).at(&step.at));
            }
        }
        let outcome = emulated.run(&launch(context.deadline), &mut self.buffers, &mut setup, &mut self.device)?;
        self.variables.push((step.kernel.clone(), setup.variables));
        self.conclude(outcome, sample, context)
    }

    fn conclude(&mut self, mut outcome: Outcome, sample: Option<&[u32]>, context: &mut CheckContext) -> Checked<()> {
        if let (End::Stopped(finding), Some(_)) = (&outcome.end, sample)
            && let Cause::Deadlock(deadlock) = &*finding.cause
            && matches!(deadlock.waits.first(), Some((_, Awaited::Change(Element { space: Space::Global, .. }, _))))
        {
            return Err(Failure::dependent_sample());
        }
        self.depends_on_schedule |= outcome.depends_on_schedule;
        self.footprint = outcome.footprint.take().map(Arc::new);
        context.accept(outcome, self.schedule)
    }
}

impl CheckContext {
    /// What a run on the CPU leaves in its buffers and in its kernels' own variables, by name.
    pub fn final_memory(&mut self, run: &Run, path: Path, sample: Option<usize>) -> Checked<BTreeMap<String, Buffer>> {
        let CpuMemory { buffers, variables, .. } = CpuMemory::after(run, path, sample, self)?;
        let buffers = run.buffers.iter().map(|declared| declared.name.clone()).zip(buffers);
        Ok(buffers.chain(variables.into_iter().flat_map(|(_, own)| own)).collect())
    }
}

pub(super) fn run_and_read(
    run: &Run,
    path: Path,
    selection: &Selection,
    context: &mut CheckContext,
) -> Checked<Vec<Pieces>> {
    let buffers = run_on_cpu(run, path, selection.sample, context)?;
    require_written(run, selection, &buffers)?;
    selection.cut_buffers(run, &buffers)
}

/// `count` of the workgroups: the first, the last, and the others scattered, so that they do not
/// fall in step with the rows of a matrix.
fn stratified_sample(count: usize, groups: u64) -> Vec<u32> {
    let (count, mut rng) = ((count as u64).min(groups), crate::data::Rng::new(groups));
    let pick = |stratum: u64| {
        let (start, end) = (stratum * groups / count, (stratum + 1) * groups / count);
        match stratum {
            _ if stratum + 1 == count => end - 1,
            0 => 0,
            _ => start + rng.bits() % (end - start),
        }
    };
    (0..count).map(pick).map(|group| group as u32).collect()
}

/// A buffer as a GPU would give it back, with its poison wherever nothing was written.
pub fn read_back(declared: &RunBuffer, buffer: &Buffer) -> Checked<Tensor> {
    let data = match buffer.first_undefined(0..buffer.len()) {
        None => buffer.data().clone(),
        Some(_) => buffer.bytes(0..buffer.len(), POISON).into(),
    };
    declared.shaped(Tensor::from_bytes(declared.ty, data)?)
}

pub fn require_written(run: &Run, selection: &Selection, buffers: &[Buffer]) -> Checked<()> {
    for part in &selection.parts {
        let (declared, buffer) = (&run.buffers[part.buffer], &buffers[part.buffer]);
        let Some(first) = part.ranges.iter().find_map(|range| buffer.first_undefined(range.clone())) else { continue };
        let size = declared.ty.size();
        let offsets = part.ranges.iter().flat_map(|range| range.clone().step_by(size));
        let count = offsets.filter(|&offset| buffer.undefined_bytes(offset, size) != 0).count();
        let is_inferred =
            |step: &Step| step.kernel.foreign().is_some_and(|it| matches!(it.layout.form, Form::Inferred(_)));
        let (region, region_bytes, offset) = (declared.name.clone(), declared.bytes(), (first / size * size) as i64);
        let first = Element {
            region,
            space: Space::Global,
            sizing: Sizing::Buffer,
            region_bytes,
            declared_size: size,
            offset,
            size,
        };
        let cause = Cause::Unwritten { first, count, is_inferred: run.steps.iter().all(is_inferred) };
        return Err(Finding { at: declared.writer.clone(), ..cause.into() }.into());
    }
    Ok(())
}
