//! The rules that every program obeys before any engine sees it.

use super::*;
use crate::{
    data::{Tensor, Type},
    finding::Finding,
    lanes::{Space, WARP},
};
use rustc_hash::FxHashSet;
use std::sync::OnceLock;

/// What every CUDA device since sm_70 allows.
const MAX_WORKGROUP: [u32; 3] = [1024, 1024, 64];
const MAX_THREADS: usize = 1024;
const MAX_SHARED_BYTES: usize = 48 << 10;
const MAX_PARAM_BYTES: usize = 4096;
/// Ours: the CPU paths keep this much for each of a workgroup's threads.
const MAX_LOCAL_BYTES: usize = 64 << 10;

pub(super) fn out_of_scope() -> Finding {
    let fix = "declare a variable before that body, such as `let x = u32(0);`, and assign to it inside";
    Finding::mistake("this value was made inside a `when` or a loop that has ended", fix)
}

/// A program that passed, with what validation learned of it.
#[derive(Debug, derive_more::Deref)]
pub struct Validated {
    #[deref]
    program: Program,
    /// By [`Value::id`]: whether any statement reads the value.
    used: Vec<bool>,
    /// The values on which a branch or an address depends. Only a program with an atomic asks for them.
    control_values: OnceLock<FxHashSet<Value>>,
    pub has_grid_barrier: bool,
}

impl Validated {
    pub fn new(program: Program) -> Result<Self, Finding> {
        program.signature.validate()?;
        for param in &program.signature.params {
            require_scripted(param.ty).map_err(|error| error.at(&param.at))?;
        }
        check_arrays(&program)?;
        let (in_scope, used) = (vec![false; program.value_count as usize], vec![false; program.value_count as usize]);
        let mut walk = Walk { program: &program, in_scope, used, has_grid_barrier: false };
        walk.block(&program.body, 0)?;
        let Walk { used, has_grid_barrier, .. } = walk;
        Ok(Self { control_values: OnceLock::new(), program, used, has_grid_barrier })
    }

    /// Whether the atomic that gives `value` orders what follows it. An exchange whose result is
    /// read at all does, as only that tells it from a store.
    pub fn acquires(&self, op: AtomicOp, value: Value) -> bool {
        let control_values = self.control_values.get_or_init(|| dependence::control_values(&self.program));
        control_values.contains(&value) || op == AtomicOp::Exchange && self.used[value.id as usize]
    }
}

impl Signature {
    pub fn validate(&self) -> Result<(), Finding> {
        let fits = self.workgroup.iter().zip(MAX_WORKGROUP).all(|(&extent, most)| (1..=most).contains(&extent));
        if !fits || self.threads() > MAX_THREADS {
            let message = format!("no GPU runs a workgroup of {:?}", self.workgroup);
            return Err(Finding::mistake(message, "use 1 to 1024 threads in all, and at most 64 along z").at(&self.at));
        }
        let mut bytes = 0;
        for (index, param) in self.params.iter().enumerate() {
            let error = |message: String, fix: &str| Err(Finding::mistake(message, fix).at(&param.at));
            if self.params[..index].iter().any(|earlier| earlier.name == param.name) {
                return error(
                    format!("two parameters are named `{}`", param.name),
                    "declare it once, and keep it in a variable",
                );
            }
            let may_be_constant =
                param.role == Role::Input && param.len.saturating_mul(param.ty.size()) <= Param::MAX_INPUT_BYTES;
            if let (Err(cause), false) = (Tensor::byte_len(param.ty, param.len), may_be_constant) {
                return error(cause.to_string(), &cause.fix());
            }
            bytes += if param.role == Role::Scalar { param.bytes() } else { 8 };
            if bytes > MAX_PARAM_BYTES {
                return error(
                    format!("the parameters take more than {MAX_PARAM_BYTES} bytes"),
                    "pass the values in a buffer",
                );
            }
        }
        Ok(())
    }
}

fn refuse<T>(message: impl Into<String>, fix: impl Into<String>) -> Result<T, Finding> {
    Err(Finding::mistake(message, fix))
}

fn require_scripted(ty: Type) -> Result<Type, Finding> {
    let fix = "write the kernel in CUDA, PTX or Triton, or work on the bits, as U8";
    if Type::SCRIPTED.contains(&ty) { Ok(ty) } else { refuse(format!("a scripted kernel cannot use {ty}"), fix) }
}

