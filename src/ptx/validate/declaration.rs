//! The rules for one variable, register or parameter, and for its initializer.

use super::{
    report::{Checked, Report, require},
    scope::Scope,
};
use crate::ptx::{
    Module, Symbol, invalid,
    isa::{Class, Gate, StateSpace::*, Type},
    module::{Datum, Role, Variable, VariableId},
    syntax::{self, Initializer, Literal},
};

const CONSTANT_BANK_BYTES: u64 = 64 * 1024;

/// The line of the first of `variables` that ends beyond `limit` when they are laid out in order, and where it ends.
pub fn first_beyond<'a>(limit: u64, variables: impl Iterator<Item = &'a Variable>) -> Option<(u32, u64)> {
    let mut ends = variables.scan(0u64, |end, variable| {
        *end = end.saturating_add(variable.bytes().saturating_mul(variable.count.unwrap_or(1).into()));
        Some((variable.line, *end))
    });
    ends.find(|&(_, end)| end > limit)
}

pub fn check_constant_bank(module: &Module, report: &mut Report) {
    let constants = module.variables.iter().filter(|it| it.role == Role::Module && it.space == Const && !it.is_extern);
    if let Some((line, end)) = first_beyond(CONSTANT_BANK_BYTES, constants) {
        let message = format!("`.const` data reaches {end} bytes here, and the limit is {CONSTANT_BANK_BYTES}");
        report.refuse(line, invalid(message, "Move some of it to `.global`."));
    }
}

impl<'a> Scope<'a> {
    pub fn add(&mut self, variable: &'a syntax::Variable, role: Role, report: &mut Report) -> VariableId {
        let mut typed = Variable { declaration: variable.declaration.clone(), role, initial: Vec::new() };
        let outcome = check(&mut typed, variable.initializer.as_ref(), self);
        let (id, declared) = self.declare_variable(&variable.name, typed);
        report.check(variable.line, outcome.and(declared));
        id
    }
}

fn check(
    Variable { declaration: variable, role, initial }: &mut Variable,
    initializer: Option<&Initializer>,
    scope: &Scope,
) -> Checked {
    let (name, space, ty, role) = (&variable.name, variable.space, variable.ty, *role);
    let as_bits = ty.bits().max(8);
    require!(
        !matches!(ty.class(), Class::Format | Class::IntegerPair),
        "`.{ty}` is a type for instructions only",
        "Declare it as `.b{as_bits}`."
    )?;
    if ty == Type::B128 {
        Gate::Since((8, 3), 70).admit(scope.target, || "`.b128`".to_owned())?;
    }
    let (place, spaces) = match role {
        Role::Module => ("outside a function", [Global, Const, Shared].as_slice()),
        Role::Body => ("in a function", [Reg, Local, Shared, Param, Global, Const].as_slice()),
        Role::KernelInput => ("as a kernel's parameter", [Param].as_slice()),
        Role::Input | Role::Output => ("as a parameter", [Param, Reg].as_slice()),
    };
    let usual = spaces[0];
    require!(spaces.contains(&space), "`.{space}` cannot be declared {place}", "Make `{name}` a `.{usual}`.")?;
    require!(name != "_" && name != "WARP_SZ", "`{name}` is reserved", "Choose another name.")?;
    require!(
        variable.align.is_none_or(u64::is_power_of_two),
        "`{name}` has an alignment that is no power of two",
        "Use 1, 2, 4, 8, 16 and so on."
    )?;
    require!(
        ty != Type::Pred || space == Reg && variable.vector == 1,
        "a predicate can only be a single register",
        "Declare `{name}` as `.reg .pred`, or as `.u8`."
    )?;
    require!(
        ty.bits() * variable.vector <= 128,
        "the vector `{name}` has more than 128 bits",
        "Use `.v2`, or an array."
    )?;
    let is_array = !variable.dimensions.is_empty();
    require!(space != Reg || !is_array, "a register cannot be an array", "Write `{name}<N>`, or put it in `.local`.")?;
    let is_packed = variable.vector > 1 || ty.class() == Class::HalfPair;
    require!(
        space != Param || is_array || !is_packed,
        "a `.param` cannot be a vector",
        "Declare `{name}` as an array of `.b8`."
    )?;
    require!(
        role != Role::Body || !variable.is_extern,
        "`.extern` is not allowed in a function",
        "Move `{name}` above the function."
    )?;
    let is_unsized = matches!(variable.dimensions.first(), Some(None | Some(0)));
    let may_be_unsized = variable.is_extern || initializer.is_some() || role != Role::KernelInput && space == Param;
    require!(
        !is_unsized || may_be_unsized,
        "the array `{name}` has no size",
        "Give it one; dynamic shared memory is `.extern .shared`."
    )?;

    let Some(initializer) = initializer.filter(|_| ty.class() != Class::Opaque) else { return Ok(()) };
    require!(
        matches!(space, Global | Const) && !variable.is_extern,
        "`{name}` cannot have an initial value",
        "Only `.global` and `.const` data defined here can; store the value with an instruction."
    )?;
    require!(
        !matches!(ty, Type::F16 | Type::F16x2),
        "`.{ty}` data cannot have an initial value",
        "Declare `{name}` as bits, and give those."
    )?;
    Elements { ty, scope, initial }.add(initializer, &variable.dimensions, variable.vector, 0)
}

