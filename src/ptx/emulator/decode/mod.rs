//! Turns a parsed module into steps: only the entry and the functions that it can reach.
//!
//! Every modifier of an instruction must be claimed by the code that decodes it, so a form that
//! nobody thought of is refused instead of being run as something similar. The refusal comes
//! when a thread gets there: libraries carry branches for clusters and TMA that most launches never take.

mod bits;
mod compare;
mod control;
mod convert;
mod float;
mod form;
mod guesses;
mod integer;
mod matrix;
mod memory;
mod movement;
mod operands;
mod sources;
mod steering;
mod symbols;
mod synchronize;
mod video;
mod volatile;

use super::code::{Callee, Compute, Fixed, Flow, Function, Guard, Op, Program, Reg, STAGING_ROWS, Step};
use crate::{
    base::Location,
    finding::{Finding, Kind},
    lanes::{LaneFn, unary},
    ptx::syntax::{self, Instruction, Statement},
    sanitize::Site,
};
use form::{Form, Refusal};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;
use symbols::Names;

type Decoded<T = ()> = Result<T, Refusal>;

pub fn program(
    module: &syntax::Module,
    entry: &str,
    place: &dyn Fn(&Instruction) -> Location,
) -> Result<Program, Finding> {
    let is_entry = |function: &syntax::Function| function.is_entry && function.name == entry && function.body.is_some();
    let Some(index) = module.functions.iter().position(is_entry) else {
        let finding = Finding::new(Kind::InvalidPtx, format!("the module has no entry named `{entry}`"));
        return Err(finding.at(&module.source.at(1, 0)).fix("name one of the module's `.entry` functions"));
    };
    let mut decoder = Decoder::new(module, index, place);
    if module.address_size != 64 {
        return Err(Refusal::Feature("32-bit addressing".into()).finding("", &decoder.program.at));
    }
    decoder.declare_module()?;
    while let Some(index) = decoder.wanted.pop() {
        if decoder.program.functions[index].is_none() {
            decoder.function(index)?;
        }
    }
    decoder.place_unnamed_shared();
    let steering_reads = steering::steering_reads(&decoder.program);
    for &index in &steering_reads {
        if let Op::Atomic(atomic) = &mut decoder.program.steps[index].op {
            atomic.steers = true;
        }
    }
    volatile::treat_data_as_plain(&mut decoder.program, &steering_reads);
    guesses::relax_first_guesses(&mut decoder.program);
    decoder.program.synchronizes_finely = decoder.ordering.is_fine();
    Ok(decoder.program)
}

struct Decoder<'m> {
    module: &'m syntax::Module,
    place: &'m dyn Fn(&Instruction) -> Location,
    program: Program,
    /// The module's names first, and the innermost block's last.
    scopes: Vec<Names<'m>>,
    fixed_rows: FxHashMap<Fixed, u32>,
    /// Functions that may be called.
    wanted: Vec<usize>,
    /// Functions whose addresses lie in variables: wanted only if the kernel calls through a pointer.
    stored_functions: Vec<usize>,
    /// The bytes of all shared variables in sight, whether or not an instruction names them.
    declared_shared: Option<usize>,
    ordering: Ordering,
    frame: Frame,
    current: Current,
}

/// The function being decoded.
#[derive(Default)]
struct Frame {
    function: Function,
    is_entry: bool,
    /// Rows that some instruction reads.
    read: FxHashSet<u32>,
    temporaries: Vec<Reg>,
    carry: Option<Reg>,
    last_mapped: Option<Location>,
}

/// The instruction being decoded.
#[derive(Default)]
struct Current {
    guard: Option<Guard>,
    unmapped: bool,
    temporaries: usize,
}

/// The kinds of synchronization that the kernel contains.
#[derive(Default)]
struct Ordering {
    releases: bool,
    acquires: bool,
    /// Fences, barriers for some threads only, and atomics that can race with each other.
    other: bool,
}

impl Ordering {
    fn is_fine(&self) -> bool {
        self.other || self.releases && self.acquires
    }
}