fn check_arrays(program: &Program) -> Result<(), Finding> {
    for (space, limit) in [(Space::Shared, MAX_SHARED_BYTES), (Space::Local, MAX_LOCAL_BYTES)] {
        let mut bytes = 0usize;
        for array in program.arrays.iter().filter(|array| array.space == space) {
            let at = program.location(array.span);
            require_scripted(array.ty).map_err(|error| error.at(at))?;
            if array.len == 0 {
                return Err(Finding::mistake("an array cannot be empty", "give it at least one element").at(at));
            }
            // Each array starts at a multiple of 32 bytes, as a tensor-core tile must.
            bytes = bytes.next_multiple_of(32).saturating_add(array.len.saturating_mul(array.ty.size()));
            if bytes > limit {
                let message = format!("the {space} arrays take {bytes} bytes, and the limit is {limit}");
                return Err(Finding::mistake(message, "work on a smaller tile at a time").at(at));
            }
        }
    }
    Ok(())
}

struct Walk<'p> {
    program: &'p Program,
    in_scope: Vec<bool>,
    used: Vec<bool>,
    has_grid_barrier: bool,
}

impl Walk<'_> {
    fn block(&mut self, block: &Block, loop_depth: usize) -> Result<(), Finding> {
        for stmt in block {
            self.action(&stmt.action, loop_depth).map_err(|error| error.at(self.program.location(stmt.span)))?;
        }
        defined_in(block).for_each(|value| self.in_scope[value.id as usize] = false);
        Ok(())
    }

    fn action(&mut self, action: &Action, loop_depth: usize) -> Result<(), Finding> {
        for operand in action.operands() {
            if let Operand::Value(value) = operand {
                self.require_in_scope(value)?;
                self.used[value.id as usize] = true;
            }
        }
        self.program.check_action(action)?;
        match action {
            Action::Let(value, _) => self.in_scope[value.id as usize] = true,
            Action::Set(value, _) => self.require_in_scope(*value)?,
            Action::If { then, otherwise, .. } => {
                self.block(then, loop_depth)?;
                self.block(otherwise, loop_depth)?;
            }
            Action::Loop(body) => self.block(body, loop_depth + 1)?,
            Action::Break if loop_depth == 0 => {
                return refuse("there is no loop to leave", "use it inside `each` or `repeat_while`");
            }
            Action::GridBarrier => self.has_grid_barrier = true,
            _ => {}
        }
        Ok(())
    }

    fn require_in_scope(&self, value: Value) -> Result<(), Finding> {
        if self.in_scope[value.id as usize] { Ok(()) } else { Err(out_of_scope()) }
    }
}

impl Program {
    /// The type rules of one statement.
    pub(super) fn check_action(&self, action: &Action) -> Result<(), Finding> {
        match action {
            Action::Let(value, expr) => require_type("a value", value.ty, self.type_of(expr)?),
            Action::Set(value, operand) => require_type("a variable", value.ty, operand.ty()),
            Action::Store(element, operand) => require_type(
                &format!("`{}`", self.memory_name(element.memory)),
                self.writable(element)?.ty,
                operand.ty(),
            ),
            Action::If { condition, .. } | Action::Assert(condition, _) => require_bool(*condition),
            Action::Mma { sum, a, b } => {
                self.writable(&sum.start)?;
                self.tile(sum, Type::F32).and(self.tile(a, Type::F16)).and(self.tile(b, Type::F16))
            }
            Action::Loop(_) | Action::Break | Action::Barrier | Action::GridBarrier => Ok(()),
        }
    }