/// Gathers the elements of an initializer.
struct Elements<'a> {
    ty: Type,
    scope: &'a Scope<'a>,
    initial: &'a mut Vec<(u64, Datum)>,
}

impl Elements<'_> {
    /// `value` is for an array of vectors of `width`, which starts at `offset`.
    fn add(&mut self, value: &Initializer, extents: &[Option<u64>], width: u32, offset: u64) -> Checked {
        let datum = match (value, extents) {
            (Initializer::List(items), [extent, inner @ ..]) => {
                let given = items.len() as u64;
                let room = extent.filter(|&extent| extent > 0).unwrap_or(given);
                require!(given <= room, "{given} values are given for an array of {room}", "Make the array larger.")?;
                return self.add_all(items, inner, width, offset);
            }
            (Initializer::List(items), []) if width > 1 => {
                require!(items.len() == width as usize, "this vector needs {width} values", "Give each of them.")?;
                return self.add_all(items, &[], 1, offset);
            }
            (&Initializer::Number(number), []) if width == 1 => match (number, self.ty.class()) {
                (Literal::Int(_), Class::Float) => {
                    Err(invalid("a float is set to an integer", "Write `1.0`, not `1`."))
                }
                (Literal::Int(_), _) | (_, Class::Float | Class::Bits) => Ok(Datum::Number(number)),
                _ => Err(invalid("an integer is set to a float", "Write a whole number.")),
            },
            (Initializer::Address { name, offset, byte }, []) if width == 1 => {
                let symbol = self.scope.binding(name)?.symbol;
                let is_static = !matches!(symbol, Symbol::Variable(id, _) if !matches!(self.scope.module[id].space, Global | Const));
                require!(
                    is_static,
                    "`{name}` has no address before the launch",
                    "Name `.global` or `.const` data, or a function."
                )?;
                Ok(Datum::Address(symbol, *offset, byte.unwrap_or(0)))
            }
            _ => Err(invalid("the initial value has the wrong shape", "Use one level of braces for each dimension.")),
        };
        datum.map(|datum| self.initial.push((offset, datum)))
    }

    fn add_all(&mut self, items: &[Initializer], inner: &[Option<u64>], width: u32, offset: u64) -> Checked {
        let element = self.ty.size() as u64 * u64::from(width);
        let stride = inner.iter().fold(element, |size, extent| size.saturating_mul(extent.unwrap_or(0)));
        (0..).zip(items).try_for_each(|(index, item)| {
            self.add(item, inner, width, offset.saturating_add(stride.saturating_mul(index)))
        })
    }
}
