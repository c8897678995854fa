//! One operand against its rule.

use super::{
    form::{is_space, warpgroup_shape},
    instruction::Spelling,
    report::{Checked, Problem, require},
    rule::{Length, Rule, Shape, Typed},
    scope::{Role, Scope, Symbol, Value},
    special,
    types::{Class, Type},
};
use crate::ptx::syntax::{Literal, Operand, Variable};

/// What the operands of one instruction are judged by.
pub struct Operands<'a> {
    spelling: Spelling<'a>,
    is_guarded: bool,
    scope: &'a Scope<'a>,
}

fn is_sink(operand: &Operand) -> bool {
    matches!(operand, Operand::Name(name) if name == "_")
}

fn expected(what: &str) -> Problem {
    Problem::new(format!("expected {what}"), format!("Write {what} there."))
}

impl<'a> Operands<'a> {
    pub fn new(spelling: Spelling<'a>, is_guarded: bool, scope: &'a Scope<'a>) -> Self {
        Self { spelling, is_guarded, scope }
    }

    pub fn check(&self, operand: &Operand, rule: &Rule) -> Checked {
        if let Operand::Number(Literal::Int(value)) = operand
            && let Some(allowed) = rule.limit.broken_by(*value)
        {
            return Err(Problem::new(format!("{value} is not allowed"), format!("Make it {allowed}.")));
        }
        match (rule.shape, operand) {
            (_, Operand::Pair(first, second)) if rule.takes_pair => {
                require!(!is_sink(first) || !is_sink(second), "both results are discarded", "Keep one of them.")?;
                self.check(first, rule)?;
                if is_sink(second) { Ok(()) } else { self.scalar(second, Type::PREDICATE, rule) }
            }
            _ if rule.takes_sink && is_sink(operand) => Ok(()),
            (Shape::Scalar(typed), _) => self.scalar(operand, self.ty(typed), rule),
            (Shape::Vector(typed, length), _) => self.vector(operand, self.ty(typed), length, rule),
            (Shape::Coordinates(typed), _) => self.coordinates(operand, self.ty(typed), rule),
            (Shape::Packed, _) => self.packed(operand, rule),
            (Shape::Constant, Operand::Number(Literal::Int(_))) => Ok(()),
            (Shape::Constant, _) => Err(expected("a constant integer")),
            (Shape::Address { space }, _) => self.address(operand, self.space(space)),
            (Shape::Pointer, _) => self.either(operand, Type { bits: 64, ..Type::U32 }, Type::U32, rule),
            (Shape::Size, _) => self.either(operand, Type::U32, Type::PREDICATE, rule),
            (Shape::Video, Operand::Name(name)) => self.video(name, rule),
            (Shape::Video, _) if self.spelling.opcode.ends_with(['2', '4']) => Err(expected("a register")),
            (Shape::Video, _) => self.scalar(operand, Type::U32, rule),
            (Shape::Label, Operand::Name(name)) => match self.scope.find(name) {
                Some(Symbol::Label) => Ok(()),
                _ => Err(Problem::new(
                    format!("there is no label `{name}`"),
                    format!("Add `{name}:` to this block or one around it."),
                )),
            },
            (Shape::Label, _) => Err(expected("a label")),
            (Shape::Targets, Operand::Name(name)) if matches!(self.scope.symbol(name)?, Symbol::Targets(_)) => Ok(()),
            (Shape::Targets, _) => Err(expected("the label of a `.branchtargets` list")),
            (Shape::Any | Shape::Rest, _) => self.declared(operand),
        }
    }

    fn ty(&self, typed: Typed) -> Type {
        let nth = |index| self.spelling.modifiers.iter().filter_map(|word| Type::named(word)).nth(index);
        let ty = match typed {
            Typed::Nth(index) => nth(index),
            Typed::Doubled => nth(0).map(|ty| Type { bits: ty.bits * 2, ..ty }),
            Typed::Fixed(ty) => Some(ty),
        };
        ty.unwrap_or(Type::U32)
    }

