//! The kernel that is being recorded, and the script values that stand for its parts.

use super::{
    call::{Call, Outcome, mistake, value},
    captures::{Captured, KnownTypes, Snapshot},
    convert::describe,
};
use crate::{
    data::{Scalar, Type},
    ir::{Action, Builder, Element, Expr, Memory, Operand},
};
use rhai::Dynamic;
use rustc_hash::FxHashMap;
use std::{cell::RefMut, ops::Range};

/// A typed value that each lane has its own copy of.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Lane {
    pub operand: Operand,
    /// The [`Recording::id`] that it belongs to; a constant belongs to none.
    kernel: Option<u64>,
}

impl Lane {
    pub fn constant(scalar: Scalar) -> Self {
        Self { operand: Operand::Const(scalar), kernel: None }
    }
}

/// A buffer, or a shared or local array.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Array {
    pub memory: Memory,
    pub ty: Type,
    pub len: usize,
    kernel: u64,
}

pub(super) struct Recording {
    id: u64,
    pub builder: Builder,
    /// For each open loop, its variables as an iteration begins.
    pub loops: Vec<(Captured, Snapshot)>,
    pub known_types: KnownTypes,
    /// The condition and the sides of each `select` between bare literals, which takes a type as they would.
    pub literal_choices: FxHashMap<Operand, (Operand, [Dynamic; 2])>,
    /// The closure only lists the parameters of a CUDA or PTX kernel.
    pub declares_only: bool,
    /// The parameters that each `fields` has declared, inner ones first.
    pub structs: Vec<Range<usize>>,
    /// By parameter, those that are no plain pointers.
    pub descriptors: std::collections::BTreeMap<usize, crate::data::Descriptor>,
    /// An error cut a body short, so the kernel is not what the script says.
    pub is_broken: bool,
}

