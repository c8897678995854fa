//! The message and the `Fix:` of each cause.

use super::{Agent, Awaited, Cause, Deadlock, Direction, Element, Finding, RaceReason, Sizing, Undefined, Violation};
use crate::lanes::{Space, Thread, WARP};
use std::fmt::{self, Display};

impl Finding {
    pub const TIMEOUT_FIX: &str = "look for a loop that never ends, or allow more time with `--timeout SECONDS`";

    pub fn headline(&self) -> String {
        self.to_string().lines().next().unwrap_or_default().into()
    }

    /// What follows `Fix:`.
    pub fn advice(&self) -> Option<&str> {
        self.fix.as_deref().or(self.cause.fix())
    }

    /// The message, and then its `Fix:` on a line of its own.
    pub fn with_advice(&self) -> String {
        self.advice().map_or_else(|| self.to_string(), |fix| format!("{self}\nFix: {fix}"))
    }
}

impl Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &*self.cause {
            Cause::Violation(thread, violation) => f.write_str(&violation.message(thread)),
            Cause::GridBarrier { arrived, all } => {
                write!(f, "only {arrived} of the {all} workgroups reach this grid barrier")
            }
            Cause::Deadlock(deadlock) => deadlock.fmt(f),
            Cause::Unwritten { first, count, .. } => {
                let len = first.region_bytes / first.size;
                write!(f, "no thread writes {first}; {count} of its {len} elements are left unwritten")
            }
            Cause::Misuse(misuse) => misuse.fmt(f),
            Cause::Timeout(limit) => write!(f, "the kernel was still running here when the test's {limit:?} ran out"),
            Cause::NotEmulated(what) => write!(f, "the emulator does not run {what}"),
            Cause::Internal(what) => write!(f, "vyre-script has a bug: {what}"),
            Cause::Described(_, message) => f.write_str(message),
        }?;
        self.notes.iter().try_for_each(|note| write!(f, "\n{note}"))
    }
}

const BARRIER_FIX: &str = "move the barrier out of the condition, so that every thread meets the same one";

impl Cause {
    fn fix(&self) -> Option<&'static str> {
        Some(match self {
            Self::Violation(thread, violation) => violation.fix(thread),
            Self::GridBarrier { .. } => "move the barrier out of the condition, so that every thread meets it",
            Self::Deadlock(deadlock) => deadlock.fix(),
            Self::Unwritten { is_inferred: true, .. } => {
                "store to every element, or launch a larger `grid` or workgroup; if some are meant to be left, give a tensor in place of `empty`"
            }
            Self::Unwritten { .. } => {
                "store to every element, launch a larger `grid`, or declare the buffer with `inout` and give it a value"
            }
            Self::Misuse(misuse) => misuse.fix(),
            Self::Timeout(_) => Finding::TIMEOUT_FIX,
            Self::NotEmulated(_) => {
                "test this kernel on a GPU with `--paths direct`; docs/reference/emulator.md lists what the emulator covers"
            }
            Self::Internal(_) => "please report it, with the script that shows it",
            Self::Described(..) => return None,
        })
    }

    /// The label of a further place that an engine gives, counted from 0.
    pub fn other_place(&self, index: usize) -> &'static str {
        match self {
            Self::Violation(_, Violation::Race { reason: RaceReason::NoRelease, .. }) if index > 0 => {
                "nothing releases before this"
            }
            Self::Violation(_, Violation::Race { .. }) if index > 0 => "nothing acquires after this",
            Self::Violation(_, Violation::Race { agents: [_, Some(Agent::Wgmma)], .. }) => "the `wgmma`",
            Self::Violation(_, Violation::AccumulatorInFlight | Violation::OperandInFlight) => "the `wgmma`",
            Self::Violation(_, Violation::Race { agents: [_, Some(Agent::RemoteStore)], .. }) => {
                "the asynchronous store"
            }
            Self::Violation(_, Violation::Race { agents: [_, Some(_)], .. }) => "the asynchronous copy",
            Self::Violation(_, Violation::Race { reason: RaceReason::NonCoherent | RaceReason::NoProxyFence, .. }) => {
                "the write"
            }
            Self::Violation(_, Violation::Race { reason: RaceReason::EarlierLaunch, .. }) => {
                "the earlier launch's access"
            }
            Self::Violation(_, Violation::Race { other: (_, Direction::Read), .. }) => "the other thread's read",
            Self::Violation(_, Violation::Race { .. }) => "the other thread's write",
            Self::Violation(_, Violation::Undefined(..)) => "the value is used here",
            Self::Violation(_, Violation::SkipsBarrierToStore) => "both go on to this store",
            Self::Violation(_, Violation::SkipsBarrierToCondition) => "both go on to this condition",
            Self::Violation(_, Violation::BarrierCountDiffers | Violation::BarrierReductionDiffers) => {
                "the others arrived here"
            }
            Self::Violation(_, Violation::BarrierDiffers) => "the others wait here",
            _ => "other threads wait here",
        }
    }
}

