//! CUDA's functions, by NVIDIA's manuals and by what an H100 answers.
//!
//! Each file is a table of one group's calls. The runtime's and the driver's share a row where they take the same
//! arguments. A call that is in no table is refused by name.

/// Each row gives a call's names, its arguments by their words, and what it does.
macro_rules! calls {
    ($session:ident: $($($name:literal)|+ ($($argument:tt: $type:ty),*) => $body:expr,)*) => {
        match $session.call.name.as_str() {
            $($($name)|+ => {
                let [$($argument,)* ..] = $session.call.arguments;
                $(let $argument: $type = crate::standin::api::Word::from_word($argument);)*
                Some(crate::standin::api::attempt(|| $body))
            })*
            _ => None,
        }
    };
}

mod context;
mod copy;
mod device;
mod errors;
mod function;
mod graph;
mod launch;
mod memory;
mod module;
mod stream;
mod tensor_map;
mod texture;

use super::{
    Report, Settings,
    error::{Error, Result, Status, require},
    gpu::{CaptureMode, Class, Gpu, Handle},
    process::{Call, Library, Process},
};
use crate::{
    base::panic_message,
    data::Descriptor,
    finding::{Cause, Finding},
    sanitize::{Allocation, Buffer},
};
use bytemuck::Pod;
use std::{
    collections::HashMap,
    marker::PhantomData,
    os::unix::net::UnixStream,
    panic::{AssertUnwindSafe, catch_unwind},
};

/// One process's use of CUDA.
pub struct Session<'a> {
    gpu: Gpu<'a>,
    call: Call,
    /// What the call in hand returns, if that is not its status.
    result: Option<u64>,
    threads: HashMap<u64, Thread>,
    is_initialized: bool,
    /// CUDA does not work in a process that was forked from one that had used it.
    is_forked: bool,
    /// The address of each text that the program has been given.
    texts: HashMap<String, u64>,
    contexts: context::Contexts,
    settings: device::DeviceSettings,
    code: module::Code,
    pools: memory::Pools,
    arrays: HashMap<Handle, texture::Array>,
    executables: HashMap<Handle, graph::Executable>,
    streams_made: usize,
    /// The last launch with `<<<…>>>` that was refused.
    pub refused_launch: Option<Finding>,
}

#[derive(Default)]
struct Thread {
    last_error: Option<Status>,
    /// A launch with `<<<…>>>` has failed, and only the last error tells of that. With the kernel's name.
    unread_launch_error: Option<(String, Finding)>,
    /// The next launch is such a one.
    is_in_chevrons: bool,
    /// The current one comes last.
    contexts: Vec<Handle>,
    own_stream: Handle,
    capture_mode: CaptureMode,
}

impl<'a> Session<'a> {
    /// `None` if the process has already ended.
    pub fn new(socket: UnixStream, settings: Settings, report: &'a mut dyn FnMut(Report)) -> Option<Self> {
        let mut process = Process::new(socket).ok()?;
        let is_forked = process.greeting().ok()?;
        let (call, result, threads, is_initialized, texts, contexts, code, pools, arrays, executables, streams_made) =
            Default::default();
        let (gpu, settings) = (Gpu::new(process, settings, report), Default::default());
        Some(Self {
            gpu,
            call,
            result,
            threads,
            is_initialized,
            is_forked,
            texts,
            contexts,
            settings,
            code,
            pools,
            arrays,
            executables,
            streams_made,
            refused_launch: None,
        })
    }

    /// Answers calls until the process ends.
    pub fn serve(&mut self) {
        while self.serve_one().is_ok() {}
        self.gpu.report_unawaited();
        for (kernel, mut finding) in self.threads.values_mut().filter_map(|thread| thread.unread_launch_error.take()) {
            finding.notes.push("the program never asks for that error".into());
            self.gpu.report_as(kernel, vec![finding]);
        }
    }

    /// Puts a script's buffer on the device, and gives its address. `None` if there is no room.
    pub fn lend(&mut self, about: &Allocation, buffer: Buffer) -> Option<u64> {
        let lent = self.gpu.allocate(Class::Script, buffer.len()).ok()?;
        (lent.name, lent.element, lent.is_writable) = (about.name.clone(), about.element, about.is_writable);
        *lent.change() = buffer;
        Some(lent.start)
    }

    pub fn lent(&mut self, address: u64) -> &mut Buffer {
        self.gpu.memory.at(address).change()
    }

    /// The bytes by which a kernel refers to the buffer at that address.
    pub fn encode(&mut self, address: u64, descriptor: &Descriptor) -> Vec<u8> {
        self.gpu.device.encode_at(address, descriptor)
    }

