//! The paths that run on the GPU.

use crate::{
    check::{
        CheckContext, Checked, Failure, Kernel, Path, Run,
        launch::{Pieces, Selection, Step},
    },
    data::Tensor,
    device::{Bytes, Command, DeviceError, Executed, Job, KernelLaunch, Promise},
    sanitize::Arg,
};
use std::rc::Rc;

/// The kernels that a worker has loaded. A module's number is its place here.
#[derive(Default)]
pub(super) struct Modules(Vec<Rc<Kernel>>);

impl Modules {
    /// Adds the commands that run `step`, loading its kernel if this is its first. `live` are the buffers that exist.
    pub fn launch(
        &mut self,
        step: &Step,
        live: &[usize],
        path: Path,
        job: &mut Job,
        context: &mut CheckContext,
    ) -> Checked<()> {
        let kernel = &step.kernel;
        job.commands
            .extend(step.pointers.iter().cloned().map(|(buffer, pointer)| Command::WritePointer { buffer, pointer }));
        if let Some(launcher) = kernel.launcher().map(|unit| unit.launcher(context)).transpose()?.flatten() {
            let (code, arguments) = (launcher.code.clone(), step.arguments(path, context)?);
            job.commands.push(Command::CallLauncher { code, arguments, reachable: live.to_vec() });
            return Ok(());
        }
        let module = self.0.iter().position(|loaded| loaded.shares_code_with(kernel)).unwrap_or(self.0.len());
        if module == self.0.len() {
            let building = kernel.gpu_code(path, context).map_err(|failure| failure.at(&kernel.signature().at))?;
            job.modules.push((module, building.clone()));
            self.0.push(kernel.clone());
        }
        let mut cooperative = step.is_cooperative();
        if kernel.program().is_none() {
            let linked = kernel.entry_module(path, context)?;
            cooperative |= linked.needs_cooperative_launch();
            for (name, tensor) in &step.options.globals {
                let (name, data) = (linked.variable(name, tensor.bytes().len())?, Bytes(tensor.bytes().clone()));
                job.commands.push(Command::SetVariable { module, name, data });
            }
        }
        // A scripted kernel cannot follow a pointer that it finds in memory.
        let given = step.args.iter().filter_map(|arg| if let Arg::Buffer(buffer) = arg { Some(*buffer) } else { None });
        let reachable = if kernel.program().is_some() { given.collect() } else { live.to_vec() };
        job.commands.push(Command::Launch(KernelLaunch {
            module,
            grid: step.grid,
            workgroup: kernel.signature().workgroup,
            shared_bytes: step.options.shared_bytes as u32,
            cooperative,
            cluster: step.cluster(path, context)?,
            is_dependent: step.options.dependent,
            has_dependent: step.has_dependent,
            arguments: step.arguments(path, context)?,
            reachable,
        }));
        Ok(())
    }
}

pub(super) fn submit(run: &Run, path: Path, selection: &Selection, context: &mut CheckContext) -> Checked<QueuedRun> {
    let (mut job, mut modules) = (Job::default(), Modules::default());
    for (buffer, declared) in run.buffers.iter().enumerate() {
        job.commands.push(Command::Allocate { buffer, bytes: declared.bytes() });
        let data = declared.initial.as_ref().map(|tensor| Bytes(tensor.bytes().clone()));
        job.commands.extend(data.map(|data| Command::Write { buffer, offset: 0, data }));
        job.commands.extend(declared.constant.map(|constant| Command::Fill { buffer, element: constant.element() }));
    }
    let live: Vec<usize> = (0..run.buffers.len()).collect();
    for (index, step) in run.steps.iter().enumerate() {
        // Between steps the buffers go through the host, except on `resident`, or if a file's kernel may hold pointers.
        if index > 0 && run.is_scripted() && path != Path::Resident {
            let stored = (0..run.buffers.len()).filter(|&buffer| run.buffers[buffer].constant.is_none());
            job.commands.extend(stored.map(|buffer| Command::Reupload { buffer }));
        }
        modules.launch(step, &live, path, &mut job, context)?;
    }
    for (buffer, range) in run.incomparable() {
        job.commands.push(Command::Write { buffer, offset: range.start, data: vec![0; range.len()].into() });
    }
    for (buffer, declared) in run.buffers.iter().enumerate().filter(|(_, declared)| declared.writer.is_none()) {
        let digest = declared.initial.as_ref().map(|tensor| blake3::hash(tensor.bytes()).into());
        job.commands.extend(digest.map(|digest| Command::Verify { buffer, digest }));
    }
    job.commands
        .extend(selection.parts.iter().map(|part| Command::Read { buffer: part.buffer, ranges: part.ranges.clone() }));
    job.commands.push(Command::Reset);

    context.note_path(path);
    let promise = context.devices.submit(job, context.deadline.limit, &context.device_time)?;
    Ok(QueuedRun { path, promise })
}

/// For a run that the GPU may not have reached yet.
pub struct QueuedRun {
    path: Path,
    promise: Promise<Executed>,
}

impl QueuedRun {
    pub fn is_ready(&self) -> bool {
        self.promise.get().is_some()
    }

    pub fn wait(self, run: &Run, selection: &Selection, context: &mut CheckContext) -> Checked<Vec<Pieces>> {
        let Executed { pieces, printed, time } = self.promise.wait_untimed(&mut context.deadline).clone();
        context.tally.print(&printed);
        context.tally.device_time += time;
        let mut pieces = pieces.map_err(|error| self.failure(error, run, &printed))?.into_iter();
        let mut take =
            |ty, count| pieces.by_ref().take(count).map(|bytes| Ok(Tensor::from_bytes(ty, bytes.0)?)).collect();
        selection.parts.iter().map(|part| take(run.buffers[part.buffer].ty, part.ranges.len())).collect()
    }

    fn failure(&self, error: DeviceError, run: &Run, printed: &str) -> Failure {
        if let (DeviceError::Timeout | DeviceError::Lost(_), Some(step)) =
            (&error, run.steps.iter().find(|it| it.kernel.launcher().is_some()))
        {
            return super::launcher::failure(error, step, printed)
                .reworded(|what| format!("on `{}`, {what}", self.path));
        }
        // A back end's PTX may take further buffers.
        let name = |buffer: &usize| run.buffers.get(*buffer).map_or("an added argument", |it| &it.name);
        let what = match &error {
            DeviceError::GuardBandWritten { buffer } => {
                format!("the kernel wrote into the guard band of `{}`", name(buffer))
            }
            DeviceError::InputChanged { buffer } => {
                format!("the kernel changed `{}`, which is an input", name(buffer))
            }
            DeviceError::Timeout => "the kernel was still running when the test's time ran out".into(),
            other => other.to_string(),
        };
        Failure::from(error).reworded(|_| format!("on `{}`, {what}", self.path))
    }
}
