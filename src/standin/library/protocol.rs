//! What the client in a program and the server say to each other. All numbers are words of 64 bits.
//!
//! The client starts with a word that is 1 if its parent had connected before the fork. For each call it then sends a
//! [`Header`] and the function's name. The server gives it orders until one is [`Order::RETURN`]. An order is its
//! number and four words.

/// The variable that holds the path of the server's socket.
pub const SOCKET_VARIABLE: &str = "VYRE_SCRIPT_SOCKET";
/// No function of CUDA's takes more words than this.
pub const ARGUMENTS: usize = 16;
/// Of a backtrace. Those past its end are zero.
pub const FRAMES: usize = 32;

/// It is added to the library's number in a thread's first call after a `<<<…>>>`.
pub const AFTER_CHEVRONS: u64 = 1 << 32;

/// The length of the name, the library's number, the thread's, the return address, and the arguments.
pub type Header = [u64; 4 + ARGUMENTS];

/// Each is given with what it takes, and with what the client answers.
pub struct Order;

impl Order {
    /// The function's result.
    pub const RETURN: u64 = 0;
    /// An address and a length → those bytes.
    pub const READ: u64 = 1;
    /// An address → a length, and the bytes before the first zero.
    pub const READ_TEXT: u64 = 2;
    /// An address and a length, followed by the bytes.
    pub const WRITE: u64 = 3;
    /// A function and three arguments → its result.
    pub const INVOKE: u64 = 4;
    /// A length → the address of that many new zeros, or -1.
    pub const MAP: u64 = 5;
    /// An address and a length, whose pages are given back. They stay reserved, so the host crashes if it uses them.
    pub const DISCARD: u64 = 6;
    /// A length, followed by that much text for the standard output.
    pub const PRINT: u64 = 7;
    /// Nothing → [`FRAMES`](super::protocol::FRAMES) return addresses.
    pub const BACKTRACE: u64 = 8;
    /// An address of code → how far its file was shifted when it was loaded, a length, and the file's path.
    pub const LOCATE: u64 = 9;
    /// A length, followed by a function's name and a zero → its address, or 0.
    pub const LOOK_UP: u64 = 10;
}
