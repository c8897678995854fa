//! The paths that run on the CPU, under the sanitizer.

use super::{
    Checked, Checker, Failure, Form, Kernel, Path, Run,
    engine::{Answer, Engine},
    run::Step,
    selection::Selection,
};
use crate::{
    base::Limit,
    finding::{Cause, Element, Finding},
    lanes::Space,
    ptx::emulator::{Setup, address_of_buffer},
    reference,
    sanitize::{Allocation, Buffer, Launch},
};
use std::{collections::BTreeMap, rc::Rc};

pub(super) struct Cpu(pub Path);

/// Buffers, and each kernel's own variables, which last from step to step.
#[derive(Default)]
pub(super) struct CpuMemory {
    pub buffers: Vec<Buffer>,
    /// One for each buffer.
    pub allocations: Vec<Allocation>,
    variables: Vec<(Rc<Kernel>, BTreeMap<String, Buffer>)>,
}

impl Cpu {
    pub fn run(&self, run: &Run, sample: Option<usize>, checker: &mut Checker) -> Checked<Vec<Buffer>> {
        Ok(self.memory_after(run, sample, checker)?.buffers)
    }

    fn memory_after(&self, run: &Run, sample: Option<usize>, checker: &mut Checker) -> Checked<CpuMemory> {
        let bytes = run.buffers.iter().filter(|buffer| buffer.writer.is_some()).map(|buffer| buffer.bytes()).sum();
        if sample.is_none() && !Limit::Memory.allows(bytes) {
            let message = format!("the run's outputs are past {} on memory", Limit::Memory.describe());
            return Err(Failure::mistake(message, Limit::Memory.fix("use smaller buffers")));
        }
        let (buffers, allocations) = run.buffers.iter().map(|buffer| (buffer.fresh(), buffer.allocation())).unzip();
        let mut memory = CpuMemory { buffers, allocations, variables: Vec::new() };
        for step in &run.steps {
            self.step(step, &mut memory, sample, checker)?;
        }
        for (buffer, range) in run.incomparable() {
            memory.buffers[buffer].overwrite(range.start, &vec![0; range.len()]);
        }
        if sample.is_none() {
            require_written(run, &Selection::everything(run), &memory.buffers)?;
        }
        Ok(memory)
    }

    pub fn step(
        &self,
        step: &Step,
        memory: &mut CpuMemory,
        sample: Option<usize>,
        checker: &mut Checker,
    ) -> Checked<()> {
        let sample = sample.map(|count| spread(count, step.groups()));
        let groups = sample.as_ref().map_or(step.groups(), |groups| groups.len() as u64);
        let threads = groups * step.kernel.signature().threads() as u64;
        if threads > Limit::Threads.get() {
            let message = format!("{threads} threads are past {} for a launch on the CPU", Limit::Threads.describe());
            let fix = Limit::Threads.fix("launch a smaller grid, check a `sample` of it");
            return Err(Failure::mistake(message, fix).at(&step.at));
        }
        let launch = |checker: &Checker| Launch {
            signature: step.kernel.signature(),
            grid: step.grid,
            args: &step.args,
            allocations: &memory.allocations,
            sample: sample.as_deref(),
            deadline: checker.deadline,
        };
        if let (Path::Reference, Some(program)) = (self.0, step.kernel.program()) {
            return Ok(reference::run(program, &launch(checker), &mut memory.buffers)?);
        }

        let emulated =
            step.kernel.emulated(self.0, checker).map_err(|failure| failure.at(&step.kernel.signature().at))?;
        checker.note_path(self.0);
        let earlier = memory.variables.iter().position(|(kernel, _)| kernel.shares_variables_with(&step.kernel));
        for pointer in &step.pointers {
            memory.buffers[pointer.buffer].overwrite(pointer.offset, &address_of_buffer(pointer.to).to_le_bytes());
        }
        let mut setup = Setup {
            arguments: step.arguments(self.0, checker)?,
            shared_bytes: step.options.shared_bytes,
            strict_barriers: step.kernel.program().is_some(),
            variables: earlier.map(|index| memory.variables.swap_remove(index).1).unwrap_or_default(),
            ..Setup::default()
        };
        for (name, tensor) in &step.options.globals {
            let name = step
                .kernel
                .linked(self.0, checker)?
                .variable(name, tensor.bytes().len())
                .map_err(|failure| failure.at(&step.at))?;
            setup.variables.insert(name, Buffer::defined(tensor.bytes().clone()));
        }
        let outcome = emulated.run(&launch(checker), &mut memory.buffers, &mut setup);
        checker.tally.print(&setup.printed);
        memory.variables.push((step.kernel.clone(), setup.variables));
        Ok(outcome?)
    }
}

impl Checker {
    /// What a run on the CPU leaves in its buffers and in its kernels' own variables, by name.
    pub fn final_memory(&mut self, run: &Run, path: Path, sample: Option<usize>) -> Checked<BTreeMap<String, Buffer>> {
        let CpuMemory { buffers, variables, .. } = Cpu(path).memory_after(run, sample, self)?;
        let buffers = run.buffers.iter().map(|declared| declared.name.clone()).zip(buffers);
        Ok(buffers.chain(variables.into_iter().flat_map(|(_, own)| own)).collect())
    }
}

impl Engine for Cpu {
    fn start(&self, run: &Run, selection: &Selection, checker: &mut Checker) -> Checked<Answer> {
        let buffers = self.run(run, selection.sample, checker)?;
        if selection.sample.is_some() {
            require_written(run, selection, &buffers)?;
        }
        selection.cut_buffers(run, &buffers).map(Answer::Given)
    }
}

/// `count` of the workgroups: the first, the last, and the others scattered, so that they do not
/// fall in step with the rows of a matrix.
fn spread(count: usize, groups: u64) -> Vec<u32> {
    let (count, mut rng) = ((count as u64).min(groups), crate::data::Rng::new(groups));
    let pick = |stratum: u64| {
        let (start, end) = (stratum * groups / count, (stratum + 1) * groups / count);
        (if stratum + 1 == count {
            end - 1
        } else if stratum == 0 {
            0
        } else {
            start + rng.bits() % (end - start)
        }) as u32
    };
    (0..count).map(pick).collect()
}

fn require_written(run: &Run, selection: &Selection, buffers: &[Buffer]) -> Checked<()> {
    for part in &selection.parts {
        let (declared, buffer) = (&run.buffers[part.buffer], &buffers[part.buffer]);
        let Some(first) = part.ranges.iter().find_map(|range| buffer.first_undefined(range.clone())) else { continue };
        let size = declared.ty.size();
        let offsets = part.ranges.iter().flat_map(|range| range.clone().step_by(size));
        let count = offsets.filter(|&offset| buffer.undefined_bytes(offset, size) != 0).count();
        let is_inferred =
            |step: &Step| step.kernel.foreign().is_some_and(|it| matches!(it.layout.form, Form::Inferred(_)));
        let (region, region_bytes, offset) = (declared.name.clone(), declared.bytes(), (first / size * size) as i64);
        let first = Element { region, space: Space::Global, region_bytes, declared_size: size, offset, size };
        let cause = Cause::Unwritten { first, count, is_inferred: run.steps.iter().all(is_inferred) };
        return Err(Finding { at: declared.writer.clone(), ..cause.into() }.into());
    }
    Ok(())
}
