//! The paths that run on the GPU.

use super::{
    Bench, Checked, Failure, Kernel, Path, Run,
    path::Engine,
    run::Step,
    selection::{Pieces, Selection},
};
use crate::{
    data::Tensor,
    device::{Argument, Command, DeviceError, KernelLaunch},
    sanitize::Arg,
};
use std::rc::Rc;

pub(super) struct Gpu(pub Path);

/// The kernels that a worker has loaded, with their entries. A module's number is its place here.
#[derive(Default)]
pub(super) struct Modules(Vec<(Rc<Kernel>, String)>);

impl Modules {
    /// Adds the commands that run `step`, loading its kernel if this is its first.
    pub fn launch(&mut self, step: &Step, path: Path, commands: &mut Vec<Command>, bench: &mut Bench) -> Checked<()> {
        let kernel = &step.kernel;
        let module = self.0.iter().position(|(loaded, _)| Rc::ptr_eq(loaded, kernel)).unwrap_or(self.0.len());
        if module == self.0.len() {
            let compiled = kernel.image(path, bench).map_err(|failure| failure.at(&kernel.signature().at))?;
            commands.push(Command::Load { module, image: compiled.image.into() });
            self.0.push((kernel.clone(), compiled.entry));
        }
        let mut cooperative = step.is_cooperative();
        if kernel.program().is_none() {
            let linked = kernel.linked(path, bench)?;
            cooperative |= linked.needs_cooperative_launch();
            for (name, tensor) in &step.options.globals {
                commands.push(Command::SetVariable {
                    module,
                    name: linked.variable(name, tensor.bytes().len())?,
                    data: tensor.bytes().to_vec().into(),
                });
            }
        }
        let argument = |arg: &Arg| match arg {
            Arg::Buffer(buffer) => Argument::Buffer(*buffer),
            Arg::Value(bytes) => Argument::Value(bytes.clone()),
        };
        commands.push(Command::Launch(KernelLaunch {
            module,
            entry: self.0[module].1.clone(),
            grid: step.grid,
            workgroup: kernel.signature().workgroup,
            shared_bytes: step.options.shared_bytes as u32,
            cooperative,
            arguments: step.args.iter().map(argument).collect(),
        }));
        Ok(())
    }
}

impl Engine for Gpu {
    fn execute(&self, run: &Run, selection: &Selection, bench: &mut Bench) -> Checked<Vec<Pieces>> {
        bench.devices.gpu()?;
        let (mut commands, mut modules) = (Vec::new(), Modules::default());
        for (buffer, declared) in run.buffers.iter().enumerate() {
            commands.push(Command::Allocate { buffer, bytes: declared.bytes() });
            commands.extend(declared.initial.as_ref().map(|tensor| Command::Write {
                buffer,
                offset: 0,
                data: tensor.bytes().to_vec().into(),
            }));
        }
        for (index, step) in run.steps.iter().enumerate() {
            if index > 0 && self.0 != Path::Resident {
                commands.extend((0..run.buffers.len()).map(|buffer| Command::Reupload { buffer }));
            }
            modules.launch(step, self.0, &mut commands, bench)?;
        }
        for (buffer, declared) in run.buffers.iter().enumerate().filter(|(_, declared)| declared.writer.is_none()) {
            commands.extend(
                declared
                    .initial
                    .as_ref()
                    .map(|tensor| Command::Verify { buffer, digest: blake3::hash(tensor.bytes()).into() }),
            );
        }
        commands.extend(
            selection.parts.iter().map(|part| Command::Read { buffer: part.buffer, ranges: part.ranges.clone() }),
        );
        commands.push(Command::Reset);

        bench.note_path(self.0);
        let answer = bench.devices.lease_gpu(&mut bench.deadline)?.execute(commands, &bench.deadline);
        let mut pieces = answer.map_err(|error| self.failure(error, run))?.into_iter();
        let mut take =
            |ty, count| pieces.by_ref().take(count).map(|bytes| Ok(Tensor::from_bytes(ty, bytes)?)).collect();
        selection.parts.iter().map(|part| take(run.buffers[part.buffer].ty, part.ranges.len())).collect()
    }
}

impl Gpu {
    fn failure(&self, error: DeviceError, run: &Run) -> Failure {
        let what = match &error {
            DeviceError::Trespass { buffer } => {
                format!("the kernel wrote into the guard band of `{}`", run.buffers[*buffer].name)
            }
            DeviceError::Changed { buffer } => {
                format!("the kernel changed `{}`, which is an input", run.buffers[*buffer].name)
            }
            DeviceError::Timeout => "the kernel was still running when the test's time ran out".into(),
            other => other.to_string(),
        };
        let mut failure = Failure::from(error);
        failure.findings.iter_mut().for_each(|finding| finding.message = format!("on `{}`, {what}", self.0));
        failure
    }
}