impl Violation {
    #[rustfmt::skip]
    fn message(&self, thread: &Thread) -> String {
        use Violation::*;
        match self {
            Race { element, other: (other, _), reason: RaceReason::NonCoherent, .. } =>
                format!("{thread} reads {element} through the read-only cache, which need not show that {other} has written it"),
            Race { direction, element, other: (other, also), agents: [agent, theirs], reason } => {
                let (access, them) = (format!("{} {direction} {element}", actor(thread, *agent)), actor(other, *theirs));
                match (reason, theirs) {
                    (RaceReason::PendingCopy, Some(theirs)) =>
                        format!("{access} while {theirs} that {also} it, begun by {other}, may be in flight"),
                    (RaceReason::NoProxyFence, _) => format!("{access} after {other} has written it, with no proxy fence between them"),
                    (RaceReason::EarlierLaunch, _) =>
                        format!("{access} while the launch before it may still be running, in which {other} {also} it"),
                    (RaceReason::NarrowRelease, _) => format!("{access} and {them} {also} it, with no release of cluster scope to order them"),
                    (RaceReason::NoAcquire { .. }, _) => format!("{access} and {them} {also} it, with no acquire to order them"),
                    _ => format!("{access} and {them} {also} it, with nothing to order them"),
                }
            }
            UseAfterExit(agent, element, owner) =>
                format!("{} uses {element} of {}, which may have exited by then", actor(thread, *agent), owner.name_group()),
            UseBeforeStart(element, owner) => format!("{thread} uses {element} of {}, which may not have started yet", owner.name_group()),
            AccumulatorInFlight => format!("{thread} uses an accumulator while the `wgmma` that writes it may be in flight"),
            OperandInFlight => format!("{thread} overwrites a register while the `wgmma` that reads it may be in flight"),
            NoWgmmaFence => format!("{thread} begins a `wgmma` on registers that it has written, with no `wgmma.fence` between"),
            BulkSize(size) if size % 16 == 0 => format!("{thread} begins a bulk copy of {size} bytes, which no shared memory holds"),
            BulkSize(size) => format!("{thread} begins a bulk copy of {size} bytes, which is no multiple of 16"),
            MisalignedBox(byte) => format!("{thread} begins a tensor copy at byte {byte} of a row, which is no multiple of 16"),
            PartialWarpgroup => format!("{thread} is at a `wgmma` without the rest of its warpgroup"),
            DescriptorDiffers => format!("{thread} gives `wgmma` other operands than the first lane of its warp does"),
            RepeatedClusterArrival => format!("{thread} arrives at the cluster's barrier again before it has waited there"),
            TransactionOverflow => format!("{thread} takes an mbarrier's count of bytes past 2^20 - 1"),
            NoSuchRank(rank, size) => format!("{thread} reaches for rank {rank} of its cluster, whose size is {size}"),
            RemoteAddress => format!("{thread} gives another workgroup's address to an instruction that reaches only its own shared memory"),
            MbarrierElsewhere => format!("{thread} writes to one workgroup, and names an mbarrier of another for it"),
            InvalidTensorMap(why) => format!("{thread} uses a tensor map that is not valid for this copy: {why}"),
            MisplacedTensorMap(space) => format!("{thread} uses a tensor map that lies in {space} memory"),
            NegativeStoreCoordinate => format!("{thread} stores a box that starts at a coordinate below zero"),
            InvalidSparsity => format!("{thread} gives a sparse matrix metadata that names no valid pair of elements"),
            InvalidImage(why) => format!("{thread} {why}"),
            OutsideSurface => format!("{thread} reaches outside a surface"),
            InvalidFree(address) => format!("{thread} frees {address:#x}, which `malloc` has not given, or which is already freed"),
            AllocaOverflow(needed, size) => format!("{thread} takes {needed} bytes of a stack that has {size}"),
            OutOfBounds(direction, element) => format!("{thread} {direction} {element}, but {}", element.extent()),
            ReadOnly(element) => format!("{thread} writes {element}, which is read-only"),
            InvalidAddress(address @ ..1024, None | Some(Space::Global)) =>
                format!("{thread} goes through a null pointer, to address {address}"),
            InvalidAddress(address, None) =>
                format!("{thread} uses the address {address:#x}, which lies in no buffer or variable"),
            InvalidAddress(address, Some(space)) =>
                format!("{thread} uses the {space} address {address:#x}, which lies in nothing of that space"),
            CopyTooLong(filled, size) => format!("{thread} reads {filled} bytes for a copy of {size}"),
            Misaligned { direction, element, align } => format!(
                "{thread} {direction} {element} with an access that needs a multiple of {align} bytes, but it lies at byte {}",
                element.offset
            ),
            MisalignedMatrixAddress => format!("{thread} gives a matrix an address that is not a multiple of 16 bytes"),
            MisalignedMatrixStride => format!("{thread} gives a matrix a stride that is not a multiple of 16 bytes"),
            MisalignedTile(start) => format!("the warp of {thread} uses a tile that starts at byte {start}"),
            Undefined(self::Undefined::Shuffle(lane), None) =>
                format!("{thread} shuffles from lane {lane} of its warp, which does not take part"),
            Undefined(origin, None) => format!("{thread} {origin}"),
            Undefined(origin, Some(usage)) => format!("{thread} {origin}; the value reaches {usage}"),
            MbarrierNotInitialized => format!("{thread} uses an mbarrier that is not set up"),
            AbsentFromBarrier { arrived, threads } =>
                format!("only {arrived} of {threads} threads reach this barrier; {thread} does not"),
            ExitsBeforeBarrier => format!("{thread} never reaches this barrier, where other threads wait"),
            SkipsBarrierToStore | SkipsBarrierToCondition =>
                format!("{thread} goes around this barrier while other threads wait at it"),
            BarrierCountDiffers => format!("{thread} expects another number of threads at this barrier than the rest do"),
            BarrierDiffers => format!("{thread} waits at this barrier while other threads wait at a different one"),
            BarrierReductionDiffers => format!("{thread} and other threads meet at one barrier, but only some of them reduce a value there"),
            BarrierDeadlock => format!("{thread} waits at this barrier for threads that never come"),
            CollectiveDeadlock => format!("{thread} waits here for lanes that its mask names, and they never come"),
            NotInMemberMask(mask) => format!("{thread} is here, but its mask {mask:#010x} leaves it out"),
            PartialWarp => format!("{thread} is here without the rest of its warp"),
            TileDiffers => format!("{thread} names another tile than the first lane of its warp does"),
            DivergentMma => format!("the lanes in the warp of {thread} do not all reach this `mma` with the same tiles"),
            MbarrierCount(count) => format!("{thread} sets up an mbarrier for {count} arrivals"),
            MisalignedVariable(name, align) => format!("{thread} needs an address that is a multiple of {align} bytes, but `{name}` does not start at one"),
            TooManyArrivals => format!("{thread} brings more arrivals than the mbarrier expects"),
            Trap => format!("{thread} reaches a trap"),
            InvalidBarrier => format!("{thread} names a barrier that cannot exist"),
            InvalidBranchIndex(index, len) => format!("{thread} takes entry {index} of a branch table that has {len}"),
            InvalidCallee => format!("{thread} calls something that is not a function with these parameters"),
            StackOverflow(depth) => format!("{thread} overflows its stack, {depth} calls deep"),
            LocalAtomic => format!("{thread} makes an atomic update of local memory"),
            MbarrierNotShared => format!("{thread} uses an mbarrier outside shared memory"),
            DeviceAssertion(text) => format!("{thread} fails an assertion: {text}"),
            ScriptedAssertion(why) => format!("{why}, in {thread}"),
        }
    }

