//! Bulk copies, plain and through a tensor map. As with `cp.async`, the bytes move at once, and the sanitizer takes each
//! copy for an operation of its own, which is complete only where its mbarrier or a wait for its group says so.

use super::{
    Machine,
    payload::{Payload, Reduction, Scattered},
    tensor_box::TensorBox,
};
use crate::data::descriptor::TensorMap;
use crate::{
    finding::{Agent, Direction, Usage, Violation},
    lanes::{Active, Mask},
    ptx::emulator::{
        MAX_SHARED_BYTES,
        code::{Address, Bulk, BulkCopy, Ends, Reg, low_bits},
        shared_layout::in_rank,
    },
    sanitize::{AsyncOp, Fault},
};
use rustc_hash::FxHashMap;
use std::collections::VecDeque;

/// Of the addresses and the size of a plain copy.
const ALIGNMENT: usize = 16;
/// Of a box in shared memory.
const BOX_ALIGNMENT: usize = 128;

/// By thread, the stores that it has begun and not waited for.
#[derive(Default)]
pub struct BulkGroups(FxHashMap<usize, Groups>);

#[derive(Default)]
struct Groups {
    open: Vec<Store>,
    /// From the oldest on.
    committed: VecDeque<Vec<Store>>,
    /// How many of those are known to have read their sources.
    read: usize,
}

/// A wait can be for its read alone, so that is an operation apart from its write.
#[derive(Clone, Copy)]
struct Store {
    read: AsyncOp,
    write: AsyncOp,
}

/// A copy's source, read, and how it lies at its destination.
struct Loaded {
    payload: Payload,
    reduction: Option<Reduction>,
    tensor: Option<TensorBox>,
}

