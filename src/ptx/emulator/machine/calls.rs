//! Calls. Each takes the rows above its caller's; splits in different calls share no lanes, so they
//! can share rows.

use super::{
    Machine,
    splits::{Frame, Split, State},
};
use crate::{
    finding::{Usage, Violation},
    lanes::{Active, Mask},
    ptx::emulator::{
        address,
        code::{Call, Callee, Function, Op, Reg},
    },
    sanitize::{Access, Fault, Region, RegionId},
};

/// A GPU's default stack of 1 KiB a thread is spent long before.
const MAX_DEPTH: usize = 512;
const RESERVED_BARRIER_BYTES: u64 = 32;

impl<'k> Machine<'k> {
    fn function(&self, index: usize) -> Option<&'k Function> {
        self.run.program.functions.get(index)?.as_ref()
    }

    pub(super) fn start(&mut self) -> Result<(), Fault> {
        let program = self.run.program;
        if let Some(region) = program.reserved_shared {
            // The barriers that cooperative groups keep there start at zero.
            let (access, first) = (
                Access::plain(self.memory.shared_region(self.rank, region), 8, self.site),
                Active::new(Mask::first(1)),
            );
            for offset in (0..RESERVED_BARRIER_BYTES).step_by(8) {
                self.memory.store(&access, &first, &[offset], &[0])?;
            }
            self.memory.barrier();
        }
        let mut split =
            Split { pc: 0, base: program.fixed.len(), stack: Vec::new(), lanes: self.everyone, state: State::Ready };
        if let Some(entry) = self.function(program.entry) {
            self.enter(&mut split, program.entry, entry, &Active::new(self.everyone))?;
            self.splits.insert(split);
        }
        Ok(())
    }

    /// Gives a function that `split` has just come into its registers and its local variables.
    fn enter(&mut self, split: &mut Split, index: usize, function: &Function, active: &Active) -> Result<(), Fault> {
        (split.pc, self.registers.base) = (function.start, split.base);
        self.registers.open_frame(split.base, function.rows, active);
        let depth = split.stack.iter().filter(|frame| frame.function == index).count();
        let mut overflows = split.stack.len() > MAX_DEPTH;
        for (variable, (base, array)) in function.locals.iter().enumerate() {
            let regions = &mut self.memory.regions;
            let region = *self.locals.entry([index, variable, depth]).or_insert_with(|| {
                regions.push(Region::local(&array.label, 0, array.len, self.addresses.len()));
                regions.len() - 1
            });
            if !split.stack.is_empty() {
                active.lanes().for_each(|lane| regions[region].forget(lane, 0, array.len));
                self.stored_taints.clear_lanes(RegionId::Group(region), active.mask);
            }
            self.registers.fill(*base, active, |_| address::of_local_region(region));
            overflows |= region >= address::MAX_GROUP_REGIONS || depth * array.len > address::MAX_GROUP_REGION_BYTES;
        }
        if overflows {
            return Err(self.fault(active.span.start, Violation::StackOverflow(split.stack.len())));
        }
        Ok(())
    }

    pub(super) fn call(&mut self, split: Split, call: &Call, active: &Active) -> Result<(), Fault> {
        self.check_deadline()?;
        match call.callee {
            Callee::Direct(index) => self.call_function(split, call, Some(index)),
            Callee::Indirect(pointer) => {
                self.require_defined(pointer, active, Usage::Call);
                self.registers.by_value(pointer, active).into_iter().try_for_each(|(address, lanes)| {
                    self.call_function(
                        split.subset(lanes),
                        call,
                        address::function_at(address, self.run.program.first_function),
                    )
                })
            }
        }
    }

    fn call_function(&mut self, mut split: Split, call: &Call, index: Option<usize>) -> Result<(), Fault> {
        let active = &Active::new(split.lanes);
        let (step, entry) = (self.select(&split), self.run.program.entry);
        let fits = |callee: &&Function| {
            callee.params.len() == call.arguments.len() && callee.returns.len() == call.results.len()
        };
        let callee =
            index.filter(|&index| index != entry).and_then(|index| Some((index, self.function(index).filter(fits)?)));
        let Some((index, callee)) = callee else {
            return Err(self.fault(active.span.start, Violation::InvalidCallee));
        };
        let arguments: Vec<Reg> = call.arguments.iter().map(|&argument| self.registers.pinned(argument)).collect();
        let caller = split.stack.last();
        let user_call_site =
            if step.lacks_source_line { caller.and_then(|frame| frame.user_call_site) } else { Some(step.site) };
        let caller_rows = self.function(caller.map_or(entry, |frame| frame.function)).map_or(0, |caller| caller.rows);
        split.stack.push(Frame { call: split.pc, caller_base: split.base, function: index, user_call_site });
        split.base += caller_rows;
        self.enter(&mut split, index, callee, active)?;
        callee.params.iter().zip(arguments).for_each(|(&param, argument)| self.registers.copy(param, argument, active));
        self.splits.insert(split);
        Ok(())
    }

    pub(super) fn return_from(&mut self, mut split: Split, active: &Active) {
        let Some(frame) = split.stack.pop() else { return };
        let returns = self.function(frame.function).map_or(&[][..], |callee| &callee.returns);
        let values: Vec<Reg> = returns.iter().map(|&value| self.registers.pinned(value)).collect();
        (split.pc, split.base) = (frame.call, frame.caller_base);
        if let Op::Call(call) = &self.select(&split).op {
            call.results.iter().zip(values).for_each(|(&result, value)| self.registers.copy(result, value, active));
        }
        self.splits.insert(split.released());
    }
}
