//! Every allocation that a process has made. No address is given twice, so a use after a free always shows.

use super::{Gpu, Handle};
use crate::{
    base::Limit,
    finding::{Element, Finding, Kind, Sizing},
    lanes::Space,
    sanitize::{self, Buffer},
    standin::{
        backtrace::Caller,
        error::{Error, Result, Status, require},
    },
};
use std::{collections::BTreeMap, ops::Range, sync::Arc};

/// Above every address of the host, which therefore crashes on one, and below the emulator's heap.
const DEVICE_ADDRESSES: Range<u64> = 1 << 48..1 << 61;
/// What is kept free on each side of an allocation. On the device, no index of 32 bits to a `double` reaches past it.
const DEVICE_MARGIN: u64 = 1 << 35;
const HOST_MARGIN: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Device,
    /// The texels of a `cudaArray_t`.
    Array,
    Pinned,
    /// The program's own memory, which it has pinned.
    Registered,
    Managed,
    Variable,
    ManagedVariable,
    /// A script's buffer, which a launcher is given.
    Script,
}

pub struct Allocation {
    pub name: String,
    pub class: Class,
    pub start: u64,
    pub len: usize,
    /// The addresses that count as derived from it.
    pub zone: Range<u64>,
    /// It is empty once the allocation is freed. Only [`Self::change`] may change it.
    pub buffer: Buffer,
    /// Counts those changes.
    pub(super) version: u64,
    pub is_writable: bool,
    /// The size of an element, or 0 if that is not known.
    pub element: usize,
    /// If the host can reach it: what the host's bytes were when they were last read or written.
    pub(super) host_copy: Vec<u8>,
    /// What a variable held when its module was loaded. The buffer shares it until it is written.
    pub(super) initial: Option<Arc<Vec<u8>>>,
    pub made_by: Caller,
    pub freed_by: Option<Caller>,
    /// What it is freed with: a context or a module.
    pub owner: Handle,
    pub pool: Handle,
    pub flags: u32,
}

impl Allocation {
    pub fn change(&mut self) -> &mut Buffer {
        self.version += 1;
        &mut self.buffer
    }

    pub fn is_on_host(&self) -> bool {
        matches!(self.class, Class::Pinned | Class::Registered | Class::Managed | Class::ManagedVariable)
    }

    pub fn is_pinned(&self) -> bool {
        matches!(self.class, Class::Pinned | Class::Registered)
    }

    pub fn is_live(&self) -> bool {
        self.freed_by.is_none()
    }

    pub(super) fn is_from_call(&self) -> bool {
        self.sizing() == Sizing::Allocated
    }

    fn sizing(&self) -> Sizing {
        match self.class {
            Class::Variable | Class::ManagedVariable => Sizing::Declared,
            Class::Script => Sizing::Buffer,
            _ => Sizing::Allocated,
        }
    }

    pub(super) fn for_sanitizer(&self) -> sanitize::Allocation {
        let plain = sanitize::Allocation::new(self.name.clone(), self.element, self.is_writable);
        sanitize::Allocation { sizing: self.sizing(), ..plain }
    }

    /// For a finding about the bytes from `offset` on.
    pub(super) fn element(&self, offset: u64) -> Element {
        const BYTES_AND_NOT_ELEMENTS: usize = 16;
        let (region, sizing, region_bytes) = (self.name.clone(), self.sizing(), self.buffer.len());
        let (declared_size, size) = (self.element, BYTES_AND_NOT_ELEMENTS);
        Element { region, space: Space::Global, sizing, region_bytes, declared_size, offset: offset as i64, size }
    }
}

#[derive(Default, derive_more::Deref)]
pub struct Allocations {
    /// By their first addresses. Those that were freed stay.
    #[deref]
    all: BTreeMap<u64, Allocation>,
    pub live_bytes: usize,
    device_addresses_used: u64,
    numbered: usize,
}

impl Allocations {
    /// Of an H100.
    pub const TOTAL_BYTES: usize = 85_017_493_504;

    /// The one whose zone holds the address.
    pub fn around(&self, address: u64) -> Option<&Allocation> {
        let neighbours = self.all.range(..=address).next_back().into_iter().chain(self.all.range(address..).next());
        neighbours.map(|(_, allocation)| allocation).find(|it| it.zone.contains(&address))
    }

    /// The live one whose bytes hold the address.
    pub fn holding(&self, address: u64) -> Option<&Allocation> {
        self.around(address).filter(|it| address.wrapping_sub(it.start) < it.buffer.len() as u64)
    }

    pub(super) fn named(&self, name: &str) -> Option<&Allocation> {
        self.all.values().rfind(|it| it.name == name)
    }

    /// `start` is that of an allocation.
    pub fn at(&mut self, start: u64) -> &mut Allocation {
        self.all.get_mut(&start).expect("an allocation stays in the table while anything names it")
    }

    pub fn free_bytes(&self) -> usize {
        Self::TOTAL_BYTES.min(Limit::Memory.get() as usize).saturating_sub(self.live_bytes)
    }

