//! The part of the stand-ins that runs inside a program. It passes each call to the server, and does as it is told.
//!
//! It knows nothing of CUDA but which calls register a program's kernels, and the two that hold what is in `<<<…>>>`.
//! The build compiles this file by itself, so it may use only the standard library and the C library.
#![expect(unsafe_code, reason = "it works on the memory and the functions of a C program")]

mod protocol;

use protocol::{AFTER_CHEVRONS, ARGUMENTS, FRAMES, Header, Order, SOCKET_VARIABLE};
use std::{
    cell::Cell,
    ffi::{CStr, c_char, c_int, c_void},
    io::{self, BufReader, Read, Write},
    os::unix::net::UnixStream,
    ptr, slice,
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

/// What a host function gets if it calls CUDA.
const NOT_PERMITTED: u64 = 800;
const PROT_NONE: c_int = 0;
const PROT_READ_WRITE: c_int = 3;
const MAP_PRIVATE_ANONYMOUS_NORESERVE: c_int = 0x4022;
const MADV_DONTNEED: c_int = 4;
const RTLD_DL_LINKMAP: c_int = 2;

#[repr(C)]
struct LinkMap {
    shift: u64,
    path: *const c_char,
}

unsafe extern "C" {
    static stdout: *mut c_void;
    fn fwrite(bytes: *const u8, size: usize, count: usize, file: *mut c_void) -> usize;
    fn mmap(address: u64, len: u64, protection: c_int, flags: c_int, file: c_int, offset: i64) -> u64;
    fn madvise(address: u64, len: u64, advice: c_int) -> c_int;
    fn mprotect(address: u64, len: u64, protection: c_int) -> c_int;
    fn backtrace(frames: *mut u64, count: c_int) -> c_int;
    fn dladdr1(address: u64, info: *mut [u64; 4], extra: *mut *const LinkMap, flags: c_int) -> c_int;
    fn dlsym(library: *mut c_void, name: *const u8) -> u64;
}

struct Client {
    /// With the process that opened it.
    connection: Option<(u32, BufReader<UnixStream>)>,
    /// They come before `main`, and are sent only once the process uses CUDA. So it can fork until then, as with a GPU.
    registrations: Vec<(Header, &'static CStr)>,
    /// nvcc turns `<<<…>>>` into a push, a call of the kernel's stub, and in that a pop and a launch. To answer the
    /// first two here saves much of a small launch's time.
    pushed: Vec<Header>,
}

static CLIENT: Mutex<Client> = Mutex::new(Client { connection: None, registrations: Vec::new(), pushed: Vec::new() });
static THREADS: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static THREAD: u64 = THREADS.fetch_add(1, Relaxed);
    static HAS_POPPED: Cell<bool> = const { Cell::new(false) };
    static IS_IN_CALL: Cell<bool> = const { Cell::new(false) };
}

/// Called by every function of the stand-ins.
///
/// # Safety
///
/// `name` is static text, and `frame` holds six arguments, the return address, and then the caller's stack.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vyre_script_forward(
    name: *const c_char,
    frame: *const [u64; ARGUMENTS + 1],
    library: u64,
) -> u64 {
    if IS_IN_CALL.replace(true) {
        return NOT_PERMITTED;
    }
    // SAFETY: as the caller has promised.
    let (name, frame) = unsafe { (CStr::from_ptr(name), frame.read_volatile()) };
    let mut header = [0; 4 + ARGUMENTS];
    header[..4].copy_from_slice(&[name.count_bytes() as u64, library, THREAD.with(|it| *it), frame[6]]);
    header[4..10].copy_from_slice(&frame[..6]);
    header[10..].copy_from_slice(&frame[7..]);
    let result = CLIENT.lock().unwrap_or_else(PoisonError::into_inner).call(header, name);
    IS_IN_CALL.set(false);
    result.unwrap_or_else(|error| {
        const EFAULT: i32 = 14;
        match error.raw_os_error() {
            Some(EFAULT) => eprintln!("vyre-script: {name:?} was given a pointer to host memory that does not exist"),
            _ => eprintln!("vyre-script: {name:?} cannot reach `vyre-script exec`: {error}"),
        }
        std::process::abort()
    })
}