    pub(super) fn type_of(&self, expr: &Expr) -> Result<Type, Finding> {
        match expr {
            Expr::Copy(operand) => Ok(operand.ty()),
            Expr::Param(index) => Ok(self.signature.params[*index].ty),
            Expr::Position(_, 3..) => refuse("there are only three axes", "use 0, 1 or 2"),
            Expr::Position(..) | Expr::LaneId => Ok(Type::U32),
            Expr::Op(op, operands) => operation(*op, operands),
            Expr::Select([condition, then, otherwise]) => {
                require_bool(*condition)?;
                common_type("select", &[*then, *otherwise])
            }
            Expr::Cast(_, to) => require_scripted(*to),
            Expr::Bitcast(operand, to) => {
                let from = operand.ty();
                if from.size() != to.size() || from == Type::Bool || *to == Type::Bool {
                    let message = format!("the bits of {from} are not those of {to}");
                    return refuse(message, "use `cast`, or a number type of the same width");
                }
                require_scripted(*to)
            }
            Expr::Load(element) => require_scripted(self.indexed(element)?.ty),
            Expr::Atomic(op, element, operands) => {
                let memory = if *op == AtomicOp::Load { self.indexed(element)? } else { self.writable(element)? };
                if memory.space == Space::Local {
                    let fix = "use a buffer or a shared array";
                    return refuse(format!("`{op}` on a local array, which no other lane sees"), fix);
                }
                if !op.accepts(memory.ty) {
                    return refuse(format!("`{op}` does not take {}", memory.ty), "use 32-bit or 64-bit integers");
                }
                operands.iter().try_for_each(|operand| require_type(&format!("`{op}`"), memory.ty, operand.ty()))?;
                Ok(memory.ty)
            }
            Expr::Warp(WarpOp::Ballot, operands) => require_bool(operands[0]).map(|()| Type::U32),
            Expr::Warp(WarpOp::Reduce(op), operands) => operation(*op, &[operands[0]; 2]),
            Expr::Warp(op @ WarpOp::Shuffle(_), operands) => {
                require_type(&format!("the lane of `{op}`"), Type::U32, operands[1].ty()).map(|()| operands[0].ty())
            }
        }
    }

    fn indexed(&self, element: &Element) -> Result<MemoryInfo, Finding> {
        match element.index.ty() {
            ty if ty.is_int() => Ok(self.memory(element.memory)),
            ty => refuse(format!("an index cannot be {ty}"), "write `cast(index, U32)`"),
        }
    }

    fn writable(&self, element: &Element) -> Result<MemoryInfo, Finding> {
        let memory = self.indexed(element)?;
        if !memory.writable {
            let name = self.memory_name(element.memory);
            return refuse(format!("`{name}` is an input, so it cannot be written"), "declare it with `inout`");
        }
        Ok(memory)
    }

    fn tile(&self, tile: &Tile, ty: Type) -> Result<(), Finding> {
        let memory = self.indexed(&tile.start)?;
        if memory.ty != ty || memory.space == Space::Local {
            let fix = "keep each tile in a buffer or a shared array of its type";
            return refuse("`mma` adds the product of two f16 tiles to an f32 tile", fix);
        }
        let step = 16 / ty.size();
        if (tile.stride as usize) < Tile::SIDE || !(tile.stride as usize).is_multiple_of(step) {
            let message = format!("the rows of an {ty} tile cannot be {} elements apart", tile.stride);
            return refuse(message, format!("pad the rows to a multiple of {step} that is at least 16"));
        }
        if !self.signature.threads().is_multiple_of(WARP) {
            return refuse("`mma` needs whole warps", "use a workgroup that is a multiple of 32");
        }
        Ok(())
    }
}

fn operation(op: Op, operands: &[Operand]) -> Result<Type, Finding> {
    let info = op.info();
    if operands.len() != info.arity {
        let fix = format!("give it {}", info.arity);
        return refuse(format!("`{op}` takes {} operands, not {}", info.arity, operands.len()), fix);
    }
    let ty = common_type(op.name(), operands)?;
    if !info.domain.contains(ty) {
        return refuse(format!("`{op}` takes {}, not {ty}", info.domain), "convert the operand with `cast(x, TYPE)`");
    }
    Ok(op.result(ty))
}

fn common_type(what: &str, operands: &[Operand]) -> Result<Type, Finding> {
    let ty = operands[0].ty();
    match operands.iter().find(|operand| operand.ty() != ty) {
        None => Ok(ty),
        Some(other) => refuse(
            format!("`{what}` mixes {ty} and {}", other.ty()),
            format!("convert one side, as in `cast(x, {})`", ty.constant_name()),
        ),
    }
}

fn require_type(what: &str, wanted: Type, given: Type) -> Result<(), Finding> {
    if wanted == given {
        return Ok(());
    }
    refuse(format!("{what} takes {wanted}, not {given}"), format!("write `cast(x, {})`", wanted.constant_name()))
}

fn require_bool(condition: Operand) -> Result<(), Finding> {
    match condition.ty() {
        Type::Bool => Ok(()),
        ty => refuse(format!("a condition must be a bool, not {ty}"), "compare it, as in `x != 0`"),
    }
}