impl Machine<'_> {
    pub(super) fn bulk(&mut self, bulk: &Bulk, active: &Active) -> Result<(), Fault> {
        match bulk {
            Bulk::Copy(copy) => {
                return active.lanes().try_for_each(|lane| match &copy.mbarrier {
                    Some(mbarrier) => self.bulk_load(copy, mbarrier, lane),
                    None => self.bulk_store(&copy.ends, lane),
                });
            }
            Bulk::CopyMap { to, from } => {
                for (warp, lanes) in active.mask.warps() {
                    self.memory.sync_lanes(Mask::of_warp(warp, lanes));
                    self.copy_map(to, from, warp * 32 + lanes.trailing_zeros() as usize)?;
                    self.memory.sync_lanes(Mask::of_warp(warp, lanes));
                }
            }
            Bulk::Commit => {
                for (_, groups) in self.bulk_groups.0.iter_mut().filter(|(lane, _)| active.mask.contains(**lane)) {
                    groups.committed.push_back(std::mem::take(&mut groups.open));
                }
            }
            &Bulk::Wait { spared, only_reads } => {
                for (&lane, groups) in self.bulk_groups.0.iter_mut().filter(|(lane, _)| active.mask.contains(**lane)) {
                    let mut wait = |op| self.memory.wait_for_async_op(Mask::from_iter([lane]), op);
                    let due = groups.committed.len().saturating_sub(spared as usize);
                    groups.committed.range(groups.read.min(due)..due).flatten().for_each(|store| wait(store.read));
                    groups.read = groups.read.max(due);
                    if !only_reads {
                        groups.committed.drain(..due).flatten().for_each(|store| wait(store.write));
                        groups.read -= due;
                    }
                }
            }
        }
        Ok(())
    }

    /// One lane's value of an operand.
    pub(super) fn bulk_operand(&mut self, reg: Reg, bits: u32, lane: usize) -> u64 {
        self.require_defined(reg, &Active::of_lane(lane), Usage::BulkCopy);
        self.registers.values(reg)[lane] & low_bits(bits)
    }

    fn bulk_load(&mut self, copy: &BulkCopy, mbarrier: &Address, lane: usize) -> Result<(), Fault> {
        let (to, align) = match &copy.ends {
            Ends::Linear { to, .. } => (to, ALIGNMENT),
            Ends::Tensor { shared, .. } => (shared, BOX_ALIGNMENT),
        };
        let named = [(mbarrier, 8), (to, align)];
        let mut destinations =
            vec![[self.place(mbarrier, lane, 8, Direction::Write)?, self.place(to, lane, align, Direction::Write)?]];
        if let Some(mask) = copy.multicast {
            let (mask, own) = (self.bulk_operand(mask, 16, lane), destinations.remove(0));
            // The workgroup's own comes first, as its wait should tell that the source has been read.
            for rank in (self.rank as u32..16).chain(0..self.rank as u32).filter(|rank| mask >> rank & 1 == 1) {
                let [mbarrier, to] = [0, 1].map(|it| {
                    self.place_at(named[it].0, in_rank(own[it].address, rank), lane, named[it].1, Direction::Write)
                });
                destinations.push([mbarrier?, to?]);
            }
        }
        let mut op = self.memory.begin_async_op(Agent::BulkLoad);
        let Loaded { payload, reduction, tensor } = self.read_source(&copy.ends, Direction::Read, lane, op)?;
        for places @ [_, to] in destinations {
            let scattered =
                tensor.as_ref().map_or_else(|| Scattered::linear(to, payload.bytes.len()), |it| it.in_shared(to));
            self.write_payload(&scattered, (lane, Some(op)), &payload, reduction)?;
            self.complete_bytes(places, lane, op, payload.bytes.len())?;
            op = self.memory.begin_async_op(Agent::BulkLoad);
        }
        Ok(())
    }

    fn bulk_store(&mut self, ends: &Ends, lane: usize) -> Result<(), Fault> {
        let [read, write] = [(); 2].map(|()| self.memory.begin_async_op(Agent::BulkStore));
        let Loaded { payload, reduction, tensor } = self.read_source(ends, Direction::Write, lane, read)?;
        let scattered = match (tensor, ends) {
            (Some(tensor), _) => tensor.in_global,
            (_, Ends::Linear { to, .. } | Ends::Tensor { shared: to, .. }) => {
                Scattered::linear(self.place(to, lane, ALIGNMENT, Direction::Write)?, payload.bytes.len())
            }
        };
        self.bulk_groups.0.entry(lane).or_default().open.push(Store { read, write });
        self.write_payload(&scattered, (lane, Some(write)), &payload, reduction)
    }

    /// `direction` is what a tensor copy does to its tensor.
    fn read_source(&mut self, ends: &Ends, direction: Direction, lane: usize, op: AsyncOp) -> Result<Loaded, Fault> {
        match ends {
            &Ends::Linear { ref from, size, reduction, .. } => {
                let (len, from) =
                    (self.bulk_operand(size, 32, lane) as usize, self.place(from, lane, ALIGNMENT, Direction::Read)?);
                if len % ALIGNMENT != 0 || len > MAX_SHARED_BYTES {
                    return Err(self.fault(lane, Violation::BulkSize(len as u64)));
                }
                let mut payload = vec![0; len].into();
                self.read_payload(&Scattered::linear(from, len), (lane, Some(op)), &mut payload)?;
                let reduction = reduction.map(|update| Reduction { update, flushes: false });
                Ok(Loaded { payload, reduction, tensor: None })
            }
            Ends::Tensor { shared, map, coordinates, im2col_offsets, reduction } => {
                let (map, address) = self.read_tensor_map(map, lane, op)?;
                let tensor =
                    self.tensor_box((map, address), coordinates, im2col_offsets.as_deref(), direction, lane)?;
                let reduction = reduction
                    .map(|it| tensor.reduction(it))
                    .transpose()
                    .map_err(|why| self.fault(lane, Violation::InvalidTensorMap(why)))?;
                let mut payload = tensor.filled().into();
                if direction == Direction::Read {
                    self.read_payload(&tensor.in_global, (lane, Some(op)), &mut payload)?;
                    tensor.round(&mut payload.bytes);
                } else {
                    let from = self.place(shared, lane, BOX_ALIGNMENT, Direction::Read)?;
                    self.read_payload(&tensor.in_shared(from), (lane, Some(op)), &mut payload)?;
                }
                Ok(Loaded { payload, reduction, tensor: Some(tensor) })
            }
        }
    }

    fn copy_map(&mut self, to: &Address, from: &Address, lane: usize) -> Result<(), Fault> {
        let from = self.place(from, lane, TensorMap::ALIGNMENT, Direction::Read)?;
        let (to, mut payload) =
            (self.place(to, lane, TensorMap::ALIGNMENT, Direction::Write)?, vec![0; TensorMap::BYTES].into());
        self.read_payload(&Scattered::linear(from, TensorMap::BYTES), (lane, None), &mut payload)?;
        self.write_payload(&Scattered::linear(to, TensorMap::BYTES), (lane, None), &payload, None)
    }
}
