//! The server's end of a connection: a program's calls, and access to its memory.

use super::{
    error::{Error, Result, Status, require},
    protocol::{AFTER_CHEVRONS, ARGUMENTS, FRAMES, Header, Order},
};
use crate::base::Limit;
use bytemuck::Pod;
use rustix::process::{Pid, Signal, kill_process};
use std::{
    ffi::OsString,
    io::{BufReader, BufWriter, Read, Write},
    os::unix::{ffi::OsStringExt, net::UnixStream},
    path::PathBuf,
    time::Duration,
};

/// The addresses that a program's own memory can have.
pub const HOST_ADDRESSES: std::ops::Range<u64> = 4096..1 << 47;
/// More orders than these might fill the socket while the client waits to answer.
const READS_AT_ONCE: usize = 256;
const LONGEST_NAME: u64 = 256;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Library {
    #[default]
    Driver,
    /// With its major version.
    Runtime(u64),
}

#[derive(Default)]
pub struct Call {
    /// Without any suffix.
    pub name: String,
    /// 2 for `cuMemAlloc_v2`, and otherwise 1.
    pub version: u32,
    /// It was compiled so that the null stream is the thread's own.
    pub is_per_thread: bool,
    pub is_after_chevrons: bool,
    pub library: Library,
    pub thread: u64,
    pub return_address: u64,
    /// Six from registers, and the rest from the stack.
    pub arguments: [u64; ARGUMENTS],
}

pub struct Process {
    incoming: BufReader<UnixStream>,
    outgoing: BufWriter<UnixStream>,
}

impl Process {
    pub fn new(socket: UnixStream) -> Result<Self> {
        Ok(Self { incoming: BufReader::new(socket.try_clone()?), outgoing: BufWriter::new(socket) })
    }

    /// Whether it was forked from one that had used CUDA. This comes before its first call.
    pub fn greeting(&mut self) -> Result<bool> {
        Ok(self.answer::<u64>()? == 1)
    }

    /// The program's, as it is now.
    pub fn working_folder(&self) -> PathBuf {
        self.in_proc("cwd")
    }

    pub fn is_named(&self, program: &str) -> bool {
        self.in_proc("exe").read_link().is_ok_and(|path| path.ends_with(program))
    }

    fn in_proc(&self, entry: &str) -> PathBuf {
        self.id().map(|id| format!("/proc/{}/{entry}", id.as_raw_nonzero()).into()).unwrap_or_default()
    }

    fn id(&self) -> Option<Pid> {
        Some(rustix::net::sockopt::socket_peercred(self.incoming.get_ref()).ok()?.pid)
    }

    pub fn next_call(&mut self) -> Result<Call> {
        let [len, library, thread, return_address, arguments @ ..] = self.answer::<Header>()?;
        let whole = String::from_utf8_lossy(&self.answer_bytes(len.min(LONGEST_NAME))?).into_owned();
        let plain = whole.strip_suffix("_ptsz").or(whole.strip_suffix("_ptds"));
        let versioned = plain.unwrap_or(&whole);
        let split = versioned.rsplit_once("_v").and_then(|(name, version)| Some((name, version.parse().ok()?)));
        let (name, version) = split.unwrap_or((versioned, 1));
        let (is_after_chevrons, library) = (library >= AFTER_CHEVRONS, library % AFTER_CHEVRONS);
        let library = if library == 0 { Library::Driver } else { Library::Runtime(library) };
        Ok(Call {
            name: name.into(),
            version,
            is_per_thread: plain.is_some(),
            is_after_chevrons,
            library,
            thread,
            return_address,
            arguments,
        })
    }

    pub fn finish_call(&mut self, result: u64) -> Result {
        self.order(Order::RETURN, &[result], &[])?;
        Ok(self.outgoing.flush()?)
    }

    pub fn get<T: Pod>(&mut self, address: u64) -> Result<T> {
        Ok(bytemuck::pod_read_unaligned(&self.read(address, size_of::<T>())?))
    }