    fn serve_one(&mut self) -> Result {
        self.call = self.gpu.process.next_call()?;
        self.gpu.call = self.call.name.as_str().into();
        self.thread().is_in_chevrons |= self.call.is_after_chevrons;
        let outcome = catch_unwind(AssertUnwindSafe(|| self.dispatch())).unwrap_or_else(|panic| {
            Err(Error::found(Status::LaunchFailure, Cause::Internal(panic_message(&*panic).into())))
        });
        let status = match outcome {
            Ok(()) => None,
            Err(Error::Status(status)) => Some(status),
            Err(Error::Found(status, findings)) => {
                self.gpu.report_call(findings);
                Some(status)
            }
            Err(Error::Lost) => return Err(Error::Lost),
        };
        if status.is_some() && self.is_runtime() {
            self.thread().last_error = status;
        }
        self.gpu.process.finish_call(self.result.take().unwrap_or(status.map_or(0, |status| status as u64)))
    }

    /// The first groups work before CUDA is initialized, the next without a context, and only the last need a sound one.
    fn dispatch(&mut self) -> Result {
        type Group = fn(&mut Session) -> Option<Result>;
        let first_of = |groups: &[Group], session: &mut Session| groups.iter().find_map(|group| group(session));
        if let Some(outcome) = first_of(&[errors::calls, module::register, context::start], self) {
            return outcome;
        }
        self.is_initialized |= self.is_runtime();
        require(self.is_initialized && !self.is_forked, Status::NotInitialized)?;
        if let Some(outcome) = first_of(&[device::queries, context::calls], self) {
            return outcome;
        }
        self.current_context()?;
        self.gpu.sticky_error.map_or(Ok(()), Err)?;
        let groups: [Group; 10] = [
            launch::calls,
            copy::calls,
            memory::calls,
            stream::calls,
            function::calls,
            module::calls,
            graph::calls,
            device::calls,
            texture::calls,
            tensor_map::calls,
        ];
        first_of(&groups, self).unwrap_or_else(|| Err(Error::lacking(format!("`{}`", self.call.name))))
    }

    fn is_runtime(&self) -> bool {
        self.call.library != Library::Driver
    }

    /// Whether the call is the later form of its name, which the runtime of CUDA 13 has under the name alone.
    fn is_version(&self, version: u32) -> bool {
        self.call.library == Library::Runtime(13) || self.call.version >= version
    }

    fn thread(&mut self) -> &mut Thread {
        self.threads.entry(self.call.thread).or_default()
    }

    fn get<T: Pod>(&mut self, pointer: Pointer<T>) -> Result<T> {
        self.gpu.process.get(pointer.0)
    }

    fn get_all<T: Pod>(&mut self, pointer: Pointer<T>, count: usize) -> Result<Vec<T>> {
        self.gpu.process.get_all(pointer.0, count)
    }

    fn put<T: Pod>(&mut self, pointer: Pointer<T>, value: T) -> Result {
        self.gpu.process.put(pointer.0, value)
    }

    /// For a result that a program need not ask for.
    fn put_if_wanted<T: Pod>(&mut self, pointer: Pointer<T>, value: T) -> Result {
        if pointer.0 == 0 { Ok(()) } else { self.put(pointer, value) }
    }

    /// The address of a copy in the program, which lasts.
    fn text(&mut self, text: &str) -> Result<u64> {
        if let Some(&address) = self.texts.get(text) {
            return Ok(address);
        }
        let address = self.gpu.process.map(text.len() as u64 + 1)?;
        self.gpu.process.write(address, text.as_bytes())?;
        self.texts.insert(text.into(), address);
        Ok(address)
    }

    /// Fills a buffer of `room` bytes with as much of the text as fits before a zero.
    fn put_text(&mut self, buffer: u64, room: usize, text: &str) -> Result {
        require(room > 0, Status::InvalidValue)?;
        self.gpu.process.write(buffer, &[&text.as_bytes()[..text.len().min(room - 1)], &[0]].concat())
    }
}

/// Gives `?` in a row of `calls!` something to return from.
fn attempt(body: impl FnOnce() -> Result) -> Result {
    body()
}

/// An address in the program, with what lies there.
#[derive(Clone, Copy)]
struct Pointer<T>(u64, PhantomData<T>);

impl<T> Pointer<T> {
    fn new(address: u64) -> Self {
        Self(address, PhantomData)
    }
}

/// An argument. The upper half of a narrow one's word may hold anything.
trait Word {
    fn from_word(word: u64) -> Self;
}

macro_rules! words {
    ($($type:ty),*) => {
        $(impl Word for $type {
            fn from_word(word: u64) -> Self {
                word as Self
            }
        })*
    };
}

words!(u32, i32, u64, usize);

impl<T> Word for Pointer<T> {
    fn from_word(word: u64) -> Self {
        Self::new(word)
    }
}