    /// The instruction's state space at this index, without any `::` part; `None` for a generic address.
    fn space(&self, index: usize) -> Option<&'a str> {
        self.spelling.modifiers.iter().filter(|word| is_space(word)).nth(index)?.split(':').next()
    }

    fn either(&self, operand: &Operand, usual: Type, other: Type, rule: &Rule) -> Checked {
        self.scalar(operand, other, rule).or_else(|_| self.scalar(operand, usual, rule))
    }

    fn scalar(&self, operand: &Operand, ty: Type, rule: &Rule) -> Checked {
        match operand {
            Operand::Name(name) => self.named(name, ty, rule),
            // `ptxas` does not look at the length of a vector where a format is wanted.
            Operand::Vector(items) if ty.class == Class::Format && !items.is_empty() => {
                self.elements(items, Type::bits(ty.bits), rule)
            }
            _ if rule.is_result => Err(expected(&ty.registers())),
            Operand::Number(literal) => check_literal(*literal, ty),
            Operand::Not(name) if ty == Type::PREDICATE => self.named(name, ty, rule),
            Operand::Not(_) => Err(Problem::new("`!` applies to predicates only", "Use `not` or `cnot` first.")),
            Operand::Offset(name, _) => match self.scope.value(name)? {
                // `ptxas` checks the kind of such a sum, and not its size.
                Value::Register { ty: held, .. } | Value::Special { ty: held, .. } => {
                    let sized = if ty.class == Class::Format { held } else { Type { bits: ty.bits, ..held } };
                    if ty.accepts(sized, false) { Ok(()) } else { Err(mismatch(name, held, ty)) }
                }
                Value::Memory(variable, role) => self.address_of(variable, role, Type { bits: 64, ..ty }),
                Value::Function | Value::Label => Ok(()),
            },
            Operand::Indexed(name, index) if rule.takes_variable => {
                self.declared(index).and_then(|()| self.named(name, ty, rule))
            }
            _ => Err(expected(&ty.registers())),
        }
    }

    fn named(&self, name: &str, ty: Type, rule: &Rule) -> Checked {
        require!(name != "_", "the result cannot be discarded", "Name a register in place of `_`.")?;
        require!(!name.starts_with('-'), "a register cannot be negated", "Use `neg` first.")?;
        match self.scope.value(name)? {
            Value::Register { ty: held, width: 1 } if ty.accepts(held, rule.takes_wider) => Ok(()),
            Value::Register { ty: held, width: 1 } => Err(mismatch(name, held, ty)),
            Value::Register { width: 2.., .. } if ty.class == Class::Format => Ok(()),
            Value::Register { .. } | Value::Special { width: 2.., .. } => {
                Err(Problem::new(format!("`{name}` is a vector"), format!("Pick an element, such as `{name}.x`.")))
            }
            _ if rule.is_result => Err(Problem::new(format!("`{name}` cannot be written"), "Name a register.")),
            Value::Special { ty: held, .. } => {
                require!(
                    rule.takes_special,
                    "the special register `{name}` cannot be used directly",
                    "Copy it to a register with `mov` first."
                )?;
                if ty.accepts(held, rule.takes_wider || special::was_narrower(name)) {
                    Ok(())
                } else {
                    Err(mismatch(name, held, ty))
                }
            }
            Value::Memory(variable, role) => {
                require!(
                    rule.takes_variable,
                    "`{name}` is in memory, not in a register",
                    "Load it with `ld`, or take its address with `mov`."
                )?;
                self.address_of(variable, role, ty)
            }
            Value::Function => Ok(()),
            Value::Label => Err(Problem::new(format!("the label `{name}` is not a value"), "Name a register.")),
        }
    }

    /// A variable's address, used as a value.
    fn address_of(&self, variable: &Variable, role: Role, ty: Type) -> Checked {
        let name = &variable.name;
        require!(
            ty.is_integral(),
            "the address of `{name}` is an integer",
            "Use `.u64`; to read the value, use `ld`."
        )?;
        require!(
            variable.space != "param" || role != Role::Body,
            "the argument `{name}` has no address",
            "Read it with `ld.param`."
        )?;
        require!(
            ty.bits != 32 || variable.space != "global" || self.spelling.opcode != "mov",
            "the address of `{name}` has 64 bits",
            "Use `mov.u64`."
        )?;
        check_space(variable, self.space(0))
    }

    fn vector(&self, operand: &Operand, ty: Type, length: Length, rule: &Rule) -> Checked {
        let mut modifiers = self.spelling.modifiers.iter();
        let wanted = match length {
            Length::Fixed(length) => length,
            Length::Modifier => modifiers.find_map(|word| word.strip_prefix('v')?.parse().ok()).unwrap_or(1),
            Length::Columns(divisor) => {
                modifiers.find_map(|word| warpgroup_shape(word)).map_or(0, |(n, _)| n / divisor)
            }
        };
        if length == Length::Modifier && wanted > 1 {
            self.check_vector_size(ty, wanted)?;
        }
        match operand {
            Operand::Vector(items) => {
                let given = items.len();
                require!(given == wanted, "the vector has {given} elements", "Give it {wanted}.")?;
                match items.as_slice() {
                    [Operand::Number(literal)] if !rule.is_result => check_literal(*literal, ty),
                    _ => self.elements(items, ty, rule),
                }
            }
            _ if wanted == 1 && length == Length::Modifier => self.scalar(operand, ty, rule),
            Operand::Name(name) => match self.scope.value(name)? {
                Value::Register { ty: held, width } | Value::Special { ty: held, width }
                    if width as usize == wanted && width > 1 =>
                {
                    if ty.accepts(held, rule.takes_wider) {
                        Ok(())
                    } else {
                        Err(mismatch(name, held, ty))
                    }
                }
                _ => Err(expected(&format!("a vector of {wanted} in braces"))),
            },
            _ => Err(expected(&format!("a vector of {wanted} in braces"))),
        }
    }

    fn check_vector_size(&self, ty: Type, length: usize) -> Checked {
        let bits = ty.bits as usize * length;
        let target = self.scope.target;
        let is_wide_access =
            matches!(self.spelling.opcode, "ld" | "st") && matches!(self.space(0), None | Some("global"));
        let most =
            if is_wide_access && target.sm >= 100 && target.version >= (8, 8) && ty.bits <= 64 { 256 } else { 128 };
        require!(bits <= most, "the vector has {bits} bits, and the limit is {most}", "Split the access in two.")
    }

    /// `{a, b}` as the halves or quarters of one value.
    fn packed(&self, operand: &Operand, rule: &Rule) -> Checked {
        let whole = self.ty(Typed::Nth(0)).bits;
        let is_whole_vector =
            |value| matches!(value, Value::Register { ty, width } if width > 1 && ty.bits * width == whole);
        match operand {
            Operand::Vector(items) if matches!(items.len(), 1 | 2 | 4) && whole >= 8 * items.len() as u32 => {
                self.elements(items, Type::bits(whole / items.len() as u32), rule)
            }
            Operand::Name(name) if is_whole_vector(self.scope.value(name)?) => Ok(()),
            _ => Err(expected(&format!("2 or 4 registers that make up {whole} bits"))),
        }
    }

    /// `ptxas` gives a vector one type, and is laxer with it than with a single register.
    fn elements(&self, items: &[Operand], ty: Type, rule: &Rule) -> Checked {
        let mut common: Option<(&str, Type)> = None;
        let mut previous = Class::Bits;
        for item in items {
            let class = match item {
                _ if is_sink(item) && (rule.is_result || rule.shape == Shape::Packed) => continue,
                Operand::Number(Literal::Int(_)) if !rule.is_result => Class::Integer,
                Operand::Number(_) if !rule.is_result => Class::Float,
                Operand::Name(name) => {
                    let held = self.element_type(name)?;
                    let (first, so_far) = *common.get_or_insert((name, held));
                    require!(
                        so_far.bits == held.bits,
                        "`{first}` and `{name}` differ in size",
                        "Use registers of one type."
                    )?;
                    if so_far != held {
                        common = Some((first, Type::bits(held.bits)));
                    }
                    held.class
                }
                _ => return Err(expected("registers between the braces")),
            };
            let is_mixed = matches!((previous, class), (Class::Integer, Class::Float) | (Class::Float, Class::Integer));
            require!(!is_mixed, "the vector mixes integers and floats", "Use elements of one type.")?;
            previous = class;
        }
        let Some((name, held)) = common else {
            require!(!rule.is_result, "every element is discarded", "Name a register for one of them.")?;
            let is_wrong_kind = previous == Class::Float && ty.class == Class::Integer;
            return require!(!is_wrong_kind, "floats are given for integers", "Write whole numbers.");
        };
        let passes_for_float = ty.class == Class::Float && held.class == Class::Integer && held.bits == ty.bits;

        if ty.accepts(held, rule.takes_wider) || passes_for_float { Ok(()) } else { Err(mismatch(name, held, ty)) }
    }

    fn element_type(&self, name: &str) -> Checked<Type> {
        match self.scope.value(name)? {
            // Next to other registers, a predicate counts as a word.
            Value::Register { ty: Type::PREDICATE, .. } => Ok(Type { bits: 32, ..Type::PREDICATE }),
            Value::Register { ty, width: 1 } => Ok(ty),
            Value::Special { ty, width: 1 } => Ok(Type::bits(ty.bits)),
            Value::Memory(variable, _) if variable.dimensions.is_empty() => {
                Ok(Type::named(&variable.ty).unwrap_or(Type::U32))
            }
            _ => Err(Problem::new(format!("`{name}` cannot be an element of a vector"), "Name a register.")),
        }
    }

    fn address(&self, operand: &Operand, space: Option<&str>) -> Checked {
        let name = match operand {
            Operand::Address { base: Some(name), .. } => name,
            Operand::Indexed(name, index) => self.declared(index).map(|()| name)?,
            Operand::Address { base: None, .. } => {
                return require!(
                    space == Some("local"),
                    "only `.local` memory has constant addresses",
                    "Use a variable's name, or put the address in a register."
                );
            }
            _ => return Err(expected("an address in brackets, such as `[%rd1+4]`")),
        };
        match self.scope.value(name)? {
            Value::Register { ty, width: 1 } | Value::Special { ty, width: 1 } if ty.is_integral() && ty.bits <= 64 => {
                require!(
                    ty.bits != 32 || !self.is_long(space),
                    "`{name}` has 32 bits, and global and generic addresses have 64",
                    "Use a 64-bit register, or name the state space, such as `.shared`."
                )
            }
            Value::Memory(variable, role) => {
                check_space(variable, space).and_then(|()| self.access(variable, role, space))
            }
            _ => Err(Problem::new(format!("`{name}` cannot hold an address"), "Use a `.u64` or `.b64` register.")),
        }
    }

    fn coordinates(&self, operand: &Operand, ty: Type, rule: &Rule) -> Checked {
        self.declared(operand)?;
        match operand {
            Operand::List(parts) => match parts.last() {
                Some(Operand::Vector(items)) => self.elements(items, ty, rule),
                _ => Ok(()),
            },
            _ => Err(expected("a handle and coordinates, such as `[%rd1, {%r1, %r2}]`")),
        }
    }

    /// Whether the assembler wants all 64 bits of this address.
    fn is_long(&self, space: Option<&str>) -> bool {
        let is_checked = matches!(self.spelling.opcode, "ld" | "ldu" | "st" | "atom" | "red" | "prefetch" | "mbarrier");
        is_checked && matches!(space, None | Some("global")) && !self.spelling.modifiers.contains(&"async")
    }

    fn access(&self, variable: &Variable, role: Role, space: Option<&str>) -> Checked {
        let (name, home, opcode) = (&variable.name, &variable.space, self.spelling.opcode);
        require!(
            space.is_some() || !matches!(home.as_str(), "param" | "const"),
            "`{name}` is in `.{home}`, and the access is generic",
            "Write `{opcode}.{home}`."
        )?;
        if home != "param" {
            return Ok(());
        }
        match role {
            Role::KernelInput | Role::Input => require!(
                opcode != "st",
                "the parameter `{name}` is read-only",
                "Copy it to a register or to `.local` memory."
            ),
            Role::Output => {
                require!(opcode != "ld", "the result `{name}` is write-only", "Keep its value in a register.")
            }
            Role::Body | Role::Module => require!(
                !self.is_guarded,
                "an access to the argument `{name}` cannot be guarded",
                "Guard the call, or branch around it."
            ),
        }
    }

    fn video(&self, name: &str, rule: &Rule) -> Checked {
        let unsigned = if self.spelling.opcode == "vmad" { name.trim_start_matches('-') } else { name };
        let is_selector = |text: &str| {
            text.strip_prefix(['b', 'h'])
                .is_some_and(|digits| !digits.is_empty() && digits.bytes().all(|it| it.is_ascii_digit()))
        };
        let register = unsigned.rsplit_once('.').filter(|(_, selector)| is_selector(selector));
        self.named(register.map_or(unsigned, |(register, _)| register), Type::U32, rule)
    }

    fn declared(&self, operand: &Operand) -> Checked {
        match operand {
            Operand::Number(_) | Operand::Address { base: None, .. } => Ok(()),
            _ if is_sink(operand) => Ok(()),
            Operand::Name(name)
            | Operand::Not(name)
            | Operand::Offset(name, _)
            | Operand::Address { base: Some(name), .. } => self.scope.value(name).map(drop),
            Operand::Indexed(name, index) => self.scope.value(name).and_then(|_| self.declared(index)),
            Operand::Pair(first, second) => self.declared(first).and_then(|()| self.declared(second)),
            Operand::Vector(items) | Operand::List(items) => items.iter().try_for_each(|item| self.declared(item)),
        }
    }
}

