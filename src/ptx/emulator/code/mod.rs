//! A decoded kernel: a flat list of steps, whose operands are rows of lanes.

mod asynchronous;

pub use asynchronous::*;

use super::{
    fragment::{Fragment, Product},
    modifiers::{Decoded, Refusal},
    semantics::{Operation, Semantics, Update},
    sparsity::Sparsity,
};
use crate::{
    base::Location,
    finding::Direction,
    lanes::Space,
    ptx::cfg::Cfg,
    sanitize::{Fence, Proxy, Purpose, Site, Strength},
};
use smallvec::SmallVec;
use std::{ops::Range, sync::Arc};

/// Scratch rows for gathering operands, which come before the constant rows.
pub const STAGING_ROWS: u32 = 6;

/// As many as an H100 has.
pub const MULTIPROCESSORS: u64 = 132;

#[derive(Default)]
pub struct Program {
    pub steps: Vec<Step>,
    /// The step that each label stands before.
    pub labels: Vec<usize>,
    /// By place in the module; `None` for those that the kernel cannot call.
    pub functions: Vec<Option<Function>>,
    pub entry: usize,
    /// See [`Linkage`](super::Linkage).
    pub first_function: usize,
    /// The address of each variable that the code names, and that a linkage has placed.
    pub linked_variables: Vec<(String, u64)>,
    /// Rows that every function sees.
    pub fixed: Vec<Fixed>,
    /// What fills those of them that are [`Fixed::Hoisted`], in order.
    pub hoisted: Vec<Compute>,
    /// Where each parameter of the entry lies in the parameter space.
    pub params: Vec<Range<usize>>,
    pub variables: Vec<Variable>,
    pub shared: Vec<SharedArray>,
    /// Which of `shared` grows by the launch's `shared_bytes`.
    pub dynamic_shared: Option<usize>,
    /// Which of `shared` the driver sets aside, for cooperative groups.
    pub reserved_shared: Option<usize>,
    /// The kernel names no shared variable, and reaches the one in `shared` by offsets from 0.
    pub shared_starts_at_zero: bool,
    /// By site.
    pub places: Vec<Location>,
    /// It orders threads by more than full barriers.
    pub has_partial_sync: bool,
    pub has_barriers: bool,
    /// It has instructions that take a shared address for a place in a cluster.
    pub has_ranks: bool,
    pub has_wgmma: bool,
    /// What each thread starts with at most, if the entry's directives tell.
    pub launch_registers: Option<u64>,
}

impl Program {
    pub fn static_shared_bytes(&self) -> usize {
        let own = self.shared.iter().enumerate().filter(|&(index, _)| Some(index) != self.reserved_shared);
        own.map(|(_, array)| array.len).sum()
    }

    pub fn shared_lens(&self, shared_bytes: usize) -> Vec<usize> {
        let more = |index| if self.dynamic_shared == Some(index) { shared_bytes } else { 0 };
        self.shared.iter().enumerate().map(|(index, array)| array.len + more(index)).collect()
    }

    /// [`Cfg::always_follows`], for two steps.
    pub fn always_follows(&self, earlier: usize, later: usize) -> bool {
        let [earlier, later] = [earlier, later].map(|step| &self.steps[step]);
        let function = self.functions[earlier.function].as_ref().filter(|_| earlier.function == later.function);
        function.is_some_and(|function| function.cfg.always_follows(earlier.instruction, later.instruction))
    }
}

/// A `.global` or `.const` variable.
pub struct Variable {
    pub name: String,
    /// The name as its author wrote it.
    pub label: String,
    pub len: usize,
    /// Its first bytes; the rest are zero.
    pub initial: Vec<u8>,
    pub writable: bool,
}

pub struct SharedArray {
    pub label: String,
    pub len: usize,
    pub align: usize,
    /// The assembler lays them out in this order.
    pub order: usize,
}

/// A `.local` variable.
pub struct Array {
    pub label: String,
    pub len: usize,
}

impl Array {
    /// The label of the one variable in which a compiler keeps all of a function's local arrays.
    pub const FRAME: &str = "local memory";
}

#[derive(Default)]
pub struct Function {
    pub start: usize,
    pub rows: usize,
    pub params: Vec<Reg>,
    pub returns: Vec<Reg>,
    /// Each local variable, with the register that holds its address in this call.
    pub locals: Vec<(Reg, Array)>,
    pub cfg: Arc<Cfg>,
}

/// A row of lanes. Bits above the width that an instruction reads may hold anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reg {
    pub row: u32,
    pub bits: u32,
    /// The row is counted from the first of all, not from the start of the call's frame.
    pub fixed: bool,
}

impl Reg {
    pub const fn staging(row: u32) -> Self {
        Self { row, bits: 64, fixed: true }
    }

