//! `printf` and `assert`, which read their texts from the kernel's memory.

use super::Machine;
use crate::{
    finding::{Usage, Violation},
    lanes::Active,
    ptx::emulator::{
        c_format::{self, Arguments},
        code::{Address, Reg, Transfer},
    },
    sanitize::Fault,
};

/// One thread's arguments, which lie in its memory from `next` on.
struct Reader<'m, 'k> {
    machine: &'m mut Machine<'k>,
    lane: usize,
    next: u64,
    count: u64,
}

impl Reader<'_, '_> {
    fn read(&mut self, address: u64, size: usize) -> Result<u64, Fault> {
        let (row, active) = (Reg::staging(0), Active::of_lane(self.lane));
        let transfer = Transfer::plain(Address::new(row, 0, None), size);
        self.machine.addresses[self.lane] = address;
        self.machine.load_at_addresses(&transfer, &[row], &active)?;
        self.machine.require_defined(row, &active, Usage::PrintedText);
        Ok(self.machine.registers.values(row)[self.lane])
    }
}

impl Arguments for Reader<'_, '_> {
    type Error = Fault;

    fn next(&mut self, size: usize) -> Result<u64, Fault> {
        let address = self.next.checked_next_multiple_of(size as u64).unwrap_or(0);
        (self.next, self.count) = (address.wrapping_add(size as u64), self.count + 1);
        self.read(address, size)
    }

    fn text(&mut self, address: u64, limit: Option<usize>) -> Result<String, Fault> {
        if address == 0 {
            return Ok("(null)".into());
        }
        let bytes = (0..limit.unwrap_or(usize::MAX)).map(|index| self.read(address.wrapping_add(index as u64), 1));
        let bytes = bytes.take_while(|byte| !matches!(byte, Ok(0))).map(|byte| Ok(byte? as u8));
        Ok(String::from_utf8_lossy(&bytes.collect::<Result<Vec<u8>, Fault>>()?).into_owned())
    }
}

impl Machine<'_> {
    pub(super) fn print(&mut self, addresses: [Reg; 2], result: Reg, active: &Active) -> Result<(), Fault> {
        let mut counts = vec![0; active.span.end];
        for lane in active.lanes() {
            let [format, next] = addresses.map(|reg| self.registers.values(reg)[lane]);
            let mut reader = Reader { machine: self, lane, next, count: 0 };
            let line = c_format::format(&reader.text(format, None)?, &mut reader)?;
            counts[lane] = reader.count;
            self.memory.print(&line);
        }
        self.registers.fill(result, active, |lane| counts[lane]);
        Ok(())
    }

    pub(super) fn failed_assertion(&mut self, message: Reg, lane: usize) -> Result<Fault, Fault> {
        let address = self.registers.values(message)[lane];
        let text = Reader { machine: self, lane, next: 0, count: 0 }.text(address, None)?;
        Ok(self.fault(lane, Violation::DeviceAssertion(text)))
    }
}