fn check_space(variable: &Variable, space: Option<&str>) -> Checked {
    let (name, home) = (&variable.name, &variable.space);
    let space = space.unwrap_or(home);
    require!(space == home, "`{name}` is in `.{home}`, not in `.{space}`", "Write `.{home}` in the instruction.")
}

fn check_literal(literal: Literal, ty: Type) -> Checked {
    let float_bits = match literal {
        Literal::Int(_) => None,
        Literal::Single(_) => Some(32),
        Literal::Double(_) => Some(64),
    };
    match (ty.class, float_bits) {
        (Class::Predicate | Class::Bits | Class::Integer, None) => Ok(()),
        (Class::Bits, Some(bits)) if bits == ty.bits => Ok(()),
        (Class::Float, Some(_)) if ty.bits > 16 => Ok(()),
        (Class::Float, None) if ty.bits > 16 => {
            Err(Problem::new("an integer is given for a float", "Write it as `1.0` or `0f3F800000`."))
        }
        (Class::Predicate | Class::Bits | Class::Integer, Some(_)) => {
            Err(Problem::new("a float is given for an integer", "Write a whole number, or use a float type."))
        }
        _ => Err(Problem::new(
            "this type has no constants",
            format!("Put its bits in a register with `mov.b{}`.", ty.bits),
        )),
    }
}

fn mismatch(name: &str, held: Type, wanted: Type) -> Problem {
    let fix = format!("Use {}, converting with `cvt` or `mov` if need be.", wanted.registers());
    Problem::new(format!("`{name}` is {}, which does not fit", held.described()), fix)
}