impl Call<'_> {
    /// Runs `body` with `builder` as the kernel that is being recorded. See [`Recording::declares_only`].
    pub fn record<T>(
        &self,
        builder: Builder,
        declares_only: bool,
        body: impl FnOnce() -> Outcome<T>,
    ) -> Outcome<(Builder, T)> {
        if self.is_recording() {
            return mistake("a kernel cannot be defined inside another", "define it before; share code through a `fn`");
        }
        let id = self.host.kernels_begun.replace(self.host.kernels_begun.get() + 1);
        let (loops, known_types, literal_choices, structs, descriptors, is_broken) = Default::default();
        let recording = Recording {
            id,
            builder,
            loops,
            known_types,
            literal_choices,
            declares_only,
            structs,
            descriptors,
            is_broken,
        };
        self.host.recording.replace(Some(recording));
        let outcome = body();
        match (self.host.recording.take(), outcome?) {
            (Some(recording), result) if !recording.is_broken => Ok((recording.builder, result)),
            _ => mistake(
                "an error inside a `when` or a loop was caught, which leaves the kernel unfinished",
                "move the `try` outside the kernel",
            ),
        }
    }

    pub fn is_recording(&self) -> bool {
        self.host.recording.borrow().is_some()
    }

    pub fn declaring(&self) -> Outcome<RefMut<'_, Recording>> {
        RefMut::filter_map(self.host.recording.borrow_mut(), Option::as_mut).or_else(|_| {
            mistake(
                format!("`{}` belongs inside a kernel", self.name()),
                "use it in the closure of `kernel(name, options, || …)`",
            )
        })
    }

    pub fn recording(&self) -> Outcome<RefMut<'_, Recording>> {
        let recording = self.declaring()?;
        if recording.declares_only {
            let fix = "keep to `input`, `output`, `inout`, `param` and `fields`";
            return mistake("the closure of a CUDA or PTX kernel only declares its parameters", fix);
        }
        Ok(recording)
    }

    pub fn lane(&self, operand: Operand) -> Outcome<Lane> {
        Ok(Lane { operand, kernel: Some(self.declaring()?.id) })
    }

    pub fn array(&self, memory: Memory) -> Outcome {
        let recording = self.declaring()?;
        let info = recording.builder.program().memory(memory);
        value(Array { memory, ty: info.ty, len: info.len, kernel: recording.id })
    }

    pub fn emit(&self, expr: Expr) -> Outcome<Operand> {
        Ok(Operand::Value(self.recording()?.builder.define(expr, &self.at())?))
    }

    pub fn define(&self, expr: Expr) -> Outcome {
        value(self.lane(self.emit(expr)?)?)
    }

    pub fn act(&self, action: Action) -> Outcome {
        self.recording()?.builder.push(action, &self.at())?;
        Ok(Dynamic::UNIT)
    }

    /// Whether the kernel that is being recorded can read `lane` here.
    pub fn can_read(&self, lane: Lane) -> bool {
        let is_visible = |it: RefMut<Recording>| Some(it.id) == lane.kernel && it.builder.is_in_scope(lane.operand);
        lane.kernel.is_none() || self.declaring().is_ok_and(is_visible)
    }

    fn require_own(&self, kernel: u64) -> Outcome<()> {
        if self.declaring().is_ok_and(|recording| recording.id == kernel) {
            return Ok(());
        }
        mistake(
            "this value belongs to a kernel that is finished",
            "kernels pass data through buffers, and `check` gives the results",
        )
    }

    pub fn require_own_array(&self, array: Array) -> Outcome<()> {
        self.require_own(array.kernel)
    }

    /// A lane value as it is, or a bare literal as a constant of `literal_type`.
    pub fn operand(&self, given: &Dynamic, literal_type: Type) -> Outcome<Operand> {
        if let Some(lane) = given.read_lock::<Lane>() {
            lane.kernel.map_or(Ok(()), |kernel| self.require_own(kernel))?;
            return Ok(self.retype_select(*lane, literal_type).unwrap_or(lane.operand));
        }
        let fits = given.is_int() && literal_type != Type::Bool
            || given.is_float() && literal_type.is_float()
            || given.is_bool() && literal_type == Type::Bool;
        if !fits {
            let fix = match () {
                () if given.is::<Array>() => "take an element, as in `x[i]`",
                () if given.is_bool() => "`==` binds more tightly than `&`, `|` and `^`: write `(x & 1) == 0`",
                () if given.is_unit() => {
                    "end the `fn` with its value; a `when` has one if both its bodies end in one type"
                }
                () => "write a literal of that type, or convert the other side with `cast`",
            };
            return mistake(format!("a {literal_type} value is needed here, not {}", describe(given)), fix);
        }
        Ok(Operand::Const(self.scalar(literal_type, given)?))
    }

    fn literal_choice(&self, lane: Lane) -> Option<(Operand, [Dynamic; 2])> {
        self.can_read(lane).then(|| self.declaring().ok()?.literal_choices.get(&lane.operand).cloned())?
    }

    /// Records a `select` between bare literals again in `ty`, if it has another type and they fit `ty`.
    fn retype_select(&self, lane: Lane, ty: Type) -> Option<Operand> {
        let (condition, sides) = self.literal_choice(lane).filter(|_| lane.operand.ty() != ty)?;
        let [then, otherwise] = sides.map(|side| self.operand(&side, ty).ok());
        self.emit(Expr::Select([condition, then?, otherwise?])).ok()
    }

    /// The type that the literals among `given` take.
    pub fn type_among(&self, given: &[Dynamic]) -> Type {
        let lanes = given.iter().filter_map(|given| Some(*given.read_lock::<Lane>()?));
        let best_typed = lanes.min_by_key(|&lane| self.literal_choice(lane).is_some());
        best_typed.map_or_else(|| default_type(given), |lane| lane.operand.ty())
    }

    /// Operands of one type: bare literals take that of the first lane value.
    pub fn operands(&self, given: &[Dynamic]) -> Outcome<Vec<Operand>> {
        let ty = self.type_among(given);
        given.iter().map(|given| self.operand(given, ty)).collect()
    }

    /// The first two arguments as `array[index]`.
    pub fn element(&self) -> Outcome<(Element, Type)> {
        let array: Array = self.arg(0)?;
        self.require_own_array(array)?;
        Ok((Element { memory: array.memory, index: self.operands(&self.args[1..2])?[0] }, array.ty))
    }
}

/// The type of literals that stand beside no typed value.
fn default_type(literals: &[Dynamic]) -> Type {
    let ints = || literals.iter().filter_map(|literal| literal.as_int().ok());
    match () {
        () if literals.iter().any(Dynamic::is_float) => Type::F32,
        () if literals.iter().any(Dynamic::is_bool) => Type::Bool,
        () if ints().all(|int| u32::try_from(int).is_ok()) => Type::U32,
        () if ints().all(|int| i32::try_from(int).is_ok()) => Type::I32,
        () => Type::I64,
    }
}