    pub fn mask(self) -> u64 {
        low_bits(self.bits)
    }
}

pub const fn low_bits(count: u32) -> u64 {
    if count >= 64 { u64::MAX } else { (1 << count) - 1 }
}

/// A value that no instruction changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fixed {
    Constant(u64),
    /// Up to eight bytes of the parameter space.
    Param {
        offset: usize,
        size: usize,
    },
    /// The address of the workgroup's own shared variable of this index.
    Shared(usize),
    /// One half of the address at which cooperative groups find the grid's barrier.
    GridBarrier {
        shift: u32,
    },
    Thread(usize),
    WorkgroupSize(usize),
    Workgroup(usize),
    GridSize(usize),
    Cluster(usize),
    Clusters(usize),
    PlaceInCluster(usize),
    ClusterExtent(usize),
    Rank,
    Ranks,
    IsExplicitCluster,
    Lane,
    Warp,
    /// The lanes below, at and above a thread's own.
    LaneMask([bool; 3]),
    Multiprocessor,
    DynamicSharedBytes,
    TotalSharedBytes,
    /// It is computed from others that do not depend on the workgroup.
    Hoisted,
}

impl Fixed {
    /// Other than through its rank.
    pub fn depends_on_workgroup(self) -> bool {
        matches!(self, Self::Workgroup(_) | Self::Cluster(_) | Self::Multiprocessor)
    }
}

pub struct Step {
    pub op: Op,
    pub guard: Option<Guard>,
    pub site: Site,
    /// The site's place is only a line of PTX.
    pub lacks_source_line: bool,
    /// Where in the module it was decoded from.
    pub function: usize,
    pub instruction: usize,
}

pub type Guard = crate::ptx::syntax::Guard<Reg>;

pub enum Op {
    Compute(Compute),
    Clock(Reg),
    /// With a register for each element of a vector.
    Load(Transfer, Vec<Reg>),
    Store(Transfer, Vec<Reg>),
    Atomic(Atomic),
    Fence(Fence),
    ProxyFence(Proxy),
    /// `fence.mbarrier_init`.
    ReleaseMbarriers,
    Async(Async),
    Bulk(Bulk),
    RemoteStore(Box<RemoteStore>),
    Mbarrier(Mbarrier),
    Wgmma(Wgmma),
    /// `setmaxnreg`.
    SetRegisters(u64),
    ArriveInCluster {
        release: bool,
    },
    WaitForCluster,
    WaitForEarlierLaunches,
    LaunchDependents,
    Allocation(Allocation),
    Image(Box<ImageAccess>),
    /// Gives other threads a turn.
    Sleep,
    /// `vprintf`, with the addresses of its format and its arguments, and then its result.
    Print([Reg; 2], Reg),
    /// With the address of the message.
    AssertionFailed(Reg),
    Trap,
    /// Names what the emulator lacks, for a thread that gets here.
    Unsupported(String),
    Jump(usize),
    /// To the label that the register picks.
    JumpTable(Reg, Vec<usize>),
    Call(Call),
    Return,
    Exit,
    Barrier(Barrier),
    Collective(Collective),
    Matrix(Matrix),
}

impl Op {
    pub fn strong_access(&self) -> Option<&Transfer> {
        match self {
            Self::Load(access, _) | Self::Store(access, _) => Some(access).filter(|it| it.strength.is_strong()),
            Self::Atomic(atomic) => Some(&atomic.access),
            _ => None,
        }
    }

    /// The registers that hold its data, as opposed to its addresses.
    pub fn each_value(&self, visit: &mut dyn FnMut(Reg, Direction)) {
        let mut all = |direction, registers: &[Reg]| registers.iter().for_each(|&it| visit(it, direction));
        match self {
            Self::Compute(Compute { target, sources, .. }) => {
                all(Direction::Read, sources);
                all(Direction::Write, &[*target]);
            }
            Self::Load(_, targets) => all(Direction::Write, targets),
            Self::Store(_, values) => all(Direction::Read, values),
            Self::Atomic(atomic) => atomic.elements.iter().for_each(|(_, operands)| all(Direction::Read, operands)),
            Self::RemoteStore(store) => store.write.each_value(visit),
            Self::Call(call) => all(Direction::Read, &call.arguments),
            Self::Collective(Collective { sources, targets, .. }) => {
                all(Direction::Read, sources);
                all(Direction::Write, targets[0].as_slice());
            }
            Self::Matrix(Matrix::Tile { store, registers, .. } | Matrix::Rows { store, registers, .. }) => {
                all(if *store { Direction::Read } else { Direction::Write }, registers)
            }
            Self::Matrix(Matrix::Transpose { source, .. }) => all(Direction::Read, &[*source]),
            Self::Matrix(Matrix::Multiply { registers: [read @ .., written], .. }) => {
                read.iter().for_each(|it| all(Direction::Read, it));
                all(Direction::Write, written);
            }
            _ => {}
        }
    }
}