    #[rustfmt::skip]
    fn fix(&self, thread: &Thread) -> &'static str {
        use self::Undefined as From;
        use Violation::*;
        match self {
            Race { agents: [Some(Agent::TensorMap), _], reason: RaceReason::NoProxyFence, .. } =>
                "release the map with `tensormap.cp_fenceproxy` or `fence.proxy.tensormap::generic.release`, and then acquire it with `fence.proxy.tensormap::generic.acquire`",
            Race { agents: [_, Some(Agent::BulkLoad | Agent::BulkStore)], other: (other, _), element, reason: RaceReason::PendingCopy | RaceReason::Unordered, .. }
                if other.group != thread.group && element.space == Space::Global =>
                "give each workgroup a tile of its own, or add with `cp.reduce.async.bulk`; to hand a tile over, wait for the copy and then set a flag with release order",
            Race { agents: [_, Some(agent)], other: (_, direction), reason: RaceReason::PendingCopy, .. } if *agent != Agent::Copy =>
                agent.how_to_wait(*direction),
            Race { agents: [Some(Agent::BulkLoad | Agent::RemoteStore), None], other: (_, Direction::Read), reason: RaceReason::Unordered, .. } =>
                "refill a stage only after its readers have arrived on an mbarrier or met at a barrier; if they were meant to wait for this copy, check the parity of their wait",
            Race { agents: [Some(Agent::BulkStore | Agent::Wgmma), None], other: (_, Direction::Write), reason: RaceReason::Unordered, .. } =>
                "let each writer run `fence.proxy.async`, and then meet at a barrier before the operation begins",
            Race { other: (other, _), reason, element, .. } => reason.fix(thread, other, element.space),
            UseAfterExit(Some(Agent::BulkStore), ..) => "wait for the store before the exit, with `cp.async.bulk.commit_group` and `cp.async.bulk.wait_group.read 0`",
            UseAfterExit(Some(_), _, owner) if owner.group == thread.group =>
                "wait for every copy before the exit, and begin none past the last tile; a copy to another workgroup needs a barrier of the cluster after that one's wait",
            UseAfterExit(..) => "keep the workgroup alive until the others are done with its memory: end the kernel with `cluster.sync()`, or wait for their last arrivals",
            UseBeforeStart(..) => "call `cluster.sync()` before the first access to another workgroup's shared memory",
            AccumulatorInFlight =>
                "run `wgmma.commit_group` and `wgmma.wait_group` first; in C++, follow the wait with `asm volatile(\"\" : \"+f\"(d) :: \"memory\")` for each accumulator, lest the compiler move its use up",
            OperandInFlight => "wait for the `wgmma` with `wgmma.wait_group` first, or keep the next operand in other registers",
            NoWgmmaFence => "run `wgmma.fence` after the registers are written, and before the first `wgmma` that takes them",
            BulkSize(size) if size % 16 == 0 => "give the size in bytes, of one tile",
            BulkSize(_) => "round the size up to a multiple of 16 bytes, and copy the tail in another way",
            MisalignedBox(_) => "make the innermost coordinate a multiple of 16 bytes",
            PartialWarpgroup => "let four whole warps, from a thread that is a multiple of 128, reach a `wgmma` together",
            DescriptorDiffers => "compute the descriptors from the warpgroup's number, and not from the thread's",
            RepeatedClusterArrival => "follow each `barrier.cluster.arrive` with a `barrier.cluster.wait`",
            TransactionOverflow => "expect at most a stage's bytes in one phase",
            NoSuchRank(..) => "give `launch` the option `cluster`, and keep ranks and multicast masks within it",
            RemoteAddress => "use `.shared::cluster` for an address from `mapa`, and wait only on the workgroup's own mbarriers",
            MbarrierElsewhere => "map the destination and the mbarrier to the same rank",
            InvalidTensorMap(_) => "give the parameter a `tensor_map(…)` with the copy's number of dimensions, or set every field of a map that the kernel makes",
            MisplacedTensorMap(_) => "declare the parameter `const __grid_constant__`, or keep the map in global memory",
            NegativeStoreCoordinate => "start the box at zero or above: only a load may begin before the tensor",
            InvalidSparsity => "give each group two different indices, in ascending order for `.sp::ordered_metadata`, in the lanes that the selector names",
            InvalidImage(_) => "give the parameter a `texture(…)` or a `surface(…)` of the type and the axes that the kernel reads",
            OutsideSurface => "keep the coordinates within it, and give the first in bytes",
            InvalidFree(_) => "free each block once, by the pointer that `malloc` gave",
            AllocaOverflow(..) => "take less with `alloca`, or use `malloc`",
            OutOfBounds(_, element) => element.fix(),
            ReadOnly(_) => "if the kernel is meant to change this buffer, declare it with `inout`",
            InvalidAddress(..1024, None | Some(Space::Global)) =>
                "pass a buffer for every pointer that is used, check what `malloc` gives, whose heap is 8 MiB, and convert between address spaces with `cvta`",
            InvalidAddress(..) =>
                "pass a buffer for every pointer that is used, and convert between address spaces with `cvta`",
            CopyTooLong(..) => "clamp the source's size to the copy's",
            Misaligned { element: Element { sizing: Sizing::Declared, region_bytes: ..=16, .. }, .. } =>
                "cast a pointer to a wider type only where the address is a multiple of that type's size",
            Misaligned { .. } => "pad the rows, or use narrower accesses where the address is not aligned",
            MisalignedMatrixAddress | MisalignedMatrixStride => "pad the rows, so that each starts at a multiple of 16 bytes",
            MisalignedTile(_) => "start each tile at a multiple of 32 bytes",
            Undefined(From::Register, _) => "give the variable a value on every path that leads here",
            Undefined(From::Memory(Element { sizing: Sizing::Allocated, .. }), _) =>
                "copy data there or clear it with `cudaMemset` first: a new allocation does not start at zero",
            Undefined(From::Memory(Element { space: Space::Global, .. }), _) =>
                "write the element first, or declare the buffer with `inout` and give it a value",
            Undefined(From::Memory(_), _) => "write every element that is read: these arrays do not start at zero",
            Undefined(From::Shuffle(_), None) => "shuffle outside the `when`, in a workgroup that is a multiple of 32",
            Undefined(From::Shuffle(_), _) =>
                "let the whole warp reach the shuffle, or ignore what comes from the missing lanes",
            MbarrierNotInitialized => "call `init` first, and then meet at a barrier",
            AbsentFromBarrier { .. } => "move the barrier out of the `when` or loop that differs between threads",
            ExitsBeforeBarrier | SkipsBarrierToStore | SkipsBarrierToCondition => BARRIER_FIX,
            BarrierCountDiffers => "give every arrival at this barrier the same count of threads",
            BarrierDiffers | BarrierDeadlock => BARRIER_FIX,
            BarrierReductionDiffers => "use `barrier.red` in all threads that meet there, or in none",
            CollectiveDeadlock | NotInMemberMask(_) => "name in the mask exactly the lanes that get here",
            PartialWarp => "let all 32 lanes reach a matrix instruction together",
            TileDiffers => "compute the tile's address from the warp's number",
            DivergentMma => "choose the tiles, and any condition around `mma`, by `lid() / 32`",
            MbarrierCount(_) => "give it the number that arrive in each phase, from 1 to 1048575",
            MisalignedVariable(..) => "declare the variable with `alignas` of that many bytes",
            TooManyArrivals => "set it up with the number that arrive, and let no producer arrive again before the last phase is over",
            Trap => "find out why the kernel gives up here",
            InvalidBarrier => "number barriers from 0 to 15, and count threads in whole warps",
            InvalidBranchIndex(..) => "check the index first",
            InvalidCallee => "check the function pointer",
            StackOverflow(..) => "end the recursion sooner",
            LocalAtomic => "keep the variable in shared or global memory",
            MbarrierNotShared => "declare the barrier `__shared__`",
            DeviceAssertion(_) => "correct the kernel or its inputs, so that the condition holds in every thread",
            ScriptedAssertion(_) => "correct the kernel, or the data that it is given",
        }
    }
}

