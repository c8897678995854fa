//! Where each variable lies: in rows, in the parameter space, or in a region of memory.

use super::{Decoded, Decoder, Refusal, operands::literal_bits};
use crate::{
    lanes::Space,
    ptx::{
        Function, Operand, Symbol,
        emulator::{
            address,
            code::{self, Address, Allocation, Array, Fixed, Op, Reg, SharedArray, Transfer},
        },
        isa::{Class, Directive, Opcode, StateSpace},
        module::{Body, Datum, Role, Variable, VariableId},
    },
};

/// Larger variables and parameters are refused, lest a typo exhaust the machine's memory.
const MAX_VARIABLE_BYTES: usize = 1 << 32;
const MAX_PARAM_BYTES: usize = 32 << 10;
const RESERVED_SHARED_BYTES: usize = 1024;
/// Whatever the declaration says.
const DYNAMIC_SHARED_ALIGNMENT: usize = 16;
/// Of one multiprocessor.
const REGISTER_FILE: u64 = 1 << 16;

#[derive(Clone, Copy)]
pub enum Storage {
    /// One row, or one for each element of a vector.
    Register(Rows),
    /// A parameter of a call, kept eight bytes to a row.
    CallParam(Rows),
    /// In the parameter space.
    KernelParam { start: usize, len: usize },
    /// With the row that holds its address in its space.
    Memory(Space, Reg),
}

/// Neighbouring rows of a frame, which hold `total_bits` together.
#[derive(Clone, Copy)]
pub struct Rows {
    first: Reg,
    total_bits: u32,
}

impl Rows {
    pub fn iter(self) -> impl ExactSizeIterator<Item = Reg> {
        let Self { first: Reg { row, bits, fixed }, total_bits } = self;
        (0..total_bits.div_ceil(bits)).map(move |index| Reg {
            row: row + index,
            bits: bits.min(total_bits - index * bits),
            fixed,
        })
    }
}

