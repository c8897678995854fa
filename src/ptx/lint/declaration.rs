//! The rules for one variable, register or parameter, and for its initializer.

use super::{
    report::{Checked, Problem, Report, require},
    scope::{Role, Scope, Symbol},
    target::Gate,
    types::{Class, Type},
};
use crate::ptx::syntax::{Initializer, Literal, Module, Variable};

const CONSTANT_BANK_BYTES: u64 = 64 * 1024;

pub fn bytes(variable: &Variable) -> u64 {
    let element = Type::named(&variable.ty).map_or(0, |ty| ty.bits / 8) * variable.vector;
    let listed = match &variable.initializer {
        Some(Initializer::List(items)) => items.len() as u64,
        _ => 0,
    };
    let extents = variable.dimensions.iter().map(|extent| extent.unwrap_or(listed));
    extents.chain(variable.count.map(u64::from)).fold(element.into(), u64::saturating_mul)
}

/// The first of `variables` that ends beyond `limit` when they are laid out in order, and where it ends.
pub fn first_beyond<'a>(limit: u64, variables: impl Iterator<Item = &'a Variable>) -> Option<(&'a Variable, u64)> {
    let ends = variables.scan(0u64, |end, variable| {
        *end = end.saturating_add(bytes(variable));
        Some((variable, *end))
    });
    ends.into_iter().find(|&(_, end)| end > limit)
}

pub fn check_constant_bank(module: &Module, report: &mut Report) {
    let constants = module.variables.iter().filter(|variable| variable.space == "const" && !variable.is_extern);
    if let Some((variable, end)) = first_beyond(CONSTANT_BANK_BYTES, constants) {
        let message = format!("`.const` data reaches {end} bytes here, and the limit is {CONSTANT_BANK_BYTES}");
        report.refuse(variable.line, Problem::new(message, "Move some of it to `.global`."));
    }
}

pub fn check(variable: &Variable, role: Role, scope: &Scope) -> Checked {
    let Variable { name, space, ty: written, .. } = variable;
    let ty = declared_type(written)?;
    if ty.bits == 128 {
        Gate::Since((8, 3), 70).admit(scope.target, || "`.b128`".to_owned())?;
    }
    let (place, spaces) = match role {
        Role::Module => ("outside a function", ["global", "const", "shared"].as_slice()),
        Role::Body => ("in a function", ["reg", "local", "shared", "param", "global", "const"].as_slice()),
        Role::KernelInput => ("as a kernel's parameter", ["param"].as_slice()),
        Role::Input | Role::Output => ("as a parameter", ["param", "reg"].as_slice()),
    };
    let usual = spaces[0];
    require!(spaces.contains(&space.as_str()), "`.{space}` cannot be declared {place}", "Make `{name}` a `.{usual}`.")?;
    require!(name != "_" && name != "WARP_SZ", "`{name}` is reserved", "Choose another name.")?;
    require!(
        variable.align.is_none_or(u64::is_power_of_two),
        "`{name}` has an alignment that is no power of two",
        "Use 1, 2, 4, 8, 16 and so on."
    )?;
    require!(
        ty != Type::PREDICATE || space == "reg" && variable.vector == 1,
        "a predicate can only be a single register",
        "Declare `{name}` as `.reg .pred`, or as `.u8`."
    )?;
    require!(
        ty.bits * variable.vector <= 128,
        "the vector `{name}` has more than 128 bits",
        "Use `.v2`, or an array."
    )?;
    let is_array = !variable.dimensions.is_empty();
    require!(
        space != "reg" || !is_array,
        "a register cannot be an array",
        "Write `{name}<N>`, or put it in `.local`."
    )?;
    let is_packed = variable.vector > 1 || ty.class == Class::HalfPair;
    require!(
        space != "param" || is_array || !is_packed,
        "a `.param` cannot be a vector",
        "Declare `{name}` as an array of `.b8`."
    )?;
    require!(
        role != Role::Body || !variable.is_extern,
        "`.extern` is not allowed in a function",
        "Move `{name}` above the function."
    )?;
    let is_unsized = matches!(variable.dimensions.first(), Some(None | Some(0)));
    let may_be_unsized =
        variable.is_extern || variable.initializer.is_some() || role != Role::KernelInput && space == "param";
    require!(
        !is_unsized || may_be_unsized,
        "the array `{name}` has no size",
        "Give it one; dynamic shared memory is `.extern .shared`."
    )?;

    let Some(initializer) = variable.initializer.as_ref().filter(|_| ty.class != Class::Opaque) else { return Ok(()) };
    require!(
        matches!(space.as_str(), "global" | "const") && !variable.is_extern,
        "`{name}` cannot have an initial value",
        "Only `.global` and `.const` data defined here can; store the value with an instruction."
    )?;
    require!(
        !written.starts_with("f16"),
        "`.{written}` data cannot have an initial value",
        "Declare `{name}` as bits, and give those."
    )?;
    check_initializer(initializer, &variable.dimensions, variable.vector, ty, scope)
}

fn declared_type(written: &str) -> Checked<Type> {
    match Type::named(written) {
        Some(ty) if ty.is_declarable() => Ok(ty),
        Some(Type { bits, .. }) => {
            let fix = format!("Declare it as `.b{}`.", bits.max(8));
            Err(Problem::new(format!("`.{written}` is a type for instructions only"), fix))
        }
        None => Err(Problem::new(format!("`.{written}` is not a type"), "Use one such as `.b32`, `.u64` or `.f32`.")),
    }
}

fn check_initializer(value: &Initializer, extents: &[Option<u64>], width: u32, ty: Type, scope: &Scope) -> Checked {
    match (value, extents) {
        (Initializer::List(items), [extent, inner @ ..]) => {
            let given = items.len() as u64;
            let room = extent.filter(|&extent| extent > 0).unwrap_or(given);
            require!(given <= room, "{given} values are given for an array of {room}", "Make the array larger.")?;
            items.iter().try_for_each(|item| check_initializer(item, inner, width, ty, scope))
        }
        (Initializer::List(items), []) if width > 1 => {
            require!(items.len() == width as usize, "this vector needs {width} values", "Give each of them.")?;
            items.iter().try_for_each(|item| check_initializer(item, &[], 1, ty, scope))
        }
        (Initializer::Number(number), []) if width == 1 => match (number, ty.class) {
            (Literal::Int(_), Class::Float) => {
                Err(Problem::new("a float is set to an integer", "Write `1.0`, not `1`."))
            }
            (Literal::Int(_), _) | (_, Class::Float | Class::Bits) => Ok(()),
            _ => Err(Problem::new("an integer is set to a float", "Write a whole number.")),
        },
        (Initializer::Address { name, .. }, []) if width == 1 => {
            let is_static = match scope.symbol(name)? {
                Symbol::Variable(variable, _) => matches!(variable.space.as_str(), "global" | "const"),
                _ => true,
            };
            require!(
                is_static,
                "`{name}` has no address before the launch",
                "Name `.global` or `.const` data, or a function."
            )
        }
        _ => Err(Problem::new("the initial value has the wrong shape", "Use one level of braces for each dimension.")),
    }
}
