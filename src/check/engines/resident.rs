//! Buffers that a script manages by hand, and that stay on the device between launches.
//!
//! Every launch runs on the emulator first, so that the sanitizer sees it, and then on the GPU if
//! one is in use. Reads come from the GPU then. With a back end, its PTX takes the place of ours.

use super::{backend::compiled_step, cpu::CpuMemory, gpu::Modules};
use crate::{
    backend::Route,
    check::{
        Binding, CheckContext, Checked, Failure, Invocation, Path,
        launch::{Request, Step, require_shape, require_within},
    },
    data::{Tensor, Type},
    device::{Bytes, Command, Job, Session},
    finding::{Finding, Kind},
    sanitize::{Allocation, Buffer},
};
use std::ops::Range;

#[derive(Clone, Copy, Debug)]
pub struct Handle {
    index: usize,
    pub ty: Type,
    pub len: usize,
}

impl Handle {
    /// How a launch names the buffer.
    pub fn binding(self) -> Binding {
        Binding::Named(self.index.to_string())
    }
}

pub struct Resident {
    /// `None` once freed.
    handles: Vec<Option<Handle>>,
    memory: CpuMemory,
    gpu: Option<(Session, Modules)>,
    /// The path of the back end whose PTX is run.
    backend: Option<Path>,
}

impl Resident {
    pub fn new(context: &mut CheckContext) -> Checked<Self> {
        let uses_backend = context.paths.as_ref().is_none_or(|paths| paths.iter().any(|path| path.is_backend()));
        let backend = context.backend()?.filter(|_| uses_backend);
        let backend = match backend.map(|it| (it.routes.contains(&Route::Ptx), it.name)) {
            Some((false, name)) => return Err(context.note_lack(&format!("`{name}`"), "PTX, which `resident()` needs")),
            backend => backend.map(|(_, name)| Path::Backend(name, Route::Ptx)),
        };
        let chosen = context.paths.as_ref().map(|paths| paths.iter().any(|path| path.is_on_gpu()));
        let on_gpu = chosen.unwrap_or_else(|| context.devices.gpu().is_ok());
        let gpu =
            if on_gpu { Some((context.devices.session(&mut context.deadline)?, Modules::default())) } else { None };
        Ok(Self { handles: Vec::new(), memory: CpuMemory::default(), gpu, backend })
    }

    pub fn allocate(&mut self, ty: Type, len: usize, context: &mut CheckContext) -> Checked<Handle> {
        let (handle, bytes) = (Handle { index: self.handles.len(), ty, len }, Tensor::byte_len(ty, len)?);
        self.send(vec![Command::Allocate { buffer: handle.index, bytes }], context)?;
        self.handles.push(Some(handle));
        self.memory.buffers.push(Buffer::undefined(bytes));
        let name = format!("resident buffer {}", handle.index + 1);
        self.memory.allocations.push(Allocation::new(name, ty.size(), true));
        Ok(handle)
    }

    pub fn upload(
        &mut self,
        handle: Handle,
        offset: usize,
        tensor: &Tensor,
        context: &mut CheckContext,
    ) -> Checked<()> {
        self.require_ranges(handle, std::slice::from_ref(&(offset..offset.saturating_add(tensor.bytes().len()))))?;
        if tensor.ty() != handle.ty {
            let message = format!("the buffer holds {}, but the tensor {}", handle.ty, tensor.ty());
            return Err(Failure::mistake(message, "reinterpret the tensor with `t.view(TYPE)`"));
        }
        self.memory.buffers[handle.index].overwrite(offset, tensor.bytes());
        self.send(vec![Command::Write { buffer: handle.index, offset, data: Bytes(tensor.bytes().clone()) }], context)
            .map(drop)
    }