fn actor(thread: &Thread, agent: Option<Agent>) -> String {
    match agent {
        None | Some(Agent::Copy) => thread.to_string(),
        Some(agent) => format!("{agent} of {thread}"),
    }
}

impl Agent {
    /// For one of its accesses.
    #[rustfmt::skip]
    fn how_to_wait(self, direction: Direction) -> &'static str {
        match (self, direction) {
            (Self::Wgmma, _) =>
                "hand the stage back only after a `wgmma.wait_group` that covers the `wgmma`: a wait of 1 leaves the newest group in flight",
            (Self::BulkStore | Self::TensorMap, Direction::Read) =>
                "let the thread that began it run `cp.async.bulk.commit_group` and `cp.async.bulk.wait_group.read`, and then meet the others at a barrier",
            (Self::BulkStore, _) => "wait for its group with `cp.async.bulk.wait_group`, without `.read`, which waits only until the source is free",
            _ => "wait for the phase of its mbarrier first; see that the parity flips at each use of that mbarrier, and that `expect_tx` counts every byte of the phase",
        }
    }
}

impl RaceReason {
    #[rustfmt::skip]
    fn fix(self, thread: &Thread, other: &Thread, space: Space) -> &'static str {
        let is_same_group = other.group == thread.group;
        match self {
            Self::NonCoherent =>
                "read it with a plain load: `__ldg`, and a `const __restrict__` pointer, are for data that the launch does not write",
            Self::PendingCopy if is_same_group && other.index == thread.index => "wait for the copy first: commit its group, and leave only later groups pending",
            Self::PendingCopy if is_same_group =>
                "a wait covers only a thread's own copies: let the copying thread wait before the barrier, not after it, and see that the wait leaves only later groups pending",
            Self::NoProxyFence =>
                "run `fence.proxy.async` after the write and before the barrier: bulk copies and `wgmma` use the async proxy, which a barrier alone does not reach",
            Self::EarlierLaunch => "move the access after `griddepcontrol.wait`, which is `cudaGridDependencySynchronize()`",
            Self::NarrowRelease => "give the arrival `.release.cluster`: by default it has only the workgroup's scope, and `fence.mbarrier_init` releases only mbarriers",
            Self::NoRelease if space == Space::Shared && !is_same_group =>
                "put `fence.acq_rel.cluster` before the relaxed arrival or write, or make that a release of cluster scope; after `mbarrier.init`, `fence.mbarrier_init` is enough",
            Self::NarrowScope => "give the atomics device scope: one of block scope is not atomic to other workgroups",
            Self::NoRelease if space == Space::Shared =>
                "put a fence such as `__threadfence_block()` before the write that signals, or make that write a release",
            Self::NoRelease =>
                "put `__threadfence()` before the write that signals, or make that write a release; a fence or a release of block scope does not reach other workgroups",
            Self::NoAcquire { .. } if space == Space::Shared =>
                "put a fence such as `__threadfence_block()` after the read that sees the signal, or make that read an acquire",
            Self::NoAcquire { .. } =>
                "put `__threadfence()` after the read that sees the signal, or make that read an acquire; a fence or an acquire of block scope does not reach other workgroups",
            Self::Volatile if !is_same_group =>
                "`volatile` neither orders workgroups nor makes an update atomic: use atomics, a lock or a second launch",
            _ if !is_same_group && space == Space::Shared => "put `cluster.sync()` between the two: a workgroup's barrier does not order its cluster",
            _ if !is_same_group => "if the two are not meant to share an element, check the index and its guard; a barrier does not order workgroups: use atomics, a grid barrier or a second launch; if one thread signals for its workgroup, the others must meet it at a barrier first",
            _ if other.index / WARP == thread.index / WARP =>
                "put a barrier between the two, or make both atomic: the lanes of a warp do not run in lockstep. In CUDA that is `__syncthreads()`, or `__syncwarp()` where only one warp runs",
            _ => "put a barrier between the two, or make both atomic",
        }
    }
}