impl<'m> Decoder<'m> {
    fn new(module: &'m syntax::Module, entry: usize, place: &'m dyn Fn(&Instruction) -> Location) -> Self {
        let function = &module.functions[entry];
        let extents = |wanted: &str| {
            let (_, numbers) = function.directives.iter().find(|(name, _)| name == wanted)?;
            Some([0, 1, 2].map(|axis| numbers.get(axis).copied().unwrap_or(1)))
        };
        let program = Program {
            steps: Vec::new(),
            labels: Vec::new(),
            functions: module.functions.iter().map(|_| None).collect(),
            entry,
            fixed: vec![Fixed::Constant(0); STAGING_ROWS as usize],
            params: Vec::new(),
            variables: Vec::new(),
            shared: Vec::new(),
            dynamic_shared: None,
            reserved_shared: None,
            shared_starts_at_zero: false,
            places: Vec::new(),
            at: module.source.at(function.line, 0),
            max_threads: extents("maxntid")
                .map_or(u64::MAX, |extents| extents.into_iter().fold(1, u64::saturating_mul)),
            required_workgroup: extents("reqntid"),
            synchronizes_finely: false,
            has_barriers: false,
        };
        let (scopes, fixed_rows, stored_functions, ordering, frame, current) = Default::default();
        Self {
            module,
            place,
            program,
            scopes,
            fixed_rows,
            wanted: vec![entry],
            stored_functions,
            declared_shared: None,
            ordering,
            frame,
            current,
        }
    }

    fn function(&mut self, index: usize) -> Result<(), Finding> {
        let function = &self.module.functions[index];
        let (start, at) = (self.program.steps.len(), self.module.source.at(function.line, 0));
        let body = function.body.as_deref().unwrap_or_default();
        self.frame = Frame { is_entry: function.is_entry, ..Frame::default() };
        self.scopes.push(Names::default());
        self.begin(at.clone())?;
        self.declare_signature(function, body).map_err(|refusal| refusal.finding(&function.name, &at))?;
        self.block(body)?;
        self.begin(at)?;
        self.leave();
        self.scopes.pop();

        for step in &mut self.program.steps[start..] {
            match &mut step.op {
                Op::Atomic(atomic) => {
                    atomic.observed = atomic.elements.iter().any(|(old, _)| self.frame.read.contains(&old.row));
                    // Kernels lean on a bare `atomicAdd` to acquire, and hardware obliges.
                    atomic.access.acquire = atomic.observed;
                    self.ordering.acquires |= atomic.observed;
                }
                Op::Call(call) if matches!(call.callee, Callee::Indirect(_)) => {
                    self.wanted.append(&mut self.stored_functions);
                }
                _ => {}
            }
        }
        self.program.functions[index] = Some(Function { start, ..std::mem::take(&mut self.frame.function) });
        Ok(())
    }

    fn block(&mut self, statements: &'m [Statement]) -> Result<(), Finding> {
        self.scopes.push(Names::default());
        self.declare_labels(statements);
        for statement in statements {
            match statement {
                Statement::Declare(variable) => self.declare(variable)?,
                Statement::Label { name, .. } => {
                    if let Ok(label) = self.label(name) {
                        self.program.labels[label] = self.program.steps.len();
                    }
                }
                Statement::Targets { .. } | Statement::Prototype { .. } => {}
                Statement::Scope(inner) => self.block(inner)?,
                Statement::Instruction(instruction) => {
                    let at = self.place_of(instruction);
                    self.begin(at.clone())?;
                    self.guarded(instruction).map_err(|refusal| refusal.finding(&instruction.spelling(), &at))?;
                }
            }
        }
        self.scopes.pop();
        Ok(())
    }

    /// A debug build does not say where a header's code was inlined, but the line before it does.
    fn place_of(&mut self, instruction: &Instruction) -> Location {
        match (self.place)(instruction) {
            at if Arc::ptr_eq(&at.source, &self.module.source) => self.frame.last_mapped.clone().unwrap_or(at),
            at => self.frame.last_mapped.insert(at).clone(),
        }
    }

    /// Opens a new site.
    fn begin(&mut self, at: Location) -> Result<(), Finding> {
        if self.program.places.len() == Site::LIMIT {
            return Err(Refusal::Feature(format!("a kernel of over {} instructions", Site::LIMIT)).finding("", &at));
        }
        self.current = Current { unmapped: Arc::ptr_eq(&at.source, &self.module.source), ..Current::default() };
        self.program.places.push(at);
        Ok(())
    }