    pub fn dispatch(&mut self, invocation: &Invocation, context: &mut CheckContext) -> Checked<()> {
        invocation.require_independent()?;
        let mut tables = Vec::new();
        let step = Step::new(invocation, |param, request| {
            let handle = match request {
                Request::Named(index) => self.live(index.parse().unwrap_or(usize::MAX))?,
                Request::Alias(index) => self.live(index)?,
                Request::Table(contents) => {
                    let handle = self.allocate(contents.ty(), contents.len(), context)?;
                    tables.push(handle);
                    self.upload(handle, 0, &contents, context).map(|()| handle)?
                }
                Request::Unbound | Request::Empty | Request::Constant(_) | Request::Data(_) => {
                    let fix = "bind a handle from `allocate` or `upload` to every buffer, outputs too";
                    return Err(Failure::mistake(format!("{param} is given no resident buffer"), fix));
                }
            };
            require_shape(param, handle.ty, handle.len).map(|()| handle.index)
        })?;
        let (step, path) = match self.backend.filter(|_| step.kernel.foreign().is_none()) {
            None => (step, Path::Emulator),
            Some(path) => {
                let add_buffer = |_: &str, data: Tensor, context: &mut CheckContext| {
                    let handle = self.allocate(data.ty(), data.len(), context)?;
                    tables.push(handle);
                    self.upload(handle, 0, &data, context).map(|()| handle.index)
                };
                (compiled_step(&step, path, context, add_buffer)?, path)
            }
        };
        let start = std::mem::take(&mut self.memory);
        let launch = |memory: &mut CpuMemory, context: &mut CheckContext| memory.launch(&step, path, None, context);
        let outcome = CpuMemory::in_each_schedule(|| start.clone(), context, launch);
        // After a finding the buffers hold nothing worth reading.
        match outcome {
            Ok((memory, _)) => self.memory = memory,
            Err(failure) => {
                self.handles.fill(None);
                self.memory = start;
                return Err(failure.on(path, &[step]));
            }
        }
        let mut job = Job::default();
        if let Some((_, modules)) = &mut self.gpu {
            let live: Vec<usize> = self.handles.iter().flatten().map(|handle| handle.index).collect();
            modules.launch(&step, &live, Path::Resident, &mut job, context)?;
            context.note_path(Path::Resident);
        }
        self.execute(job, context)?;
        tables.into_iter().try_for_each(|table| self.free(table, context))
    }

    /// One tensor for each byte range.
    pub fn read(
        &mut self,
        handle: Handle,
        ranges: &[Range<usize>],
        context: &mut CheckContext,
    ) -> Checked<Vec<Tensor>> {
        self.require_ranges(handle, ranges)?;
        let buffer = &self.memory.buffers[handle.index];
        if let Some(byte) = ranges.iter().find_map(|range| buffer.first_undefined(range.clone())) {
            let message =
                format!("element {} of the buffer is read back, but nothing has written it", byte / handle.ty.size());
            return Err(Finding::new(Kind::Unwritten, message).fix("upload to it, or store to it in a kernel").into());
        }
        let pieces = match self.gpu {
            Some(_) => self.send(vec![Command::Read { buffer: handle.index, ranges: ranges.to_vec() }], context)?,
            None => ranges.iter().map(|range| buffer.data()[range.clone()].to_vec().into()).collect(),
        };
        pieces.into_iter().map(|bytes| Ok(Tensor::from_bytes(handle.ty, bytes.0)?)).collect()
    }

    pub fn free(&mut self, handle: Handle, context: &mut CheckContext) -> Checked<()> {
        self.live(handle.index)?;
        self.handles[handle.index] = None;
        self.memory.buffers[handle.index] = Buffer::default();
        self.send(vec![Command::Free { buffer: handle.index }], context).map(drop)
    }

    fn live(&self, index: usize) -> Checked<Handle> {
        let freed = || Failure::mistake("this buffer has been freed", "free a buffer only after its last use");
        self.handles.get(index).copied().flatten().ok_or_else(freed)
    }

    fn require_ranges(&self, handle: Handle, ranges: &[Range<usize>]) -> Checked<()> {
        self.live(handle.index)?;
        require_within("the buffer", handle.ty, handle.len, ranges)
    }

    fn send(&mut self, commands: Vec<Command>, context: &mut CheckContext) -> Checked<Vec<Bytes>> {
        self.execute(Job { modules: Vec::new(), commands }, context)
    }

    fn execute(&mut self, job: Job, context: &mut CheckContext) -> Checked<Vec<Bytes>> {
        let Some((session, _)) = &mut self.gpu else { return Ok(Vec::new()) };
        Ok(session.execute(job, &mut context.deadline).pieces?)
    }
}
