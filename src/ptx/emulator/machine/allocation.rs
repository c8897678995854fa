//! What a thread takes while it runs: blocks of the heap, parts of its stack, and registers.

use super::{
    Machine,
    payload::{Payload, Scattered},
    splits::Split,
};
use crate::{
    finding::{Awaited, Direction, Sizing, Usage, Violation},
    lanes::{Active, Mask, WARP},
    ptx::emulator::{
        address,
        code::{Address, Allocation, Reg},
    },
    sanitize::{Buffer, Fault, Region, RegionId},
};

/// A GPU's default.
const STACK_BYTES: u64 = 1024;
const FREED: u8 = 0xdd;

#[derive(Default)]
pub struct Allocations {
    /// By thread, how much of its stack `alloca` has taken.
    stack_used: Vec<u64>,
    /// By warp, what `setmaxnreg` has left each thread.
    registers: Vec<Option<u64>>,
}

pub fn heap_block((number, buffer): (usize, Buffer)) -> Region {
    Region::global(&format!("heap block {number}"), 0, buffer, true).with_sizing(Sizing::Heap)
}

impl Machine<'_> {
    pub(super) fn allocation(&mut self, allocation: &Allocation, active: &Active) -> Result<(), Fault> {
        let mut results = vec![0; active.span.end];
        match *allocation {
            Allocation::Malloc { target, size } => {
                self.require_defined(size, active, Usage::AllocationSize);
                active.lanes().for_each(|lane| results[lane] = self.malloc(self.registers.values(size)[lane] as usize));
                self.registers.fill(target, active, |lane| results[lane]);
            }
            Allocation::Free(pointer) => {
                self.require_defined(pointer, active, Usage::Address);
                active.lanes().try_for_each(|lane| self.free(pointer, lane))?;
            }
            Allocation::Alloca { target, size, align } => {
                self.require_defined(size, active, Usage::AllocationSize);
                let (region, end) = self.stack();
                for lane in active.lanes() {
                    let (used, size) =
                        (&mut self.allocations.stack_used[lane], self.registers.values(size)[lane] & size.mask());
                    let needed = used.saturating_add(size).checked_next_multiple_of(align).unwrap_or(u64::MAX);
                    if needed > STACK_BYTES {
                        return Err(self.fault(lane, Violation::AllocaOverflow(needed, STACK_BYTES)));
                    }
                    self.memory.regions[region].forget(lane, STACK_BYTES - needed, (needed - *used) as usize);
                    (*used, results[lane]) = (needed, end - needed);
                }
                self.registers.fill(target, active, |lane| results[lane]);
            }
            Allocation::SaveStack(target) => {
                let (_, end) = self.stack();
                self.registers.fill(target, active, |lane| end - self.allocations.stack_used[lane]);
            }
            Allocation::RestoreStack(saved) => {
                self.require_defined(saved, active, Usage::Address);
                let (_, end) = self.stack();
                for lane in active.lanes() {
                    self.allocations.stack_used[lane] =
                        end.wrapping_sub(self.registers.values(saved)[lane] & saved.mask());
                }
            }
        }
        Ok(())
    }

    /// Its region, and the address that it grows down from.
    fn stack(&mut self) -> (usize, u64) {
        let (regions, threads) = (&mut self.memory.regions, self.addresses.len());
        self.allocations.stack_used.resize(threads, 0);
        let region = *self.locals.entry([usize::MAX; 3]).or_insert_with(|| {
            regions.push(Region::local("the stack", 0, STACK_BYTES as usize, threads));
            regions.len() - 1
        });
        (region, address::of_local_region(region) + STACK_BYTES)
    }

    /// No address is given twice, so a use after `free` always shows.
    fn malloc(&mut self, len: usize) -> u64 {
        let number = self.memory.global_regions().len() - self.run.first_heap_block();
        let is_given = len > 0
            && self.memory.allocate(len, self.run.device.heap_bytes, || heap_block((number, Buffer::undefined(len))));
        if is_given { address::of_heap_block(number) } else { 0 }
    }

    fn free(&mut self, pointer: Reg, lane: usize) -> Result<(), Fault> {
        let address = self.registers.values(pointer)[lane];
        if address == 0 {
            return Ok(());
        }
        let place = self.place_at(&Address::new(pointer, 0, None), address, lane, 1, Direction::Write).ok();
        let block = place.map(|it| (it, it.region, self.memory.region(it.region)));
        let Some((place, RegionId::Global(index), &mut Region { sizing: Sizing::Heap, len: len @ 1.., .. })) =
            block.filter(|it| it.0.offset == 0)
        else {
            return Err(self.fault(lane, Violation::InvalidFree(address)));
        };
        // It is a write of the whole block, which races with any access that it does not come after.
        self.write_payload(&Scattered::linear(place, len), (lane, None), &Payload::from(vec![FREED; len]), None)?;
        self.memory.free(index, heap_block((index - self.run.first_heap_block(), Buffer::default())));
        Ok(())
    }

    /// `setmaxnreg`. A warp that asks for more waits until others of its workgroup have given up as many.
    pub(super) fn set_registers(&mut self, split: Split, count: u64) {
        let (launch, warps) =
            (self.run.program.launch_registers.unwrap_or(u16::MAX.into()), self.addresses.len().div_ceil(WARP));
        let mut passed = Mask::NONE;
        for (warp, lanes) in split.lanes.warps() {
            let held = &mut self.allocations.registers;
            held.resize(warps, None);
            let of_others: u64 =
                self.live.warps().filter(|it| it.0 != warp).map(|it| held[it.0].unwrap_or(launch)).sum();
            if count <= held[warp].unwrap_or(launch) || of_others + count <= launch * warps as u64 {
                (held[warp], passed) = (Some(count), passed | Mask::of_warp(warp, lanes));
            }
        }
        self.yield_unless(split, passed, Awaited::Registers(count));
    }
}
