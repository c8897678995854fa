//! Turns a typed module into steps: only the entry and the functions that it can reach.
//!
//! An instruction that the emulator lacks becomes a step that refuses it when a thread gets there, because libraries
//! carry branches for newer GPUs that most launches never take.

mod bulk;
mod compute;
mod control;
mod image;
mod matrix;
mod memory;
mod movement;
mod operands;
mod storage;
mod synchronize;
mod warpgroup;

use super::{
    Linkage,
    analysis::{self, LocalVariable},
    code::{Callee, Compute, Fixed, Function, Guard, Op, Program, Reg, STAGING_ROWS, Step},
    modifiers::{Decoded, Modifiers, Refusal},
    semantics::Operation,
};
use crate::{
    base::Location,
    finding::{Cause, Finding, Kind},
    ptx::{
        Instruction, Module,
        isa::{Effect, Family, Modifier},
        module::{Body, VariableId},
        syntax::Literal,
    },
    sanitize::Site,
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::{ops::Range, sync::Arc};
use storage::Storage;
pub use storage::{initial_bytes, label};

/// A compiler names itself within so many lines.
const HEADER_LINES: usize = 4;

pub fn program(
    module: &Module,
    entry: usize,
    locals: &[LocalVariable],
    linkage: Option<&Linkage>,
) -> Result<Program, Finding> {
    let functions = module.functions.iter().map(|_| None).collect();
    let program = Program {
        functions,
        entry,
        first_function: linkage.map_or(0, |it| it.first_function),
        fixed: vec![Fixed::Constant(0); STAGING_ROWS as usize],
        ..Program::default()
    };
    let (placed, ordering, frame, current, movable) = Default::default();
    let mut decoder =
        Decoder { module, linkage, program, wanted: vec![entry], placed, ordering, frame, current, movable };
    decoder.declare_module();
    while let Some(index) = decoder.wanted.pop() {
        if let (None, Some(body)) = (&decoder.program.functions[index], &module.functions[index].body) {
            decoder.function(index, body)?;
        }
    }
    decoder.place_unnamed_shared();
    let Decoder { mut program, ordering, movable, .. } = decoder;
    program.has_partial_sync = ordering.other || program.has_ranks || ordering.releases && ordering.acquires;
    if module.source.text.lines().take(HEADER_LINES).any(|line| line.contains("NVIDIA NVVM Compiler")) {
        analysis::split_frames(&mut program, locals);
    }
    analysis::state_purposes(&mut program);
    analysis::place_rows(&mut program, movable);
    Ok(program)
}

struct Decoder<'m> {
    module: &'m Module,
    linkage: Option<&'m Linkage>,
    program: Program,
    /// Functions that may be called.
    wanted: Vec<usize>,
    placed: Placed,
    ordering: Ordering,
    frame: Frame,
    current: Current,
    /// For [`analysis::place_rows`].
    movable: Vec<(Range<usize>, Vec<bool>)>,
}

/// What has been given a place so far.
#[derive(Default)]
struct Placed {
    /// Of each variable that has been named, and of each register of a range.
    storage: FxHashMap<(VariableId, u32), Decoded<Storage>>,
    /// The place of each `.global` and `.const` variable among the program's.
    globals: FxHashMap<VariableId, usize>,
    fixed_rows: FxHashMap<Fixed, u32>,
    /// Functions whose addresses lie in variables: wanted only if the kernel calls through a pointer.
    stored_functions: Vec<usize>,
    /// The bytes of all shared variables in sight, whether or not an instruction names them.
    declared_shared: Option<usize>,
}

/// The function being decoded.
#[derive(Default)]
struct Frame {
    index: usize,
    function: Function,
    is_entry: bool,
    /// The place of its first label among the program's.
    first_label: usize,
    /// Rows that some instruction reads.
    read: FxHashSet<u32>,
    /// The rows of declared registers that the current instruction names.
    named: Vec<u32>,
    /// By row: it is a declared register's, and only instructions of common steps have named it.
    movable: Vec<bool>,
    temporaries: Vec<Reg>,
    carry: Option<Reg>,
    /// If the function has an `alloca`, where the stack stood at its start.
    saved_stack: Option<Reg>,
    last_origin: Option<Location>,
}

