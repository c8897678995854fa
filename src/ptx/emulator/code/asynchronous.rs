//! The steps that begin asynchronous operations, and those that wait for them.

use super::{Address, Op, Reg, low_bits};
use crate::{
    ptx::emulator::{
        fragment::Product,
        semantics::{Operator, Update},
        sparsity::Sparsity,
    },
    sanitize::Scope,
};

pub enum Async {
    /// Only the first `filled` bytes are read, and the rest are zeros.
    Copy { to: Address, from: Address, size: usize, filled: Reg },
    /// Ends a group of copies.
    Commit,
    /// Leaves this many of the newest groups in flight.
    Wait(u64),
}

pub enum Bulk {
    Copy(Box<BulkCopy>),
    /// `tensormap.cp_fenceproxy`, without its fence.
    CopyMap {
        to: Address,
        from: Address,
    },
    Commit,
    /// Leaves the `spared` newest groups in flight. The others may still be writing, if it waits only for their reads.
    Wait {
        spared: u64,
        only_reads: bool,
    },
}

pub struct BulkCopy {
    pub ends: Ends,
    /// `None` for a copy that belongs to a bulk group.
    pub mbarrier: Option<Address>,
    /// A bit for each rank that it writes to.
    pub multicast: Option<Reg>,
}

pub enum Ends {
    Linear {
        to: Address,
        from: Address,
        size: Reg,
        reduction: Option<Update>,
    },
    /// It loads the box into `shared` if it has an mbarrier, and otherwise stores it from there.
    Tensor {
        shared: Address,
        map: Address,
        coordinates: Vec<Reg>,
        im2col_offsets: Option<Vec<Reg>>,
        reduction: Option<Operator>,
    },
}

/// `st.async` and `red.async`.
pub struct RemoteStore {
    /// A store or an atomic, with its address and the bytes that each lane writes.
    pub write: Op,
    pub to: Address,
    pub bytes: usize,
    pub mbarrier: Address,
}

pub struct Mbarrier {
    pub address: Address,
    pub action: MbarrierAction,
    pub operand: Reg,
    pub target: Reg,
    /// That of its release or its acquire. `None` if it is relaxed.
    pub scope: Option<Scope>,
}

impl Mbarrier {
    /// The object, and the state that an arrival gives, hold the pending count in this many low bits.
    pub const COUNT_BITS: u32 = 20;

    pub fn pending_in(state: u64) -> u64 {
        state & low_bits(Self::COUNT_BITS)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MbarrierAction {
    Init,
    Invalidate,
    /// The operand counts arrivals, or else the bytes that one arrival expects.
    Arrive {
        drop: bool,
        expects_bytes: bool,
    },
    /// The arrival is made when the thread's copies so far are complete.
    ArriveAfterCopies,
    ExpectBytes,
    CompleteBytes,
    Test {
        parity: bool,
    },
}

pub enum Wgmma {
    Multiply(Box<WgmmaProduct>),
    Fence,
    Commit,
    /// Leaves this many of the newest groups in flight.
    Wait(u64),
}

pub struct WgmmaProduct {
    /// One warp's quarter of it.
    pub product: Product,
    pub a: OperandA,
    pub b: SharedMatrix,
    pub accumulators: Vec<Reg>,
    /// Where it is false, the accumulators are not read.
    pub accumulates: Reg,
    pub is_negated: bool,
    pub sparsity: Option<Sparsity>,
}

pub enum OperandA {
    Shared(SharedMatrix),
    Registers(Vec<Reg>),
}

#[derive(Clone, Copy)]
pub struct SharedMatrix {
    pub descriptor: Reg,
    pub is_transposed: bool,
}