impl Decoder<'_> {
    /// A variable takes up no memory until it is first named.
    pub(super) fn storage(&mut self, id: VariableId, number: u32) -> Decoded<Storage> {
        let storage = match self.placed.storage.get(&(id, number)) {
            Some(known) => known.clone(),
            None => {
                let placed = self.place(id);
                self.placed.storage.entry((id, number)).or_insert(placed).clone()
            }
        };
        if let Ok(Storage::Register(rows)) = storage {
            self.frame.named.extend(rows.iter().map(|it| it.row).filter(|&it| self.frame.movable.len() > it as usize));
        }
        storage
    }

    fn place(&mut self, id: VariableId) -> Decoded<Storage> {
        let variable = &self.module[id];
        if variable.ty.class() == Class::Opaque {
            return Err(Refusal::Feature(format!("`{}`, which is a `.{}`", variable.name, variable.ty)));
        }
        Ok(match variable.space {
            StateSpace::Reg => {
                self.frame.movable.resize(self.frame.function.rows, false);
                let rows = self.new_rows(variable.ty.bits().min(64), variable.ty.bits() * variable.vector);
                self.frame.movable.resize(self.frame.function.rows, true);
                Storage::Register(rows)
            }
            StateSpace::Param if variable.role == Role::KernelInput => {
                // Generous alignment: each parameter may be read by the widest access that fits in it.
                let start =
                    self.program.params.last().map_or(0, |last| last.end.next_multiple_of(alignment(variable).max(16)));
                let len = size_within(variable, MAX_PARAM_BYTES)?;
                self.program.params.push(start..start + len);
                Storage::KernelParam { start, len }
            }
            StateSpace::Param => {
                Storage::CallParam(self.new_rows(64, size_within(variable, MAX_PARAM_BYTES)? as u32 * 8))
            }
            StateSpace::Local => Storage::Memory(
                Space::Local,
                self.place_local(variable, size_within(variable, address::MAX_GROUP_REGION_BYTES)?),
            ),
            StateSpace::Shared => Storage::Memory(Space::Shared, self.place_shared(id)?),
            StateSpace::Global | StateSpace::Const | StateSpace::Tex => {
                Storage::Memory(Space::Global, self.place_global(id)?)
            }
        })
    }

    fn new_rows(&mut self, bits: u32, total_bits: u32) -> Rows {
        let rows = Rows { first: Reg { row: self.frame.function.rows as u32, bits, fixed: false }, total_bits };
        self.frame.function.rows += rows.iter().len();
        rows
    }

    pub(super) fn new_register(&mut self, bits: u32) -> Reg {
        self.new_rows(bits, bits).first
    }

    pub(super) fn declare_module(&mut self) {
        let module = self.module;
        (0..module.variables.len())
            .map(VariableId)
            .filter(|&id| module[id].role == Role::Module)
            .for_each(|id| self.declare(id));
    }

    /// A global variable exists whether or not it is named. One that cannot is refused when it is.
    fn declare(&mut self, id: VariableId) {
        match (self.module[id].space, size_within(&self.module[id], MAX_VARIABLE_BYTES)) {
            (StateSpace::Global | StateSpace::Const, _) if self.linkage.is_none() => _ = self.storage(id, 0),
            (StateSpace::Shared, Ok(len)) => *self.placed.declared_shared.get_or_insert(0) += len,
            _ => {}
        }
    }

    pub(super) fn declare_function(&mut self, function: &Function, body: &Body) -> Decoded {
        if function.extents(Directive::Blocksareclusters).is_some() {
            return Err(Refusal::Feature("`.blocksareclusters`".into()));
        } else if function.is_entry {
            self.program.launch_registers = launch_registers(function);
        } else if body.instructions.iter().any(|it| it.opcode == Opcode::Alloca) {
            let saved = self.new_register(64);
            self.frame.saved_stack = Some(saved);
            self.emit(Op::Allocation(Allocation::SaveStack(saved)));
        }
        body.variables.iter().for_each(|&id| self.declare(id));
        for &id in function.returns.iter().chain(&function.params) {
            let (Storage::Register(rows) | Storage::CallParam(rows)) = self.storage(id, 0)? else { continue };
            if self.module[id].role == Role::Output {
                self.frame.read.extend(rows.iter().map(|reg| reg.row));
                self.frame.function.returns.extend(rows.iter());
                continue;
            }
            self.frame.function.params.extend(rows.iter());
            let is_this = |operand: &Operand| matches!(operand, Operand::Name(it) | Operand::Offset(it, _) if it.symbol == Symbol::Variable(id, 0));
            if self.module[id].space == StateSpace::Param
                && body.instructions.iter().any(|it| it.operands.get(1).is_some_and(is_this))
            {
                self.spill(id, rows);
            }
        }
        Ok(())
    }

    /// Moves a parameter to local memory, where PTX says that it lies once its address is taken.
    fn spill(&mut self, id: VariableId, rows: Rows) {
        let base = self.place_local(&self.module[id], rows.iter().len() * 8);
        for (index, row) in rows.iter().enumerate() {
            let address = Address::new(base, index as i64 * 8, Some(Space::Local));
            self.emit(Op::Store(Transfer::plain(address, 8), vec![row]));
        }
        self.placed.storage.insert((id, 0), Ok(Storage::Memory(Space::Local, base)));
    }

    fn place_local(&mut self, variable: &Variable, len: usize) -> Reg {
        let base = self.new_register(64);
        let label =
            if variable.name.starts_with("__local_depot") { Array::FRAME.into() } else { label(&variable.name) };
        self.frame.function.locals.push((base, Array { label, len }));
        base
    }

    fn place_shared(&mut self, id: VariableId) -> Decoded<Reg> {
        let variable = &self.module[id];
        let index = self.program.dynamic_shared.filter(|_| variable.is_extern).unwrap_or(self.program.shared.len());
        if index >= address::MAX_GROUP_REGIONS {
            return Err(Refusal::Feature(format!("a kernel with over {index} shared variables")));
        }
        if index == self.program.shared.len() {
            let (len, order) = match variable.is_extern {
                true => (0, usize::MAX - 1),
                false => (size_within(variable, MAX_VARIABLE_BYTES)?, id.0),
            };
            self.program.shared.push(SharedArray {
                label: label(&variable.name),
                len,
                align: if variable.is_extern { DYNAMIC_SHARED_ALIGNMENT } else { 1 },
                order,
            });
        }
        self.program.shared[index].align = self.program.shared[index].align.max(alignment(variable));
        if variable.is_extern {
            self.program.dynamic_shared = Some(index);
        }
        Ok(self.fixed(Fixed::Shared(index)))
    }

    /// Some generators declare shared memory and then use bare offsets, which works while they never
    /// mix those with a variable's true address.
    pub(super) fn place_unnamed_shared(&mut self) {
        if let Some(len) = self.placed.declared_shared.filter(|_| self.program.shared.is_empty()) {
            self.program.shared.push(SharedArray { label: "shared memory".into(), len, align: 1, order: 0 });
            (self.program.dynamic_shared, self.program.shared_starts_at_zero) = (Some(0), true);
        }
    }

    pub(super) fn reserved_shared(&mut self) -> Reg {
        let shared = &mut self.program.shared;
        let index = *self.program.reserved_shared.get_or_insert_with(|| {
            let (label, len) = ("the shared memory of cooperative groups".into(), RESERVED_SHARED_BYTES);
            shared.push(SharedArray { label, len, align: len, order: usize::MAX });
            shared.len() - 1
        });
        self.fixed(Fixed::Shared(index))
    }

    fn place_global(&mut self, id: VariableId) -> Decoded<Reg> {
        let variable = &self.module[id];
        if let Some(&address) = self.linkage.and_then(|it| it.variables.get(&id.0)) {
            self.program.linked_variables.push((variable.name.clone(), address));
            return Ok(self.constant(address));
        } else if variable.is_extern {
            return Err(Refusal::Feature(format!("`{}`, a variable of another module", variable.name)));
        }
        let (len, index) = (size_within(variable, MAX_VARIABLE_BYTES)?, self.global_index(id));
        let initial = initial_bytes(variable, |symbol| self.static_address(symbol))
            .ok_or_else(|| Refusal::Feature("the address of a label in an initializer".into()))?;
        let placed = &mut self.program.variables[index];
        (placed.len, placed.writable, placed.initial) =
            (len.max(initial.len()), variable.space == StateSpace::Global, initial);
        Ok(self.constant(address::of_variable(index)))
    }

    /// Gives the variable a place if it has none: initializers can name later variables.
    fn global_index(&mut self, id: VariableId) -> usize {
        *self.placed.globals.entry(id).or_insert_with(|| {
            let (name, label) = (self.module[id].name.clone(), label(&self.module[id].name));
            self.program.variables.push(code::Variable { name, label, len: 0, initial: Vec::new(), writable: false });
            self.program.variables.len() - 1
        })
    }

    fn static_address(&mut self, symbol: Symbol) -> Option<u64> {
        match symbol {
            Symbol::Variable(id, _) => Some(address::of_variable(self.global_index(id))),
            Symbol::Function(index) => {
                self.placed.stored_functions.extend(self.is_callable(index).then_some(index));
                Some(address::of_function(index))
            }
            _ => None,
        }
    }

    /// A kernel of a program can be handed a pointer to any function whose address the module takes.
    pub(super) fn addressable_functions(&self) -> Vec<usize> {
        let stored = self.module.variables.iter().flat_map(|it| &it.initial).filter_map(|(_, datum)| match datum {
            Datum::Address(symbol, ..) => Some(*symbol),
            Datum::Number(_) => None,
        });
        let named = self.module.instructions().filter(|it| it.opcode != Opcode::Call).flat_map(|it| it.symbols());
        let functions =
            stored.chain(named).filter_map(|it| if let Symbol::Function(index) = it { Some(index) } else { None });
        functions.filter(|&index| self.is_callable(index)).collect()
    }

    pub(super) fn is_callable(&self, index: usize) -> bool {
        let function = &self.module.functions[index];
        function.body.is_some() && !function.is_entry
    }
}