/// The instruction being decoded.
#[derive(Default)]
struct Current {
    index: usize,
    guard: Option<Guard>,
    lacks_source_line: bool,
    /// It names `.shared::cluster`.
    is_cluster_wide: bool,
    temporaries: usize,
}

/// The kinds of synchronization that the kernel contains.
#[derive(Default)]
struct Ordering {
    releases: bool,
    acquires: bool,
    /// Fences, and barriers for some threads only.
    other: bool,
}

impl Refusal {
    fn cause(self, subject: &str) -> Cause {
        match self {
            Self::Form => Cause::NotEmulated(format!("`{subject}`")),
            Self::Operands => Cause::NotEmulated(format!("`{subject}` with these operands")),
            Self::Feature(what) => Cause::NotEmulated(what),
            Self::Invalid(why) => Cause::Described(Kind::InvalidPtx, format!("`{subject}` is not valid: {why}")),
        }
    }
}

impl Decoder<'_> {
    fn function(&mut self, index: usize, body: &Body) -> Result<(), Finding> {
        let function = &self.module.functions[index];
        let (start, at) = (self.program.steps.len(), self.module.source.at(function.line, 0));
        self.frame =
            Frame { index, is_entry: function.is_entry, first_label: self.program.labels.len(), ..Frame::default() };
        self.begin(0, at.clone())?;
        self.declare_function(function, body).map_err(|it| Finding::from(it.cause(&function.name)).at(&at))?;
        self.pin_named_rows();
        let mut first_steps = Vec::with_capacity(body.instructions.len() + 1);
        for (index, instruction) in body.instructions.iter().enumerate() {
            first_steps.push(self.program.steps.len());
            let at = self.place_of(instruction);
            self.begin(index, at)?;
            self.guarded(instruction, body)?;
            let mut steps = self.program.steps[first_steps[index]..].iter_mut();
            match steps.all(|step| analysis::each_register(step, |_, _| ())) {
                true => self.frame.named.clear(),
                false => self.pin_named_rows(),
            }
        }
        first_steps.push(self.program.steps.len());
        self.program.labels.extend(body.labels.iter().map(|label| first_steps[label.position]));
        self.begin(body.instructions.len(), at)?;
        self.leave_function();

        let mut calls_through_pointer = false;
        for step in &mut self.program.steps[start..] {
            match &mut step.op {
                Op::Atomic(atomic) => {
                    atomic.observed = atomic.elements.iter().any(|(old, _)| self.frame.read.contains(&old.row));
                    self.ordering.acquires |= atomic.observed;
                }
                Op::Call(call) => calls_through_pointer |= matches!(call.callee, Callee::Indirect(_)),
                _ => {}
            }
        }
        match (calls_through_pointer, self.linkage) {
            (true, None) => self.wanted.append(&mut self.placed.stored_functions),
            (true, Some(_)) => self.wanted.extend(self.addressable_functions()),
            (false, _) => {}
        }
        self.movable.push((start..self.program.steps.len(), std::mem::take(&mut self.frame.movable)));
        self.program.functions[index] =
            Some(Function { start, cfg: body.cfg.clone(), ..std::mem::take(&mut self.frame.function) });
        Ok(())
    }

    fn pin_named_rows(&mut self) {
        self.frame.named.drain(..).for_each(|row| self.frame.movable[row as usize] = false);
    }

    /// A debug build does not say where a header's code was inlined, but the line before it does.
    fn place_of(&mut self, instruction: &Instruction) -> Location {
        self.frame.last_origin = instruction.origin.clone().or(self.frame.last_origin.take());
        self.frame.last_origin.clone().unwrap_or_else(|| self.module.source.at(instruction.line, 0))
    }

    /// Opens a new site.
    fn begin(&mut self, index: usize, at: Location) -> Result<(), Finding> {
        if self.program.places.len() == Site::LIMIT {
            return Err(
                Finding::from(Cause::NotEmulated(format!("a kernel of over {} instructions", Site::LIMIT))).at(&at)
            );
        }
        self.current =
            Current { index, lacks_source_line: Arc::ptr_eq(&at.source, &self.module.source), ..Current::default() };
        self.program.places.push(at);
        Ok(())
    }

    fn guarded(&mut self, instruction: &Instruction, body: &Body) -> Result<(), Finding> {
        let (start, mut guard) = (self.program.steps.len(), None);
        let mut decode = || {
            if let Some(written) = &instruction.guard {
                guard =
                    Some(Guard { predicate: self.value_of(&written.predicate, 1)?, is_negated: written.is_negated });
                self.current.guard = guard;
                self.frame.named.clear();
            }
            self.instruction(instruction, body)
        };
        let Err(refusal) = decode() else { return Ok(()) };
        match refusal.cause(&self.module.spelling(instruction)) {
            Cause::NotEmulated(what) => {
                self.program.steps.truncate(start);
                self.current.guard = guard;
                self.emit(Op::Unsupported(what));
                Ok(())
            }
            cause => Err(Finding::from(cause).at(&self.place_of(instruction)).fix("correct the PTX")),
        }
    }

    fn instruction(&mut self, instruction: &Instruction, body: &Body) -> Decoded {
        let form = &mut Modifiers::new(&instruction.modifiers);
        self.current.is_cluster_wide = instruction.has(Modifier::SharedCluster);
        self.program.has_ranks |= self.current.is_cluster_wide;
        match instruction.effect {
            Effect::Store | Effect::Atomic if form.has(Modifier::Async) => self.remote_store(instruction, form),
            Effect::Compute(Family::Compare) => self.comparison(instruction, form),
            Effect::Compute(family) => self.computation(instruction, form, family),
            Effect::Carry => self.with_carry(instruction, form),
            Effect::Video => self.video(instruction, form),
            Effect::Move => self.mov(instruction, form),
            Effect::Address => self.address_conversion(instruction, form),
            Effect::Load | Effect::Store => self.load_or_store(instruction, form),
            Effect::Atomic => self.atomic(instruction, form),
            Effect::AsyncCopy => self.async_copy(instruction, form),
            Effect::BulkCopy => self.bulk(instruction, form),
            Effect::Stack => self.stack(instruction, form),
            Effect::Image => self.image(instruction, form),
            Effect::Warpgroup => self.warpgroup(instruction, form),
            Effect::Hint => self.hint(instruction, form),
            Effect::Branch | Effect::Call | Effect::Return | Effect::Exit | Effect::Trap => {
                self.control(instruction, form, body)
            }
            Effect::Barrier => self.barrier(instruction, form),
            Effect::Mbarrier => self.mbarrier(instruction, form),
            Effect::Fence => self.fence(form),
            Effect::Collective => self.collective(instruction, form),
            Effect::Matrix => self.matrix(instruction, form),
            Effect::Other => Err(Refusal::Form),
        }?;
        form.finish()
    }

    fn emit(&mut self, op: Op) {
        let Current { index: instruction, guard, lacks_source_line, .. } = self.current;
        let (site, function) = (Site(self.program.places.len() as u32 - 1), self.frame.index);
        self.program.steps.push(Step { op, guard, site, lacks_source_line, function, instruction });
    }

    fn compute(&mut self, target: Reg, sources: &[Reg], operation: Operation) -> Decoded {
        Compute::new(target, sources, operation).map(|compute| self.emit(Op::Compute(compute)))
    }

    /// Computes into a register that lasts until the end of the instruction.
    fn intermediate(&mut self, bits: u32, sources: &[Reg], operation: Operation) -> Decoded<Reg> {
        let target = self.temporary(bits);
        self.compute(target, sources, operation).map(|()| target)
    }

    fn copy(&mut self, target: Reg, source: Reg) -> Decoded {
        self.compute(target, &[source], Operation::Copy)
    }
}

impl Instruction {
    fn operand(&self, index: usize) -> Decoded<&crate::ptx::Operand> {
        self.operands.get(index).ok_or(Refusal::Operands)
    }
}

impl crate::ptx::Operand {
    fn integer(&self) -> Decoded<i64> {
        if let Self::Number(Literal::Int(value)) = self { Ok(*value) } else { Err(Refusal::Operands) }
    }
}