    fn require_room(&self, len: usize) -> Result {
        require(len <= Self::TOTAL_BYTES.saturating_sub(self.live_bytes), Status::OutOfMemory)?;
        if len > self.free_bytes() {
            let message = format!("the program's allocations are past {} on memory", Limit::Memory.describe());
            let finding = Finding::new(Kind::Unsupported, message).fix(Limit::Memory.fix("use smaller sizes"));
            return Err(Error::found(Status::OutOfMemory, finding));
        }
        Ok(())
    }
}

impl Gpu<'_> {
    pub fn allocate(&mut self, class: Class, len: usize) -> Result<&mut Allocation> {
        let start = self.reserve(class, len)?.start;
        self.make_live(start)?;
        Ok(self.memory.at(start))
    }

    /// Gives it an address, but no bytes yet.
    pub fn reserve(&mut self, class: Class, len: usize) -> Result<&mut Allocation> {
        self.memory.require_room(len)?;
        let is_on_host = matches!(class, Class::Pinned | Class::Managed | Class::ManagedVariable);
        let margin = if is_on_host { HOST_MARGIN } else { DEVICE_MARGIN };
        let zone_len = (len as u64).next_multiple_of(margin) + 2 * margin;
        let first = match is_on_host {
            true => self.process.map(zone_len)?,
            false => DEVICE_ADDRESSES.start + self.memory.device_addresses_used,
        };
        self.memory.device_addresses_used += if is_on_host { 0 } else { zone_len };
        if first + zone_len > DEVICE_ADDRESSES.end {
            return Err(Error::lacking("addresses for so many allocations in one process"));
        }
        self.enter(class, first + margin, len, first..first + zone_len)
    }

    /// Pins memory that the program has.
    pub fn register(&mut self, start: u64, len: usize) -> Result<&mut Allocation> {
        let end = start.checked_add(len as u64).ok_or(Status::InvalidValue)?;
        let is_taken = self.memory.around(start).is_some() || self.memory.range(start..end).next().is_some();
        require(!is_taken, Status::AlreadyRegistered)?;
        self.memory.require_room(len)?;
        self.enter(Class::Registered, start, len, start..end)?;
        self.make_live(start)?;
        Ok(self.memory.at(start))
    }

    fn enter(&mut self, class: Class, start: u64, len: usize, zone: Range<u64>) -> Result<&mut Allocation> {
        let is_numbered = !matches!(class, Class::Variable | Class::ManagedVariable | Class::Script);
        let made_by = if is_numbered { self.caller()? } else { Caller::default() };
        self.memory.numbered += usize::from(is_numbered);
        let (name, freed_by) = (format!("allocation {}", self.memory.numbered), Some(made_by.clone()));
        // A launch may remember memory that was registered here before.
        let version = (self.memory.numbered as u64) << 32;
        let (buffer, element, host_copy, initial, owner, pool, flags) = Default::default();
        let new = Allocation {
            name,
            class,
            start,
            len,
            zone,
            buffer,
            version,
            is_writable: true,
            element,
            host_copy,
            initial,
            made_by,
            freed_by,
            owner,
            pool,
            flags,
        };
        Ok(self.memory.all.entry(start).or_insert(new))
    }

    /// What the host writes cannot be told from what it leaves, so memory that it can reach counts as written.
    pub(super) fn make_live(&mut self, start: u64) -> Result {
        let (len, was_live) = (self.memory[&start].len, self.memory[&start].is_live());
        if !was_live {
            self.memory.require_room(len)?;
            self.memory.live_bytes += len;
        }
        let allocation = self.memory.at(start);
        allocation.freed_by = None;
        (*allocation.change(), allocation.host_copy) = match allocation.is_on_host() {
            true => (Buffer::defined(vec![0; len].into()), vec![0; len]),
            false => (Buffer::undefined(len), Vec::new()),
        };
        Ok(())
    }

    /// `start` is that of a live allocation.
    pub fn free(&mut self, start: u64, caller: Caller) -> Result {
        self.timeline.forget(start);
        self.memory.live_bytes -= self.memory[&start].len;
        let allocation = self.memory.at(start);
        (*allocation.change(), allocation.host_copy, allocation.freed_by) =
            (Buffer::default(), Vec::new(), Some(caller));
        if allocation.class == Class::Registered {
            // The program may use these addresses again.
            self.memory.all.remove(&start);
        } else if [Class::Pinned, Class::Managed].contains(&allocation.class) {
            self.process.discard(allocation.zone.start, allocation.zone.end - allocation.zone.start)?;
        }
        Ok(())
    }

    pub fn free_all(&mut self, is_chosen: impl Fn(&Allocation) -> bool) -> Result {
        let caller = self.caller()?;
        let chosen = Vec::from_iter(self.memory.values().filter(|it| it.is_live() && is_chosen(it)).map(|it| it.start));
        chosen.into_iter().try_for_each(|start| self.free(start, caller.clone()))
    }
}