impl Client {
    fn call(&mut self, mut header: Header, name: &'static CStr) -> io::Result<u64> {
        if name == c"__cudaPushCallConfiguration" {
            self.pushed.push(header);
            return Ok(0);
        } else if name == c"__cudaPopCallConfiguration" {
            return Ok(self.pop_configuration(header));
        }
        header[1] += if HAS_POPPED.take() { AFTER_CHEVRONS } else { 0 };
        let (process, binary) = (std::process::id(), header[4]);
        if let Some((_, socket)) = self.connection.as_mut().filter(|(opener, _)| *opener == process) {
            return exchange(socket, &header, name);
        } else if name.to_bytes().starts_with(b"__cudaRegister") {
            self.registrations.push((header, name));
            return Ok(binary);
        } else if name == c"__cudaUnregisterFatBinary" {
            self.registrations.retain(|(registered, _)| registered[4] != binary);
            return Ok(0);
        }
        let mut socket = BufReader::new(UnixStream::connect(std::env::var_os(SOCKET_VARIABLE).unwrap_or_default())?);
        socket.get_ref().write_all(&u64::from(self.connection.is_some()).to_le_bytes())?;
        for (header, name) in self.registrations.drain(..) {
            exchange(&mut socket, &header, name)?;
        }
        exchange(&mut self.connection.insert((process, socket)).1, &header, name)
    }

    fn pop_configuration(&mut self, [_, _, thread, _, grid, workgroup, shared_bytes, stream, ..]: Header) -> u64 {
        const MISSING_CONFIGURATION: u64 = 52;
        let Some(index) = self.pushed.iter().rposition(|it| it[2] == thread) else { return MISSING_CONFIGURATION };
        let pushed = self.pushed.remove(index);
        // A `dim3` is passed in two words.
        for (to, first, len) in [(grid, 4, 12), (workgroup, 6, 12), (shared_bytes, 8, 8), (stream, 9, 8)] {
            // SAFETY: the stub passes the addresses of its own variables of these sizes.
            unsafe { ptr::copy_nonoverlapping(pushed[first..].as_ptr().cast::<u8>(), to as *mut u8, len) };
        }
        HAS_POPPED.set(true);
        0
    }
}

fn exchange(socket: &mut BufReader<UnixStream>, header: &Header, name: &CStr) -> io::Result<u64> {
    send(socket, header, name.to_bytes())?;
    loop {
        let mut bytes = [[0; 8]; 5];
        socket.read_exact(bytes.as_flattened_mut())?;
        match bytes.map(u64::from_le_bytes) {
            [Order::RETURN, result, ..] => return Ok(result),
            // SAFETY: the server names only what the program has passed to CUDA, and does with it what CUDA would.
            order => unsafe { obey(socket, order) }?,
        }
    }
}

/// # Safety
///
/// The order's addresses must be valid for what it does with them.
unsafe fn obey(socket: &mut BufReader<UnixStream>, [order, a, b, c, d]: [u64; 5]) -> io::Result<()> {
    let mut text = || {
        let mut text = vec![0; a as usize];
        socket.read_exact(&mut text).map(|()| text)
    };
    // SAFETY: as the caller has promised. Each function of the C library is given what its manual asks for.
    unsafe {
        let answer = match order {
            Order::READ => return socket.get_ref().write_all(slice::from_raw_parts(a as *const u8, b as usize)),
            Order::WRITE => return socket.read_exact(slice::from_raw_parts_mut(a as *mut u8, b as usize)),
            Order::READ_TEXT => {
                let text = CStr::from_ptr(a as *const c_char).to_bytes();
                return send(socket, &[text.len() as u64], text);
            }
            Order::PRINT => return text().map(|text| _ = fwrite(text.as_ptr(), 1, text.len(), stdout)),
            Order::DISCARD => {
                madvise(a, b, MADV_DONTNEED);
                mprotect(a, b, PROT_NONE);
                return Ok(());
            }
            Order::BACKTRACE => {
                let mut frames = [0; FRAMES];
                backtrace(frames.as_mut_ptr(), FRAMES as c_int);
                return send(socket, &frames, &[]);
            }
            Order::LOCATE => {
                let mut map = ptr::null::<LinkMap>();
                dladdr1(a, &mut [0; 4], &mut map, RTLD_DL_LINKMAP);
                let (shift, path) = map.as_ref().map_or((0, c""), |map| (map.shift, CStr::from_ptr(map.path)));
                let program = std::env::current_exe().unwrap_or_default();
                let path = if path.is_empty() { program.as_os_str().as_encoded_bytes() } else { path.to_bytes() };
                return send(socket, &[shift, path.len() as u64], path);
            }
            Order::INVOKE => std::mem::transmute::<u64, extern "C" fn(u64, u64, u64) -> u64>(a)(b, c, d),
            Order::MAP => mmap(0, a, PROT_READ_WRITE, MAP_PRIVATE_ANONYMOUS_NORESERVE, -1, 0),
            Order::LOOK_UP => dlsym(ptr::null_mut(), text()?.as_ptr()),
            _ => return Err(io::ErrorKind::InvalidData.into()),
        };
        send(socket, &[answer], &[])
    }
}

fn send(socket: &BufReader<UnixStream>, words: &[u64], bytes: &[u8]) -> io::Result<()> {
    let message = words.iter().flat_map(|word| word.to_le_bytes()).chain(bytes.iter().copied());
    socket.get_ref().write_all(&Vec::from_iter(message))
}