impl Deadlock {
    fn fix(&self) -> &'static str {
        match self.waits.first().map(|(_, awaited)| awaited) {
            _ if self.too_small.is_some() => {
                "launch no more workgroups than fit and let each loop over the work, or let the last one to arrive finish it; `--target-gpu` names another GPU"
            }
            Some(Awaited::Phase(..)) => {
                "check the mbarrier's count of arrivals, and the phase that is waited for: its parity flips each time that this one mbarrier completes"
            }
            Some(Awaited::Bytes(..)) => {
                "give `expect_tx` exactly the bytes that the phase's copies bring: whole boxes, also where they overhang, and what other workgroups multicast"
            }
            Some(Awaited::Registers(_)) => {
                "take no more registers with `setmaxnreg.inc` than the other warpgroups give up with `setmaxnreg.dec`"
            }
            Some(Awaited::ClusterBarrier) => "let every thread of the cluster arrive at its barrier, or exit",
            Some(Awaited::Change(..)) => {
                "see that some thread makes the change on every path, and that the value is reset for each launch"
            }
            _ => {
                "see that the loop's condition can change; a loop that waits for another thread must read with an atomic or `volatile`"
            }
        }
    }
}

impl Display for Deadlock {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { waits, waiting, finished, all, too_small } = self;
        write!(f, "no thread can go on")?;
        for (index, (thread, awaited)) in waits.iter().enumerate() {
            write!(f, "{}{thread} {awaited}", if index == 0 { ": " } else { "\n" })?;
        }
        match too_small {
            Some(gpu) => write!(
                f,
                "\nthe {gpu} holds {waiting} of these workgroups at once, and all of them wait, so {} of the {all} never start",
                all - waiting - finished
            ),
            None if *all > 1 => write!(f, "\nworkgroups: {waiting} waiting, {finished} finished"),
            None => Ok(()),
        }
    }
}

