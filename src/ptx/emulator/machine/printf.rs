//! `printf` and `assert`, which read their texts from the kernel's memory.

use super::Machine;
use crate::{
    finding::{Usage, Violation},
    lanes::{Active, Mask},
    ptx::emulator::{
        c_format::{self, Argument, Piece},
        code::{Address, Reg, Transfer},
    },
    sanitize::{Fault, Memory},
};

/// Output beyond this is dropped, as a GPU drops what its own buffer cannot hold.
const MAX_PRINTED_BYTES: usize = 8 << 20;

impl Machine<'_> {
    fn read(&mut self, memory: &mut Memory, lane: usize, address: u64, size: usize) -> Result<u64, Fault> {
        let (row, active) = (Reg::staging(0), Active::new(Mask::from_iter([lane])));
        self.addresses[lane] = address;
        self.load_at_addresses(
            memory,
            &Transfer::plain(Address { base: row, offset: 0, space: None }, size),
            &[row],
            false,
            &active,
        )?;
        self.require_defined(memory, row, &active, Usage::PrintedText);
        Ok(self.registers.values(row)[lane])
    }

    fn read_text(
        &mut self,
        memory: &mut Memory,
        lane: usize,
        address: u64,
        limit: Option<usize>,
    ) -> Result<String, Fault> {
        if address == 0 {
            return Ok("(null)".into());
        }
        let mut bytes = Vec::new();
        while Some(bytes.len()) != limit {
            match self.read(memory, lane, address.wrapping_add(bytes.len() as u64), 1)? {
                0 => break,
                byte => bytes.push(byte as u8),
            }
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    pub(super) fn print(
        &mut self,
        memory: &mut Memory,
        format: Reg,
        arguments: Reg,
        result: Reg,
        active: &Active,
    ) -> Result<(), Fault> {
        let mut counts = vec![0; active.span.end];
        for lane in active.lanes() {
            let format = self.read_text(memory, lane, self.registers.values(format)[lane], None)?;
            let (mut line, mut next) = (String::new(), self.registers.values(arguments)[lane]);
            let mut take = |machine: &mut Self, memory: &mut Memory, size: usize| {
                let address = next.checked_next_multiple_of(size as u64).unwrap_or(0);
                next = address.wrapping_add(size as u64);
                counts[lane] += 1;
                machine.read(memory, lane, address, size)
            };
            for piece in c_format::parse(&format) {
                match piece {
                    Piece::Text(text) => line += text,
                    Piece::Conversion(mut conversion) => {
                        while conversion.has_star() {
                            conversion.fill_star(take(self, memory, 4)? as i32);
                        }
                        let bits = take(self, memory, conversion.size())?;
                        line += &conversion.apply(match conversion.takes_text() {
                            true => Argument::Text(self.read_text(memory, lane, bits, conversion.precision())?),
                            false => Argument::Bits(bits),
                        });
                    }
                }
            }
            if memory.printed.len() < MAX_PRINTED_BYTES {
                memory.printed.push_str(&line);
            }
        }
        self.registers.fill(result, active, |lane| counts[lane]);
        Ok(())
    }

    pub(super) fn failed_assertion(&mut self, memory: &mut Memory, message: Reg, active: &Active) -> Fault {
        let lane = active.span.start;
        match self.read_text(memory, lane, self.registers.values(message)[lane], None) {
            Ok(text) => self.fault(memory, lane, Violation::DeviceAssertion(text)),
            Err(fault) => fault,
        }
    }
}
