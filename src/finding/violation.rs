//! The rules that one thread of a kernel can break.

use super::{Agent, Kind, RaceReason};
use crate::lanes::{Space, Thread};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, derive_more::Display)]
pub enum Direction {
    #[display("reads")]
    Read,
    #[display("writes")]
    Write,
}

/// What decides the size of a region.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Sizing {
    /// The script's tensor.
    Buffer,
    /// The kernel's declaration of an array or a variable.
    Declared,
    /// The launch's `shared_bytes`, which is this many.
    SharedBytes(usize),
    /// A kernel's `malloc`. A block that was freed has no bytes.
    Heap,
    /// A program's call, such as `cudaMalloc`. An allocation that was freed has no bytes.
    Allocated,
}

/// The bytes that an access reaches, in a buffer or an array.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Element {
    pub region: String,
    pub space: Space,
    pub sizing: Sizing,
    pub region_bytes: usize,
    /// The size of what the region's index counts, or 0 where the kernel gives the region no type.
    pub declared_size: usize,
    pub offset: i64,
    pub size: usize,
}

/// Where an undefined value came from.
#[derive(Clone, Debug, Serialize, Deserialize, derive_more::Display)]
pub enum Undefined {
    #[display("uses a variable that it has not set")]
    Register,
    #[display("reads {_0}, which nothing has written")]
    Memory(Element),
    #[display("shuffles a value from lane {_0}, which takes no part")]
    Shuffle(usize),
}

