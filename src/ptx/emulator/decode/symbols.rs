//! Declarations: what each name stands for, and where its storage lies.

use super::{
    Decoded, Decoder,
    form::{Refusal, Ty},
    operands::literal_bits,
};
use crate::{
    finding::Finding,
    lanes::Space,
    ptx::{
        emulator::{
            address,
            code::{self, Address, Array, Op, Reg, Transfer},
        },
        syntax::{Function, Initializer, Operand, Statement, Variable},
    },
};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// Larger variables and parameters are refused, lest a typo exhaust the machine's memory.
const MAX_VARIABLE_BYTES: usize = 1 << 32;
const MAX_PARAM_BYTES: usize = 32 << 10;
const RESERVED_SHARED_BYTES: usize = 1024;

#[derive(Clone)]
pub enum Symbol<'m> {
    /// One row, or one for each element of a vector.
    Register(Vec<Reg>),
    /// A parameter of a call, kept eight bytes to a row.
    CallParam(Vec<Reg>),
    KernelParam(Range<usize>),
    /// A variable, with the row that holds its address in its space.
    Memory(Space, Reg),
    /// Takes up no memory until an instruction names it.
    Shared(&'m Variable),
    /// Declared, but not something that the emulator can give storage.
    Unavailable(String),
    Function(usize),
    Label(usize),
    Targets(&'m [String]),
}

#[derive(Default)]
pub struct Names<'m> {
    symbols: FxHashMap<&'m str, Symbol<'m>>,
    /// Declarations such as `%r<100>`, whose registers get rows as they are used.
    ranges: FxHashMap<&'m str, &'m Variable>,
    arrays: FxHashMap<&'m str, &'m Variable>,
}

impl<'m> Names<'m> {
    fn range_of(&self, name: &str) -> Option<&'m Variable> {
        let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit()).len();
        (stem..name.len()).find_map(|split| {
            let (variable, number) = (*self.ranges.get(&name[..split])?, name[split..].parse::<u32>().ok()?);
            (Some(number) < variable.count).then_some(variable)
        })
    }
}