/// The first bytes of a variable; the rest are zero. `None` if it names something that has no address.
pub fn initial_bytes(variable: &Variable, mut address: impl FnMut(Symbol) -> Option<u64>) -> Option<Vec<u8>> {
    let (size, mut initial) = (variable.ty.size().min(8), Vec::new());
    for (offset, datum) in &variable.initial {
        let bits = match *datum {
            Datum::Number(literal) => literal_bits(literal, variable.ty),
            Datum::Address(symbol, addend, byte) => address(symbol)?.wrapping_add_signed(addend) >> (byte * 8),
        };
        let start = *offset as usize;
        initial.resize(initial.len().max(start + size), 0);
        initial[start..start + size].copy_from_slice(&bits.to_le_bytes()[..size]);
    }
    Some(initial)
}

/// No instruction can tell a larger one.
fn alignment(variable: &Variable) -> usize {
    variable.align.unwrap_or(variable.ty.size() as u64 * u64::from(variable.vector)).clamp(1, 1024) as usize
}

fn launch_registers(entry: &Function) -> Option<u64> {
    let product =
        |directive| Some(entry.extents(directive)?.iter().fold(1, |all: u64, &it| all.saturating_mul(it.into())));
    let threads = product(Directive::Reqntid).or(product(Directive::Maxntid));
    let resident = threads.map(|it| it.saturating_mul(product(Directive::Minnctapersm).unwrap_or(1)));
    product(Directive::Maxnreg).or(resident.map(|it| REGISTER_FILE / it.max(1) / 8 * 8))
}

fn size_within(variable: &Variable, limit: usize) -> Decoded<usize> {
    let too_large = || Refusal::Feature(format!("`{}`, which has over {limit} bytes", variable.name));
    usize::try_from(variable.bytes()).ok().filter(|&size| size <= limit).ok_or_else(too_large)
}

/// The last part of a C++ name: `tile` for `_ZZ4gemmPfE4tile`. Where the compiler has split it up, a piece is `tile.0`.
pub fn label(name: &str) -> String {
    if let Some((whole, piece)) = name.split_once("_$_") {
        return format!("{}.{}", label(whole), piece.replace("_$_", "."));
    }
    let symbol = name.starts_with("_Z").then(|| cpp_demangle::Symbol::new(name).ok()).flatten();
    let demangled = symbol.and_then(|symbol| symbol.demangle().ok());
    demangled.as_deref().and_then(|path| path.rsplit("::").next()).unwrap_or(name).to_owned()
}