impl Element {
    /// For an access that is out of bounds.
    fn fix(&self) -> &'static str {
        // An index of 32 bits counts elements, or bytes.
        let units = [self.size, self.declared_size, 1].into_iter().filter(|&unit| unit > 0);
        let is_just_below = |unit: usize| (-(1 << 16)..0).contains(&(self.offset / unit as i64 - (1 << 32)));
        match self.sizing {
            _ if units.clone().any(is_just_below) => {
                "an unsigned 32-bit index has gone below zero and wrapped around: guard the subtraction"
            }
            Sizing::Allocated if self.region_bytes == 0 => {
                "free the allocation only after the last launch that uses it"
            }
            Sizing::Buffer | Sizing::Allocated
                if self.offset.saturating_sub(self.region_bytes as i64) < -(1 << 31) && self.offset < -(1 << 24) =>
            {
                "a 32-bit index has overflowed and wrapped around: widen it to 64 bits before it is multiplied, as in `(size_t)row * width`"
            }
            Sizing::Buffer if self.offset < 0 => {
                "guard the access: the index is below zero; if the kernel is given a pointer past a border, write `pointer_into(buffer, border)`"
            }
            _ if self.offset < 0 => "guard the access: the index is below zero",
            Sizing::Buffer => {
                "guard the access (in Triton, with `mask=`), as the last workgroup often has more threads than there are elements; or correct the index or the buffer's length"
            }
            Sizing::Allocated => {
                "allocate more, and count in bytes; or guard the access, as the last workgroup often has threads to spare"
            }
            Sizing::SharedBytes(0) => {
                "give `launch` the option `shared_bytes`, which is the size of an `extern __shared__` array"
            }
            Sizing::SharedBytes(_) => "give `launch` more `shared_bytes`, or keep the index within them",
            Sizing::Heap if self.region_bytes == 0 => "free the block only after its last use",
            Sizing::Heap => "ask `malloc` for more, or keep the index within the block",
            Sizing::Declared => {
                "declare the array large enough for these sizes, or keep the index within it; see that the workgroup is the one that the kernel is written for"
            }
        }
    }

    /// The access is wider than any element, and so says nothing of the region's type.
    fn is_bulk(&self) -> bool {
        self.declared_size == 0 && self.size > 8
    }

    pub(super) fn extent(&self) -> String {
        let Self { region, region_bytes: bytes, size, .. } = self;
        match self.declared_size {
            0 if self.sizing == Sizing::SharedBytes(0) && *bytes == 0 => {
                "the launch gives it no dynamic shared memory".into()
            }
            0 if self.sizing == Sizing::Heap && *bytes == 0 => "the block is freed".into(),
            0 if self.sizing == Sizing::Allocated && *bytes == 0 => "it has been freed".into(),
            0 if self.is_bulk() => format!("`{region}` has {bytes} bytes"),
            0 if bytes / size == 1 => format!("`{region}` has {bytes} bytes, which is 1 element of {size}"),
            0 => format!("`{region}` has {bytes} bytes, which is {} elements of {size}", bytes / size),
            element if *bytes == element => format!("`{region}` has 1 element"),
            element => format!("`{region}` has {} elements", bytes / element),
        }
    }
}

impl Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { region, offset, .. } = self;
        let unit = if self.declared_size == 0 { self.size } else { self.declared_size } as i64;
        if offset % unit == 0 && !self.is_bulk() {
            write!(f, "`{region}[{}]`", offset / unit)
        } else {
            write!(f, "byte {offset} of `{region}`")
        }
    }
}