/// What makes an undefined value matter.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, derive_more::Display)]
pub enum Usage {
    #[display("an address")]
    Address,
    #[display("a branch or a guard")]
    Guard,
    #[display("a branch")]
    Branch,
    #[display("a call")]
    Call,
    #[display("a barrier")]
    Barrier,
    #[display("an mbarrier")]
    Mbarrier,
    #[display("the mask of a warp's collective")]
    MemberMask,
    #[display("the size of a copy")]
    CopySize,
    #[display("an operand of a bulk copy")]
    BulkCopy,
    #[display("a matrix descriptor")]
    Descriptor,
    #[display("the metadata of a sparse matrix")]
    Sparsity,
    #[display("the size of an allocation")]
    AllocationSize,
    #[display("printed text")]
    PrintedText,
    #[display("global memory")]
    GlobalMemory,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Violation {
    Race {
        direction: Direction,
        element: Element,
        other: (Thread, Direction),
        /// What makes each of the two accesses, unless the thread itself does. This access comes first.
        agents: [Option<Agent>; 2],
        reason: RaceReason,
    },
    /// Nothing puts the access before the exit of the workgroup whose shared memory it reaches.
    UseAfterExit(Option<Agent>, Element, Thread),
    /// Nor after its start.
    UseBeforeStart(Element, Thread),
    /// It uses a register of a `wgmma` that it has not waited for.
    AccumulatorInFlight,
    OperandInFlight,
    NoWgmmaFence,
    OutOfBounds(Direction, Element),
    ReadOnly(Element),
    /// The address lies in no region of the space. `None` is the generic space.
    InvalidAddress(u64, Option<Space>),
    /// It reads this many bytes for an asynchronous copy of fewer.
    CopyTooLong(usize, usize),
    Misaligned {
        direction: Direction,
        element: Element,
        align: usize,
    },
    MisalignedMatrixAddress,
    MisalignedMatrixStride,
    /// A bulk copy has this size.
    BulkSize(u64),
    /// A tensor copy starts at this byte of a row.
    MisalignedBox(i64),
    /// A shared variable, with the alignment that an instruction needs of it.
    MisalignedVariable(String, usize),
    /// A scripted `mma` has a tile that starts at this byte.
    MisalignedTile(u64),
    /// The reference reports the read itself, so it has no usage.
    Undefined(Undefined, Option<Usage>),
    MbarrierNotInitialized,

    /// The thread is missing from a scripted kernel's barrier.
    AbsentFromBarrier {
        arrived: usize,
        threads: usize,
    },
    ExitsBeforeBarrier,
    /// It goes around a barrier, to a store or a condition that the waiting threads reach after it.
    SkipsBarrierToStore,
    SkipsBarrierToCondition,
    BarrierCountDiffers,
    BarrierDiffers,
    /// It reduces at a barrier where others do not, or the other way round.
    BarrierReductionDiffers,
    BarrierDeadlock,
    CollectiveDeadlock,
    NotInMemberMask(u32),
    PartialWarp,
    PartialWarpgroup,
    TileDiffers,
    DescriptorDiffers,
    /// The lanes of a scripted `mma` are not all there, or name different tiles.
    DivergentMma,
    TooManyArrivals,
    MbarrierCount(i32),
    RepeatedClusterArrival,

    Trap,
    InvalidBarrier,
    /// It takes this entry of a table of that length.
    InvalidBranchIndex(u64, usize),
    InvalidCallee,
    /// At this depth of calls.
    StackOverflow(usize),
    LocalAtomic,
    MbarrierNotShared,
    /// The count of bytes that an mbarrier expects has left its range.
    TransactionOverflow,
    /// It names this rank in a cluster of that size.
    NoSuchRank(u32, u32),
    /// An instruction for the workgroup's own shared memory has the address of another's.
    RemoteAddress,
    /// The mbarrier of an asynchronous write is not in the workgroup that the write goes to.
    MbarrierElsewhere,
    /// With what is wrong.
    InvalidTensorMap(String),
    /// It lies in shared or local memory.
    MisplacedTensorMap(Space),
    /// A tensor copy writes to global memory from a coordinate below zero.
    NegativeStoreCoordinate,
    InvalidSparsity,
    /// With what is wrong.
    InvalidImage(String),
    OutsideSurface,
    InvalidFree(u64),
    /// It needs this many bytes of its stack, which has that many.
    AllocaOverflow(u64, u64),

    /// With the condition's text.
    DeviceAssertion(String),
    /// With the script's reason.
    ScriptedAssertion(String),
}

impl Violation {
    pub fn kind(&self) -> Kind {
        use Violation::*;
        match self {
            Race { .. } | UseAfterExit(..) | UseBeforeStart(..) => Kind::Race,
            AccumulatorInFlight | OperandInFlight | NoWgmmaFence => Kind::Race,
            NoSuchRank(..) | InvalidFree(_) | OutsideSurface => Kind::OutOfBounds,
            BulkSize(_) | MisalignedBox(_) | MisalignedVariable(..) => Kind::Misaligned,
            PartialWarpgroup | DescriptorDiffers | RepeatedClusterArrival => Kind::BarrierDivergence,
            TransactionOverflow | RemoteAddress | MbarrierElsewhere | InvalidSparsity => Kind::DeviceFault,
            InvalidTensorMap(_) | MisplacedTensorMap(_) | NegativeStoreCoordinate => Kind::DeviceFault,
            InvalidImage(_) | AllocaOverflow(..) => Kind::DeviceFault,
            OutOfBounds(..) | ReadOnly(_) | InvalidAddress(..) | CopyTooLong(..) => Kind::OutOfBounds,
            Misaligned { .. } | MisalignedMatrixAddress | MisalignedMatrixStride | MisalignedTile(_) => {
                Kind::Misaligned
            }
            Undefined(..) | MbarrierNotInitialized => Kind::Uninitialized,
            AbsentFromBarrier { .. } | ExitsBeforeBarrier | SkipsBarrierToStore | SkipsBarrierToCondition => {
                Kind::BarrierDivergence
            }
            BarrierCountDiffers
            | BarrierDiffers
            | BarrierReductionDiffers
            | BarrierDeadlock
            | TooManyArrivals
            | MbarrierCount(_) => Kind::BarrierDivergence,
            CollectiveDeadlock | NotInMemberMask(_) | PartialWarp | TileDiffers | DivergentMma => {
                Kind::BarrierDivergence
            }
            Trap | InvalidBarrier | InvalidBranchIndex(..) | InvalidCallee => Kind::DeviceFault,
            StackOverflow(..) | LocalAtomic | MbarrierNotShared => Kind::DeviceFault,
            DeviceAssertion(_) | ScriptedAssertion(_) => Kind::Assertion,
        }
    }
}