pub struct Compute {
    pub target: Reg,
    pub sources: SmallVec<[Reg; 4]>,
    pub operation: Operation,
    /// Made from the operation.
    pub semantics: Semantics,
}

impl Compute {
    pub fn new(target: Reg, sources: &[Reg], operation: Operation) -> Decoded<Self> {
        let semantics = Some(operation.semantics()?).filter(|it| it.arity == sources.len()).ok_or(Refusal::Operands)?;
        Ok(Self { target, sources: sources.into(), operation, semantics })
    }
}

#[derive(Clone, Copy)]
pub struct Address {
    pub base: Reg,
    pub offset: i64,
    /// `None` for a generic address.
    pub space: Option<Space>,
    /// It is a `.shared::cluster` one. A generic address can reach other workgroups too.
    pub is_cluster_wide: bool,
}

impl Address {
    pub fn new(base: Reg, offset: i64, space: Option<Space>) -> Self {
        Self { base, offset, space, is_cluster_wide: false }
    }
}

/// How memory is reached, by each element of a vector.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub address: Address,
    pub size: usize,
    /// A load extends the sign.
    pub signed: bool,
    pub strength: Strength,
    pub acquire: bool,
    pub release: bool,
    pub purpose: Purpose,
}

impl Transfer {
    pub fn plain(address: Address, size: usize) -> Self {
        Self {
            address,
            size,
            signed: false,
            strength: Strength::Plain,
            acquire: false,
            release: false,
            purpose: Purpose::None,
        }
    }
}

pub struct Atomic {
    pub access: Transfer,
    /// For each element of a vector: where its old value goes, and its operands.
    pub elements: Vec<(Reg, [Reg; 2])>,
    pub update: Update,
    /// Some instruction reads the old value.
    pub observed: bool,
}

pub enum Allocation {
    Malloc { target: Reg, size: Reg },
    Free(Reg),
    Alloca { target: Reg, size: Reg, align: u64 },
    SaveStack(Reg),
    RestoreStack(Reg),
}

pub struct ImageAccess {
    pub kind: ImageAccessKind,
    pub handle: Reg,
    pub coordinates: Vec<Reg>,
    pub values: Vec<Reg>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ImageAccessKind {
    /// `tex`, with coordinates that are floats or else indices.
    Texture { has_float_coordinates: bool, gives_floats: bool },
    /// `suld.b` and `sust.b`, with the size of each value. The first coordinate counts bytes.
    Surface { direction: Direction, size: usize, outside: Outside },
}

/// What an access outside a surface does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outside {
    Trap,
    Clamp,
    Zero,
}

pub struct Call {
    pub callee: Callee,
    pub arguments: Vec<Reg>,
    pub results: Vec<Reg>,
}

#[derive(Clone, Copy)]
pub enum Callee {
    Direct(usize),
    Indirect(Reg),
}

pub struct Barrier {
    pub id: Reg,
    /// `None` for the whole workgroup.
    pub threads: Option<Reg>,
    pub aligned: bool,
    pub waits: bool,
    pub reduction: Option<Reduction>,
}

#[derive(Clone, Copy)]
pub struct Reduction {
    pub kind: Vote,
    pub target: Reg,
    pub predicate: Reg,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Vote {
    All,
    Any,
    Uniform,
    Ballot,
    Count,
}

/// An instruction that the lanes named by `members` carry out together.
pub struct Collective {
    pub kind: CollectiveKind,
    /// `None` for the lanes that happen to be there.
    pub members: Option<Reg>,
    pub sources: Vec<Reg>,
    /// A value and a predicate.
    pub targets: [Option<Reg>; 2],
    /// It tells the other lanes the value of a strong read that the kernel acts on.
    pub passes_on_signal: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CollectiveKind {
    Sync,
    ActiveMask,
    Elect,
    Shuffle(Shuffle),
    Vote(Vote),
    Match { all: bool, bits: u32 },
    Reduce(Update),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shuffle {
    Up,
    Down,
    Bfly,
    Idx,
}

/// An instruction on matrices that are spread over a whole warp's registers.
pub enum Matrix {
    /// `wmma.load` and `wmma.store`.
    Tile { store: bool, address: Address, stride: Reg, column_major: bool, fragment: Fragment, registers: Vec<Reg> },
    /// `ldmatrix` and `stmatrix`.
    Rows { store: bool, address: Address, transposed: bool, registers: Vec<Reg> },
    /// `movmatrix`.
    Transpose { target: Reg, source: Reg },
    /// The registers of A, B, C and D.
    Multiply { product: Box<Product>, registers: [Vec<Reg>; 4], sparsity: Option<Sparsity> },
}