    pub fn get_all<T: Pod>(&mut self, address: u64, count: usize) -> Result<Vec<T>> {
        let bytes = self.read(address, count.saturating_mul(size_of::<T>()))?;
        Ok(bytes.chunks(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect())
    }

    pub fn put<T: Pod>(&mut self, address: u64, value: T) -> Result {
        self.write(address, bytemuck::bytes_of(&value))
    }

    pub fn read(&mut self, address: u64, len: usize) -> Result<Vec<u8>> {
        Ok(self.read_each(&[(address, len)])?.remove(0))
    }

    /// Each is given by its address and its length.
    pub fn read_each(&mut self, parts: &[(u64, usize)]) -> Result<Vec<Vec<u8>>> {
        parts.iter().try_for_each(|&(address, len)| require_on_host(address, len))?;
        let mut all = Vec::new();
        for some in parts.chunks(READS_AT_ONCE) {
            for &(address, len) in some.iter().filter(|part| part.1 > 0) {
                self.order(Order::READ, &[address, len as u64], &[])?;
            }
            for &(_, len) in some {
                all.push(self.answer_bytes(len as u64)?);
            }
        }
        Ok(all)
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result {
        require_on_host(address, bytes.len())?;
        if bytes.is_empty() { Ok(()) } else { self.order(Order::WRITE, &[address, bytes.len() as u64], bytes) }
    }

    /// Up to its first zero.
    pub fn text_bytes(&mut self, address: u64) -> Result<Vec<u8>> {
        require_on_host(address, 1)?;
        let len = self.ask(Order::READ_TEXT, &[address])?;
        self.answer_bytes(len)
    }

    pub fn text(&mut self, address: u64) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.text_bytes(address)?).into())
    }

    /// The process counts as lost if the function takes longer than `limit`.
    pub fn invoke(&mut self, function: u64, [a, b, c]: [u64; 3], limit: Option<Duration>) -> Result<u64> {
        self.incoming.get_ref().set_read_timeout(limit)?;
        let result = self.ask(Order::INVOKE, &[function, a, b, c])?;
        self.incoming.get_ref().set_read_timeout(None)?;
        Ok(result)
    }

    pub fn kill(&self) {
        // It may have ended by itself.
        let _ = self.id().map(|id| kill_process(id, Signal::KILL));
    }

    /// The address of `len` new bytes, which are zero.
    pub fn map(&mut self, len: u64) -> Result<u64> {
        Ok(Some(self.ask(Order::MAP, &[len])?).filter(|it| HOST_ADDRESSES.contains(it)).ok_or(Status::OutOfMemory)?)
    }

    pub fn discard(&mut self, address: u64, len: u64) -> Result {
        self.order(Order::DISCARD, &[address, len], &[])
    }

    pub fn print(&mut self, text: &str) -> Result {
        self.order(Order::PRINT, &[text.len() as u64], text.as_bytes())
    }

    /// Return addresses, from the innermost on.
    pub fn backtrace(&mut self) -> Result<Box<[u64]>> {
        Ok(self.ask::<[u64; FRAMES]>(Order::BACKTRACE, &[])?.into_iter().take_while(|&it| it != 0).collect())
    }

    /// The file that an address of code is in, and the address that it has there.
    pub fn locate(&mut self, address: u64) -> Result<(PathBuf, u64)> {
        let [shift, len] = self.ask::<[u64; 2]>(Order::LOCATE, &[address])?;
        Ok((OsString::from_vec(self.answer_bytes(len)?).into(), address.wrapping_sub(shift)))
    }

    pub fn look_up(&mut self, function: &str) -> Result<Option<u64>> {
        self.order(Order::LOOK_UP, &[function.len() as u64 + 1], &[function.as_bytes(), &[0]].concat())?;
        Ok(Some(self.answer()?).filter(|&address| address != 0))
    }

    fn order(&mut self, order: u64, operands: &[u64], bytes: &[u8]) -> Result {
        let mut words = [order, 0, 0, 0, 0];
        words[1..=operands.len()].copy_from_slice(operands);
        self.outgoing.write_all(bytemuck::cast_slice(&words))?;
        Ok(self.outgoing.write_all(bytes)?)
    }

    fn ask<T: Pod>(&mut self, order: u64, operands: &[u64]) -> Result<T> {
        self.order(order, operands, &[])?;
        self.answer()
    }

    fn answer<T: Pod>(&mut self) -> Result<T> {
        Ok(bytemuck::pod_read_unaligned(&self.answer_bytes(size_of::<T>() as u64)?))
    }

    fn answer_bytes(&mut self, len: u64) -> Result<Vec<u8>> {
        self.outgoing.flush()?;
        let mut bytes =
            vec![0; Some(len as usize).filter(|&len| len < 4096 || Limit::Memory.allows(len)).ok_or(Error::Lost)?];
        self.incoming.read_exact(&mut bytes)?;
        Ok(bytes)
    }
}

fn require_on_host(address: u64, len: usize) -> Result {
    require(len == 0 || HOST_ADDRESSES.contains(&address) && Limit::Memory.allows(len), Status::InvalidValue)
}
