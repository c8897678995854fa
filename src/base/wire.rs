//! Messages between our own processes: a length, and then the value in `postcard`'s format.

use super::{
    Source,
    process_tree::{MAY_START, kill_session, session_of},
};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::DeserializeOwned, de::Error};
use std::{
    cell::RefCell,
    ffi::OsString,
    io::{self, Read, Write},
    os::{fd::AsFd, unix::net::UnixStream},
    sync::{Arc, mpsc},
};

thread_local! {
    /// The sources that the message in hand has held so far.
    static SOURCES: RefCell<Vec<Arc<Source>>> = RefCell::default();
}

pub fn send(mut stream: impl Write, message: &impl Serialize) -> io::Result<()> {
    let bytes = postcard::to_extend(message, vec![0; 8]);
    SOURCES.take();
    let mut bytes = bytes.map_err(io::Error::other)?;
    let len = bytes.len() as u64 - 8;
    bytes[..8].copy_from_slice(&len.to_le_bytes());
    stream.write_all(&bytes)
}

pub fn receive<T: DeserializeOwned>(mut stream: impl Read) -> io::Result<T> {
    let mut len = [0; 8];
    stream.read_exact(&mut len)?;
    let mut bytes = vec![0; u64::from_le_bytes(len) as usize];
    stream.read_exact(&mut bytes)?;
    let message = postcard::from_bytes(&bytes);
    SOURCES.take();
    message.map_err(io::Error::other)
}

/// For a worker: the socket to its parent, and what `accept` makes of each request as it arrives.
///
/// A thread of its own reads, so that the worker ends with its parent even during an endless kernel.
pub fn requests<R: DeserializeOwned, T: Send + 'static>(
    mut accept: impl FnMut(R) -> Option<T> + Send + 'static,
) -> io::Result<(UnixStream, mpsc::Receiver<T>)> {
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let ((sender, requests), incoming) = (mpsc::channel(), socket.try_clone()?);
    std::thread::Builder::new().spawn(move || {
        while receive(&incoming).is_ok_and(|request| accept(request).is_none_or(|it| sender.send(it).is_ok())) {}
        let this = rustix::process::getpid();
        if session_of(this) == Some(this) {
            std::mem::forget(MAY_START.write());
            kill_session(this);
        }
        // An orderly exit would wait for the driver, which waits for that kernel.
        signal_hook::low_level::exit(0);
    })?;
    Ok((socket, requests))
}

/// For `#[serde(with)]`. A message holds each source once, however many of its places are in it.
pub mod source {
    use super::*;

    pub fn serialize<S: Serializer>(source: &Arc<Source>, serializer: S) -> Result<S::Ok, S::Error> {
        let known = SOURCES.with_borrow(|all| all.iter().position(|known| Arc::ptr_eq(known, source)));
        SOURCES.with_borrow_mut(|all| all.extend(known.is_none().then(|| source.clone())));
        known.ok_or((source.path.as_os_str(), &source.text)).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Arc<Source>, D::Error> {
        let sent = Result::<usize, (OsString, String)>::deserialize(deserializer)?;
        SOURCES.with_borrow_mut(|all| match sent {
            Ok(index) => all.get(index).cloned().ok_or_else(|| Error::custom("an unknown source")),
            Err((path, text)) => {
                all.push(Source::new(path, text));
                Ok(all[all.len() - 1].clone())
            }
        })
    }
}