impl<'m> Decoder<'m> {
    pub(super) fn lookup(&mut self, name: &'m str) -> Decoded<Symbol<'m>> {
        for depth in (0..self.scopes.len()).rev() {
            let symbol = match self.scopes[depth].symbols.get(name) {
                Some(&Symbol::Shared(variable)) => self.place_shared(variable)?,
                Some(Symbol::Unavailable(what)) => return Err(Refusal::Feature(what.clone())),
                Some(symbol) => return Ok(symbol.clone()),
                None => match self.scopes[depth].range_of(name) {
                    Some(variable) => self.storage(variable)?,
                    None => continue,
                },
            };
            self.scopes[depth].symbols.insert(name, symbol.clone());
            return Ok(symbol);
        }
        Err(if name == "_" { Refusal::Operands } else { Refusal::Invalid(format!("`{name}` is not declared")) })
    }

    pub(super) fn label(&mut self, name: &'m str) -> Decoded<usize> {
        match self.lookup(name)? {
            Symbol::Label(label) => Ok(label),
            _ => Err(Refusal::Invalid(format!("`{name}` is not a label"))),
        }
    }

    /// What the index of `name[index]` counts.
    pub(super) fn element_size(&self, name: &str) -> Decoded<u64> {
        let array = self.scopes.iter().rev().find_map(|scope| scope.arrays.get(name)).ok_or(Refusal::Operands)?;
        Ok(element_type(array)?.size() as u64 * u64::from(array.vector))
    }

    fn bind(&mut self, name: &'m str, symbol: Symbol<'m>) {
        if let Some(scope) = self.scopes.last_mut() {
            scope.symbols.insert(name, symbol);
        }
    }

    pub(super) fn declare_module(&mut self) -> Result<(), Finding> {
        let module = self.module;
        self.scopes.push(Names::default());
        // Definitions come last, to replace the declarations of the same name.
        for defined in [false, true] {
            for (index, function) in module.functions.iter().enumerate().filter(|(_, f)| f.body.is_some() == defined) {
                self.bind(&function.name, Symbol::Function(index));
            }
        }
        for alias in &module.aliases {
            if let Ok(function) = self.lookup(&alias.target) {
                self.bind(&alias.name, function);
            }
        }
        module.variables.iter().try_for_each(|variable| self.declare(variable))
    }

    pub(super) fn declare_labels(&mut self, statements: &'m [Statement]) {
        for statement in statements {
            match statement {
                Statement::Label { name, .. } => {
                    self.bind(name, Symbol::Label(self.program.labels.len()));
                    self.program.labels.push(0);
                }
                Statement::Targets { name, targets, .. } => self.bind(name, Symbol::Targets(targets)),
                _ => {}
            }
        }
    }

    pub(super) fn declare(&mut self, variable: &'m Variable) -> Result<(), Finding> {
        match self.scopes.last_mut() {
            Some(scope) if variable.count.is_some() => {
                scope.ranges.insert(&variable.name, variable);
                return Ok(());
            }
            Some(scope) if !variable.dimensions.is_empty() => drop(scope.arrays.insert(&variable.name, variable)),
            _ => {}
        }
        let symbol = match self.storage(variable) {
            Ok(symbol) => symbol,
            Err(Refusal::Feature(what)) => Symbol::Unavailable(what),
            Err(refusal) => return Err(refusal.finding(&variable.name, &self.module.source.at(variable.line, 0))),
        };
        self.bind(&variable.name, symbol);
        Ok(())
    }

    fn storage(&mut self, variable: &'m Variable) -> Decoded<Symbol<'m>> {
        let in_function = self.scopes.len() > 1;
        match variable.space.as_str() {
            "reg" if in_function => {
                let bits = element_type(variable)?.bits();
                Ok(Symbol::Register((0..variable.vector.min(8)).map(|_| self.new_register(bits)).collect()))
            }
            "param" if in_function => {
                let len = size_within(variable, MAX_PARAM_BYTES)?;
                let rows = (0..len).step_by(8).map(|start| self.new_register((len - start).min(8) as u32 * 8));
                Ok(Symbol::CallParam(rows.collect()))
            }
            "local" if in_function => self.place_local(variable).map(|base| Symbol::Memory(Space::Local, base)),
            "shared" => {
                *self.declared_shared.get_or_insert(0) += size_within(variable, MAX_VARIABLE_BYTES)?;
                Ok(Symbol::Shared(variable))
            }
            "global" | "const" => self.place_global(variable),
            space => Err(Refusal::Feature(format!("the `.{space}` variable `{}`", variable.name))),
        }
    }

    fn place_local(&mut self, variable: &Variable) -> Decoded<Reg> {
        let len = size_within(variable, address::MAX_GROUP_REGION_BYTES)?;
        let base = self.new_register(64);
        let label =
            if variable.name.starts_with("__local_depot") { "local memory".into() } else { label(&variable.name) };
        self.frame.function.locals.push((base, Array { label, len }));
        Ok(base)
    }

    fn place_shared(&mut self, variable: &Variable) -> Decoded<Symbol<'m>> {
        let is_dynamic = variable.is_extern || variable.dimensions.contains(&None);
        let index = self.program.dynamic_shared.filter(|_| is_dynamic).unwrap_or(self.program.shared.len());
        if index >= address::MAX_GROUP_REGIONS {
            return Err(Refusal::Feature(format!("a kernel with over {index} shared variables")));
        }
        if index == self.program.shared.len() {
            let len = if is_dynamic { 0 } else { size_within(variable, MAX_VARIABLE_BYTES)? };
            self.program.shared.push(Array { label: label(&variable.name), len });
        }
        if is_dynamic {
            self.program.dynamic_shared = Some(index);
        }
        Ok(Symbol::Memory(Space::Shared, self.constant(address::of_group_region(index))))
    }

    /// Some generators declare shared memory and then use bare offsets, which works while they never
    /// mix those with a variable's true address.
    pub(super) fn place_unnamed_shared(&mut self) {
        if let Some(len) = self.declared_shared.filter(|_| self.program.shared.is_empty()) {
            self.program.shared.push(Array { label: "shared memory".into(), len });
            (self.program.dynamic_shared, self.program.shared_starts_at_zero) = (Some(0), true);
        }
    }

    pub(super) fn reserved_shared(&mut self) -> Reg {
        let shared = &mut self.program.shared;
        let index = *self.program.reserved_shared.get_or_insert_with(|| {
            shared.push(Array { label: "the shared memory of cooperative groups".into(), len: RESERVED_SHARED_BYTES });
            shared.len() - 1
        });
        self.constant(address::of_group_region(index))
    }

    fn place_global(&mut self, variable: &'m Variable) -> Decoded<Symbol<'m>> {
        let is_this = |other: &&Variable| other.name == variable.name && !other.is_extern;
        let variable = match self.module.variables.iter().find(is_this) {
            _ if !variable.is_extern => variable,
            Some(_) => return Ok(self.global_named(&variable.name)),
            None => return Err(Refusal::Feature(format!("`{}`, a variable of another module", variable.name))),
        };
        let (ty, mut initial) = (element_type(variable)?, Vec::new());
        let declared = size_within(variable, MAX_VARIABLE_BYTES)?;
        let symbol = self.global_named(&variable.name);
        if let Some(initializer) = &variable.initializer {
            let mut extents: Vec<u64> = variable.dimensions.iter().map(|extent| extent.unwrap_or(0)).collect();
            extents.extend((variable.vector > 1).then_some(u64::from(variable.vector)));
            self.initialize(initializer, ty, &extents, &mut initial)?;
        }
        if let Some(placed) = self.program.variables.iter_mut().find(|placed| placed.name == variable.name) {
            (placed.len, placed.writable) = (declared.max(initial.len()), variable.space == "global");
            placed.initial = initial;
        }
        Ok(symbol)
    }

    /// Gives the variable an address if it has none: initializers can name later variables.
    fn global_named(&mut self, name: &str) -> Symbol<'m> {
        let address = self.global_address(name);
        Symbol::Memory(Space::Global, self.constant(address))
    }

    fn global_address(&mut self, name: &str) -> u64 {
        let variables = &mut self.program.variables;
        let index = variables.iter().position(|variable| variable.name == name).unwrap_or_else(|| {
            let (name, label) = (name.to_owned(), label(name));
            variables.push(code::Variable { name, label, len: 0, initial: Vec::new(), writable: false });
            variables.len() - 1
        });
        address::of_own_region(address::FIRST_VARIABLE + index)
    }

    fn initialize(&mut self, value: &'m Initializer, ty: Ty, extents: &[u64], bytes: &mut Vec<u8>) -> Decoded {
        let bits = match value {
            Initializer::List(items) => {
                let inner = extents.get(1..).unwrap_or_default();
                let stride = inner.iter().fold(ty.size() as u64, |size, &extent| size.saturating_mul(extent));
                for item in items {
                    let end = bytes.len() + stride.min(MAX_VARIABLE_BYTES as u64) as usize;
                    self.initialize(item, ty, inner, bytes)?;
                    if matches!(item, Initializer::List(_)) {
                        bytes.resize(end.max(bytes.len()), 0);
                    }
                }
                return Ok(());
            }
            Initializer::Number(literal) => literal_bits(*literal, ty),
            Initializer::Address { name, offset, byte, .. } => {
                let is_global = |variable: &Variable| variable.name == *name && variable.space != "shared";
                let start = match self.scopes.first().and_then(|module| module.symbols.get(name.as_str())) {
                    Some(&Symbol::Function(index)) => {
                        self.stored_functions.extend(self.is_callable(index).then_some(index));
                        address::of_function(index)
                    }
                    _ if self.module.variables.iter().any(is_global) => self.global_address(name),
                    _ => return Err(Refusal::Feature(format!("the address of `{name}` in an initializer"))),
                };
                start.wrapping_add_signed(*offset) >> (byte.unwrap_or(0) % 8 * 8)
            }
        };
        bytes.extend(&bits.to_le_bytes()[..ty.size()]);
        Ok(())
    }

    pub(super) fn is_callable(&self, index: usize) -> bool {
        let function = &self.module.functions[index];
        function.body.is_some() && !function.is_entry
    }

    pub(super) fn declare_signature(&mut self, function: &'m Function, body: &'m [Statement]) -> Decoded {
        if let Some((name, _)) =
            function.directives.iter().find(|(name, _)| name.contains("cluster") && name != "maxclusterrank")
        {
            return Err(Refusal::Feature(format!("clusters, which `.{name}` asks for")));
        }
        if function.is_entry {
            return function.params.iter().try_for_each(|param| self.declare_kernel_param(param));
        }
        for variable in &function.returns {
            let rows = self.declare_call_param(variable)?;
            self.frame.read.extend(rows.iter().map(|reg| reg.row));
            self.frame.function.returns.extend(rows);
        }
        for variable in &function.params {
            let rows = self.declare_call_param(variable)?;
            if variable.space == "param" && takes_address(body, &variable.name) {
                self.spill(variable, &rows)?;
            }
            self.frame.function.params.extend(rows);
        }
        Ok(())
    }

    fn declare_kernel_param(&mut self, param: &'m Variable) -> Decoded {
        let len = size_within(param, MAX_PARAM_BYTES)?;
        // Generous alignment: each parameter may be read by the widest access that fits in it.
        let start = self.program.params.last().map_or(0, |last| last.end.next_multiple_of(16));
        self.program.params.push(start..start + len);
        self.bind(&param.name, Symbol::KernelParam(start..start + len));
        Ok(())
    }

    fn declare_call_param(&mut self, variable: &'m Variable) -> Decoded<Vec<Reg>> {
        let symbol = self.storage(variable)?;
        self.bind(&variable.name, symbol.clone());
        match symbol {
            Symbol::Register(rows) | Symbol::CallParam(rows) => Ok(rows),
            _ => Err(Refusal::Invalid(format!("`{}` is neither `.reg` nor `.param`", variable.name))),
        }
    }

    /// Moves a parameter to local memory, where PTX says that it lies once its address is taken.
    fn spill(&mut self, variable: &'m Variable, rows: &[Reg]) -> Decoded {
        let base = self.place_local(variable)?;
        if let Some((_, array)) = self.frame.function.locals.last_mut() {
            array.len = rows.len() * 8;
        }
        for (index, &row) in rows.iter().enumerate() {
            let address = Address { base, offset: index as i64 * 8, space: Some(Space::Local) };
            self.emit(Op::Store { access: Transfer::plain(address, 8), values: vec![row] });
        }
        self.bind(&variable.name, Symbol::Memory(Space::Local, base));
        Ok(())
    }
}

fn takes_address(body: &[Statement], name: &str) -> bool {
    body.iter().any(|statement| match statement {
        Statement::Scope(inner) => takes_address(inner, name),
        Statement::Instruction(instruction) => {
            matches!(instruction.operands.get(1), Some(Operand::Name(used) | Operand::Offset(used, _)) if used == name)
        }
        _ => false,
    })
}

fn element_type(variable: &Variable) -> Decoded<Ty> {
    variable.ty.parse().map_err(|_| Refusal::Feature(format!("`{}`, which is a `.{}`", variable.name, variable.ty)))
}

fn size_within(variable: &Variable, limit: usize) -> Decoded<usize> {
    let element = element_type(variable)?.size() as u64 * u64::from(variable.vector);
    let size = variable.dimensions.iter().fold(element, |size, extent| size.saturating_mul(extent.unwrap_or(0)));
    if size > limit as u64 {
        return Err(Refusal::Feature(format!("`{}`, which has over {limit} bytes", variable.name)));
    }
    Ok(size as usize)
}

/// The last part of a C++ name: `tile` for `_ZZ4gemmPfE4tile`. Where the compiler has split it up, a piece is `tile.0`.
fn label(name: &str) -> String {
    if let Some((whole, piece)) = name.split_once("_$_") {
        return format!("{}.{}", label(whole), piece.replace("_$_", "."));
    }
    let symbol = name.starts_with("_Z").then(|| cpp_demangle::Symbol::new(name).ok()).flatten();
    let demangled = symbol.and_then(|symbol| symbol.demangle().ok());
    demangled.as_deref().and_then(|path| path.rsplit("::").next()).unwrap_or(name).to_owned()
}
