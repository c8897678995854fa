//! `cp.async`. The bytes move at once, which is one of the times that they may. To the sanitizer, the copy is made by an
//! agent of its own, and nothing comes after it until a wait or an mbarrier says so.

use super::Machine;
use crate::{
    finding::{Usage, Violation},
    lanes::{Active, Mask},
    ptx::emulator::{
        code::{Address, Async, Reg, Transfer},
        semantics::Semantics,
    },
    sanitize::{Fault, Strength},
};

const WORD: usize = 4;

/// The groups of copies that some lane has committed and not waited for, from the oldest on.
#[derive(Default)]
pub struct CopyGroups(Vec<CopyGroup>);

struct CopyGroup {
    lanes: Mask,
    /// The sanitizer's time when it was committed.
    mark: u32,
}

fn words(address: Address) -> Transfer {
    Transfer { strength: Strength::Async, ..Transfer::plain(address, WORD) }
}

impl Machine<'_> {
    pub(super) fn asynchronous(&mut self, action: &Async, active: &Active) -> Result<(), Fault> {
        match *action {
            Async::Copy { to, from, size, filled } => {
                self.fetch(from, size, filled, active)?;
                self.store(&words(to), &[0, 1, 2, 3].map(Reg::staging)[..size / WORD], active)?;
            }
            Async::Commit => self.copy_groups.0.push(CopyGroup { lanes: active.mask, mark: self.memory.mark_copies() }),
            Async::Wait(spared) => {
                let mut newer = vec![0; active.span.end];
                for group in self.copy_groups.0.iter_mut().rev() {
                    let own = group.lanes & active.mask;
                    let due: Mask = own.iter().filter(|&lane| newer[lane] >= spared).collect();
                    own.iter().for_each(|lane| newer[lane] += 1);
                    self.memory.wait_for_copies(due, group.mark);
                    group.lanes = group.lanes - due;
                }
                self.copy_groups.0.retain(|group| !group.lanes.is_empty());
            }
        }
        Ok(())
    }

    /// Reads the first `filled` bytes of the source into the staging rows, with zeros after them.
    fn fetch(&mut self, from: Address, size: usize, filled: Reg, active: &Active) -> Result<(), Fault> {
        self.require_defined(filled, active, Usage::CopySize);
        let (rows, byte) = ([0, 1, 2, 3].map(Reg::staging), Reg::staging(4));
        for (count, lanes) in self.registers.by_value(Reg { bits: 32, ..filled }, active) {
            let (count, active) = (count as usize, Active::new(lanes));
            if count > size {
                return Err(self.fault(active.span.start, Violation::CopyTooLong(count, size)));
            }
            rows[count / WORD..size / WORD].iter().for_each(|&row| self.registers.fill(row, &active, |_| 0));
            if count == 0 {
                continue;
            }
            self.compute_addresses(&from, &active);
            if count == size && self.load_whole(&words(from), &rows[..size / WORD], &active).is_some() {
                continue;
            }
            for mut part in self.by_region(&words(from), size / WORD, &active)? {
                for &row in &rows[..count / WORD] {
                    self.load_part(&part, row, false)?;
                    self.next_element(&mut part);
                }
                part.access.size = 1;
                for place in 0..count % WORD {
                    self.load_part(&part, byte, false)?;
                    let (row, insert) = (rows[count / WORD], Semantics::insert(place as u32 * 8, 8));
                    self.registers.compute(row, &[row, byte], &insert, &part.active);
                    self.next_element(&mut part);
                }
            }
        }
        Ok(())
    }
}