    fn guarded(&mut self, instruction: &'m Instruction) -> Decoded {
        if let Some((name, negated)) = &instruction.guard {
            self.current.guard = Some(Guard { predicate: self.read_register(name)?, negated: *negated });
        }
        let (guard, start) = (self.current.guard, self.program.steps.len());
        match self.instruction(instruction) {
            Err(refusal @ (Refusal::Form | Refusal::Operands | Refusal::Feature(_))) => {
                self.program.steps.truncate(start);
                self.current.guard = guard;
                self.emit(Op::Unsupported(refusal.message(&instruction.spelling())));
                Ok(())
            }
            outcome => outcome,
        }
    }

    fn instruction(&mut self, instruction: &'m Instruction) -> Decoded {
        let form = &mut Form::new(instruction);
        match form.opcode {
            "add" | "sub" | "mul" | "mad" | "div" | "abs" | "neg" | "min" | "max" if !form.has_float_type() => {
                self.integer(form)
            }
            "rem" | "addc" | "subc" | "madc" | "mul24" | "mad24" | "sad" => self.integer(form),
            "dp4a" | "dp2a" => self.dot_product(form),
            "add" | "sub" | "mul" | "mad" | "fma" | "div" | "rcp" | "sqrt" | "rsqrt" | "abs" | "neg" | "min"
            | "max" | "sin" | "cos" | "lg2" | "ex2" | "tanh" | "copysign" | "testp" => self.float(form),
            "and" | "or" | "xor" | "not" | "cnot" | "lop3" | "shl" | "shr" | "shf" | "popc" | "clz" | "bfind"
            | "fns" | "brev" | "bfe" | "bfi" | "szext" | "bmsk" | "prmt" => self.bits(form),
            "set" | "setp" => self.comparison(form),
            "selp" | "slct" => self.selection(form),
            "cvt" => self.convert(form),
            "mov" => self.mov(form),
            "cvta" | "isspacep" => self.address_conversion(form),
            "ld" | "ldu" | "st" => self.load_or_store(form),
            "atom" | "red" => self.atomic(form),
            "prefetch" | "prefetchu" | "applypriority" | "createpolicy" => self.cache_hint(form),
            "cp" => self.async_copy(form),
            "bra" | "brx" | "call" | "ret" | "exit" | "trap" | "brkpt" | "nanosleep" | "pmevent" => self.control(form),
            "bar" | "barrier" => self.barrier(form),
            "membar" | "fence" => self.fence(form),
            "mbarrier" => self.mbarrier(form),
            "shfl" | "vote" | "match" | "redux" | "activemask" | "elect" => self.collective(form),
            "wmma" | "mma" | "ldmatrix" | "stmatrix" | "movmatrix" => self.matrix(form),
            // A launch begins only when the one before it has ended.
            "griddepcontrol" => form.one_of(&["wait", "launch_dependents"]).map(drop).ok_or(Refusal::Form),
            opcode if opcode.starts_with('v') => self.video(form),
            _ => Err(Refusal::Form),
        }?;
        form.finish()
    }

    fn emit(&mut self, op: Op) {
        let site = Site(self.program.places.len() as u32 - 1);
        self.program.steps.push(Step { op, guard: self.current.guard, site, unmapped: self.current.unmapped });
    }

    fn compute(&mut self, target: Reg, sources: &[Reg], function: LaneFn, flow: Flow) {
        self.emit(Op::Compute(Compute { target, sources: sources.to_vec(), function, flow }));
    }

    /// Computes into a register that lasts until the end of the instruction.
    fn intermediate(&mut self, bits: u32, sources: &[Reg], function: LaneFn, flow: Flow) -> Reg {
        let target = self.temporary(bits);
        self.compute(target, sources, function, flow);
        target
    }

    fn copy(&mut self, target: Reg, source: Reg) {
        self.compute(target, &[source], unary(|a| a), Flow::Moves(1));
    }

    fn leave(&mut self) {
        self.emit(if self.frame.is_entry { Op::Exit } else { Op::Return });
    }
}
